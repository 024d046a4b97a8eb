//! Opening a world and loading a first view, at 100,000 and at 1,000,000 regions.

use std::alloc::System;
use std::process::Command;
use std::time::Duration;

use chunkwire::store::RegionUpdate;
use chunkwire::{Region, RegionRect, RegionStore, Rgb, pattern};
use fastrand::Rng;
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

use super::{Site, all_present};
use crate::Table;
use crate::table::{Target, race, time};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const WIDTH: u32 = 1000;
const WORLD: &str = "one chunk a region";

/// `WIDTH` x `height` regions, saved in strips and merged only as far as the store got by itself.
struct Field {
    site: Site,
    height: u32,
}

impl Field {
    fn new(height: u32) -> Self {
        let site = Site::empty();
        let store = site.writer();
        for top in (0..height as i32).step_by(10) {
            let strip = RegionRect::new(0, top, WIDTH, 10).unwrap().iter().map(|pos| {
                let mut region = Region::new(pos, Rgb::WHITE);
                region.set_chunk(&pattern::art(pos.chunk(0), 0));
                RegionUpdate::new(region, [0].into_iter().collect())
            });
            store.save(&strip.collect::<Vec<_>>()).unwrap();
        }
        store.close().unwrap();
        Self { site, height }
    }

    /// Opens the world and loads 4 x 4 regions, at a place that depends on `round`.
    fn first_view(&self, round: usize) -> (impl RegionStore + use<>, impl Sized + use<>) {
        let mut rng = Rng::with_seed(round as u64);
        let [x, y] = [WIDTH, self.height].map(|size| rng.u32(..size - 4) as i32);
        let view: Vec<_> = RegionRect::new(x, y, 4, 4).unwrap().iter().collect();
        let store = self.site.writer();
        let loaded = all_present(store.load_regions(&view));
        (store, loaded)
    }

    /// The heap that the store still holds after a view.
    fn heap_bytes(&self) -> f64 {
        let counter = stats_alloc::Region::new(ALLOCATOR);
        let (_store, view) = self.first_view(0);
        drop(view);
        let change = counter.change();
        change.bytes_allocated as f64 - change.bytes_deallocated as f64
    }

    /// Drops the world's files from the page cache, if GNU dd is there to do it.
    fn evict(&self) -> bool {
        std::fs::read_dir(self.site.folder.path().join("main")).unwrap().all(|entry| {
            let input = format!("if={}", entry.unwrap().path().display());
            let dd = Command::new("dd").args([&input, "iflag=nocache", "count=0"]).output();
            dd.is_ok_and(|output| output.status.success())
        })
    }
}

pub fn run(table: &mut Table) {
    let fields = [1000, 100].map(Field::new);
    let mut row = |what: &str, values, unit, target| {
        table.row(&format!("{what}, 1,000,000 / 100,000 regions"), WORLD, values, unit, target);
    };
    let both = |rounds, work: &dyn Fn(&Field, usize) -> Duration| {
        race(rounds, [&mut |round| work(&fields[0], round), &mut |round| work(&fields[1], round)])
    };
    let view = |field: &Field, round| time(|| field.first_view(round));
    row("opening", both(201, &|field, _| time(|| field.site.writer())), "µs", Target::Stated);
    row("opening and a cold view", both(201, &view), "µs", Target::AtMost(1.5));
    row(
        "heap of the open store",
        fields.each_ref().map(Field::heap_bytes),
        "bytes",
        Target::Stated,
    );
    if fields.iter().all(Field::evict) {
        let times = both(31, &|field, round| {
            assert!(field.evict());
            view(field, round)
        });
        row("opening and a view, page cache dropped", times, "µs", Target::AtMost(1.5));
    }
}
