//! History, through the library's public interface and on real files.

#![cfg(feature = "history")]

#[path = "../support/data.rs"]
#[allow(dead_code, reason = "shared with other tests")]
mod data;
mod fixture;
mod live;
mod model;
mod recording;
mod times;

use std::time::{Duration, Instant, SystemTime};

use chunkwire::batcher::{BatcherConfig, Protection};
use chunkwire::history::{Entry, Selection};
use chunkwire::{Batcher, Edit, PixelPos, RegionStore, Rgb, ViewerId};

const RED: Rgb = Rgb([255, 0, 0]);
const BLUE: Rgb = Rgb([0, 0, 255]);

fn at(x: i32, y: i32) -> PixelPos {
    PixelPos::new(x, y).unwrap()
}

fn time(millis: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(millis)
}

fn color(store: &dyn RegionStore, pos: PixelPos) -> Rgb {
    let region = store.region(pos.chunk().region()).unwrap();
    region.chunk(pos.chunk().index()).decode().pixel(pos.index())
}

fn entries(store: &dyn RegionStore, selection: &Selection) -> Vec<Entry> {
    store.history().unwrap().timeline().unwrap().entries(selection).map(Result::unwrap).collect()
}

/// Makes edits, each at its time, as one save of a Batcher that has been told nothing of history.
fn draw(store: &dyn RegionStore, edits: &[(SystemTime, &str, Edit<'_>)]) {
    let (config, now) = (BatcherConfig::default(), Instant::now());
    let mut batcher = Batcher::new("main".parse().unwrap(), store.background(), config);
    let work = |batcher: &mut Batcher| {
        while let Some(job) = batcher.poll_job() {
            batcher.handle_completion(job.run(store), now);
        }
    };
    for &(time, author, edit) in edits {
        batcher.set_clock(now, time);
        batcher
            .handle_edit_by(ViewerId(1), Some(&author.into()), edit, Protection::Override, now)
            .unwrap();
        work(&mut batcher);
    }
    batcher.flush();
    work(&mut batcher);
    assert!(batcher.is_saved());
}
