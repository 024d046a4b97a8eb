//! What the operator's tools report.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::StoreError;
use crate::canvas::WorldName;
use crate::geometry::{ChunkMask, RegionPos};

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
    /// Why the history could not be mended, after all else was. Another repair goes on with it.
    pub history_error: Option<StoreError>,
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
