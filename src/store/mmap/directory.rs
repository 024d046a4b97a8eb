//! One world's folder, and the names of the files in it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::disk::{At, Disk, File, Lock, Os};
use crate::store::part::PartKind;
use crate::store::{StoreError, StoreErrorKind};

pub(super) const LOCK: &str = "chunkwire.lock";
pub(super) const MANIFEST: &str = "chunkwire.manifest";
pub(super) const NEXT_MANIFEST: &str = "chunkwire.manifest-next";

pub(super) const LOG: &str = "log";
pub(super) const SEGMENT: &str = "segment";
pub(super) const METADATA: &str = "metadata";
/// The nodes of the map that the segment of the same number changes.
pub(super) const MAP: &str = "map";
pub(super) const NEXT_MAP: &str = "map-next";
/// Parts of a segment that wait on disk while its records are written.
pub(super) const SPOOLS: [&str; 3] = ["spool-tiles", "spool-entries", "spool-keys"];
/// The bad end of a log, which is kept and never read.
pub(super) const TAIL: &str = "set-aside";

/// The parts of history that are files. They have numbers of their own.
pub(super) const PARTS: [&str; 3] =
    [PartKind::Head.extension(), PartKind::Edits.extension(), PartKind::Authors.extension()];

const ID_DIGITS: usize = 12;

#[derive(Clone)]
pub(super) struct Directory {
    pub(super) disk: Arc<dyn Disk>,
    pub(super) path: PathBuf,
}

impl Directory {
    pub(super) fn on_disk(path: &Path) -> Result<Self, StoreError> {
        Ok(Self { disk: Arc::new(Os), path: std::path::absolute(path).at(path)? })
    }

    pub(super) fn numbered(&self, id: u64, extension: &str) -> PathBuf {
        self.path.join(format!("{id:0ID_DIGITS$}.{extension}"))
    }

    /// The number and extension of each numbered file of ours. A missing folder has none.
    pub(super) fn numbered_files(&self) -> Result<Vec<(u64, &'static str)>, StoreError> {
        Ok(self.names()?.iter().filter_map(|name| parse(name)).collect())
    }

    /// A number above that of every file in the folder.
    pub(super) fn unused_id(&self) -> Result<u64, StoreError> {
        Ok(self.numbered_files()?.iter().map(|&(id, _)| id).max().unwrap_or(0) + 1)
    }

    pub(super) fn names(&self) -> Result<Vec<String>, StoreError> {
        match self.disk.list(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            Err(error) if error.kind() == ErrorKind::NotADirectory => {
                Err(StoreError::invalid("not a folder")).at(&self.path)
            }
            result => result.at(&self.path),
        }
    }

    /// Opens a file that the manifest names, and gives its size.
    pub(super) fn open_live(
        &self,
        path: &Path,
        writable: bool,
    ) -> Result<(Box<dyn File>, u64), StoreError> {
        match self.disk.open(path, writable) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Err(StoreError::damaged("the file is missing")).at(path)
            }
            result => result.and_then(|file| file.size().map(|size| (file, size))).at(path),
        }
    }

    /// Writes and syncs a new file.
    pub(super) fn write(&self, path: &Path, bytes: &[u8]) -> Result<Box<dyn File>, StoreError> {
        let file = self.disk.create(path).at(path)?;
        file.write_at(0, bytes).and_then(|()| file.sync()).at(path)?;
        Ok(file)
    }

    /// Deletes a file, if it is there.
    pub(super) fn remove(&self, path: &Path) -> Result<(), StoreError> {
        or_gone(self.disk.remove(path)).at(path)
    }

    pub(super) fn lock(&self) -> Result<Lock, StoreError> {
        let path = self.path.join(LOCK);
        let in_use = || StoreError::new(StoreErrorKind::InUse, "another writer has it open");
        self.disk.lock(&path).at(&path)?.ok_or_else(in_use).at(&self.path)
    }

    pub(super) fn sync(&self) -> Result<(), StoreError> {
        self.disk.sync_folder(&self.path).at(&self.path)
    }

    /// Makes the folder's own name durable.
    pub(super) fn sync_parent(&self) -> Result<(), StoreError> {
        let Some(parent) = self.path.parent() else { return Ok(()) };
        match self.disk.sync_folder(parent) {
            // An operator made the folder, in a place that this process may not read.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(()),
            result => result.at(parent),
        }
    }
}

pub(super) fn or_gone<T: Default>(result: std::io::Result<T>) -> std::io::Result<T> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(T::default()),
        result => result,
    }
}

/// Whether a file of this name shows that its folder is a world.
pub(super) fn holds_data(name: &str) -> bool {
    name == MANIFEST || parse(name).is_some()
}

fn parse(name: &str) -> Option<(u64, &'static str)> {
    let (digits, extension) = name.split_once('.')?;
    let extension = [LOG, SEGMENT, METADATA, MAP, NEXT_MAP, TAIL]
        .into_iter()
        .chain(SPOOLS)
        .chain(PARTS)
        .find(|&ours| ours == extension)?;
    (digits.len() == ID_DIGITS && digits.bytes().all(|digit| digit.is_ascii_digit()))
        .then_some((digits.parse().ok()?, extension))
}
