//! What the operator's tools report, and the parts of them that work on any store.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use super::{RegionStore, RegionUpdate, StoreError};
use crate::geometry::RegionPos;

/// A copy loads this many regions at once, and saves once it holds this much.
const COPY_LOAD_REGIONS: usize = 64;
const COPY_SAVE_BYTES: usize = 32 << 20;

/// How far a long task has come, in regions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// How many are done.
    pub done: u64,
    /// How many there are. A task with two passes counts each region twice.
    pub total: u64,
}

/// What [`Worlds::verify`](super::Worlds::verify) found.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct VerifyReport {
    /// How many regions were checked, damaged ones too.
    pub regions: u64,
    /// Each fault, naming its file and, where that is known, its region. A sound world has none.
    pub damage: Vec<StoreError>,
}

/// What [`Worlds::backup`](super::Worlds::backup) copied.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct BackupReport {
    /// How many regions.
    pub regions: u64,
}

/// What [`Worlds::compact`](super::Worlds::compact) did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CompactReport {
    /// The world's size before.
    pub bytes_before: u64,
    /// The world's size after.
    pub bytes_after: u64,
    /// The damaged regions, which were carried over as they were.
    pub damage: Vec<StoreError>,
}

/// What [`Worlds::repair`](super::Worlds::repair) did. Each list of regions is sorted.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RepairReport {
    /// The faults that were found, as [`VerifyReport::damage`] lists them.
    pub damage: Vec<StoreError>,
    /// Regions taken from the backup, with any later changes that survived laid over them.
    pub restored: Vec<RegionPos>,
    /// Damaged regions that the backup could not supply. They are now blank.
    pub set_aside: Vec<RegionPos>,
    /// Regions whose pixels were sound, and whose tiles were made again from them.
    pub retiled: Vec<RegionPos>,
    /// Regions that were kept, but of which a lost file may have held a part or a later change.
    /// Regions that lay in a lost file alone cannot be named, unless the backup has them.
    pub uncertain: Vec<RegionPos>,
    /// The folder that holds all the world's files as they were, if anything was changed.
    pub originals: Option<PathBuf>,
}

/// A world that is being filled, and that nobody else sees until it is published. Dropping it
/// discards it. [`Worlds::create`](super::Worlds::create) makes one.
pub struct NewWorld(pub(super) Box<dyn Staged>);

/// A backend's half of a [`NewWorld`].
pub(super) trait Staged: Send + Sync {
    fn store(&self) -> Arc<dyn RegionStore>;
    fn publish(self: Box<Self>) -> Result<(), StoreError>;
}

impl NewWorld {
    /// The store to fill. Publishing closes it.
    pub fn store(&self) -> Arc<dyn RegionStore> {
        self.0.store()
    }

    /// Gives the world its name, atomically and durably.
    ///
    /// # Errors
    /// If a world of that name has appeared meanwhile, or the store fails.
    pub fn publish(self) -> Result<(), StoreError> {
        self.0.publish()
    }
}

impl fmt::Debug for NewWorld {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NewWorld").finish_non_exhaustive()
    }
}

/// Copies every region, and stops at the first that cannot be read.
pub(super) fn copy(
    source: &dyn RegionStore,
    target: &dyn RegionStore,
    progress: &mut dyn FnMut(Progress),
) -> Result<BackupReport, StoreError> {
    let positions = source.list_regions()?;
    let (mut done, total) = (0, positions.len() as u64);
    let (mut updates, mut bytes) = (Vec::new(), 0);
    for batch in positions.chunks(COPY_LOAD_REGIONS) {
        for (&pos, loaded) in batch.iter().zip(source.load_regions(batch)) {
            let vanished = || StoreError::damaged("it is listed, but absent").with_region(pos);
            let region = loaded?.ok_or_else(vanished)?;
            bytes += region.heap_bytes();
            updates.push(RegionUpdate::from(region));
        }
        done += batch.len() as u64;
        if bytes >= COPY_SAVE_BYTES || done == total {
            target.save(&updates)?;
            (updates, bytes) = (Vec::new(), 0);
        }
        progress(Progress { done, total });
    }
    Ok(BackupReport { regions: total })
}
