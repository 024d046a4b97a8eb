//! What `Worlds` does to a world's folder, apart from opening it.

use std::fs::{self, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::commit::Committer;
use super::directory::{self, Directory, LOCK, MANIFEST, NEXT_MANIFEST, or_gone};
use super::disk::{At, Lock};
use super::limits::Limits;
use super::live::LiveFiles;
use super::snapshot::Snapshot;
use super::source::CopySource;
use super::store::MmapStore;
use super::world::FolderWorld;
use super::{backup, repair, verify};
use crate::canvas::Rgb;
use crate::store::maintenance::Staged;
use crate::store::{
    BackupReport, CompactReport, Progress, RegionStore, RepairReport, StoreError, VerifyReport,
};

/// Far longer than [`has_writer`] holds a lock.
const PROBE_TIME: Duration = Duration::from_millis(100);

/// What a path holds, going by the names in it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Contents {
    /// A world, which may be damaged.
    World,
    /// Nothing, or only what a crash left of a world's creation.
    Nothing,
    /// Someone else's files.
    Foreign,
}

pub(crate) fn contents(path: &Path) -> Result<Contents, StoreError> {
    if path.is_file() {
        return Ok(Contents::Foreign);
    }
    let names = Directory::on_disk(path)?.names()?;
    let is_litter = |name| matches!(name, ".DS_Store" | "Thumbs.db" | "desktop.ini" | "lost+found");
    Ok(if names.iter().any(|name| directory::holds_data(name)) {
        Contents::World
    } else if names.iter().any(|name| name == LOCK) || names.iter().all(|name| is_litter(name)) {
        Contents::Nothing
    } else {
        Contents::Foreign
    })
}

/// The size of a world's own files.
pub(crate) fn stored_bytes(path: &Path) -> Result<u64, StoreError> {
    let names = Directory::on_disk(path)?.names()?;
    let paths = names.iter().filter(|name| directory::holds_data(name)).map(|name| path.join(name));
    // A live writer may delete a file at any time.
    paths.map(|path| or_gone(path.metadata().map(|metadata| metadata.len())).at(&path)).sum()
}

pub(crate) fn verify(
    path: &Path,
    progress: &mut dyn FnMut(Progress),
) -> Result<VerifyReport, StoreError> {
    verify::verify(&Directory::on_disk(path)?, progress)
}

pub(crate) fn compact(
    path: &Path,
    progress: &mut dyn FnMut(Progress),
) -> Result<CompactReport, StoreError> {
    let (store, bytes_before) = (MmapStore::open(path, Rgb::WHITE)?, stored_bytes(path)?);
    #[cfg(feature = "history")]
    let damage = [store.history()?.compact(progress)?, store.0.compact(progress)?].concat();
    #[cfg(not(feature = "history"))]
    let damage = store.0.compact(progress)?;
    store.overview()?;
    store.close()?;
    Ok(CompactReport { bytes_before, bytes_after: stored_bytes(path)?, damage })
}

pub(crate) fn repair(
    path: &Path,
    backup: Option<&CopySource>,
    progress: &mut dyn FnMut(Progress),
) -> Result<RepairReport, StoreError> {
    repair::repair(Directory::on_disk(path)?, Limits::default(), backup, progress)
}

/// Whether a process is filling the temporary folder `path` now.
pub(crate) fn has_writer(path: &Path) -> bool {
    let lock = fs::File::open(path.join(LOCK));
    lock.is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

pub(crate) fn create_folder(path: &Path) -> Result<(), StoreError> {
    let directory = Directory::on_disk(path)?;
    directory.disk.create_folder(&directory.path).at(path)
}

/// A world in a temporary folder.
pub(crate) struct StagedFolder {
    store: Arc<MmapStore>,
    target: PathBuf,
    /// A copy is published as it is, since folding its log would make it larger.
    is_copy: bool,
}

impl StagedFolder {
    /// Starts a world at `temporary`, in place of what an interrupted attempt left there.
    pub(crate) fn start(
        temporary: &Path,
        target: PathBuf,
        background: Rgb,
    ) -> Result<Self, StoreError> {
        check_vacant(&target)?;
        let directory = Directory::on_disk(temporary)?;
        create_folder(temporary)?;
        let lock = directory.lock().or_else(|_| {
            std::thread::sleep(PROBE_TIME);
            directory.lock()
        })?;
        remove_data(&directory)?;
        let files = LiveFiles::new(directory, Limits::default(), Snapshot::empty(background));
        let world = FolderWorld::for_writing(Committer::replacing(files, lock, 1)?);
        Ok(Self { store: Arc::new(MmapStore(world)), target, is_copy: false })
    }
}

impl Staged for StagedFolder {
    fn store(&self) -> Arc<dyn RegionStore> {
        self.store.clone()
    }

    fn copy_from(
        &mut self,
        source: &CopySource,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<BackupReport, StoreError> {
        self.is_copy = true;
        self.store.0.write(|writer| backup::copy(source, &mut writer.commits, progress))
    }

    fn publish(self: Box<Self>) -> Result<(), StoreError> {
        let (world, target) = (&self.store.0, &self.target);
        let lock = match self.is_copy {
            true => world.abandon(),
            false => {
                self.store.save(&[])?;
                #[cfg(feature = "history")]
                world.recorder.close(&*self.store)?;
                world.close()?
            }
        };
        // The lock keeps another attempt from clearing the folder. Windows cannot rename a folder
        // that holds an open file.
        let lock = lock.filter(|_| cfg!(unix));
        let renamed =
            clear(target).and_then(|()| fs::rename(&world.files.directory.path, target).at(target));
        if renamed.is_err() {
            let _ = discard(&world.files.directory, lock);
        }
        renamed.and_then(|()| world.files.directory.sync_parent())
    }
}

impl Drop for StagedFolder {
    fn drop(&mut self) {
        if let Some(lock) = self.store.0.abandon()
            && let Err(error) = discard(&self.store.0.files.directory, Some(lock))
        {
            log::warn!("an unfinished world could not be deleted: {error}");
        }
    }
}

fn check_vacant(target: &Path) -> Result<(), StoreError> {
    let cause = match contents(target)? {
        Contents::Nothing => return Ok(()),
        Contents::World => "the world exists already",
        Contents::Foreign => "this is not a world, and is left alone",
    };
    Err(StoreError::invalid(cause)).at(target)
}

/// Removes an empty folder, or one that a crash left before a world was created in it.
pub(super) fn clear(target: &Path) -> Result<(), StoreError> {
    check_vacant(target)?;
    if !target.exists() {
        return Ok(());
    }
    let directory = Directory::on_disk(target)?;
    if target.is_symlink()
        || directory.names()?.iter().any(|name| name != LOCK && name != NEXT_MANIFEST)
    {
        return Err(StoreError::invalid("a link or a folder with other files is in the way"))
            .at(target);
    }
    let lock = directory.lock()?;
    check_vacant(target)?;
    discard(&directory, Some(lock))
}

/// Removes our files from a folder, and then the folder.
fn discard(directory: &Directory, lock: Option<Lock>) -> Result<(), StoreError> {
    remove_data(directory)?;
    // On Windows, an open file may stay in its folder after it is deleted.
    let _lock = lock.filter(|_| cfg!(unix));
    let path = &directory.path;
    or_gone(fs::remove_file(path.join(LOCK))).and_then(|()| fs::remove_dir(path)).at(path)
}

/// The manifest goes first, so that what an interruption leaves is never taken for a sound world.
pub(super) fn remove_data(directory: &Directory) -> Result<(), StoreError> {
    let files = directory.numbered_files()?;
    [MANIFEST, NEXT_MANIFEST]
        .map(|name| directory.path.join(name))
        .into_iter()
        .chain(files.into_iter().map(|(id, extension)| directory.numbered(id, extension)))
        .try_for_each(|path| directory.remove(&path))
}
