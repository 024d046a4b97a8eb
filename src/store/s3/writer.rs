//! A world's one writer.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use parking_lot::Mutex;
use slatedb::config::{CloseOptions, FlushOptions, FlushType};
use slatedb::{CloseReason, Db, WriteBatch};

use super::bucket::Bucket;
use super::clock::LastStamp;
use super::compaction::Compaction;
use super::database::{Database, OPEN_TIMEOUTS, fault, fenced};
use super::descriptor::{Descriptor, Format};
use super::keys;
use super::metadata::{self, Notice};
use super::objects::Needs;
use super::runtime::to_the_end;
use super::wal::WalTail;
use crate::canvas::WorldName;
use crate::geometry::RegionPos;
use crate::store::{StoreError, StoreErrorKind};

/// Each save is one log object, which the next writer must read if this one dies.
const MAX_LOGGED_SAVES: u32 = 512;
/// Each opening adds one too, and closing ends the log only if something has been written.
const MAX_LOGGED_VISITS: usize = 16;
/// Past this many, the regions that have changed are found from the listing.
const MAX_NOTED_REGIONS: usize = 16_384;
const MAX_CLOCK_WAIT: Duration = Duration::from_secs(5);

pub(super) struct Writer {
    bucket: Bucket,
    name: WorldName,
    /// As it was found, or first made.
    pub(super) descriptor: Descriptor,
    pub(super) database: Database,
    /// A new world has none until its first save. It is only replaced during a turn.
    open: Mutex<Option<OpenDb>>,
    turn: Arc<tokio::sync::Mutex<TurnState>>,
    /// Whether the descriptor says so, or will when it is published.
    has_history: AtomicBool,
}

#[derive(Clone)]
struct OpenDb {
    db: Db,
    compaction: Compaction,
    last_stamp: LastStamp,
}

struct TurnState {
    visibility: Visibility,
    saves: u32,
    /// What the world will be published with.
    first_format: Format,
    /// The regions saved since [`Writer::take_changes`], unless nobody asks or a save has failed.
    saved: Option<HashSet<RegionPos>>,
}

/// Whether others can see the world.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Visibility {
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
        visibility: Visibility,
    ) -> Arc<Self> {
        let turn = Arc::new(
            TurnState { visibility, saves: 0, first_format: Format::Plain, saved: None }.into(),
        );
        let database = bucket.database(name, &descriptor);
        let (open, has_history) = Default::default();
        Arc::new(Self { bucket, name, descriptor, database, open, turn, has_history })
    }

    /// Takes over a world that exists.
    pub(super) async fn open(
        bucket: Bucket,
        name: WorldName,
        descriptor: Descriptor,
    ) -> Result<Arc<Self>, StoreError> {
        let writer = Self::new(bucket, name, descriptor, Visibility::Published);
        let open = async {
            let log = WalTail::check(&writer.database).await?;
            writer.database.check_writes_and_deletes().await?;
            let open = writer.start(&log, None).await?;
            // A removal that ended meanwhile has not fenced this writer.
            match writer.bucket.confirm(name, &writer.descriptor).await {
                Ok((found, _)) => writer.has_history.store(found.has_history, SeqCst),
                Err(error) => {
                    tokio::spawn(async move { open.db.close().await });
                    return Err(error);
                }
            }
            match open.last_stamp.reach(writer.clock_patience()).await {
                Ok(()) if log.objects >= MAX_LOGGED_VISITS => {
                    open.db.put(keys::FILLER, b"").await.map_err(fault)?;
                }
                Ok(()) => {}
                Err(error) => log::warn!("{}: {error}", writer.bucket.url_of(name)),
            }
            Ok(())
        };
        writer.within(writer.bucket.timeout * OPEN_TIMEOUTS, open).await?;
        Ok(writer)
    }

    async fn start(&self, log: &WalTail, epoch: Option<u64>) -> Result<OpenDb, StoreError> {
        log.fill_gaps(&self.database).await?;
        let db = self.database.open(epoch).await?;
        let compaction = Compaction::start(self.database.clone(), db.clone());
        let open = OpenDb { last_stamp: LastStamp::new(log, &db.manifest()), db, compaction };
        *self.open.lock() = Some(open.clone());
        Ok(open)
    }

    fn current(&self) -> Option<OpenDb> {
        self.open.lock().clone()
    }

    /// How far ahead the last writer's clock may have been for this one simply to wait.
    fn clock_patience(&self) -> Duration {
        MAX_CLOCK_WAIT.min(self.bucket.timeout / 2)
    }

    async fn within<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        self.database.objects.within(limit, Needs::ReadsAndWrites, work).await
    }

    /// Waits for the work before it, and then runs `work` to its end, even past `limit`.
    ///
    /// A write that timed out still reaches the service. So the next must not overtake it, and
    /// retries during an outage must not pile up behind it.
    async fn in_turn<T: Send + 'static, F>(
        self: &Arc<Self>,
        limit: Duration,
        work: impl FnOnce(Arc<Self>, tokio::sync::OwnedMutexGuard<TurnState>) -> F,
    ) -> Result<T, StoreError>
    where
        F: Future<Output = Result<T, StoreError>> + Send + 'static,
    {
        self.within(limit, async {
            let state = Arc::clone(&self.turn).lock_owned().await;
            to_the_end(work(Arc::clone(self), state)).await
        })
        .await
    }

    /// The database to read from, if there is one yet.
    pub(super) async fn db(self: &Arc<Self>) -> Result<Option<Db>, StoreError> {
        match self.current().map(|open| open.db) {
            Some(db) if has_failed(&db) => {
                let revive = |writer: Arc<Self>, turn| async move {
                    let _turn = turn;
                    writer.working().await.map(|open| Some(open.db))
                };
                self.in_turn(self.bucket.timeout, revive).await
            }
            db => Ok(db),
        }
    }

    /// Creates the database if need be, or opens it again if it has stopped on an error that
    /// SlateDB does not retry. That never takes the world back from another writer.
    async fn working(&self) -> Result<OpenDb, StoreError> {
        match self.current() {
            None => {
                self.database.check_writes_and_deletes().await?;
                self.start(&WalTail::default(), None).await
            }
            Some(OpenDb { db, .. }) if has_failed(&db) => {
                let _ = db.close().await;
                let log = WalTail::check(&self.database).await.map_err(passing)?;
                self.start(&log, Some(db.manifest().writer_epoch())).await.map_err(passing)
            }
            Some(open) => Ok(open),
        }
    }

    pub(super) async fn save(
        self: Arc<Self>,
        batch: WriteBatch,
        bytes: usize,
        regions: Vec<RegionPos>,
    ) -> Result<(), StoreError> {
        self.in_turn(self.save_limit(bytes), |writer, mut state| async move {
            writer.commit_regions(&mut state, batch, regions).await
        })
        .await
    }

    /// The number of the last write, and the regions saved up to it since the last call, if known.
    pub(super) async fn take_changes(
        self: Arc<Self>,
    ) -> Result<(u64, Option<Vec<RegionPos>>), StoreError> {
        self.in_turn(self.bucket.timeout, |writer, mut state| async move {
            let last = writer.current().map_or(0, |open| open.db.status().durable_seq);
            Ok((last, state.saved.replace(HashSet::new()).map(Vec::from_iter)))
        })
        .await
    }

    /// Whether the regions that have changed are known without waiting for anything.
    pub(super) fn knows_changes(&self) -> bool {
        self.turn.try_lock().is_ok_and(|state| state.saved.is_some())
    }

    /// Saves the record of metadata that gives the world this `format`.
    pub(super) async fn save_metadata(
        self: Arc<Self>,
        record: Vec<u8>,
        format: Format,
    ) -> Result<(), StoreError> {
        self.in_turn(self.save_limit(record.len()), |writer, mut state| async move {
            let (Self { bucket, name, descriptor, .. }, state) = (&*writer, &mut *state);
            if state.visibility == Visibility::Hidden {
                // After a failure the record may be there, so only a success can lower the format.
                state.first_format = Format::saving();
                writer.commit(state, metadata::batch(record)).await?;
                state.first_format = format;
                return Ok(());
            }
            if state.visibility != Visibility::Published {
                writer.commit(state, WriteBatch::new()).await?;
            }
            let OpenDb { db, .. } = writer.working().await.map_err(passing)?;
            let during = |found: &Descriptor| {
                let stays_plain = (found.format, format) == (Format::Plain, Format::Plain);
                (!stays_plain).then(|| found.with(Format::saving(), found.has_history))
            };
            let notice = Notice::give(bucket, *name, descriptor, &db, during).await;
            let Some(notice) = notice.map_err(passing)? else { return Ok(()) };
            writer.commit(state, metadata::batch(record)).await?;
            notice.end(bucket, *name, |it| it.with(format, it.has_history)).await.map_err(passing)
        })
        .await
    }

    #[cfg(feature = "history")]
    pub(super) fn has_history(&self) -> bool {
        self.has_history.load(SeqCst)
    }

    /// Saves a batch after which the world has history, or has none.
    #[cfg(feature = "history")]
    pub(super) async fn save_history(
        self: Arc<Self>,
        batch: WriteBatch,
        bytes: usize,
        regions: Vec<RegionPos>,
        has_history: bool,
    ) -> Result<(), StoreError> {
        self.in_turn(self.save_limit(bytes), |writer, mut state| async move {
            let (Self { bucket, name, descriptor, .. }, mut notice) = (&*writer, None);
            if state.visibility == Visibility::New && has_history != writer.has_history() {
                // An earlier try may have published the world without it.
                writer.commit(&mut state, WriteBatch::new()).await?;
            }
            if state.visibility == Visibility::Published && has_history != writer.has_history() {
                let OpenDb { db, .. } = writer.working().await.map_err(passing)?;
                let during = |found: &Descriptor| Some(found.with(found.format, true));
                notice =
                    Notice::give(bucket, *name, descriptor, &db, during).await.map_err(passing)?;
            }
            writer.has_history.fetch_or(has_history, SeqCst);
            writer.commit_regions(&mut state, batch, regions).await?;
            if let Some(notice) = notice.filter(|_| !has_history) {
                notice.end(bucket, *name, |it| it.with(it.format, false)).await.map_err(passing)?;
            }
            // Only now, so that the repeat of a failed call still changes the descriptor.
            writer.has_history.store(has_history, SeqCst);
            Ok(())
        })
        .await
    }

    fn save_limit(&self, bytes: usize) -> Duration {
        self.bucket.timeout.mul_f64(1.0 + (bytes >> 20) as f64 / 10.0)
    }

    /// Commits a batch that changes `regions`, and notes them for the map.
    async fn commit_regions(
        &self,
        state: &mut TurnState,
        batch: WriteBatch,
        regions: Vec<RegionPos>,
    ) -> Result<(), StoreError> {
        let mut saved = state.saved.take();
        self.commit(state, batch).await?;
        saved.iter_mut().for_each(|saved| saved.extend(&regions));
        state.saved = saved.filter(|saved| saved.len() <= MAX_NOTED_REGIONS);
        Ok(())
    }

    /// Makes a batch durable, and publishes a world that is new.
    async fn commit(&self, state: &mut TurnState, batch: WriteBatch) -> Result<(), StoreError> {
        if state.visibility == Visibility::Beaten {
            return Err(beaten());
        }
        let OpenDb { db, last_stamp, .. } = self.working().await.map_err(passing)?;
        // A closed database has its own error, such as that of a takeover.
        if db.status().close_reason.is_none() {
            last_stamp.reach(self.clock_patience()).await?;
        }
        write(&db, batch).await.map_err(fault).map_err(passing)?;
        state.saves = (state.saves + 1) % MAX_LOGGED_SAVES;
        if state.saves == 0 {
            let options = FlushOptions { flush_type: FlushType::MemTable };
            // If this fails, the database stops, which the next call finds.
            tokio::spawn(async move { db.flush_with_options(options).await });
        }
        if state.visibility == Visibility::New {
            self.claim_name(state).await.map_err(passing)?;
        }
        Ok(())
    }

    /// Publishes a hidden world, whose store has been closed.
    pub(super) async fn publish(self: Arc<Self>) -> Result<(), StoreError> {
        let claim = |writer: Arc<Self>, mut state: tokio::sync::OwnedMutexGuard<TurnState>| async move {
            writer.claim_name(&mut state).await
        };
        self.in_turn(self.bucket.timeout, claim).await
    }

    async fn claim_name(&self, state: &mut TurnState) -> Result<(), StoreError> {
        let descriptor = self.descriptor.with(state.first_format, self.has_history.load(SeqCst));
        if self.bucket.publish(self.name, &descriptor).await? {
            state.visibility = Visibility::Published;
            return Ok(());
        }
        state.visibility = Visibility::Beaten;
        if let Some(open) = self.current() {
            let _ = open.db.close().await;
        }
        self.bucket.remove_databases(self.name, |folder| folder == self.descriptor.database).await;
        Err(beaten())
    }

    /// If the service is down, closing goes on in the background after this has failed.
    pub(super) async fn close(self: Arc<Self>) -> Result<(), StoreError> {
        let (timeout, writer) = (self.bucket.timeout, Arc::clone(&self));
        let close = to_the_end(async move {
            let state = self.turn.lock().await;
            let Some(OpenDb { db, compaction, last_stamp }) = self.current() else { return Ok(()) };
            if state.visibility == Visibility::Beaten {
                return Err(beaten());
            }
            compaction.wait(timeout / 2).await;
            // A writer with nothing to save may not know yet that it has lost the world.
            let owned = db.refresh_manifest().await;
            // Saves that cannot go into a table yet stay in the log.
            let flush = last_stamp.reach(Duration::ZERO).await.ok().map(|()| FlushType::MemTable);
            let closed =
                db.close_with_options(CloseOptions::default().with_flush_type(flush)).await;
            match db.status().close_reason {
                Some(CloseReason::Fenced) => Err(fenced()),
                _ => owned.and(closed).map_err(fault),
            }
        });
        writer.within(timeout * 2, close).await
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
