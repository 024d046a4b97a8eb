//! Changes which files make up a world: numbers new ones, replaces the manifest, and deletes the rest.

use std::sync::Arc;

use bytes::Bytes;

use super::directory::{LOG, MANIFEST, MAP, METADATA, NEXT_MANIFEST, PARTS, SEGMENT, TAIL};
use super::disk::{At, Lock};
use super::format::{Format, MAX_ID};
use super::live::LiveFiles;
use super::log::SaveLog;
use super::manifest::Manifest;
use super::metadata::MetadataFile;
use super::segment::Segment;
use super::snapshot::Snapshot;
use crate::store::part::Part;
use crate::store::{Metadata, StoreError, StoreErrorKind};

pub(super) struct Committer {
    pub(super) files: Arc<LiveFiles>,
    /// A new world has none until its first save.
    lock: Option<Lock>,
    manifest: ManifestState,
    /// The log is durable up to here.
    durable_log_bytes: u64,
    /// What the manifest says of that.
    recorded_log_bytes: u64,
    next_id: u64,
    /// The segments that merges are reading or writing.
    pub(super) merging: Vec<u64>,
}

/// How the manifest on disk stands to the live snapshot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ManifestState {
    /// There is none, or it may be another: a commit failed, or the folder is being replaced.
    Doubtful,
    /// It was read on opening. The last writer may have been killed before it was durable.
    Opened,
    /// It matches, and is durable. Only now may a file be deleted.
    Settled,
}

impl Committer {
    /// For a world that its first write creates.
    pub(super) fn creating(files: Arc<LiveFiles>) -> Self {
        Self {
            files,
            lock: None,
            manifest: ManifestState::Doubtful,
            durable_log_bytes: 0,
            recorded_log_bytes: 0,
            next_id: 0,
            merging: Vec::new(),
        }
    }

    /// For the files that `manifest` names.
    pub(super) fn resuming(files: Arc<LiveFiles>, lock: Lock, manifest: &Manifest) -> Self {
        Self {
            lock: Some(lock),
            manifest: ManifestState::Opened,
            durable_log_bytes: manifest.log_bytes,
            recorded_log_bytes: manifest.log_bytes,
            next_id: manifest.next_id,
            ..Self::creating(files)
        }
    }

    /// Its first commit replaces whatever the folder holds.
    pub(super) fn replacing(
        files: Arc<LiveFiles>,
        lock: Lock,
        next_id: u64,
    ) -> Result<Self, StoreError> {
        let next_id = next_id.max(files.directory.unused_id()?);
        Ok(Self { lock: Some(lock), next_id, ..Self::creating(files) })
    }

    /// Whether it has found no world, and has not begun to create one.
    pub(super) fn is_new(&self) -> bool {
        self.lock.is_none()
    }

    pub(super) fn manifest(&self) -> ManifestState {
        self.manifest
    }

    pub(super) fn durable_log_bytes(&self) -> u64 {
        self.durable_log_bytes
    }

    pub(super) fn into_lock(self) -> Option<Lock> {
        self.lock
    }

    pub(super) fn skip_ids_through(&mut self, id: u64) {
        self.next_id = self.next_id.max(id.min(MAX_ID) + 1);
    }

    pub(super) fn take_id(&mut self) -> u64 {
        self.next_id += 1;
        self.next_id - 1
    }

    /// Writes the file, if there is anything to keep.
    pub(super) fn write_metadata(
        &mut self,
        metadata: &Metadata,
    ) -> Result<Option<Arc<MetadataFile>>, StoreError> {
        if metadata.is_empty() {
            return Ok(None);
        }
        let id = self.take_id();
        Ok(Some(Arc::new(MetadataFile::create(&self.files.directory, id, metadata)?)))
    }

    /// Starts a log for a snapshot whose other files are written, with the history's recent parts.
    pub(super) fn start_log(
        &mut self,
        snapshot: &Snapshot,
        recent: &[(Part, Bytes)],
    ) -> Result<SaveLog, StoreError> {
        let has_history = !snapshot.parts.is_empty() || !recent.is_empty();
        let (id, format) =
            (self.take_id(), Format::of_log(snapshot.metadata.is_some(), has_history));
        let log = SaveLog::create(&self.files.directory, id, format, self.files.background)?;
        if recent.is_empty() { Ok(log) } else { log.append(&[], recent) }
    }

    /// Creates the world if it is new, and makes its manifest [settled](ManifestState::Settled).
    /// This is left until the first write, so that opening stays cheap.
    pub(super) fn settle(&mut self) -> Result<(), StoreError> {
        if self.manifest == ManifestState::Settled {
            return Ok(());
        }
        let directory = &self.files.directory;
        if self.lock.is_none() {
            directory.disk.create_folder(&directory.path).at(&directory.path)?;
            let lock = directory.lock()?;
            if Manifest::read(directory)?.is_some() {
                let cause = "another writer has created it meanwhile";
                return Err(StoreError::new(StoreErrorKind::InUse, cause)).at(&directory.path);
            }
            self.lock = Some(lock);
        }
        directory.sync_parent()?;
        self.next_id = self.next_id.max(directory.unused_id()?);
        if self.manifest == ManifestState::Doubtful {
            return self.commit_segments(|_| ());
        }
        directory.sync()?;
        self.manifest = ManifestState::Settled;
        self.sweep();
        Ok(())
    }

    /// Shows the live log with more frames, which are durable. That needs no new manifest.
    pub(super) fn extend_log(&mut self, old: &Snapshot, log: SaveLog) {
        self.durable_log_bytes = log.end;
        self.files.publish(Snapshot {
            background: old.background,
            log: Some(log),
            segments: old.segments.clone(),
            metadata: old.metadata.clone(),
            parts: old.parts.clone(),
        });
    }

    /// Has the manifest say how much of the log is durable, so that damage to its last frame is not
    /// taken for a torn write.
    pub(super) fn record_log_length(&mut self) -> Result<(), StoreError> {
        match self.durable_log_bytes == self.recorded_log_bytes {
            true => Ok(()),
            false => self.commit_segments(|_| ()),
        }
    }

    /// Commits other segments with the same log.
    pub(super) fn commit_segments(
        &mut self,
        change: impl FnOnce(&mut Vec<Arc<Segment>>),
    ) -> Result<(), StoreError> {
        let mut snapshot = Snapshot::clone(&*self.files.snapshot()?);
        change(&mut snapshot.segments);
        self.commit(snapshot, self.durable_log_bytes)
    }

    /// Makes `snapshot` the world, on disk and then in memory. Its files must be synced, its log
    /// up to `log_bytes`. After an error the disk may hold either manifest.
    pub(super) fn commit(&mut self, snapshot: Snapshot, log_bytes: u64) -> Result<(), StoreError> {
        let directory = &self.files.directory;
        if self.next_id > MAX_ID {
            return Err(StoreError::damaged("its file numbers have run out")).at(&directory.path);
        }
        let manifest = Manifest {
            background: self.files.background,
            next_id: self.next_id,
            log: snapshot.log.as_ref().map(|log| log.file.identity),
            log_bytes,
            segments: snapshot.segments.iter().map(|segment| segment.summary).collect(),
            metadata: snapshot.metadata.as_ref().map(|file| file.entry),
            parts: snapshot.parts.iter().map(|file| file.entry).collect(),
        };
        let (next, current) = (directory.path.join(NEXT_MANIFEST), directory.path.join(MANIFEST));
        directory.write(&next, &manifest.encode())?;
        directory.sync()?;
        self.manifest = ManifestState::Doubtful;
        directory.disk.rename(&next, &current).at(&current)?;
        directory.sync()?;
        self.manifest = ManifestState::Settled;
        (self.durable_log_bytes, self.recorded_log_bytes) = (log_bytes, log_bytes);
        self.files.publish(snapshot);
        self.sweep();
        Ok(())
    }

    /// Deletes the files of ours that nothing needs. What cannot be deleted is left for next time.
    pub(super) fn sweep(&self) {
        let (ManifestState::Settled, Ok(snapshot)) = (self.manifest, self.files.snapshot()) else {
            return;
        };
        let directory = &self.files.directory;
        for (id, extension) in directory.numbered_files().unwrap_or_default() {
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
            let path = directory.numbered(id, extension);
            if !needed
                && (PARTS.contains(&extension) || !self.merging.contains(&id))
                && let Err(error) = directory.disk.remove(&path)
            {
                log::warn!("{}: could not be deleted: {error}", path.display());
            }
        }
    }
}
