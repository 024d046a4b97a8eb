//! One SlateDB database: its settings, the checks before it is opened, and its errors.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use slatedb::admin::Admin;
use slatedb::config::GarbageCollectorOptions;
use slatedb::db_cache::DbCache;
use slatedb::db_cache::moka::{MokaCache, MokaCacheOptions};
use slatedb::object_store::path::Path;
use slatedb::{CloseReason, Db, ErrorKind, Settings, SstBlockSize, VersionedManifest};

use super::objects::Objects;
use super::probe;
use crate::store::{StoreError, StoreErrorKind};

const CACHE_BYTES: u64 = 64 << 20;
pub(super) const BLOCK_SIZE: SstBlockSize = SstBlockSize::Block16Kib;
/// Opening may replay hundreds of log objects, so it gets this many times the timeout.
pub(super) const OPEN_TIMEOUTS: u32 = 6;

/// Where a database lies.
#[derive(Clone)]
pub(super) struct Database {
    pub(super) objects: Arc<Objects>,
    pub(super) path: Path,
}

impl Database {
    /// Opens or creates it, and fences its writer. With `epoch`, only that writer is fenced: if
    /// there has been another since, this one is.
    pub(super) async fn open(&self, epoch: Option<u64>) -> Result<Db, StoreError> {
        let settings = Settings {
            // Each save flushes for itself.
            flush_interval: None,
            manifest_poll_interval: Duration::from_secs(60),
            // Regions are large, so even a table of a few is worth a filter.
            min_filter_keys: 0,
            l0_sst_size_bytes: 16 << 20,
            max_unflushed_bytes: 128 << 20,
            l0_max_ssts: 64,
            l0_max_ssts_per_key: 64,
            // `compaction` starts one when there is work.
            compactor_options: None,
            // Fences stay for ever, or a writer that was paused for long could write again.
            garbage_collector_options: Some(GarbageCollectorOptions {
                wal_fence_options: None,
                detach_options: None,
                ..GarbageCollectorOptions::default()
            }),
            ..Settings::default()
        };
        let (cache, cache_id) = cache();
        let mut builder = Db::builder(self.path.clone(), self.objects.clone())
            .with_settings(settings)
            .with_sst_block_size(BLOCK_SIZE)
            .with_db_cache(cache, cache_id);
        if let Some(epoch) = epoch {
            builder = builder.with_expected_epoch(epoch);
        }
        builder.build().await.map_err(fault)
    }

    pub(super) fn admin(&self) -> Admin {
        Admin::builder(self.path.clone(), self.objects.clone()).build()
    }

    pub(super) async fn manifest(&self) -> Result<VersionedManifest, StoreError> {
        let manifest = self.admin().read_manifest(None).await.map_err(fault)?;
        manifest.ok_or_else(|| StoreError::damaged(format!("{} has no manifest", self.path)))
    }

    pub(super) async fn check_writes(&self) -> Result<(), StoreError> {
        probe::create(&*self.objects, &self.path.clone().join("probe")).await
    }

    pub(super) async fn check_writes_and_deletes(&self) -> Result<(), StoreError> {
        probe::delete(&*self.objects, &self.path.clone().join("absent")).await?;
        self.check_writes().await
    }

    /// The error of a read. A table that is gone is no damage if the world has no more use for it.
    pub(super) async fn read_fault(&self, error: slatedb::Error) -> StoreError {
        let Some(table) = absent_table(&error) else { return fault(error) };
        let has_it = |manifest: &VersionedManifest| tables(manifest).contains(&table);
        match self.manifest().await {
            Ok(manifest) if has_it(&manifest) => fault(error),
            Ok(_) => StoreError::new(
                StoreErrorKind::Io,
                "the world's writer has merged and removed a table since this store was opened: nothing is lost, so open it again",
            ),
            Err(error) => error,
        }
    }
}

/// The ids of a manifest's tables.
pub(super) fn tables(manifest: &VersionedManifest) -> BTreeSet<String> {
    manifest.all_sst_views().map(|table| table.sst.id.value().to_string()).collect()
}

/// The id of the table that a read did not find. Errors that pass through the cache keep only text.
fn absent_table(error: &slatedb::Error) -> Option<String> {
    let text = error.to_string();
    let (path, _) = text.split_once(".sst not found")?;
    Some(path.rsplit_once("/compacted/")?.1.into())
}

/// The cache that all databases share, and a new id for one database's part of it.
pub(super) fn cache() -> (Arc<dyn DbCache>, u64) {
    static NEXT_ID: AtomicU64 = AtomicU64::new(0);
    static CACHE: LazyLock<Arc<MokaCache>> = LazyLock::new(|| {
        let options = MokaCacheOptions { max_capacity: CACHE_BYTES, ..MokaCacheOptions::default() };
        Arc::new(MokaCache::new_with_opts(options))
    });
    (CACHE.clone(), NEXT_ID.fetch_add(1, Ordering::Relaxed))
}

pub(super) fn fault(error: slatedb::Error) -> StoreError {
    match error.kind() {
        ErrorKind::Closed(CloseReason::Fenced) => fenced(),
        ErrorKind::Data => StoreError::damaged(error.to_string()),
        _ => StoreError::new(StoreErrorKind::Io, error.to_string()),
    }
}

pub(super) fn fenced() -> StoreError {
    StoreError::new(StoreErrorKind::Fenced, "another writer has opened this world")
}
