//! Filling a new world, and copying into one from any store.

use std::fmt;
use std::sync::Arc;

use super::mmap::CopySource;
use super::{BackupReport, Progress, RegionStore, RegionUpdate, StoreError};
use crate::canvas::Region;
use crate::geometry::RegionPos;

/// A copy loads this many regions at once, and saves once it holds this much.
const COPY_LOAD_REGIONS: usize = 64;
const COPY_SAVE_BYTES: usize = 32 << 20;

/// A world that is being filled, and that nobody else sees until it is published. Dropping it
/// discards it. [`Worlds::create`](super::Worlds::create) makes one.
pub struct NewWorld(pub(super) Box<dyn Staged>);

/// A backend's half of a [`NewWorld`].
pub(super) trait Staged: Send + Sync {
    fn store(&self) -> Arc<dyn RegionStore>;
    fn publish(self: Box<Self>) -> Result<(), StoreError>;

    /// Fills it with the metadata, the history and every region of `source`, and stops at the
    /// first that cannot be read.
    fn copy_from(
        &mut self,
        source: &CopySource,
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
