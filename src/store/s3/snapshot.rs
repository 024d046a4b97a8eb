//! One moment of a world, read beside its writer.

use std::sync::Arc;
use std::time::Duration;

use slatedb::config::{CheckpointOptions, DbReaderOptions};
use slatedb::{CheckpointCreateResult, DbReader, DbReaderMode};

use super::database::{self, Database, OPEN_TIMEOUTS, fault, tables};
use super::objects::Needs;
use super::wal::WalTail;
use crate::store::StoreError;

/// How long a reader's tables are kept for it, if it does not close before.
const CHECKPOINT_LIFETIME: Duration = Duration::from_hours(24);

/// SlateDB's pinned reader leaves out the newest saves, and its others move on at each poll. They
/// count the first poll from the earliest date there is, 264,000 years ago, so only an interval
/// longer than that stops them all.
const NEVER: Duration = Duration::from_hours(24 * 365 * 10_000_000);

pub(super) struct Snapshot {
    pub(super) reader: DbReader,
    pub(super) database: Database,
    /// Keys that may only read get none. A read then fails if the writer has removed its table,
    /// which it does no sooner than 15 minutes after merging it.
    checkpoint: Option<CheckpointCreateResult>,
}

impl Snapshot {
    pub(super) async fn open(database: Database, timeout: Duration) -> Result<Self, StoreError> {
        let open = async {
            loop {
                let log = WalTail::check(&database).await?;
                database.objects.read_as_empty(log.gaps);
                let snapshot = Self::take(database.clone(), timeout).await?;
                // SlateDB ends its replay without a word at a log object that has just been removed.
                if snapshot.reader.status().durable_seq >= log.newest.number
                    && snapshot.is_kept().await?
                {
                    return Ok(snapshot);
                }
                snapshot.release().await?;
            }
        };
        database.objects.within(timeout * OPEN_TIMEOUTS, Needs::Reads, open).await
    }

    async fn take(database: Database, timeout: Duration) -> Result<Self, StoreError> {
        let pin = async {
            database.check_writes().await?;
            let keep =
                CheckpointOptions { lifetime: Some(CHECKPOINT_LIFETIME), ..Default::default() };
            database.admin().create_detached_checkpoint(&keep).await.map_err(fault)
        };
        let checkpoint = database.objects.within(timeout, Needs::ReadsAndWrites, pin).await;
        if let Err(error) = &checkpoint {
            log::info!("{}: reading without a checkpoint: {error}", database.path);
        }
        let (cache, cache_id) = database::cache();
        let reader = DbReader::builder(database.path.clone(), database.objects.clone())
            .with_reader_mode(DbReaderMode::FollowLatest)
            .with_options(DbReaderOptions { manifest_poll_interval: NEVER, ..Default::default() })
            .with_db_cache(cache, cache_id);
        Ok(Self {
            reader: reader.build().await.map_err(fault)?,
            database,
            checkpoint: checkpoint.ok(),
        })
    }

    /// Whether the checkpoint, if there is one, keeps every table of the reader. The writer may have
    /// changed the manifest between the two.
    async fn is_kept(&self) -> Result<bool, StoreError> {
        let read = self.reader.manifest();
        let Some(pinned) = self.checkpoint.as_ref().filter(|it| it.manifest_id != read.id()) else {
            return Ok(true);
        };
        let kept = self.database.admin().read_manifest(Some(pinned.manifest_id)).await;
        Ok(kept.map_err(fault)?.is_some_and(|kept| tables(&read).is_subset(&tables(&kept))))
    }

    async fn release(&self) -> Result<(), StoreError> {
        self.reader.close().await.map_err(fault)?;
        let Some(checkpoint) = &self.checkpoint else { return Ok(()) };
        self.database.admin().delete_checkpoint(checkpoint.id).await.map_err(fault)
    }

    pub(super) async fn close(self: Arc<Self>, timeout: Duration) -> Result<(), StoreError> {
        self.database.objects.within(timeout, Needs::ReadsAndWrites, self.release()).await
    }
}
