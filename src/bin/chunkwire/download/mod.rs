//! `chunkwire download`.

mod connection;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use chunkwire::view::{Detail, ViewConfig, ViewLoader};
use chunkwire::{ChunkRect, PixelRect, WorldName};

use crate::console::Progress;
use crate::picture::{PictureArgs, Strip};
use connection::{Address, Connection, silence};

/// How long a server may keep us waiting.
const PATIENCE: Duration = Duration::from_secs(30);
/// The Node server allows 350, and requests may reach it closer together than they were sent.
const REGIONS_IN_A_PERIOD: usize = 300;
const PERIOD: Duration = Duration::from_secs(5);
/// A strip is loaded in parts of this many chunks across, so that a part fits in the memory below.
const PART_WIDTH: i32 = 1024;
const LOADER_BYTES: usize = 24 << 20;

#[derive(clap::Args)]
pub struct Download {
    /// The server, such as ws://127.0.0.1:13374 or wss://example.org
    url: Address,
    /// The world's name
    world: WorldName,
    #[command(flatten)]
    picture: PictureArgs,
    /// The top left pixel, the width and the height
    #[arg(long, value_name = "X,Y,W,H", allow_hyphen_values = true)]
    pixels: PixelRect,
    /// Ask for one chunk at a time, for a server that disconnects on a batch
    #[arg(long)]
    no_batch: bool,
    /// Go at full speed, for a server that does not limit region loads as the Node server does
    #[arg(long)]
    no_pace: bool,
    #[arg(skip = PATIENCE)]
    patience: Duration,
}

impl Download {
    pub fn run(&self) -> Result<()> {
        if self.picture.lod && self.no_batch {
            bail!("--lod and --no-batch exclude each other: a server without batches has no tiles");
        }
        let frame = self.picture.frame(self.pixels)?;
        let mut config =
            ViewConfig::default().batching(!self.no_batch).max_memory_bytes(LOADER_BYTES);
        if !self.no_pace {
            config = config.region_rate(REGIONS_IN_A_PERIOD, PERIOD);
        }
        let url = || self.url.to_string();
        let mut visit = Visit {
            loader: ViewLoader::new(config),
            connection: Connection::join(&self.url, self.world, self.patience).with_context(url)?,
            detail: if self.picture.lod { Detail::Tiles } else { Detail::Chunks },
            extension_unproven: !self.no_batch,
        };
        frame.write(&self.picture.file, |strip, progress| {
            visit.paint(strip, progress).with_context(url)
        })?;
        visit.connection.leave();
        Ok(())
    }
}

struct Visit {
    connection: Connection,
    loader: ViewLoader,
    detail: Detail,
    /// It uses batches or tiles, and has had no answer yet.
    extension_unproven: bool,
}

impl Visit {
    fn paint(&mut self, strip: &mut Strip, progress: &Progress) -> Result<()> {
        const COMPLETE: &str = "a complete view is held";
        for part in parts(strip.chunks()) {
            self.load(part, progress)?;
            if self.detail == Detail::Tiles {
                for pos in part.regions().iter() {
                    strip.put_tile(pos, self.loader.tile(pos).expect(COMPLETE));
                }
            } else {
                part.iter()
                    .for_each(|pos| strip.put_chunk(self.loader.chunk(pos).expect(COMPLETE)));
            }
        }
        Ok(())
    }

    fn load(&mut self, part: ChunkRect, progress: &Progress) -> Result<()> {
        self.loader.set_area(part, self.detail)?;
        // Only an answer counts as a sign of life: a server's ticks go on while it answers nothing.
        let patience = self.connection.patience;
        let mut give_up = Instant::now() + patience;
        while let missing @ 1.. = self.loader.missing() {
            let now = Instant::now();
            if self.loader.in_flight() == 0 {
                give_up = now + patience;
            } else if now >= give_up {
                bail!(
                    "{}, with {missing} of the chunks {part} to come; it may be unable to read them",
                    silence(patience)
                );
            }
            self.exchange(now, give_up).map_err(|error| self.advise(error))?;
            if let answered @ 1.. = missing - self.loader.missing() {
                progress.advance(answered as u64);
                (give_up, self.extension_unproven) = (Instant::now() + patience, false);
            }
        }
        Ok(())
    }

    /// Sends what may be asked, and waits for one packet.
    fn exchange(&mut self, now: Instant, give_up: Instant) -> Result<()> {
        self.connection.send(std::iter::from_fn(|| self.loader.poll_request(now)))?;
        let until = self.loader.poll_deadline().map_or(give_up, |resume| resume.min(give_up));
        if let Some(packet) = self.connection.receive(until)? {
            self.loader.handle_packet(&packet);
        }
        Ok(())
    }

    fn advise(&self, error: anyhow::Error) -> anyhow::Error {
        match (self.extension_unproven, self.detail) {
            (false, _) => error,
            (true, Detail::Tiles) => error.context("no tile came (not every server has them)"),
            (true, _) => {
                error.context("no chunk came (if the server lacks batches, try --no-batch)")
            }
        }
    }
}

fn parts(strip: ChunkRect) -> impl Iterator<Item = ChunkRect> {
    let columns = strip.min().x().div_euclid(PART_WIDTH)..=strip.max().x().div_euclid(PART_WIDTH);
    columns.filter_map(move |column| {
        ChunkRect::clipped(column * PART_WIDTH, strip.min().y(), PART_WIDTH as u32, strip.height())?
            .intersection(strip)
    })
}
