//! Removes and renames worlds.

use std::sync::Arc;

use slatedb::config::CloseOptions;
use slatedb::object_store::ObjectStoreExt;
use slatedb::object_store::path::Path;

use super::bucket::Bucket;
use super::database::{Database, OPEN_TIMEOUTS, fault};
use super::descriptor::Descriptor;
use super::objects::{Needs, Objects};
use super::staging::Staging;
use super::store::S3Store;
use super::writer::Writer;
use crate::canvas::WorldName;
use crate::store::error::if_sound;
use crate::store::maintenance::Staged;
use crate::store::{RegionStore, RemoveReport, StoreError};

impl Bucket {
    pub(crate) fn remove(&self, name: WorldName) -> Result<RemoveReport, StoreError> {
        self.run(name, |bucket| async move {
            if bucket.read(name).await?.is_none() {
                // An earlier removal may have been cut off.
                for folder in bucket.databases(name).await? {
                    if bucket.is_marked(&folder).await? {
                        bucket.empty(&folder).await?;
                    }
                }
            }
            let found = if_sound(bucket.existing(name).await)?;
            if let Some(found) = found.clone()
                && let Some(writer) = if_sound(Writer::open(bucket.clone(), name, found).await)?
            {
                // The writer before it is fenced whatever comes of this.
                let _ = writer.close().await;
            }
            bucket.erase(name, found).await
        })
    }

    /// Objects cannot be renamed, so this copies the world as its writer, and then removes it.
    pub(crate) fn rename(&self, from: WorldName, to: WorldName) -> Result<(), StoreError> {
        let found = self.run(from, |bucket| async move { bucket.existing(from).await })?;
        let mut copy = Box::new(Staging::start(self, to, found.background)?);
        let writer = self.run(from, |bucket| Writer::open(bucket, from, found.clone()))?;
        let source: Arc<dyn RegionStore> = Arc::new(S3Store::writing(self, from, writer));
        copy.copy_from(&source.clone().into(), &mut |_| ())?;
        // These fail if a server has taken the world meanwhile, whose edits the copy would lack.
        source.save(&[])?;
        copy.publish()?;
        let erase = |bucket: Self| async move { bucket.erase(from, Some(found)).await };
        source.close().and_then(|()| self.run(from, erase)).map(drop).map_err(|error| {
            let cause = format!("it was copied to `{to}`, but then: {}", error.cause());
            StoreError::new(error.kind(), cause).with_place(self.url_of(from))
        })
    }

    /// Ends a world whose writer has been fenced. Without a descriptor, any of its databases may be
    /// the world's.
    async fn erase(
        &self,
        name: WorldName,
        descriptor: Option<Descriptor>,
    ) -> Result<RemoveReport, StoreError> {
        let folders = match descriptor {
            Some(descriptor) => vec![self.database(name, &descriptor).path],
            None => self.databases(name).await?,
        };
        for folder in &folders {
            self.mark(folder).await?;
        }
        self.call(self.objects.delete(&self.descriptor_path(name))).await?;
        let mut report = RemoveReport::default();
        for folder in &folders {
            let emptied = async { self.fence(folder).await.and(self.empty(folder).await) };
            report.bytes += emptied.await.map_err(|error| {
                let cause = format!("it is gone, but remove it again to free its room: {error}");
                StoreError::new(error.kind(), cause)
            })?;
        }
        Ok(report)
    }

    /// Stops a writer that opened the world just before its descriptor went, or whose world was too
    /// damaged to be taken from it. One that opens later finds no descriptor afterwards.
    async fn fence(&self, folder: &Path) -> Result<(), StoreError> {
        let database =
            Database { objects: Objects::new(self.objects.clone()), path: folder.clone() };
        let fence = async {
            let (db, options) = (database.open(None).await?, CloseOptions::default());
            db.close_with_options(options.with_flush_type(None)).await.map_err(fault)
        };
        let limit = self.timeout * OPEN_TIMEOUTS;
        match database.objects.within(limit, Needs::ReadsAndWrites, fence).await {
            Err(error) if error.is_transient() => Err(error),
            _ => Ok(()),
        }
    }
}
