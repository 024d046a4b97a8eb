//! An open world: its current snapshot, and the saves and commits that replace it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use parking_lot::{Mutex, RwLock};

use super::builder::Builder;
use super::directory::{
    Directory, LOG, MANIFEST, MAP, METADATA, NEXT_MANIFEST, PARTS, SEGMENT, TAIL,
};
use super::disk::{At, Lock};
use super::format::{Format, Key, MAX_ID};
use super::layer::Encoded;
use super::limits::Limits;
use super::log::Log;
use super::manifest::Manifest;
use super::map_file::MapFile;
use super::metadata::MetadataFile;
use super::overview::Surveyed;
use super::parts::Changes;
use super::segment::{Segment, now};
use super::snapshot::Snapshot;
use crate::canvas::Rgb;
use crate::store::part::Part;
use crate::store::{Metadata, Overview, RegionUpdate, StoreError, StoreErrorKind};

/// How often a reader starts over, because the manifest has changed, before it gives up.
const READER_ATTEMPTS: usize = 100;

pub(super) struct World {
    pub(super) directory: Directory,
    pub(super) background: Rgb,
    pub(super) limits: Limits,
    /// `None` once closed. It is replaced only by the holder of `writer`.
    snapshot: RwLock<Option<Arc<Snapshot>>>,
    /// `None` for a reader, and once closed.
    pub(super) writer: Mutex<Option<Writer>>,
    /// Tells merges to give up.
    pub(super) closing: AtomicBool,
    /// Each running merge shares this, so that closing can wait for them.
    pub(super) merges: RwLock<()>,
    /// `None` until an overview is asked for. It is locked before `writer`.
    surveyed: Mutex<Option<Surveyed>>,
    #[cfg(feature = "history")]
    pub(super) recorder: crate::store::history::Recorder,
}

#[derive(Default)]
pub(super) struct Writer {
    /// A new world has none until its first save.
    lock: Option<Lock>,
    /// Whether the manifest on disk matches the snapshot.
    has_manifest: bool,
    /// Whether it is also known to be durable. Until then no file may be deleted.
    settled: bool,
    /// Whether frames may be appended: the log is all durable, and nothing has failed since.
    log_trusted: bool,
    /// The log is durable up to here.
    durable_log_bytes: u64,
    /// What the manifest says of that.
    recorded_log_bytes: u64,
    next_id: u64,
    /// The segments that merges are reading or writing.
    pub(super) merging: Vec<u64>,
    /// The newest segment whose index is too damaged to merge.
    pub(super) unmergeable: Option<u64>,
}

impl Writer {
    /// The writer of the files that `manifest` names.
    pub(super) fn resume(lock: Lock, manifest: &Manifest, log: Option<&Log>) -> Self {
        Self {
            lock: Some(lock),
            has_manifest: true,
            log_trusted: log.is_some_and(|log| log.end + log.tail_bytes == manifest.log_bytes),
            durable_log_bytes: manifest.log_bytes,
            recorded_log_bytes: manifest.log_bytes,
            next_id: manifest.next_id,
            ..Self::default()
        }
    }

    /// A writer whose first commit replaces whatever the folder holds.
    pub(super) fn replacing(
        lock: Lock,
        directory: &Directory,
        next_id: u64,
    ) -> Result<Self, StoreError> {
        let next_id = next_id.max(directory.unused_id()?);
        Ok(Self { lock: Some(lock), next_id, ..Self::default() })
    }

    pub(super) fn skip_ids_through(&mut self, id: u64) {
        self.next_id = self.next_id.max(id.min(MAX_ID) + 1);
    }

    pub(super) fn take_id(&mut self) -> u64 {
        self.next_id += 1;
        self.next_id - 1
    }
}

impl World {
    pub(super) fn new(
        directory: Directory,
        limits: Limits,
        snapshot: Snapshot,
        writer: Option<Writer>,
    ) -> Self {
        Self {
            directory,
            background: snapshot.background,
            limits,
            snapshot: RwLock::new(Some(Arc::new(snapshot))),
            writer: Mutex::new(writer),
            closing: AtomicBool::new(false),
            merges: RwLock::new(()),
            surveyed: Mutex::default(),
            #[cfg(feature = "history")]
            recorder: crate::store::history::Recorder::with_limits(limits.history),
        }
    }

    pub(super) fn open(
        directory: Directory,
        background_if_new: Rgb,
        limits: Limits,
    ) -> Result<Self, StoreError> {
        // Reading first leaves no lock file in a folder that holds no world, or a newer one.
        if Manifest::read(&directory)?.is_none() {
            let snapshot = Snapshot::empty(background_if_new);
            return Ok(Self::new(directory, limits, snapshot, Some(Writer::default())));
        }
        let lock = directory.lock()?;
        let manifest = Self::existing_manifest(&directory)?;
        let snapshot = Snapshot::open(&directory, &manifest, true)?;
        if let Some(log @ Log { tail_bytes: 1.., .. }) = &snapshot.log {
            let (path, bytes) = (log.file.path.display(), log.tail_bytes);
            log::warn!("{path}: setting aside the last {bytes} bytes, a save cut off by a crash");
        }
        let writer = Writer::resume(lock, &manifest, snapshot.log.as_ref());
        Ok(Self::new(directory, limits, snapshot, Some(writer)))
    }

    pub(super) fn open_read_only(directory: Directory) -> Result<Self, StoreError> {
        let snapshot = Self::at_one_moment(&directory, |manifest| {
            Snapshot::open(&directory, manifest, false)
        })?;
        Ok(Self::new(directory, Limits::default(), snapshot, None))
    }

    /// Runs `open` until the manifest is the same after it as before.
    pub(super) fn at_one_moment<T>(
        directory: &Directory,
        mut open: impl FnMut(&Manifest) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let mut manifest = Self::existing_manifest(directory)?;
        for _ in 0..READER_ATTEMPTS {
            let opened = open(&manifest);
            let before = std::mem::replace(&mut manifest, Self::existing_manifest(directory)?);
            if before == manifest {
                return opened;
            }
        }
        Err(StoreError::new(StoreErrorKind::Io, "its files keep changing")).at(&directory.path)
    }

    pub(super) fn existing_manifest(directory: &Directory) -> Result<Manifest, StoreError> {
        let absent = || StoreError::invalid("there is no such world");
        Manifest::read(directory)?.ok_or_else(absent).at(&directory.path)
    }

    pub(super) fn snapshot(&self) -> Result<Arc<Snapshot>, StoreError> {
        let closed = || StoreError::invalid("the store is closed");
        self.snapshot.read().clone().ok_or_else(closed).at(&self.directory.path)
    }

    fn publish(&self, snapshot: Snapshot) {
        // Unmapping the old segments can be slow, so it happens after the lock is released.
        let _old = self.snapshot.write().replace(Arc::new(snapshot));
    }

    /// Runs `work` as the only writer.
    pub(super) fn write<T>(
        &self,
        work: impl FnOnce(&mut Writer) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let refusal = || StoreError::invalid("the store is closed, or open only for reading");
        work(self.writer.lock().as_mut().ok_or_else(refusal).at(&self.directory.path)?)
    }

    /// Says whether to look for a merge: after the first save, and after each new segment.
    pub(super) fn save(
        &self,
        updates: &[RegionUpdate],
        parts: Changes<'_>,
    ) -> Result<bool, StoreError> {
        let mut updates: Vec<_> =
            updates.iter().map(|update| (Key::from(update.region.pos()), update)).collect();
        updates.sort_unstable_by_key(|&(key, _)| key);
        if let Some(pair) = updates.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(StoreError::invalid("named twice in one save").with_region(pair[0].0.pos()));
        }
        self.write(|writer| {
            let is_first = !writer.settled;
            self.settle(writer)?;
            let snapshot = self.snapshot()?;
            match snapshot
                .log
                .as_ref()
                .filter(|_| writer.log_trusted && parts.fit_in_log(&snapshot))
            {
                Some(_) if updates.is_empty() && parts.put.is_empty() => Ok(false),
                Some(log) if self.limits.fits_in_log(log, &updates) => {
                    let encode = |&(key, update)| (key, Encoded::update(update));
                    writer.log_trusted = false;
                    let log =
                        log.append(&updates.iter().map(encode).collect::<Vec<_>>(), parts.put)?;
                    (writer.log_trusted, writer.durable_log_bytes) = (true, log.end);
                    let (segments, parts) = (snapshot.segments.clone(), snapshot.parts.clone());
                    let (background, metadata) = (self.background, snapshot.metadata.clone());
                    self.publish(Snapshot {
                        background,
                        log: Some(log),
                        segments,
                        metadata,
                        parts,
                    });
                    Ok(is_first)
                }
                _ => self.fold(writer, &updates, parts).map(|()| true),
            }
        })
    }

    /// Whether this is a writer that has found no world, and has not begun to create one.
    pub(super) fn is_new(&self) -> Result<bool, StoreError> {
        self.snapshot()?;
        Ok(self.writer.lock().as_ref().is_some_and(|writer| writer.lock.is_none()))
    }

    pub(super) fn metadata(&self) -> Result<Metadata, StoreError> {
        let file = self.snapshot()?.metadata.clone();
        file.map_or_else(|| Ok(Metadata::default()), |file| file.get(&self.directory))
    }

    pub(super) fn overview(&self) -> Result<Overview, StoreError> {
        let mut surveyed = self.surveyed.lock();
        let store = |segment, since_fold, overview: &Overview, damage: Option<StoreError>| {
            damage.inspect(|damage| log::warn!("making the map again: {damage}"));
            // With the writer's lock, no sweep runs and the folder is still ours.
            if let Some(_writer) = &*self.writer.lock()
                && let Err(error) =
                    MapFile::write(&self.directory, segment, since_fold, self.background, overview)
            {
                log::warn!("the map stays in memory: {error}");
            }
            Ok(())
        };
        let next = Surveyed::of(&*self.snapshot()?, surveyed.take(), &self.directory, &store)?;
        Ok(surveyed.insert(next).overview.clone())
    }

    /// This folds the log, so that the next one has the world's new format, and a higher number
    /// than the metadata's file. A repair goes by both if the manifest is lost.
    pub(super) fn save_metadata(&self, metadata: &Metadata) -> Result<(), StoreError> {
        self.write(|writer| {
            self.settle(writer)?;
            self.fold_with(writer, &[], Changes::default(), |writer, _| {
                self.write_metadata(writer, metadata)
            })
        })
    }

    /// Writes the file, if there is anything to keep.
    pub(super) fn write_metadata(
        &self,
        writer: &mut Writer,
        metadata: &Metadata,
    ) -> Result<Option<Arc<MetadataFile>>, StoreError> {
        let create = || MetadataFile::create(&self.directory, writer.take_id(), metadata);
        Ok((!metadata.is_empty()).then(create).transpose()?.map(Arc::new))
    }

    /// Starts a log for a snapshot whose other files are written, with the history's recent parts.
    pub(super) fn start_log(
        &self,
        writer: &mut Writer,
        snapshot: &Snapshot,
        recent: &[(Part, Bytes)],
    ) -> Result<Log, StoreError> {
        let has_history = !snapshot.parts.is_empty() || !recent.is_empty();
        let format = Format::of_log(snapshot.metadata.is_some(), has_history);
        let log = Log::create(&self.directory, writer.take_id(), format, self.background)?;
        if recent.is_empty() { Ok(log) } else { log.append(&[], recent) }
    }

    /// Creates the world if it is new, and makes sure that the manifest that was opened is durable:
    /// the last writer may have been killed between a rename and its sync. This is left until the
    /// first write, so that opening stays cheap.
    pub(super) fn settle(&self, writer: &mut Writer) -> Result<(), StoreError> {
        if writer.settled {
            return Ok(());
        }
        let directory = &self.directory;
        if writer.lock.is_none() {
            directory.disk.create_folder(&directory.path).at(&directory.path)?;
            let lock = directory.lock()?;
            if Manifest::read(directory)?.is_some() {
                let cause = "another writer has created it meanwhile";
                return Err(StoreError::new(StoreErrorKind::InUse, cause)).at(&directory.path);
            }
            writer.lock = Some(lock);
        }
        directory.sync_parent()?;
        writer.next_id = writer.next_id.max(directory.unused_id()?);
        if writer.has_manifest {
            directory.sync()?;
            writer.settled = true;
            self.sweep(writer);
            return Ok(());
        }
        self.commit(writer, Snapshot::clone(&*self.snapshot()?), writer.durable_log_bytes)
    }

    /// Writes the log and `updates` as a new segment, and starts a fresh log.
    pub(super) fn fold(
        &self,
        writer: &mut Writer,
        updates: &[(Key, &RegionUpdate)],
        changes: Changes<'_>,
    ) -> Result<(), StoreError> {
        self.fold_with(writer, updates, changes, |_, old| Ok(old.metadata.clone()))
    }

    fn fold_with(
        &self,
        writer: &mut Writer,
        updates: &[(Key, &RegionUpdate)],
        changes: Changes<'_>,
        metadata: impl FnOnce(&mut Writer, &Snapshot) -> Result<Option<Arc<MetadataFile>>, StoreError>,
    ) -> Result<(), StoreError> {
        writer.log_trusted = false;
        let old = self.snapshot()?;
        let folded = self.write_folded(writer, &old, updates).and_then(|segments| {
            let metadata = metadata(writer, &old)?;
            let (mut parts, mut recent) = (old.parts.clone(), old.recent_parts().to_vec());
            changes.apply(&self.directory, &mut parts, &mut recent)?;
            let new = Snapshot { segments, metadata, parts, ..Snapshot::empty(self.background) };
            let log = self.start_log(writer, &new, &recent)?;
            let log_bytes = log.end;
            self.commit(writer, Snapshot { log: Some(log), ..new }, log_bytes)
        });
        match folded {
            Ok(()) => writer.log_trusted = true,
            Err(_) => self.sweep(writer),
        }
        folded
    }

    /// Gives all the segments, with the new one.
    fn write_folded(
        &self,
        writer: &mut Writer,
        old: &Snapshot,
        updates: &[(Key, &RegionUpdate)],
    ) -> Result<Vec<Arc<Segment>>, StoreError> {
        if let Some(log @ Log { tail_bytes: 1.., .. }) = &old.log {
            log.set_tail_aside(&self.directory)?;
        }
        let logged = Snapshot { log: old.log.clone(), ..Snapshot::empty(self.background) };
        let mut keys: Vec<_> =
            old.log.iter().flat_map(Log::keys).chain(updates.iter().map(|&(key, _)| key)).collect();
        keys.sort();
        keys.dedup();
        let (id, mut updates) = (writer.take_id(), updates.iter().peekable());
        let mut builder = self.builder(id, [id, id], now());
        for key in keys {
            let update = updates.next_if(|next| next.0 == key).map(|next| Encoded::update(next.1));
            let mut layers: Vec<_> = update.iter().map(Encoded::layer).collect();
            if !layers.iter().any(|layer| layer.whole) {
                logged.layers(key, &mut layers)?;
            }
            builder.add(key, &layers)?;
        }
        let mut segments = old.segments.clone();
        segments.extend(builder.finish()?.map(Arc::new));
        Ok(segments)
    }

    pub(super) fn builder(&self, id: u64, folds: [u64; 2], time: u64) -> Builder<'_> {
        Builder::new(&self.directory, self.background, id, folds, time, self.limits.buffer_bytes)
    }

    /// Makes `snapshot` the world, on disk and then in memory. Its files must be synced, its log
    /// up to `log_bytes`. After an error the disk may hold either manifest.
    pub(super) fn commit(
        &self,
        writer: &mut Writer,
        snapshot: Snapshot,
        log_bytes: u64,
    ) -> Result<(), StoreError> {
        if writer.next_id > MAX_ID {
            return Err(StoreError::damaged("its file numbers have run out"))
                .at(&self.directory.path);
        }
        let manifest = Manifest {
            background: self.background,
            next_id: writer.next_id,
            log: snapshot.log.as_ref().map(|log| log.file.identity),
            log_bytes,
            segments: snapshot.segments.iter().map(|segment| segment.summary).collect(),
            metadata: snapshot.metadata.as_ref().map(|file| file.entry),
            parts: snapshot.parts.iter().map(|file| file.entry).collect(),
        };
        let directory = &self.directory;
        let (next, current) = (directory.path.join(NEXT_MANIFEST), directory.path.join(MANIFEST));
        directory.write(&next, &manifest.encode())?;
        directory.sync()?;
        (writer.has_manifest, writer.settled) = (false, false);
        directory.disk.rename(&next, &current).at(&current)?;
        directory.sync()?;
        (writer.has_manifest, writer.settled) = (true, true);
        (writer.durable_log_bytes, writer.recorded_log_bytes) = (log_bytes, log_bytes);
        self.publish(snapshot);
        self.sweep(writer);
        Ok(())
    }

    /// Commits other segments with the same log.
    pub(super) fn commit_segments(
        &self,
        writer: &mut Writer,
        change: impl FnOnce(&mut Vec<Arc<Segment>>),
    ) -> Result<(), StoreError> {
        let mut snapshot = Snapshot::clone(&*self.snapshot()?);
        change(&mut snapshot.segments);
        self.commit(writer, snapshot, writer.durable_log_bytes)
    }

    /// Deletes the files of ours that nothing needs. What cannot be deleted is left for next time.
    pub(super) fn sweep(&self, writer: &Writer) {
        let (true, Ok(snapshot)) = (writer.settled, self.snapshot()) else { return };
        for (id, extension) in self.directory.numbered_files().unwrap_or_default() {
            let needed = match extension {
                LOG => snapshot.log.as_ref().is_some_and(|log| log.file.identity.id == id),
                SEGMENT | MAP => {
                    snapshot.segments.iter().any(|live| live.summary.identity.id == id)
                }
                METADATA => snapshot.metadata.as_ref().is_some_and(|file| file.entry.id == id),
                TAIL => true,
                other => snapshot
                    .parts
                    .iter()
                    .map(|file| file.entry.part)
                    .any(|part| (part.number, part.kind.extension()) == (id, other)),
            };
            let path = self.directory.numbered(id, extension);
            if !needed
                && (PARTS.contains(&extension) || !writer.merging.contains(&id))
                && let Err(error) = self.directory.disk.remove(&path)
            {
                log::warn!("{}: could not be deleted: {error}", path.display());
            }
        }
    }

    /// Stops merges, leaves the files quick to open, and gives up the lock to the caller.
    pub(super) fn close(&self) -> Result<Option<Lock>, StoreError> {
        self.stop(|writer| self.tidy(writer))
    }

    /// Closes without writing.
    pub(super) fn abandon(&self) -> Option<Lock> {
        self.stop(|_| Ok(())).ok().flatten()
    }

    fn stop(
        &self,
        last_work: impl FnOnce(&mut Writer) -> Result<(), StoreError>,
    ) -> Result<Option<Lock>, StoreError> {
        self.closing.store(true, Ordering::Relaxed);
        let _no_merges = self.merges.write();
        // Windows cannot delete or move a file that is still mapped.
        self.surveyed.lock().take();
        let mut guard = self.writer.lock();
        let stopped = match guard.take() {
            Some(mut writer @ Writer { lock: Some(_), .. }) => {
                last_work(&mut writer).map(|()| writer.lock)
            }
            _ => Ok(None),
        };
        self.snapshot.write().take();
        stopped
    }

    fn tidy(&self, writer: &mut Writer) -> Result<(), StoreError> {
        let keeps_log =
            writer.log_trusted && writer.durable_log_bytes <= self.limits.closed_log_bytes;
        if keeps_log && !writer.settled && writer.has_manifest {
            // Nothing was written.
            return Ok(());
        }
        self.settle(writer)?;
        if !keeps_log {
            // A full disk may still have room to record how much of the log is durable.
            self.fold(writer, &[], Changes::default())
                .inspect_err(|_| drop(self.commit_segments(writer, |_| ())))?;
        } else if writer.durable_log_bytes != writer.recorded_log_bytes {
            self.commit_segments(writer, |_| ())?;
        }
        self.merge_before_closing(writer);
        Ok(())
    }
}
