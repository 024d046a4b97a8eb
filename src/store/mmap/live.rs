//! A world's folder, and the snapshot of it that loads see now.

use std::sync::Arc;

use parking_lot::RwLock;

use super::builder::Builder;
use super::directory::Directory;
use super::disk::At;
use super::limits::Limits;
use super::snapshot::Snapshot;
use crate::canvas::Rgb;
use crate::store::{Metadata, StoreError};

pub(super) struct LiveFiles {
    pub(super) directory: Directory,
    pub(super) background: Rgb,
    pub(super) limits: Limits,
    /// `None` once closed. Only the writer replaces it.
    snapshot: RwLock<Option<Arc<Snapshot>>>,
}

impl LiveFiles {
    pub(super) fn new(directory: Directory, limits: Limits, snapshot: Snapshot) -> Arc<Self> {
        let (background, snapshot) = (snapshot.background, RwLock::new(Some(Arc::new(snapshot))));
        Arc::new(Self { directory, background, limits, snapshot })
    }

    pub(super) fn snapshot(&self) -> Result<Arc<Snapshot>, StoreError> {
        let closed = || StoreError::invalid("the store is closed");
        self.snapshot.read().clone().ok_or_else(closed).at(&self.directory.path)
    }

    pub(super) fn metadata(&self) -> Result<Metadata, StoreError> {
        let file = self.snapshot()?.metadata.clone();
        file.map_or_else(|| Ok(Metadata::default()), |file| file.get(&self.directory))
    }

    pub(super) fn builder(&self, id: u64, folds: [u64; 2], time: u64) -> Builder<'_> {
        Builder::new(&self.directory, self.background, id, folds, time, self.limits.buffer_bytes)
    }

    pub(super) fn publish(&self, snapshot: Snapshot) {
        // Unmapping the old segments can be slow, so it happens after the lock is released.
        let _old = self.snapshot.write().replace(Arc::new(snapshot));
    }

    pub(super) fn close(&self) {
        self.snapshot.write().take();
    }
}
