//! A file to write, which appears only when it is complete.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

pub enum Output {
    /// A file beside the one that it is to replace, deleted if dropped.
    Partial(NamedTempFile, PathBuf),
    /// A pipe or a device, which must not be replaced.
    Stream(File),
}

impl Output {
    pub fn create(path: &Path) -> io::Result<Self> {
        let (target, permissions) = match fs::metadata(path) {
            Ok(old) if old.is_file() => (fs::canonicalize(path)?, Some(old.permissions())),
            Ok(_) => return File::options().write(true).open(path).map(Self::Stream),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                (std::path::absolute(path)?, None)
            }
            Err(error) => return Err(error),
        };
        let folder = target.parent().unwrap_or(&target);
        // Unlike the default for a temporary file, this gives the permissions of any new file.
        let partial = tempfile::Builder::new()
            .prefix("chunkwire-")
            .suffix(".partial")
            .make_in(folder, |path| File::create_new(path))?;
        if let Some(permissions) = permissions {
            partial.as_file().set_permissions(permissions)?;
        }
        Ok(Self::Partial(partial, target))
    }

    pub fn file(&self) -> &File {
        match self {
            Self::Partial(partial, _) => partial.as_file(),
            Self::Stream(file) => file,
        }
    }

    pub fn publish(self) -> io::Result<()> {
        if let Self::Partial(partial, target) = self {
            partial.as_file().sync_all()?;
            partial.persist(target)?;
        }
        Ok(())
    }
}
