//! A world's one writer.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use slatedb::config::{FlushOptions, FlushType};
use slatedb::{CloseReason, Db, WriteBatch};

use super::bucket::Bucket;
use super::compaction::Compaction;
use super::database::{Database, OPEN_TIMEOUTS, fault, fenced};
use super::descriptor::Descriptor;
use super::keys;
use super::runtime::{to_the_end, within};
use crate::canvas::WorldName;
use crate::store::{StoreError, StoreErrorKind};

/// Each save is one log object, which the next writer must read if this one dies.
const MAX_LOGGED_SAVES: u32 = 512;
/// Each opening adds one too, and closing ends the log only if something has been written.
const MAX_LOGGED_VISITS: usize = 16;

pub(super) struct Writer {
    bucket: Bucket,
    name: WorldName,
    descriptor: Descriptor,
    /// A new world has none until its first save. It is only replaced during a turn.
    open: Mutex<Option<(Db, Compaction)>>,
    turn: Arc<tokio::sync::Mutex<State>>,
}

struct State {
    stage: Stage,
    saves: u32,
}

/// Whether others can see the world.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    /// Its first save will publish it.
    New,
    /// Only [`Writer::publish`] will.
    Hidden,
    Published,
    /// Another writer has published a world of this name first.
    Beaten,
}

impl Writer {
    /// The writer of a world that does not exist. This contacts nobody.
    pub(super) fn new(
        bucket: Bucket,
        name: WorldName,
        descriptor: Descriptor,
        stage: Stage,
    ) -> Arc<Self> {
        let turn = Arc::new(State { stage, saves: 0 }.into());
        Arc::new(Self { bucket, name, descriptor, open: Mutex::default(), turn })
    }

    /// Takes over a world that exists.
    pub(super) async fn open(
        bucket: Bucket,
        name: WorldName,
        descriptor: Descriptor,
    ) -> Result<Arc<Self>, StoreError> {
        let writer = Self::new(bucket, name, descriptor, Stage::Published);
        let database = writer.database();
        within(writer.bucket.timeout * OPEN_TIMEOUTS, async {
            let logged = database.check_log().await?;
            database.check_writes().await?;
            let db = writer.start(None).await?;
            if logged >= MAX_LOGGED_VISITS {
                db.put(keys::FILLER, b"").await.map_err(fault)?;
            }
            Ok(())
        })
        .await?;
        Ok(writer)
    }

    fn database(&self) -> Database {
        self.bucket.database(self.name, &self.descriptor)
    }

    async fn start(&self, epoch: Option<u64>) -> Result<Db, StoreError> {
        let db = self.database().open(epoch).await?;
        *self.open.lock() = Some((db.clone(), Compaction::start(self.database(), db.clone())));
        Ok(db)
    }

    fn current(&self) -> Option<Db> {
        self.open.lock().as_ref().map(|(db, _)| db.clone())
    }

    /// Waits for the work before it, and then runs `work` to its end, even past `limit`.
    ///
    /// A write that timed out still reaches the service. So the next must not overtake it, and
    /// retries during an outage must not pile up behind it.
    async fn in_turn<T: Send + 'static, F>(
        self: &Arc<Self>,
        limit: Duration,
        work: impl FnOnce(Arc<Self>, tokio::sync::OwnedMutexGuard<State>) -> F,
    ) -> Result<T, StoreError>
    where
        F: Future<Output = Result<T, StoreError>> + Send + 'static,
    {
        within(limit, async {
            let state = Arc::clone(&self.turn).lock_owned().await;
            to_the_end(work(Arc::clone(self), state)).await
        })
        .await
    }

    /// The database to read from, if there is one yet.
    pub(super) async fn db(self: &Arc<Self>) -> Result<Option<Db>, StoreError> {
        match self.current() {
            Some(db) if has_failed(&db) => {
                let revive = |writer: Arc<Self>, turn| async move {
                    let _turn = turn;
                    writer.working_db().await.map(Some)
                };
                self.in_turn(self.bucket.timeout, revive).await
            }
            db => Ok(db),
        }
    }

    /// Creates the database if need be, or opens it again if it has stopped on an error that
    /// SlateDB does not retry. That never takes the world back from another writer.
    async fn working_db(&self) -> Result<Db, StoreError> {
        match self.current() {
            None => {
                self.database().check_writes().await?;
                self.start(None).await
            }
            Some(db) if has_failed(&db) => {
                let _ = db.close().await;
                self.database().check_log().await.map_err(passing)?;
                self.start(Some(db.manifest().writer_epoch())).await.map_err(passing)
            }
            Some(db) => Ok(db),
        }
    }

    pub(super) async fn save(
        self: Arc<Self>,
        batch: WriteBatch,
        bytes: usize,
    ) -> Result<(), StoreError> {
        let limit = self.bucket.timeout.mul_f64(1.0 + (bytes >> 20) as f64 / 10.0);
        self.in_turn(limit, |writer, mut state| async move {
            if state.stage == Stage::Beaten {
                return Err(beaten());
            }
            let db = writer.working_db().await.map_err(passing)?;
            write(&db, batch).await.map_err(fault).map_err(passing)?;
            state.saves = (state.saves + 1) % MAX_LOGGED_SAVES;
            if state.saves == 0 {
                let options = FlushOptions { flush_type: FlushType::MemTable };
                // If this fails, the database stops, which the next call finds.
                tokio::spawn(async move { db.flush_with_options(options).await });
            }
            if state.stage == Stage::New {
                writer.claim_name(&mut state).await.map_err(passing)?;
            }
            Ok(())
        })
        .await
    }

    /// Publishes a hidden world, whose store has been closed.
    pub(super) async fn publish(self: Arc<Self>) -> Result<(), StoreError> {
        let claim = |writer: Arc<Self>, mut state: tokio::sync::OwnedMutexGuard<State>| async move {
            writer.claim_name(&mut state).await
        };
        self.in_turn(self.bucket.timeout, claim).await
    }

    async fn claim_name(&self, state: &mut State) -> Result<(), StoreError> {
        if self.bucket.publish(self.name, &self.descriptor).await? {
            state.stage = Stage::Published;
            return Ok(());
        }
        state.stage = Stage::Beaten;
        if let Some(db) = self.current() {
            let _ = db.close().await;
        }
        self.bucket.remove_databases(self.name, |folder| folder == self.descriptor.database).await;
        Err(beaten())
    }

    /// If the service is down, closing goes on in the background after this has failed.
    pub(super) async fn close(self: Arc<Self>) -> Result<(), StoreError> {
        let timeout = self.bucket.timeout;
        let close = to_the_end(async move {
            let state = self.turn.lock().await;
            let Some((db, compaction)) = self.open.lock().clone() else { return Ok(()) };
            if state.stage == Stage::Beaten {
                return Err(beaten());
            }
            compaction.wait(timeout / 2).await;
            // A writer with nothing to save may not know yet that it has lost the world.
            let owned = db.refresh_manifest().await;
            let closed = db.close().await;
            match db.status().close_reason {
                Some(CloseReason::Fenced) => Err(fenced()),
                _ => owned.and(closed).map_err(fault),
            }
        });
        within(timeout * 2, close).await
    }
}

async fn write(db: &Db, batch: WriteBatch) -> Result<(), slatedb::Error> {
    if batch.is_empty() {
        return db.refresh_manifest().await;
    }
    let written = db.write(batch).await?;
    db.flush().await?;
    written.await_durable().await
}

/// SlateDB gives this reason for any fatal error of its background tasks.
fn has_failed(db: &Db) -> bool {
    db.status().close_reason == Some(CloseReason::Panic)
}

/// Any other kind would make the Batcher give up its edits, when the service may yet come right.
fn passing(error: StoreError) -> StoreError {
    match error.kind() {
        StoreErrorKind::Io | StoreErrorKind::Fenced => error,
        _ => StoreError::new(StoreErrorKind::Io, error.to_string()),
    }
}

fn beaten() -> StoreError {
    StoreError::new(StoreErrorKind::Fenced, "another writer has created this world meanwhile")
}
