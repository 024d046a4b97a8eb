//! Finds worlds by name, wherever they are kept.

use std::ffi::OsStr;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::folder::DataFolder;
use super::{RegionStore, StoreError};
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
}

/// The location.
impl fmt::Display for Worlds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Backend::Folder(folder) => folder.fmt(f),
        }
    }
}
