//! An open world, as threads share it: whose turn it is to write, when merges run, and closing.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Mutex, RwLock};

use super::commit::Committer;
use super::directory::Directory;
use super::disk::{At, Lock};
use super::limits::Limits;
use super::live::LiveFiles;
use super::log::SaveLog;
use super::manifest::Manifest;
use super::map_file::MapFile;
use super::merge::{self, Merge};
use super::overview::Surveyed;
use super::parts::Changes;
use super::snapshot::Snapshot;
use super::writer::{self, FolderWriter};
use crate::canvas::Rgb;
use crate::store::pool::Pool;
use crate::store::{Metadata, Overview, Progress, RegionUpdate, StoreError};

/// The threads that merge for all worlds, from the first merge on.
static MERGERS: Mutex<Option<Pool>> = Mutex::new(None);
/// Two, so that one long merge does not keep all others waiting.
const MERGE_THREADS: usize = 2;

/// Its locks are taken in the order of the fields.
pub(super) struct FolderWorld {
    pub(super) files: Arc<LiveFiles>,
    #[cfg(feature = "history")]
    pub(super) recorder: crate::store::history::Recorder,
    /// Each running merge shares this, so that closing and compacting can wait for them.
    merges: RwLock<()>,
    /// `None` until an overview is asked for.
    surveyed: Mutex<Option<Surveyed>>,
    /// `None` for a reader, and once closed.
    writer: Mutex<Option<FolderWriter>>,
    /// Whether it waits for one of the threads that merge.
    is_queued: AtomicBool,
    /// Tells merges to give up.
    is_closing: AtomicBool,
}

impl FolderWorld {
    fn new(files: Arc<LiveFiles>, writer: Option<FolderWriter>) -> Arc<Self> {
        Arc::new(Self {
            #[cfg(feature = "history")]
            recorder: crate::store::history::Recorder::with_limits(files.limits.history),
            files,
            merges: RwLock::new(()),
            surveyed: Mutex::default(),
            writer: Mutex::new(writer),
            is_queued: AtomicBool::new(false),
            is_closing: AtomicBool::new(false),
        })
    }

    pub(super) fn for_writing(commits: Committer) -> Arc<Self> {
        Self::new(commits.files.clone(), Some(FolderWriter::new(commits)))
    }

    pub(super) fn for_reading(directory: Directory, snapshot: Snapshot) -> Arc<Self> {
        Self::new(LiveFiles::new(directory, Limits::default(), snapshot), None)
    }

    pub(super) fn open(
        directory: Directory,
        background_if_new: Rgb,
        limits: Limits,
    ) -> Result<Arc<Self>, StoreError> {
        // Reading first leaves no lock file in a folder that holds no world, or a newer one.
        if Manifest::read(&directory)?.is_none() {
            let files = LiveFiles::new(directory, limits, Snapshot::empty(background_if_new));
            return Ok(Self::for_writing(Committer::creating(files)));
        }
        let lock = directory.lock()?;
        let manifest = Manifest::existing(&directory)?;
        let snapshot = Snapshot::open(&directory, &manifest, true)?;
        if let Some(log @ SaveLog { tail_bytes: 1.., .. }) = &snapshot.log {
            let (path, bytes) = (log.file.path.display(), log.tail_bytes);
            log::warn!("{path}: setting aside the last {bytes} bytes, a save cut off by a crash");
        }
        let files = LiveFiles::new(directory, limits, snapshot);
        Ok(Self::for_writing(Committer::resuming(files, lock, &manifest)))
    }

    pub(super) fn open_read_only(directory: Directory) -> Result<Arc<Self>, StoreError> {
        let open = |manifest: &Manifest| Snapshot::open(&directory, manifest, false);
        let snapshot = Manifest::at_one_moment(&directory, open)?;
        Ok(Self::for_reading(directory, snapshot))
    }

    /// Runs `work` as the only writer.
    pub(super) fn write<T>(
        &self,
        work: impl FnOnce(&mut FolderWriter) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let refusal = || StoreError::invalid("the store is closed, or open only for reading");
        work(self.writer.lock().as_mut().ok_or_else(refusal).at(&self.files.directory.path)?)
    }

    pub(super) fn save(
        self: &Arc<Self>,
        updates: &[RegionUpdate],
        parts: Changes<'_>,
    ) -> Result<(), StoreError> {
        let updates = writer::sort(updates)?;
        if self.write(|writer| writer.save(&updates, parts))? {
            self.start_merge();
        }
        Ok(())
    }

    pub(super) fn save_metadata(self: &Arc<Self>, metadata: &Metadata) -> Result<(), StoreError> {
        self.write(|writer| writer.fold_log(Some(metadata))).map(|()| self.start_merge())
    }

    pub(super) fn is_new(&self) -> Result<bool, StoreError> {
        self.files.snapshot()?;
        Ok(self.writer.lock().as_ref().is_some_and(|writer| writer.commits.is_new()))
    }

    pub(super) fn overview(&self) -> Result<Overview, StoreError> {
        let LiveFiles { directory, background, .. } = &*self.files;
        let mut surveyed = self.surveyed.lock();
        let store = |segment, since_fold, overview: &Overview, damage: Option<StoreError>| {
            damage.inspect(|damage| log::warn!("making the map again: {damage}"));
            // With the writer's lock, no sweep runs and the folder is still ours.
            if let Some(_writer) = &*self.writer.lock()
                && let Err(error) =
                    MapFile::write(directory, segment, since_fold, *background, overview)
            {
                log::warn!("the map stays in memory: {error}");
            }
            Ok(())
        };
        let next = Surveyed::of(&*self.files.snapshot()?, surveyed.take(), directory, &store)?;
        Ok(surveyed.insert(next).overview.clone())
    }

    /// Hands a merge that is due to a thread. If the threads have fallen behind, a merge that is
    /// short enough not to hold up the next save is run at once instead.
    fn start_merge(self: &Arc<Self>) {
        let Limits { background_segments, saving_merge_bytes, .. } = self.files.limits;
        let is_due = |max_bytes| {
            self.write(|writer| Ok(merge::due(writer, max_bytes).is_some())).unwrap_or(false)
        };
        let segments = self.files.snapshot().map_or(0, |snapshot| snapshot.segments.len());
        if segments > background_segments && is_due(saving_merge_bytes) {
            self.merge(saving_merge_bytes);
        } else if is_due(u64::MAX)
            && let Err(error) = self.queue_merge()
        {
            log::warn!("could not start a thread to merge segments: {error}");
        }
    }

    fn queue_merge(self: &Arc<Self>) -> std::io::Result<()> {
        let mut mergers = MERGERS.lock();
        let pool = match &mut *mergers {
            Some(pool) => pool,
            none => none.insert(Pool::new("chunkwire-merge", MERGE_THREADS)?),
        };
        if !self.is_queued.swap(true, Ordering::Relaxed) {
            let world = Arc::downgrade(self);
            pool.spawn(move || {
                let Some(world) = world.upgrade() else { return };
                world.is_queued.store(false, Ordering::Relaxed);
                world.merge(u64::MAX);
            });
        }
        Ok(())
    }

    /// Runs one merge of up to `max_bytes`, if one is due. Saves and loads go on meanwhile.
    pub(super) fn merge(&self, max_bytes: u64) {
        let _running = self.merges.read();
        let is_closing = || self.is_closing.load(Ordering::Relaxed);
        let begun = self
            .write(|writer| Ok(merge::due(writer, max_bytes).map(|due| Merge::begin(writer, due))));
        let Ok(Some(mut merge)) = begun else { return };
        let output = merge.build(|builder, pos, layers| match is_closing() {
            true => Err(StoreError::invalid("the store is closing")),
            false => builder.add(pos.into(), layers),
        });
        let ended = self.write(|writer| merge.end(writer, output));
        if !is_closing() {
            merge::log_failure(ended);
        }
    }

    /// Rewrites everything as one segment of packed records, and gives the damage that it met.
    pub(super) fn compact(
        &self,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Vec<StoreError>, StoreError> {
        let _no_merges = self.merges.write();
        self.write(|writer| merge::compact(writer, progress))
    }

    /// Stops merges, leaves the files quick to open, and gives up the lock to the caller.
    pub(super) fn close(&self) -> Result<Option<Lock>, StoreError> {
        self.stop(|writer| {
            if writer.tidy()? {
                merge::before_closing(writer);
            }
            Ok(())
        })
    }

    /// Closes without writing.
    pub(super) fn abandon(&self) -> Option<Lock> {
        self.stop(|_| Ok(())).ok().flatten()
    }

    fn stop(
        &self,
        last_work: impl FnOnce(&mut FolderWriter) -> Result<(), StoreError>,
    ) -> Result<Option<Lock>, StoreError> {
        self.is_closing.store(true, Ordering::Relaxed);
        let _no_merges = self.merges.write();
        // Windows cannot delete or move a file that is still mapped.
        let mut surveyed = self.surveyed.lock();
        *surveyed = None;
        let mut guard = self.writer.lock();
        let stopped = match guard.take() {
            Some(mut writer) => last_work(&mut writer).map(|()| writer.commits.into_lock()),
            None => Ok(None),
        };
        self.files.close();
        stopped
    }
}
