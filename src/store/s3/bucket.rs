//! The worlds under one prefix of a bucket: a folder for each, with a descriptor and a database.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{self, StreamExt, TryStreamExt};
use slatedb::object_store::path::Path;
use slatedb::object_store::{self, ObjectStore, ObjectStoreExt, PutMode, UpdateVersion};

use super::cause::{lacks_bucket, service_fault};
use super::config::S3Config;
use super::database::{Database, OPEN_TIMEOUTS};
use super::descriptor::{self, Descriptor};
use super::objects::Objects;
use super::probe;
use super::runtime::{self, within};
use crate::canvas::WorldName;
use crate::store::{StoreError, StoreErrorKind};

const LOOKUPS_AT_ONCE: usize = 32;

#[derive(Clone)]
pub(crate) struct Bucket {
    pub(super) objects: Arc<dyn ObjectStore>,
    name: String,
    prefix: Path,
    pub(super) timeout: Duration,
}

impl Bucket {
    /// Makes one request, so that wrong settings show now.
    pub(crate) fn open(url: &str, config: &S3Config) -> Result<Self, StoreError> {
        let (name, prefix) = parse(url)?;
        let client = config.client(name).map_err(|error| error.with_place(url.trim()))?;
        Self::on(Arc::new(client), name, prefix, config.timeout)
    }

    pub(super) fn on(
        objects: Arc<dyn ObjectStore>,
        name: &str,
        prefix: Path,
        timeout: Duration,
    ) -> Result<Self, StoreError> {
        let bucket = Self { objects, name: name.into(), prefix, timeout };
        // Unlike a read, a listing tells a missing bucket from a missing object.
        let mut nothing = bucket.objects.list(Some(&bucket.prefix.clone().join("no-world")));
        runtime::run(within(
            timeout,
            async move { nothing.try_next().await.map_err(service_fault) },
        ))
        .map_err(|error| error.with_place(&bucket))?;
        Ok(bucket)
    }

    /// Checks that the keys may write and delete, and that the service honours conditional writes.
    /// This needs no world, and leaves nothing behind.
    pub(in crate::store) fn check_writable(&self) -> Result<(), StoreError> {
        let objects = Arc::clone(&self.objects);
        let path = self.prefix.clone().join(descriptor::unique("probe"));
        runtime::run(within(self.timeout * OPEN_TIMEOUTS, async move {
            // This comes first, as keys that may not delete would leave the object.
            probe::delete(&objects, &path).await?;
            let conditions = async {
                probe::create(&objects, &path).await?;
                probe::replace(&objects, &path).await
            };
            conditions.await.and(probe::delete(&objects, &path).await)
        }))
        .map_err(|error| error.with_place(self))
    }

    pub(crate) fn list(&self) -> Result<Vec<WorldName>, StoreError> {
        let bucket = self.clone();
        let mut names: Vec<_> = runtime::run(async move {
            let folders = bucket.folders(&bucket.prefix).await?;
            let names: Vec<WorldName> =
                folders.iter().filter_map(|folder| folder.filename()?.parse().ok()).collect();
            let bucket = &bucket;
            stream::iter(names)
                .map(|name| async move { Ok(bucket.read(name).await?.map(|_| name)) })
                .buffer_unordered(LOOKUPS_AT_ONCE)
                .try_filter_map(futures_util::future::ok)
                .try_collect()
                .await
        })
        .map_err(|error| error.with_place(self))?;
        names.sort();
        Ok(names)
    }

    pub(crate) fn contains(&self, name: WorldName) -> Result<bool, StoreError> {
        self.run(name, |bucket| async move { Ok(bucket.read(name).await?.is_some()) })
    }

    pub(crate) fn stored_bytes(&self, name: WorldName) -> Result<u64, StoreError> {
        self.run(name, |bucket| async move {
            let database = bucket.database(name, &bucket.existing(name).await?);
            let (mut objects, mut bytes) = (bucket.objects.list(Some(&database.path)), 0);
            while let Some(object) = bucket.call(objects.try_next()).await? {
                bytes += object.size;
            }
            Ok(bytes)
        })
    }

    /// Runs `work` on the shared runtime, and names the world in its error.
    pub(super) fn run<T: Send + 'static, F>(
        &self,
        name: WorldName,
        work: impl FnOnce(Self) -> F,
    ) -> Result<T, StoreError>
    where
        F: Future<Output = Result<T, StoreError>> + Send + 'static,
    {
        runtime::run(work(self.clone())).map_err(|error| error.with_place(self.url_of(name)))
    }

    pub(super) fn url_of(&self, name: WorldName) -> String {
        format!("{self}/{name}")
    }

    pub(super) fn database(&self, name: WorldName, descriptor: &Descriptor) -> Database {
        let path = self.folder(name).join(descriptor.database.as_str());
        Database { objects: Objects::new(Arc::clone(&self.objects)), path }
    }

    /// Writes the descriptor unless there is one, and says whether this one now stands.
    pub(super) async fn publish(
        &self,
        name: WorldName,
        descriptor: &Descriptor,
    ) -> Result<bool, StoreError> {
        let (path, text) = (self.descriptor_path(name), descriptor.encode());
        match self.objects.put_opts(&path, text.into(), PutMode::Create.into()).await {
            Ok(_) => Ok(true),
            // It may be this one, from a request whose answer was lost.
            Err(error @ object_store::Error::AlreadyExists { .. }) => {
                let (found, _) = self.read(name).await?.ok_or_else(|| service_fault(error))?;
                let database = descriptor.database.as_bytes();
                Ok(found.windows(database.len()).any(|text| text == database))
            }
            Err(error) => Err(service_fault(error)),
        }
    }

    /// Replaces the descriptor if it still has `version`, and gives the new one's.
    pub(super) async fn replace(
        &self,
        name: WorldName,
        descriptor: &Descriptor,
        version: UpdateVersion,
    ) -> Result<Option<UpdateVersion>, StoreError> {
        let (path, text) = (self.descriptor_path(name), descriptor.encode());
        self.call(async {
            match self.objects.put_opts(&path, text.into(), PutMode::Update(version).into()).await {
                Ok(written) => Ok(Some(written.into())),
                Err(object_store::Error::Precondition { .. }) => Ok(None),
                Err(error) => Err(error),
            }
        })
        .await
    }

    pub(super) fn folder(&self, name: WorldName) -> Path {
        self.prefix.clone().join(name.as_str())
    }

    pub(super) fn descriptor_path(&self, name: WorldName) -> Path {
        self.folder(name).join(descriptor::FILE)
    }

    pub(super) async fn folders(&self, parent: &Path) -> Result<Vec<Path>, StoreError> {
        // This is one request for each thousand folders.
        let list =
            async { self.objects.list_with_delimiter(Some(parent)).await.map_err(service_fault) };
        Ok(within(self.timeout * OPEN_TIMEOUTS, list).await?.common_prefixes)
    }

    /// A world's descriptor, unchecked.
    pub(super) async fn read(
        &self,
        name: WorldName,
    ) -> Result<Option<(Bytes, UpdateVersion)>, StoreError> {
        self.call(async {
            match self.objects.get(&self.descriptor_path(name)).await {
                Ok(object) => {
                    let version = UpdateVersion { e_tag: object.meta.e_tag.clone(), version: None };
                    Ok(Some((object.bytes().await?, version)))
                }
                Err(error @ object_store::Error::NotFound { .. }) if !lacks_bucket(&error) => {
                    Ok(None)
                }
                Err(error) => Err(error),
            }
        })
        .await
    }

    pub(super) async fn descriptor(
        &self,
        name: WorldName,
    ) -> Result<Option<Descriptor>, StoreError> {
        Ok(self.versioned(name).await?.map(|(descriptor, _)| descriptor))
    }

    /// The descriptor as it is now, if it still names the database of `own`.
    pub(super) async fn confirm(
        &self,
        name: WorldName,
        own: &Descriptor,
    ) -> Result<(Descriptor, UpdateVersion), StoreError> {
        let removed = || StoreError::new(StoreErrorKind::Fenced, "this world has been removed");
        let found = self.versioned(name).await?;
        found.filter(|(found, _)| found.database == own.database).ok_or_else(removed)
    }

    async fn versioned(
        &self,
        name: WorldName,
    ) -> Result<Option<(Descriptor, UpdateVersion)>, StoreError> {
        let Some((bytes, version)) = self.read(name).await? else { return Ok(None) };
        Ok(Some((Descriptor::decode(&bytes)?, version)))
    }

    pub(super) async fn existing(&self, name: WorldName) -> Result<Descriptor, StoreError> {
        let descriptor = self.descriptor(name).await?;
        descriptor.ok_or_else(|| StoreError::invalid(format!("there is no world `{name}`")))
    }

    pub(super) async fn call<T>(
        &self,
        request: impl Future<Output = object_store::Result<T>>,
    ) -> Result<T, StoreError> {
        within(self.timeout, async { request.await.map_err(service_fault) }).await
    }
}

/// The URL.
impl fmt::Display for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "s3://{}", self.name)?;
        self.prefix.parts().try_for_each(|part| write!(f, "/{}", part.as_ref()))
    }
}

impl fmt::Debug for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The bucket and the prefix. Errors do not repeat the URL, in which somebody may have put keys.
fn parse(url: &str) -> Result<(&str, Path), StoreError> {
    let scheme =
        url.trim().split_once("://").filter(|(scheme, _)| scheme.eq_ignore_ascii_case("s3"));
    let rest = scheme.map_or("", |(_, rest)| rest);
    let (name, prefix) = rest.split_once('/').unwrap_or((rest, ""));
    let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
    if !name.starts_with(|first: char| first.is_ascii_alphanumeric()) || !name.bytes().all(is_legal)
    {
        return Err(StoreError::invalid(
            "the location must be s3://BUCKET/PREFIX; the endpoint and the keys go in AWS_* variables",
        ));
    }
    let prefix = Path::parse(prefix).map_err(|_| {
        StoreError::invalid("the prefix has an empty part, `.`, `..` or a control character")
    })?;
    Ok((name, prefix))
}
