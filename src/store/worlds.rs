//! Finds worlds by name, wherever they are kept.

use std::ffi::OsStr;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::folder::DataFolder;
use super::mmap::CopySource;
#[cfg(feature = "s3")]
use super::s3::{Bucket, S3Config};
use super::{
    BackupReport, CompactReport, NewWorld, Progress, RegionStore, RemoveReport, RepairReport,
    StoreError, Survey, VerifyReport,
};
use crate::canvas::{Rgb, WorldName};

/// All the worlds of a server: a data folder or a prefix of a bucket, with one folder for each
/// world. Calls block.
///
/// On a disk, a world's folder has the world's name, unless that is unsafe on some system, as `con`
/// and `a.` are. Then it is `world-` and the name with hyphens for dots. Whatever else lies in the
/// data folder is ignored and left alone. A folder that cannot be reached, such as a link to a disk
/// that is not mounted, is an error to every call, and is never taken for absent.
///
/// An error for a world that does not exist, or a name that is taken, is
/// [`Invalid`](super::StoreErrorKind::Invalid). One for a world that a writer has open on a disk is
/// [`InUse`](super::StoreErrorKind::InUse).
#[derive(Clone, Debug)]
pub struct Worlds(Backend);

#[derive(Clone, Debug)]
enum Backend {
    Folder(DataFolder),
    #[cfg(feature = "s3")]
    Bucket(Bucket),
}

impl Worlds {
    /// The worlds at `location`, which need not exist yet. This creates nothing.
    ///
    /// With the `s3` feature, `s3://BUCKET/PREFIX` is `open_s3` with the settings in the environment.
    ///
    /// # Errors
    /// If `location` is a file, a link that leads nowhere, a URL that this build cannot serve, or a
    /// bucket that cannot be read.
    pub fn open(location: impl AsRef<OsStr>) -> Result<Self, StoreError> {
        let location = location.as_ref();
        let scheme = location.as_encoded_bytes().trim_ascii_start().get(..5);
        if scheme.is_some_and(|scheme| scheme.eq_ignore_ascii_case(b"s3://")) {
            #[cfg(feature = "s3")]
            return match location.to_str() {
                Some(url) => Self::open_s3(url, &S3Config::from_env()),
                None => Err(StoreError::invalid("the URL is not UTF-8")),
            };
            #[cfg(not(feature = "s3"))]
            return Err(StoreError::invalid("object storage needs a build with the `s3` feature"));
        }
        let path = Path::new(location);
        if is_url(&location.to_string_lossy()) && !path.exists() {
            let cause = "a URL must be s3://BUCKET/PREFIX; put ./ before a folder of such a name";
            return Err(StoreError::invalid(cause).with_place(path.display()));
        }
        Ok(Self(Backend::Folder(DataFolder::open(path)?)))
    }

    /// The worlds under `url`, which is `s3://BUCKET/PREFIX`. Their stores are
    /// [`S3Store`](super::S3Store)s. The bucket must exist. This creates nothing.
    ///
    /// Needs the `s3` feature.
    ///
    /// # Errors
    /// If the URL or the settings are wrong, or the service refuses the keys, has no such bucket, or
    /// does not answer within the [timeout](S3Config::timeout).
    #[cfg(feature = "s3")]
    pub fn open_s3(url: &str, config: &S3Config) -> Result<Self, StoreError> {
        Bucket::open(url, config).map(Self::in_bucket)
    }

    #[cfg(feature = "s3")]
    pub(super) fn in_bucket(bucket: Bucket) -> Self {
        Self(Backend::Bucket(bucket))
    }

    /// The names of all worlds, damaged ones too, in order.
    ///
    /// # Errors
    /// If the location, or a folder in it that has a world's name, cannot be read.
    /// [`survey`](Self::survey) goes on past such a folder.
    pub fn list(&self) -> Result<Vec<WorldName>, StoreError> {
        match &self.0 {
            Backend::Folder(folder) => folder.list(),
            #[cfg(feature = "s3")]
            Backend::Bucket(bucket) => bucket.list(),
        }
    }

    /// All that should be a world here: those that exist or may, and those that are not finished.
    /// Only a folder shows the latter.
    ///
    /// # Errors
    /// If the location cannot be read.
    pub fn survey(&self) -> Result<Survey, StoreError> {
        match &self.0 {
            Backend::Folder(folder) => folder.survey(),
            #[cfg(feature = "s3")]
            Backend::Bucket(bucket) => Ok(Survey { worlds: bucket.list()?, ..Survey::default() }),
        }
    }

    /// Checks that worlds could be saved here, by writing something small and deleting it. On object
    /// storage it also checks that conditional writes are honoured.
    ///
    /// # Errors
    /// With the cause. [`Invalid`](super::StoreErrorKind::Invalid) says that the keys or the service
    /// will not do.
    pub fn check_writable(&self) -> Result<(), StoreError> {
        match &self.0 {
            Backend::Folder(folder) => folder.check_writable(),
            #[cfg(feature = "s3")]
            Backend::Bucket(bucket) => bucket.check_writable(),
        }
    }

    /// Notes that a world is still to come, so that it counts as [incomplete](Survey::incomplete)
    /// until a [`backup`](Self::backup) or [`create`](Self::create) of it ends, well or badly. Mark
    /// all the worlds of a backup first, and one that is killed between two of them shows it.
    ///
    /// This does nothing if the world exists, or on object storage.
    ///
    /// # Errors
    /// If the location cannot be written.
    pub fn mark_incomplete(&self, name: WorldName) -> Result<(), StoreError> {
        match &self.0 {
            Backend::Folder(folder) => folder.mark_incomplete(name),
            #[cfg(feature = "s3")]
            Backend::Bucket(_) => Ok(()),
        }
    }

    /// Whether a world exists, even a damaged one.
    ///
    /// # Errors
    /// If the location or the world's folder cannot be read.
    pub fn contains(&self, name: WorldName) -> Result<bool, StoreError> {
        match &self.0 {
            Backend::Folder(folder) => folder.contains(name),
            #[cfg(feature = "s3")]
            Backend::Bucket(bucket) => bucket.contains(name),
        }
    }

    /// Opens a world as its only writer. A new world is created by its first save, which may have
    /// no updates.
    ///
    /// On object storage a world is never in use: this takes it from its writer, whose next save
    /// fails with [`Fenced`](super::StoreErrorKind::Fenced).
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
            #[cfg(feature = "s3")]
            Backend::Bucket(bucket) => Ok(Arc::new(bucket.writer(name, background_if_new)?)),
        }
    }

    /// Opens a world for reading, as it is now. This works beside a writer, and does not disturb it.
    ///
    /// # Errors
    /// If there is no such world, or it is damaged or of a newer format.
    pub fn reader(&self, name: WorldName) -> Result<Arc<dyn RegionStore>, StoreError> {
        match &self.0 {
            Backend::Folder(folder) => Ok(Arc::new(folder.reader(name)?)),
            #[cfg(feature = "s3")]
            Backend::Bucket(bucket) => Ok(Arc::new(bucket.reader(name)?)),
        }
    }

    /// The room that a world takes.
    ///
    /// # Errors
    /// If there is no such world, or it cannot be read.
    pub fn stored_bytes(&self, name: WorldName) -> Result<u64, StoreError> {
        match &self.0 {
            Backend::Folder(folder) => folder.stored_bytes(name),
            #[cfg(feature = "s3")]
            Backend::Bucket(bucket) => bucket.stored_bytes(name),
        }
    }

    /// Starts a whole new world, which appears under `name` only once it is
    /// [published](NewWorld::publish). What an interrupted attempt left behind is cleared: on a disk
    /// first, and on object storage once this one is published.
    ///
    /// # Errors
    /// If the name is taken, or another process is creating that world on the same disk.
    pub fn create(&self, name: WorldName, background: Rgb) -> Result<NewWorld, StoreError> {
        match &self.0 {
            Backend::Folder(folder) => folder.create(name, background),
            #[cfg(feature = "s3")]
            Backend::Bucket(bucket) => bucket.create(name, background),
        }
    }

    /// Deletes a world for good, even a damaged one. If this is cut off, the world is whole or gone,
    /// and calling it again frees what is left, even if it then says that there is no such world.
    ///
    /// Files that are not this crate's [stay](RemoveReport::left). Of a folder behind a link, only
    /// the link goes. On object storage the world's writer is fenced, and some small objects stay
    /// to keep it so.
    ///
    /// # Errors
    /// If there is no such world, it is in use on a disk, or it has a newer format.
    pub fn remove(&self, name: WorldName) -> Result<RemoveReport, StoreError> {
        match &self.0 {
            Backend::Folder(folder) => folder.remove(name),
            #[cfg(feature = "s3")]
            Backend::Bucket(bucket) => bucket.remove(name),
        }
    }

    /// Gives a world another name, durably. On a disk that is atomic.
    ///
    /// On object storage it fences the world's writer, copies the world, and
    /// [removes](Self::remove) it. If that is cut off, the world is whole under either name, or both.
    ///
    /// # Errors
    /// If there is no such world, `to` is taken, or the world has a newer format, is in use on a
    /// disk, or is damaged on object storage.
    pub fn rename(&self, from: WorldName, to: WorldName) -> Result<(), StoreError> {
        match &self.0 {
            Backend::Folder(folder) => folder.rename(from, to),
            #[cfg(feature = "s3")]
            Backend::Bucket(bucket) => bucket.rename(from, to),
        }
    }

    /// Checks every checksum of a world, and every tile and the history against its pixels. This
    /// changes no data, and works beside a writer.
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
            #[cfg(feature = "s3")]
            Backend::Bucket(bucket) => bucket.verify(name, &mut progress),
        }
    }

    /// Copies a world with its metadata and history, as it is at one moment, to `destination`. This
    /// works beside a writer. The copy appears only once it is complete. From one folder to another,
    /// it is no larger than its source.
    ///
    /// # Errors
    /// If there is no such world, any of it is damaged, or `destination` has it already.
    pub fn backup(
        &self,
        name: WorldName,
        destination: &Self,
        mut progress: impl FnMut(Progress),
    ) -> Result<BackupReport, StoreError> {
        let source = self.source(name)?;
        let mut copy = destination.create(name, source.store.background())?;
        let report = copy.0.copy_from(&source, &mut progress)?;
        copy.publish()?;
        source.store.close().map(|()| report)
    }

    /// Rewrites a world in its smallest form. It needs room for that form beside the old one.
    ///
    /// # Errors
    /// If there is no such world, it is in use, it is on object storage, or it cannot be opened or
    /// listed. The world's pixels are then as they were.
    pub fn compact(
        &self,
        name: WorldName,
        mut progress: impl FnMut(Progress),
    ) -> Result<CompactReport, StoreError> {
        match &self.0 {
            Backend::Folder(folder) => folder.compact(name, &mut progress),
            #[cfg(feature = "s3")]
            Backend::Bucket(bucket) => {
                Err(local_only("compact", "object storage is merged while its writer runs", bucket))
            }
        }
    }

    /// Makes a damaged world sound. What is damaged or missing is restored from the world of the
    /// same name in `backup`, if there is one. Every sound layer is kept, unless the backup provably
    /// holds what came after it, and chunks that may be out of date are
    /// [listed](RepairReport::uncertain_chunks). Metadata that cannot be recovered is
    /// [marked](RepairReport::metadata_lost).
    ///
    /// A sound world is left as it is. Any other is rewritten, which needs room for a second copy,
    /// and all its old files are [kept](RepairReport::originals).
    ///
    /// # Errors
    /// If there is no such world, it is in use, on object storage or of a newer format, or the
    /// backup cannot be opened or has another background. The world's pixels are then as they were.
    pub fn repair(
        &self,
        name: WorldName,
        backup: Option<&Self>,
        mut progress: impl FnMut(Progress),
    ) -> Result<RepairReport, StoreError> {
        let backup = match backup {
            Some(backup) if backup.contains(name)? => Some(backup.source(name)?),
            _ => None,
        };
        match &self.0 {
            Backend::Folder(folder) => folder.repair(name, backup.as_ref(), &mut progress),
            #[cfg(feature = "s3")]
            Backend::Bucket(bucket) => {
                Err(local_only("repair", "restore a world on object storage with `backup`", bucket))
            }
        }
    }

    fn source(&self, name: WorldName) -> Result<CopySource, StoreError> {
        match &self.0 {
            Backend::Folder(folder) => Ok(folder.reader(name)?.into()),
            #[cfg(feature = "s3")]
            Backend::Bucket(_) => self.reader(name).map(CopySource::from),
        }
    }
}

/// The location.
impl fmt::Display for Worlds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Backend::Folder(folder) => folder.fmt(f),
            #[cfg(feature = "s3")]
            Backend::Bucket(bucket) => bucket.fmt(f),
        }
    }
}

#[cfg(feature = "s3")]
fn local_only(tool: &str, instead: &str, bucket: &Bucket) -> StoreError {
    StoreError::invalid(format!("`{tool}` is only for local folders; {instead}")).with_place(bucket)
}

/// Whether it is more likely a URL, perhaps mistyped, than a folder. A drive has just one letter.
fn is_url(location: &str) -> bool {
    let location = location.trim_start().to_ascii_lowercase();
    let is_scheme = |it: &str| it.len() > 1 && it.bytes().all(|byte| byte.is_ascii_alphanumeric());
    location.starts_with("s3:")
        || location.starts_with("s3//")
        || location.split_once("://").is_some_and(|(scheme, _)| is_scheme(scheme))
}
