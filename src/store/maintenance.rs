//! What the operator's tools report, and the parts of them that work on any store.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use super::mmap::Reader;
use super::{RegionStore, RegionUpdate, StoreError};
use crate::canvas::{Region, WorldName};
use crate::geometry::{ChunkMask, RegionPos};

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

/// What [`Worlds::survey`](super::Worlds::survey) found. Each list is sorted.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Survey {
    /// The worlds, also those that are damaged or cannot be reached.
    pub worlds: Vec<WorldName>,
    /// Worlds that a backup or an import is writing now.
    pub in_progress: Vec<WorldName>,
    /// Worlds that a backup or an import has not finished, and is not writing, each with the folder
    /// that was left.
    pub incomplete: Vec<(WorldName, PathBuf)>,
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
    /// The damaged regions, metadata and history, which were carried over as they were.
    pub damage: Vec<StoreError>,
}

/// What [`Worlds::repair`](super::Worlds::repair) did. Each list of regions is sorted.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RepairReport {
    /// The faults that were found, as [`VerifyReport::damage`] lists them.
    pub damage: Vec<StoreError>,
    /// Regions taken from the backup, in whole or in part, under any later changes that survived.
    pub restored: Vec<RegionPos>,
    /// Damaged regions of which nothing was sound, and that the backup could not supply. They are
    /// now blank.
    pub set_aside: Vec<RegionPos>,
    /// Regions whose pixels were sound, and whose tiles were made again from them.
    pub retiled: Vec<RegionPos>,
    /// Regions that were kept, but of which a lost file or a damaged record may have held a part or
    /// a later change. Regions that lay in a lost file alone cannot be named, unless the backup has
    /// them.
    pub uncertain: Vec<RegionPos>,
    /// For each uncertain region, the chunks that may be out of date or blank.
    pub uncertain_chunks: BTreeMap<RegionPos, ChunkMask>,
    /// Whether damaged metadata was replaced with the backup's, which was provably the same.
    pub metadata_restored: bool,
    /// Whether the metadata could not be recovered. The world then has the name
    /// [`Metadata::LOST`](super::Metadata::LOST), and the backup's metadata if there is any.
    pub metadata_lost: bool,
    /// Whether damaged history was replaced with the backup's.
    pub history_restored: bool,
    /// The time up to which history has lost entries for good. The world cannot be shown as it was
    /// before that.
    pub history_lost_until: Option<std::time::SystemTime>,
    /// How many entries were added, by `repair`, so that history agrees with the pixels again.
    pub history_added: u64,
    /// The folder that holds all the world's files as they were, if anything was changed.
    pub originals: Option<PathBuf>,
}

/// What [`Worlds::remove`](super::Worlds::remove) did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RemoveReport {
    /// The size of what was deleted.
    pub bytes: u64,
    /// A folder that stays: the one that the world's link led to, with the world's files, or the
    /// world's own, with files that are not this crate's.
    pub left: Option<PathBuf>,
}

/// A world that is being filled, and that nobody else sees until it is published. Dropping it
/// discards it. [`Worlds::create`](super::Worlds::create) makes one.
pub struct NewWorld(pub(super) Box<dyn Staged>);

/// A backend's half of a [`NewWorld`].
pub(super) trait Staged: Send + Sync {
    fn store(&self) -> Arc<dyn RegionStore>;
    fn publish(self: Box<Self>) -> Result<(), StoreError>;

    /// Fills it with the metadata, the history and every region of `source`, and stops at the first that cannot
    /// be read.
    fn copy_from(
        &mut self,
        source: &Reader,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<BackupReport, StoreError> {
        let (target, positions) = (self.store(), source.store.list_regions()?);
        target.save_metadata(&source.store.metadata()?)?;
        let (mut updates, mut bytes) = (Vec::new(), 0);
        read_all(&*source.store, &positions, progress, |region| {
            if bytes >= COPY_SAVE_BYTES {
                target.save(&std::mem::take(&mut updates))?;
                bytes = 0;
            }
            bytes += region.heap_bytes();
            updates.push(RegionUpdate::from(region));
            Ok(())
        })?;
        target.save(&updates)?;
        #[cfg(feature = "history")]
        source.store.history()?.copy(|parts| target.history()?.adopt(parts))?;
        Ok(BackupReport { regions: positions.len() as u64 })
    }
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

/// Gives `visit` the listed regions, in order, and stops at the first that cannot be read.
pub(super) fn read_all(
    source: &dyn RegionStore,
    positions: &[RegionPos],
    progress: &mut dyn FnMut(Progress),
    mut visit: impl FnMut(Region) -> Result<(), StoreError>,
) -> Result<(), StoreError> {
    let (mut done, total) = (0, positions.len() as u64);
    for batch in positions.chunks(COPY_LOAD_REGIONS) {
        for (&pos, loaded) in batch.iter().zip(source.load_regions(batch)) {
            visit(loaded?.ok_or_else(|| vanished(pos))?)?;
        }
        done += batch.len() as u64;
        progress(Progress { done, total });
    }
    Ok(())
}

pub(super) fn vanished(pos: RegionPos) -> StoreError {
    StoreError::damaged("it is listed, but absent").with_region(pos)
}
