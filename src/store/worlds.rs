//! Finds worlds by name, wherever they are kept.

use std::ffi::OsStr;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::folder::DataFolder;
use super::mmap::Backup;
use super::{
    BackupReport, CompactReport, NewWorld, Progress, RegionStore, RepairReport, StoreError,
    VerifyReport, maintenance,
};
use crate::canvas::{Rgb, WorldName};

/// All the worlds of a server: a data folder, with one folder for each world. Calls block.
///
/// A world's folder has the world's name, unless that is unsafe on some system, as `con` and `a.`
/// are. Then it is `world-` and the name with hyphens for dots. Whatever else lies in the data
/// folder is ignored and left alone.
#[derive(Clone, Debug)]
pub struct Worlds(Backend);

#[derive(Clone, Debug)]
enum Backend {
    Folder(DataFolder),
}

impl Worlds {
    /// The worlds at `location`, which need not exist yet. This creates nothing.
    ///
    /// # Errors
    /// If `location` is a file, or a URL that this build cannot serve.
    pub fn open(location: impl AsRef<OsStr>) -> Result<Self, StoreError> {
        let location = location.as_ref();
        let scheme = location.as_encoded_bytes().get(..5);
        if scheme.is_some_and(|scheme| scheme.eq_ignore_ascii_case(b"s3://")) {
            return Err(StoreError::invalid("object storage needs a build with the `s3` feature"));
        }
        Ok(Self(Backend::Folder(DataFolder::open(Path::new(location))?)))
    }

    /// The names of all worlds, damaged ones too, in order.
    ///
    /// # Errors
    /// If the location cannot be read.
    pub fn list(&self) -> Result<Vec<WorldName>, StoreError> {
        match &self.0 {
            Backend::Folder(folder) => folder.list(),
        }
    }

    /// Whether a world exists, even a damaged one.
    ///
    /// # Errors
    /// If the location cannot be read.
    pub fn contains(&self, name: WorldName) -> Result<bool, StoreError> {
        match &self.0 {
            Backend::Folder(folder) => folder.contains(name),
        }
    }

    /// Opens a world as its only writer. A new world is created by its first save, which may have
    /// no updates.
    ///
    /// # Errors
    /// If the world is in use, damaged or of a newer format, or something that is not a world has
    /// its name.
    pub fn writer(
        &self,
        name: WorldName,
        background_if_new: Rgb,
    ) -> Result<Arc<dyn RegionStore>, StoreError> {
        match &self.0 {
            Backend::Folder(folder) => Ok(Arc::new(folder.writer(name, background_if_new)?)),
        }
    }

    /// Opens a world for reading, as it is now. This works beside a writer, and does not disturb it.
    ///
    /// # Errors
    /// If there is no such world, or it is damaged or of a newer format.
    pub fn reader(&self, name: WorldName) -> Result<Arc<dyn RegionStore>, StoreError> {
        match &self.0 {
            Backend::Folder(folder) => Ok(Arc::new(folder.reader(name)?)),
        }
    }

    /// The room that a world takes.
    ///
    /// # Errors
    /// If there is no such world, or it cannot be read.
    pub fn stored_bytes(&self, name: WorldName) -> Result<u64, StoreError> {
        match &self.0 {
            Backend::Folder(folder) => folder.stored_bytes(name),
        }
    }

    /// Starts a whole new world, which appears under `name` only once it is
    /// [published](NewWorld::publish). What an interrupted attempt left behind is cleared first.
    ///
    /// # Errors
    /// If the name is taken, or another process is creating that world.
    pub fn create(&self, name: WorldName, background: Rgb) -> Result<NewWorld, StoreError> {
        match &self.0 {
            Backend::Folder(folder) => folder.create(name, background),
        }
    }

    /// Checks every checksum of a world, and every tile against its pixels. This changes nothing,
    /// and works beside a writer.
    ///
    /// # Errors
    /// If there is no such world, it has a newer format, or it cannot be read. Damage is no error:
    /// it is listed in the report.
    pub fn verify(
        &self,
        name: WorldName,
        mut progress: impl FnMut(Progress),
    ) -> Result<VerifyReport, StoreError> {
        match &self.0 {
            Backend::Folder(folder) => folder.verify(name, &mut progress),
        }
    }

    /// Copies a world, as it is at one moment, to `destination`. This works beside a writer. The
    /// copy appears only once it is complete.
    ///
    /// # Errors
    /// If there is no such world, a region of it is damaged, or `destination` has it already.
    pub fn backup(
        &self,
        name: WorldName,
        destination: &Self,
        mut progress: impl FnMut(Progress),
    ) -> Result<BackupReport, StoreError> {
        let source = self.reader(name)?;
        let copy = destination.create(name, source.background())?;
        let report = maintenance::copy(&*source, &*copy.store(), &mut progress)?;
        copy.publish()?;
        source.close().map(|()| report)
    }

    /// Rewrites a world in its smallest form. It needs room for that form beside the old one.
    ///
    /// # Errors
    /// If there is no such world, it is in use, or it cannot be opened or listed. The world's
    /// pixels are then as they were.
    pub fn compact(
        &self,
        name: WorldName,
        mut progress: impl FnMut(Progress),
    ) -> Result<CompactReport, StoreError> {
        match &self.0 {
            Backend::Folder(folder) => folder.compact(name, &mut progress),
        }
    }

    /// Makes a damaged world sound. Regions that are damaged or missing are restored from the world
    /// of the same name in `backup`, if there is one. Other damaged regions become blank.
    ///
    /// A sound world is left as it is. Any other is rewritten, which needs room for a second copy,
    /// and all its old files are [kept](RepairReport::originals).
    ///
    /// # Errors
    /// If there is no such world, it is in use or has a newer format, or the backup cannot be opened
    /// or has another background. The world's pixels are then as they were.
    pub fn repair(
        &self,
        name: WorldName,
        backup: Option<&Self>,
        mut progress: impl FnMut(Progress),
    ) -> Result<RepairReport, StoreError> {
        let backup = match backup {
            Some(backup) if backup.contains(name)? => Some(backup.as_backup(name)?),
            _ => None,
        };
        match &self.0 {
            Backend::Folder(folder) => folder.repair(name, backup.as_ref(), &mut progress),
        }
    }

    fn as_backup(&self, name: WorldName) -> Result<Backup, StoreError> {
        match &self.0 {
            Backend::Folder(folder) => Ok(folder.reader(name)?.into()),
        }
    }
}

/// The location.
impl fmt::Display for Worlds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Backend::Folder(folder) => folder.fmt(f),
        }
    }
}
