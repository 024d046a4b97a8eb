//! What each viewer may cost, whatever it asks for or misses. One test, since the count is the
//! process's.

use std::alloc::System;
use std::time::{Duration, Instant};

use chunkwire::batcher::{BatcherConfig, CacheBudget, Protection};
use chunkwire::store::MemoryStore;
use chunkwire::{Batcher, ChunkPos, Edit, RegionPos, RegionStore, Rgb, ViewerId};
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const VIEWERS: u32 = 10;

fn heap() -> usize {
    let stats = ALLOCATOR.stats();
    stats.bytes_allocated - stats.bytes_deallocated
}

struct World {
    batcher: Batcher,
    now: Instant,
}

impl World {
    fn new(nearby: bool) -> Self {
        let config = BatcherConfig::default().nearby(nearby).cache(CacheBudget::new(1 << 20));
        let config = config.max_log_bytes(64 << 10).window_bytes(4096).stall_timeout(Duration::MAX);
        let mut batcher = Batcher::new("main".parse().unwrap(), Rgb::WHITE, config);
        (1..=VIEWERS).for_each(|id| batcher.add_viewer(ViewerId(id)));
        Self { batcher, now: Instant::now() }
    }

    fn settle(&mut self, viewers_read: bool) {
        self.now += Duration::from_secs(1);
        self.batcher.handle_timeout(self.now);
        loop {
            if let Some(sent) = self.batcher.poll_transmit(self.now) {
                let bytes = if viewers_read { sent.bytes.len() } else { 0 };
                self.batcher.handle_sent(sent.viewer, bytes, self.now);
            } else if let Some(job) = self.batcher.poll_job() {
                let store: &dyn RegionStore = &MemoryStore::new(Rgb::WHITE);
                self.batcher.handle_completion(job.run(store), self.now);
            } else {
                return;
            }
        }
    }

    fn draw(&mut self, chunks: impl Iterator<Item = ChunkPos>, viewers_read: bool) {
        for (count, pos) in chunks.enumerate() {
            let edit = Edit::SetPixel(pos.pixel(0), Rgb([1; 3]));
            self.batcher.handle_edit(ViewerId::HOST, edit, Protection::Override, self.now).unwrap();
            if count % 50 == 0 {
                self.settle(viewers_read);
            }
        }
    }

    /// The memory that goes with each viewer.
    fn bytes_for_a_viewer(mut self) -> usize {
        assert_eq!(self.batcher.stats().viewers, u64::from(VIEWERS), "one was closed");
        let before = heap();
        (1..=VIEWERS).for_each(|id| self.batcher.remove_viewer(ViewerId(id)));
        (before - heap()) / VIEWERS as usize
    }
}

/// One chunk in each of so many regions, which no other `row` has.
fn scattered(row: u32, regions: i32) -> impl Iterator<Item = ChunkPos> {
    (0..regions)
        .map(move |n| RegionPos::new(n % 100 * 3, row as i32 * 1000 + n / 100).unwrap().chunk(7))
}

#[test]
fn a_viewer_costs_under_56_kb_and_one_that_has_stalled_under_730_kb() {
    for nearby in [false, true] {
        for regions in [3_500, 12_000] {
            let mut world = World::new(nearby);
            for id in 1..=VIEWERS {
                for part in scattered(id, regions).collect::<Vec<_>>().chunks(4095) {
                    world.batcher.handle_batch_request(ViewerId(id), part.iter().copied()).unwrap();
                    world.settle(true);
                }
            }
            world.draw(scattered(1, 1), true);
            world.settle(true);
            let bytes = world.bytes_for_a_viewer();
            println!("nearby {nearby}: {bytes} bytes for a viewer of {regions} regions");
            assert!(bytes < 56_000);
        }

        let mut world = World::new(nearby);
        for id in 1..=VIEWERS {
            world.batcher.handle_batch_request(ViewerId(id), scattered(0, 3_500)).unwrap();
        }
        world.settle(true);
        world.draw(scattered(1, 30_000).chain(scattered(0, 3_500)), false);
        let bytes = world.bytes_for_a_viewer();
        println!("nearby {nearby}: {bytes} bytes for a stalled viewer");
        // The rest of its 1.5 MB is for its window, and the message that passes that.
        assert!(bytes < 730_000);
    }
}
