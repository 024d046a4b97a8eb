//! The store on a simulated disk that fails, loses power and corrupts files.

mod damage;
mod driver;
mod faults;
#[cfg(feature = "history")]
mod history;
mod merging;
mod metadata;
mod power_loss;
mod recovery;
mod sim;

use std::sync::Arc;

use super::MmapStore;
use super::directory::Directory;
use super::limits::Limits;
use super::world::FolderWorld;
use crate::canvas::Rgb;
use crate::store::{StoreError, contract};
use sim::SimDisk;

const BACKGROUND: Rgb = Rgb([4, 5, 6]);

/// A few saves fold the log, a few folds merge, every buffer spills, and no thread is used.
const TINY: Limits = Limits {
    logged_save_bytes: 700,
    log_bytes: 2000,
    log_layers: 6,
    closed_log_bytes: 400,
    closing_merge_bytes: 4000,
    background_segments: 0,
    saving_merge_bytes: u64::MAX,
    buffer_bytes: 128,
    #[cfg(feature = "history")]
    history: crate::store::history::Limits {
        recent_rows: 12,
        recent_parts: 4,
        run_rows: 60,
        group_rows: 16,
        plan_pixels: 5,
    },
};

fn directory(disk: &SimDisk) -> Directory {
    Directory { disk: Arc::new(disk.clone()), path: "/data/main".into() }
}

fn open(disk: &SimDisk, limits: Limits) -> Result<MmapStore, StoreError> {
    FolderWorld::open(directory(disk), BACKGROUND, limits).map(MmapStore)
}

/// How many seeded runs to make: `quick`, times `CHUNKWIRE_TEST_SCALE` if that is set.
fn runs(quick: u64) -> u64 {
    quick * std::env::var("CHUNKWIRE_TEST_SCALE").map_or(1, |scale| scale.parse().unwrap())
}

#[test]
fn the_contract_holds_while_threads_merge_all_the_time() {
    let data = tempfile::tempdir().unwrap();
    contract::check(|name, background| {
        let directory = Directory::on_disk(&data.path().join(name.as_str())).unwrap();
        let limits = Limits { background_segments: 6, buffer_bytes: 1024, ..TINY };
        #[cfg(feature = "history")]
        let limits = Limits { history: Default::default(), ..limits };
        MmapStore(FolderWorld::open(directory, background, limits).unwrap())
    });
}
