//! Sends Minecraft 1.7 columns to one player, through a hook that hides ore from x-ray cheats.
//!
//! `anti_xray IN OUT` takes the columns from a file of framed packets, and writes the player's
//! frames. Without arguments it uses generated terrain. Either way it prints how many ores it hid.

#[path = "anti_xray/filter.rs"]
mod filter;
#[path = "anti_xray/recording.rs"]
mod recording;
#[path = "anti_xray/terrain.rs"]
mod terrain;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use chunkwire::ViewerId;
use chunkwire::voxel::{Column, ColumnPos, Sender, SenderConfig};
use clap::Parser;
use recording::Recording;

/// Hides the ore in Minecraft 1.7 columns that no player could see.
#[derive(Parser)]
#[command(name = "anti_xray")]
struct Args {
    /// A file of framed chunk packets [default: generated terrain]
    #[arg(value_name = "IN", requires = "output")]
    input: Option<PathBuf>,
    /// Where to write the frames that the player is sent
    #[arg(value_name = "OUT")]
    output: Option<PathBuf>,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let columns = match &args.input {
        Some(path) => read(path).with_context(|| format!("cannot read {}", path.display()))?,
        None => terrain::generate(),
    };
    let frames = send(&columns)?;
    if let Some(path) = &args.output {
        fs::write(path, &frames).with_context(|| format!("cannot write {}", path.display()))?;
    }
    let (ores, shown) = (count_ores(&columns)?, count_ores(&Recording::read(&frames)?.columns())?);
    println!("hid {} of {ores} ores in {} columns", ores - shown, columns.len());
    Ok(())
}

fn read(path: &Path) -> Result<Vec<Column>> {
    let recording = Recording::read(&fs::read(path)?)?;
    if recording.ignored > 0 {
        eprintln!("packets ignored because they change no loaded column: {}", recording.ignored);
    }
    Ok(recording.columns())
}

/// All that is sent to a player who stands in the middle and sees every column.
fn send(columns: &[Column]) -> Result<Vec<u8>> {
    let sky = columns.iter().all(Column::has_sky);
    let mut sender = Sender::new("world", SenderConfig::default().sky(sky))?;
    sender.add_hook(Arc::new(filter::OreFilter));
    for column in columns {
        ensure!(sender.handle_column(column.clone()), "column {} is not whole", column.pos());
    }
    let middle = columns.get(columns.len() / 2).map_or(ColumnPos::new(0, 0), Column::pos);
    sender.add_viewer(ViewerId(1), middle, u32::MAX);

    let mut frames = Vec::new();
    loop {
        while let Some(transmit) = sender.poll_transmit() {
            frames.extend_from_slice(&transmit.bytes);
            sender.handle_sent(transmit.viewer, transmit.bytes.len());
        }
        // A server would give the jobs to a thread pool.
        let Some(job) = sender.poll_job() else { return Ok(frames) };
        sender.handle_completion(job.run());
    }
}

fn count_ores(columns: &[Column]) -> Result<usize> {
    columns.iter().map(|column| Ok(filter::ores(column)?.len())).sum()
}
