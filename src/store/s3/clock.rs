//! SlateDB stamps saves and tables with the time, and stops if that goes back. So a writer can save
//! only once its clock has passed the stamps of the writer before it.

use std::time::{Duration, SystemTime};

use slatedb::VersionedManifest;

use super::wal::WalTail;
use crate::store::{StoreError, StoreErrorKind};

/// The latest time that earlier writers have left in a database, since 1970.
#[derive(Clone, Copy)]
pub(super) struct LastStamp(Duration);

impl LastStamp {
    pub(super) fn new(log: &WalTail, manifest: &VersionedManifest) -> Self {
        let saves = log.newest.time.max(manifest.last_l0_clock_tick()).max(0).unsigned_abs();
        let tables = manifest.l0().iter().map(|table| table.sst.id.value());
        let tables = tables.chain(manifest.last_compacted_l0_sst_view_id());
        Self(Duration::from_millis(tables.map(|id| id.timestamp_ms()).fold(saves, u64::max)))
    }

    /// Waits until this machine's clock has reached it, or fails at once if that would take longer
    /// than `limit`.
    pub(super) async fn reach(self, limit: Duration) -> Result<(), StoreError> {
        let lead = self.0.saturating_sub(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
        if lead > limit {
            let cause = format!(
                "the last writer's clock was ahead of this machine's, so nothing can be saved for another {} s: check both clocks",
                lead.as_secs() + 1
            );
            return Err(StoreError::new(StoreErrorKind::Io, cause));
        }
        if !lead.is_zero() {
            tokio::time::sleep(lead).await;
        }
        Ok(())
    }
}
