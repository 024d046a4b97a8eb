//! One SlateDB database: its settings, the checks before it is opened, and its errors.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures_util::TryStreamExt;
use slatedb::admin::Admin;
use slatedb::config::GarbageCollectorOptions;
use slatedb::db_cache::DbCache;
use slatedb::db_cache::moka::{MokaCache, MokaCacheOptions};
use slatedb::object_store::path::Path;
use slatedb::object_store::{self, ObjectStore, PutMode};
use slatedb::{CloseReason, Db, ErrorKind, Settings, SstBlockSize};

use super::bucket::service_fault;
use crate::store::{StoreError, StoreErrorKind};

const CACHE_BYTES: u64 = 64 << 20;
pub(super) const BLOCK_SIZE: SstBlockSize = SstBlockSize::Block16Kib;
/// Opening may replay hundreds of log objects, so it gets this many times the timeout.
pub(super) const OPEN_TIMEOUTS: u32 = 6;

/// Where a database lies.
#[derive(Clone)]
pub(super) struct Database {
    pub(super) objects: Arc<dyn ObjectStore>,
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
        let mut builder = Db::builder(self.path.clone(), Arc::clone(&self.objects))
            .with_settings(settings)
            .with_sst_block_size(BLOCK_SIZE)
            .with_db_cache(cache, cache_id);
        if let Some(epoch) = epoch {
            builder = builder.with_expected_epoch(epoch);
        }
        builder.build().await.map_err(fault)
    }

    pub(super) fn admin(&self) -> Admin {
        Admin::builder(self.path.clone(), Arc::clone(&self.objects)).build()
    }

    /// Checks that the keys may write, and that the service honours the condition that fencing
    /// rests on. SlateDB would hang on the first fault, and not notice the second.
    pub(super) async fn check_writes(&self) -> Result<(), StoreError> {
        let path = self.path.clone().join("probe");
        for _ in 0..2 {
            match self.objects.put_opts(&path, "\n".into(), PutMode::Create.into()).await {
                Ok(_) => {}
                Err(object_store::Error::AlreadyExists { .. }) => return Ok(()),
                Err(error) => return Err(service_fault(error)),
            }
        }
        Err(StoreError::invalid(
            "the service ignores conditional writes (If-None-Match), so two writers could overwrite each other",
        ))
    }

    /// Checks for lost objects that SlateDB would pass over: without a manifest it starts an empty
    /// database, and at a gap in the log it may drop all later saves.
    ///
    /// Gives the number of objects in the log.
    pub(super) async fn check_log(&self) -> Result<usize, StoreError> {
        let mut suspect = None;
        loop {
            let (first, ids) = self.log().await?;
            match (first..).zip(&ids).find(|&(due, &id)| due != id) {
                None => return Ok(ids.len()),
                Some((lost, _)) if suspect == Some(lost) => {
                    let cause = format!("{} is missing from the log", self.log_object(lost));
                    return Err(StoreError::damaged(cause));
                }
                // A running writer may have merged and removed what seemed lost, so look twice.
                Some((lost, _)) => suspect = Some(lost),
            }
        }
    }

    /// The id at which the log should start, and the ids that it has, in order.
    async fn log(&self) -> Result<(u64, Vec<u64>), StoreError> {
        let manifest = self.admin().read_manifest(None).await.map_err(fault)?;
        let manifest = manifest
            .ok_or_else(|| StoreError::damaged(format!("{} has no manifest", self.path)))?;
        let merged = manifest.replay_after_wal_id();
        let folder = self.path.clone().join("wal");
        let listing = self.objects.list_with_offset(Some(&folder), &self.log_object(merged));
        let objects: Vec<_> = listing.try_collect().await.map_err(service_fault)?;
        let mut ids: Vec<u64> = objects
            .iter()
            .filter_map(|object| object.location.filename()?.strip_suffix(".sst")?.parse().ok())
            .filter(|&id| id > merged)
            .collect();
        ids.sort_unstable();
        Ok((merged + 1, ids))
    }

    fn log_object(&self, id: u64) -> Path {
        self.path.clone().join("wal").join(format!("{id:020}.sst"))
    }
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
