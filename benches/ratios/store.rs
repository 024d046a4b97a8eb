//! The store beside LMDB and redb, and at scale.

mod edits;
pub mod map;
mod scale;

use chunkwire::store::{RegionUpdate, Worlds};
use chunkwire::{RegionPos, RegionRect, RegionStore, Rgb, WorldName};
use tempfile::TempDir;

use crate::table::{Target, race, time};
use crate::{Table, World};

pub fn run(worlds: &[World], table: &mut Table) {
    for world in worlds {
        cold_tiles(world, table);
        compacted(world, table);
    }
}

pub fn run_saves(worlds: &[World], table: &mut Table) {
    edits::beside_peers(&worlds[2], table);
}

pub fn run_written(worlds: &[World], table: &mut Table) {
    edits::bytes_written(&worlds[1], table);
}

pub fn run_scale(_: &[World], table: &mut Table) {
    scale::run(table);
}

/// A data folder with one world.
struct Site {
    folder: TempDir,
    worlds: Worlds,
    name: WorldName,
}

impl Site {
    fn empty() -> Self {
        let folder = scratch_folder();
        Self { worlds: Worlds::open(folder.path()).unwrap(), folder, name: "main".parse().unwrap() }
    }

    /// A square of `side` x `side` regions of `world`.
    fn with(world: &World, side: u32) -> Self {
        let site = Self::empty();
        let store = site.writer();
        for strip in square(side).chunks(256) {
            let updates: Vec<RegionUpdate> =
                strip.iter().map(|&at| world.region(at).into()).collect();
            store.save(&updates).unwrap();
        }
        store.close().unwrap();
        site
    }

    fn writer(&self) -> impl RegionStore + use<> {
        self.worlds.writer(self.name, Rgb::WHITE).unwrap()
    }

    /// The time of `load` on a store that has just been opened, so that no page is mapped yet.
    fn time_cold<T>(&self, load: impl FnOnce(&dyn RegionStore) -> T) -> std::time::Duration {
        let store = self.writer();
        time(|| load(&store))
    }
}

/// A folder on a real disk, which the system's temporary folder may not be.
fn scratch_folder() -> TempDir {
    std::fs::create_dir_all(env!("CARGO_TARGET_TMPDIR")).unwrap();
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

/// The regions of a square around the origin.
fn square(side: u32) -> Vec<RegionPos> {
    let corner = -(side as i32) / 2;
    RegionRect::new(corner, corner, side, side).unwrap().iter().collect()
}

fn all_present<T>(loaded: Vec<chunkwire::store::Loaded<T>>) -> impl Sized {
    assert!(loaded.iter().all(|result| matches!(result, Ok(Some(_)))));
    loaded
}

fn cold_tiles(world: &World, table: &mut Table) {
    let (site, positions) = (Site::with(world, 32), square(32));
    let times = race(
        9,
        [&mut |_| site.time_cold(|store| all_present(store.load_regions(&positions))), &mut |_| {
            site.time_cold(|store| all_present(store.load_tiles(&positions)))
        }],
    );
    table.row("1,024 cold regions / their tiles", world.name, times, "µs", Target::AtLeast(30.0));
}

fn compacted(world: &World, table: &mut Table) {
    let (sites, view) = ([(); 2].map(|()| Site::with(world, 8)), square(4));
    let bytes = sites[0].worlds.compact(sites[0].name, |_| ()).unwrap().bytes_after;
    let [mut packed, mut plain] = sites.each_ref().map(|site| {
        let view = &view;
        move |_| site.time_cold(|store| all_present(store.load_regions(view)))
    });
    let times = race(51, [&mut packed, &mut plain]);
    table.row("16 cold regions, compacted / as imported", world.name, times, "µs", Target::Stated);
    if let Some(node_bytes) = world.node_record_bytes {
        let sizes =
            [bytes as f64, 1.1 * node_bytes as f64 + 64.0 * 1024.0].map(|bytes| bytes / 1e3);
        let name = "disk after compact / (1.1 x the Node server's records + 1 KiB a region)";
        table.row(name, world.name, sizes, "kB", Target::AtMost(1.0));
    }
}
