//! Runs SlateDB's compactor only while there are tables to merge.
//!
//! One that always runs must either poll often, which costs an idle world many requests, or seldom,
//! and then it stalls imports and never finishes in a world that is open for a few seconds.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{Either, select};
use slatedb::config::{CompactionWorkerOptions, CompactorOptions};
use slatedb::{CompactorBuilder, Db, DbStatus};
use tokio::sync::Mutex;
use tokio::time::sleep;

use super::database::{BLOCK_SIZE, Database, fault};
use crate::store::StoreError;

/// The fewest new tables that SlateDB's scheduler merges.
const DUE_TABLES: usize = 4;
const POLL: Duration = Duration::from_millis(250);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(10);

/// Looks after one open database until that closes.
#[derive(Clone, Default)]
pub(super) struct Compaction {
    merging: Arc<Mutex<()>>,
}

impl Compaction {
    pub(super) fn start(database: Database, db: Db) -> Self {
        let compaction = Self::default();
        let merging = Arc::clone(&compaction.merging);
        tokio::spawn(async move {
            let mut status = db.subscribe();
            let wakes = |status: &DbStatus| is_closed(status) || is_due(status);
            while status.wait_for(wakes).await.is_ok_and(|status| !is_closed(&status)) {
                let guard = merging.lock().await;
                let result = merge(&database, &db).await;
                drop(guard);
                if let Err(error) = result
                    && !is_closed(&db.status())
                {
                    log::warn!("{}: merging failed, and will be retried: {error}", database.path);
                    sleep(PAUSE_AFTER_FAILURE).await;
                }
            }
        });
        compaction
    }

    /// Gives a merge that is under way some time to end. The next writer resumes one that does not.
    pub(super) async fn wait(&self, limit: Duration) {
        let _ = tokio::time::timeout(limit, self.merging.lock()).await;
    }
}

fn is_due(status: &DbStatus) -> bool {
    status.current_manifest.l0().len() >= DUE_TABLES
}

fn is_closed(status: &DbStatus) -> bool {
    status.close_reason.is_some()
}

async fn merge(database: &Database, db: &Db) -> Result<(), StoreError> {
    let worker = CompactionWorkerOptions {
        compactions_poll_interval: POLL,
        max_sst_size: 64 << 20,
        min_filter_keys: 0,
        ..CompactionWorkerOptions::default()
    };
    let options = CompactorOptions {
        poll_interval: POLL,
        commit_compacted_interval: POLL,
        worker: Some(worker),
        ..CompactorOptions::default()
    };
    let compactor = CompactorBuilder::new(database.path.clone(), database.objects.clone())
        .with_options(options)
        .with_sst_block_size(BLOCK_SIZE)
        .build();
    let result = match select(pin!(compactor.run()), pin!(until_merged(database, db))).await {
        Either::Left((result, _)) | Either::Right((result, _)) => result,
    };
    result.and(compactor.stop().await).map_err(fault)
}

async fn until_merged(database: &Database, db: &Db) -> Result<(), slatedb::Error> {
    let (admin, mut quiet_polls) = (database.admin(), 0);
    // One merge can make another due, which the scheduler finds at its next poll.
    while quiet_polls < 2 {
        sleep(POLL).await;
        db.refresh_manifest().await?;
        let jobs = admin.read_compactions(None).await?;
        let busy = jobs.is_some_and(|jobs| jobs.recent_compactions().any(|job| job.active()));
        let status = db.status();
        if is_closed(&status) {
            break;
        }
        quiet_polls = if busy || is_due(&status) { 0 } else { quiet_polls + 1 };
    }
    Ok(())
}
