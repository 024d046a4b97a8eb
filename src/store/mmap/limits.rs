//! When the log is folded and segments are merged. Tests shrink these, to reach every path soon.

use super::format::Key;
use super::log::SaveLog;
use crate::store::RegionUpdate;

#[derive(Clone, Copy)]
pub(super) struct Limits {
    /// A larger save is written straight to a segment.
    pub(super) logged_save_bytes: u64,
    /// This bounds the time that a fold takes.
    pub(super) log_bytes: u64,
    /// This bounds the heap, at 24 bytes a layer, and the reads of one load.
    pub(super) log_layers: usize,
    /// Closing folds a longer log.
    pub(super) closed_log_bytes: u64,
    /// Closing waits for a merge of up to this size.
    pub(super) closing_merge_bytes: u64,
    /// With more segments than this, a save merges them itself instead of leaving it to a thread.
    pub(super) background_segments: usize,
    /// The largest merge that a save then runs.
    pub(super) saving_merge_bytes: u64,
    /// The size of each of a segment builder's four buffers.
    pub(super) buffer_bytes: usize,
    #[cfg(feature = "history")]
    pub(super) history: crate::store::history::Limits,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            logged_save_bytes: 4 << 20,
            log_bytes: 16 << 20,
            log_layers: 2048,
            closed_log_bytes: 16 << 10,
            closing_merge_bytes: 4 << 20,
            background_segments: 32,
            saving_merge_bytes: 128 << 20,
            buffer_bytes: 256 << 10,
            #[cfg(feature = "history")]
            history: Default::default(),
        }
    }
}

impl Limits {
    pub(super) fn fits_in_log(&self, log: &SaveLog, updates: &[(Key, &RegionUpdate)]) -> bool {
        let bytes = |(_, update): &(Key, &RegionUpdate)| update.region.entry_bytes(update.changed);
        log.keys().len() + updates.len() <= self.log_layers
            && updates.iter().map(bytes).sum::<usize>() as u64
                <= self.logged_save_bytes.min(self.log_bytes.saturating_sub(log.end))
    }
}
