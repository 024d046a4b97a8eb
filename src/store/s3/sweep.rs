//! Clears away databases that no world names.

use futures_util::stream::{self, StreamExt, TryStreamExt};
use slatedb::object_store::path::Path;
use slatedb::object_store::{Error, ObjectMeta, ObjectStore, ObjectStoreExt};

use super::bucket::Bucket;
use super::descriptor;
use crate::canvas::WorldName;
use crate::store::StoreError;

/// Lies in a database that has been a world, and whose fences must therefore stay.
const MARK: &str = "removed";

impl Bucket {
    /// Removes databases that can no longer become the world. A failure only wastes room.
    pub(super) async fn remove_databases(&self, name: WorldName, chosen: impl Fn(&str) -> bool) {
        let remove = async {
            for folder in self.databases(name).await? {
                if folder.filename().is_some_and(&chosen) {
                    self.empty(&folder).await?;
                }
            }
            Ok::<_, StoreError>(())
        };
        if let Err(error) = remove.await {
            log::warn!("{}: an unused database was not removed: {error}", self.url_of(name));
        }
    }

    pub(super) async fn databases(&self, name: WorldName) -> Result<Vec<Path>, StoreError> {
        let mut folders = self.folders(&self.folder(name)).await?;
        folders.retain(|folder| folder.filename().is_some_and(descriptor::is_database));
        Ok(folders)
    }

    /// Says that a database has been a world.
    pub(super) async fn mark(&self, folder: &Path) -> Result<(), StoreError> {
        self.call(self.objects.put(&folder.clone().join(MARK), "\n".into())).await.map(drop)
    }

    pub(super) async fn is_marked(&self, folder: &Path) -> Result<bool, StoreError> {
        self.call(async {
            match self.objects.head(&folder.clone().join(MARK)).await {
                Err(Error::NotFound { .. }) => Ok(false),
                result => result.map(|_| true),
            }
        })
        .await
    }

    /// Deletes a database, and gives the bytes that this frees. One that has been a world loses only
    /// its data: without its fences and manifests, its last writer would go on saving into it.
    pub(super) async fn empty(&self, folder: &Path) -> Result<u64, StoreError> {
        let (is_marked, mut listing) =
            (self.is_marked(folder).await?, self.objects.list(Some(folder)));
        let has_data =
            |object: &ObjectMeta| object.size > 0 && object.location.extension() == Some("sst");
        let (mut paths, mut bytes) = (Vec::new(), 0);
        while let Some(object) = self.call(listing.try_next()).await? {
            if !is_marked || has_data(&object) {
                bytes += object.size;
                paths.push(Ok(object.location));
            }
        }
        let mut removed = self.objects.delete_stream(stream::iter(paths).boxed());
        while self.call(removed.try_next()).await?.is_some() {}
        Ok(bytes)
    }
}
