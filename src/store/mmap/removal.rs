//! Removes and renames a world's folder. One rename decides either, so a kill leaves no half.

use std::fs;
use std::path::Path;

use super::directory::{Directory, LOCK, TAIL, or_gone};
use super::disk::{At, Lock};
use super::manifest::Manifest;
use super::tools::{clear, remove_data, stored_bytes};
use crate::store::error::if_sound;
use crate::store::{RemoveReport, StoreError};

/// Gives the world at `path` the unused name `doomed`, and deletes it there.
pub(crate) fn remove(path: &Path, doomed: &Path) -> Result<RemoveReport, StoreError> {
    let directory = Directory::on_disk(path)?;
    let _lock = take(&directory)?;
    if path.is_symlink() {
        // What it leads to may have other names, or be another world.
        let left = Some(path.canonicalize().at(path)?);
        // On Windows, a link to a folder is a folder.
        if cfg!(windows) { fs::remove_dir(path) } else { fs::remove_file(path) }.at(path)?;
        return directory.sync_parent().map(|()| RemoveReport { bytes: 0, left });
    }
    fs::rename(path, doomed).at(path)?;
    directory.sync_parent()?;
    let bytes = empty(doomed)?;
    // Others' files go back to where they were put. The lock file among them lets a new world in.
    let left = doomed.exists().then(|| fs::rename(doomed, path).map_or(doomed, |()| path).into());
    directory.sync_parent().map(|()| RemoveReport { bytes, left })
}

/// Finishes a removal that was cut off, unless it is still running.
pub(crate) fn finish_removal(doomed: &Path) -> Result<(), StoreError> {
    if doomed.is_symlink() || !doomed.is_dir() {
        return Ok(());
    }
    let Ok(lock) = Directory::on_disk(doomed)?.lock() else { return Ok(()) };
    let _lock = cfg!(unix).then_some(lock);
    empty(doomed).map(drop)
}

pub(crate) fn rename(from: &Path, to: &Path) -> Result<(), StoreError> {
    let directory = Directory::on_disk(from)?;
    let _lock = clear(to).and_then(|()| take(&directory))?;
    fs::rename(from, to).at(to)?;
    directory.sync_parent()
}

/// Keeps writers out of a world, even a damaged one. Windows cannot rename a folder that holds an
/// open file, which there does the same.
fn take(directory: &Directory) -> Result<Option<Lock>, StoreError> {
    // A newer format is refused before the lock file is touched.
    if_sound(Manifest::read(directory))?;
    let lock = directory.lock()?;
    if_sound(Manifest::existing(directory))?;
    Ok(cfg!(unix).then_some(lock))
}

/// Deletes our files, those that repairs have set aside, and the folder if that is all. It gives
/// their size.
fn empty(path: &Path) -> Result<u64, StoreError> {
    let (directory, mut bytes) = (Directory::on_disk(path)?, stored_bytes(path)?);
    remove_data(&directory)?;
    for name in directory.names()? {
        let number = name.strip_prefix(TAIL).and_then(|rest| rest.strip_prefix('-'));
        let kept = path.join(&name);
        if number.is_some_and(|number| number.parse::<u64>().is_ok())
            && kept.symlink_metadata().at(&kept)?.is_dir()
        {
            bytes += empty(&kept)?;
        }
    }
    if directory.names()?.iter().all(|name| name == LOCK) {
        directory.remove(&path.join(LOCK))?;
        or_gone(fs::remove_dir(path)).at(path)?;
    }
    Ok(bytes)
}
