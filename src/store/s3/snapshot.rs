//! One moment of a world, read beside its writer.

use std::sync::Arc;
use std::time::Duration;

use slatedb::config::{CheckpointOptions, DbReaderOptions};
use slatedb::{CheckpointCreateResult, DbReader, DbReaderMode};

use super::database::{self, Database, OPEN_TIMEOUTS, fault};
use super::runtime::within;
use crate::store::StoreError;

/// How long a reader's tables are kept for it, if it does not close before.
const CHECKPOINT_LIFETIME: Duration = Duration::from_hours(24);

/// SlateDB's pinned reader leaves out the newest saves, and its others move on at each poll. They
/// count the first poll from the earliest date there is, 264,000 years ago, so only an interval
/// longer than that stops them all.
const NEVER: Duration = Duration::from_hours(24 * 365 * 10_000_000);

pub(super) struct Snapshot {
    pub(super) reader: DbReader,
    database: Database,
    /// Keys that may only read get none. A read then fails if the writer has removed its table,
    /// which it does no sooner than 15 minutes after merging it.
    checkpoint: Option<CheckpointCreateResult>,
}

impl Snapshot {
    pub(super) async fn open(database: Database, timeout: Duration) -> Result<Self, StoreError> {
        within(timeout * OPEN_TIMEOUTS, async {
            database.check_log().await?;
            let keep =
                CheckpointOptions { lifetime: Some(CHECKPOINT_LIFETIME), ..Default::default() };
            let checkpoint = match database.check_writes().await {
                Ok(()) => {
                    Some(database.admin().create_detached_checkpoint(&keep).await.map_err(fault)?)
                }
                Err(error) => {
                    log::info!("{}: reading without a checkpoint: {error}", database.path);
                    None
                }
            };
            let (cache, cache_id) = database::cache();
            let reader = DbReader::builder(database.path.clone(), Arc::clone(&database.objects))
                .with_reader_mode(DbReaderMode::FollowLatest)
                .with_options(DbReaderOptions {
                    manifest_poll_interval: NEVER,
                    ..Default::default()
                })
                .with_db_cache(cache, cache_id);
            Ok(Self { reader: reader.build().await.map_err(fault)?, database, checkpoint })
        })
        .await
    }

    pub(super) async fn close(self: Arc<Self>, timeout: Duration) -> Result<(), StoreError> {
        within(timeout, async {
            self.reader.close().await.map_err(fault)?;
            let Some(checkpoint) = &self.checkpoint else { return Ok(()) };
            self.database.admin().delete_checkpoint(checkpoint.id).await.map_err(fault)
        })
        .await
    }
}
