//! What a copy is made from.

use std::sync::Arc;

use super::snapshot::Snapshot;
use super::store::MmapStore;
use crate::store::RegionStore;

/// A world that a backup or a repair reads from.
pub(crate) struct CopySource {
    pub(crate) store: Arc<dyn RegionStore>,
    /// Its files, if it is in a folder.
    pub(super) files: Option<Arc<Snapshot>>,
}

impl From<MmapStore> for CopySource {
    fn from(store: MmapStore) -> Self {
        Self { files: store.0.files.snapshot().ok(), store: Arc::new(store) }
    }
}

impl From<Arc<dyn RegionStore>> for CopySource {
    fn from(store: Arc<dyn RegionStore>) -> Self {
        Self { store, files: None }
    }
}
