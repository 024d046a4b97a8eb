//! What recording costs a Batcher that saves after every 500 edits.

use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, ensure};
use chunkwire::batcher::{BatcherConfig, Protection};
use chunkwire::store::MmapStore;
use chunkwire::{Batcher, Edit, RegionStore, Rgb, ViewerId};

use crate::logs::Row;

pub fn run(rows: &[Row]) -> Result<()> {
    let (mut without, mut with) = (0.0, 0.0);
    for _ in 0..2 {
        without += play(rows, false)?;
        with += play(rows, true)?;
    }
    let rate = |seconds: f64| 2e-3 * rows.len() as f64 / seconds;
    println!(
        "recording: {:.0}k rows a second, {:.2} x as fast as without ({:.0}k)",
        rate(with),
        without / with,
        rate(without)
    );
    Ok(())
}

/// The seconds from opening the store to the end of its close.
fn play(rows: &[Row], has_history: bool) -> Result<f64> {
    let (folder, now) = (tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?, Instant::now());
    let store = MmapStore::open(folder.path(), Rgb::WHITE)?;
    if has_history {
        store.history()?.keep(None)?;
    }
    let mut batcher = Batcher::new("main".parse()?, Rgb::WHITE, BatcherConfig::default());
    for rows in rows.chunks(500) {
        for Row { time, author, pos, color } in rows {
            batcher.set_clock(now, SystemTime::UNIX_EPOCH + Duration::from_millis(*time));
            let edit = Edit::SetPixel(*pos, *color);
            batcher.handle_edit_by(ViewerId(1), Some(author), edit, Protection::Respect, now)?;
            work(&mut batcher, &store, now);
        }
        batcher.flush();
        work(&mut batcher, &store, now);
    }
    ensure!(batcher.is_saved());
    if has_history {
        ensure!(store.history()?.timeline()?.summary()?.entries == batcher.stats().edits);
    }
    store.close()?;
    Ok(now.elapsed().as_secs_f64())
}

fn work(batcher: &mut Batcher, store: &MmapStore, now: Instant) {
    while let Some(job) = batcher.poll_job() {
        batcher.handle_completion(job.run(store), now);
    }
    while batcher.poll_event().is_some() {}
}
