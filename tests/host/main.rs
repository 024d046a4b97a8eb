//! The hub, and the real `echo_server` over loopback sockets.

mod admission;
mod crashes;
mod crowds;
mod descriptors;
mod disk_full;
mod handles;
mod hiding;
mod hub;
mod isolation;
mod serving;
mod sockets;
mod starting;
#[path = "../support/mod.rs"]
mod support;
mod threads;
mod tiles;
mod web;

use std::path::Path;
use std::time::{Duration, Instant};

use chunkwire::store::{RegionUpdate, Worlds};
use chunkwire::{Chunk, ChunkPos, ChunkRect, Region, RegionRect, Rgb, pattern};

const RED: Rgb = Rgb([255, 0, 0]);

fn at(x: i32, y: i32) -> ChunkPos {
    ChunkPos::new(x, y).unwrap()
}

/// A square of chunks around the origin.
fn view(side: u32) -> Vec<ChunkPos> {
    let start = -(side as i32 / 2);
    ChunkRect::new(start, start, side, side).unwrap().iter().collect()
}

fn noise(pos: ChunkPos) -> Chunk {
    pattern::noise(pos, 0)
}

/// Fills a square of regions around the origin with [`noise`].
fn fill(data: &Path, world: &str, side: u32) {
    let store = Worlds::open(data).unwrap().writer(world.parse().unwrap(), Rgb::WHITE).unwrap();
    let start = -(side as i32 / 2);
    let updates = RegionRect::new(start, start, side, side).unwrap().iter().map(|pos| {
        let mut region = Region::new(pos, Rgb::WHITE);
        (0..=u8::MAX).for_each(|index| region.set_chunk(&noise(pos.chunk(index))));
        RegionUpdate::from(region)
    });
    store.save(&updates.collect::<Vec<_>>()).unwrap();
    store.close().unwrap();
}

fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "this never happened: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Runs a future on this thread. It fails, and does not hang, if a wake-up is lost.
fn block_on<T>(future: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    runtime.block_on(async {
        tokio::select! {
            biased;
            () = tokio::time::sleep(Duration::from_secs(60)) => panic!("it was never woken"),
            output = future => output,
        }
    })
}
