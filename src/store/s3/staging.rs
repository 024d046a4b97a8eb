//! A world that is filled first, and published afterwards.

use std::sync::Arc;

use super::bucket::Bucket;
use super::descriptor::Descriptor;
use super::store::S3Store;
use super::writer::{Visibility, Writer};
use crate::canvas::{Rgb, WorldName};
use crate::store::maintenance::Staged;
use crate::store::{NewWorld, RegionStore, StoreError, StoreErrorKind};

pub(super) struct Staging {
    bucket: Bucket,
    name: WorldName,
    database: String,
    store: Arc<S3Store>,
    /// Once the descriptor may have been sent, the database must stay whatever the outcome.
    offered: bool,
}

impl Bucket {
    pub(crate) fn create(&self, name: WorldName, background: Rgb) -> Result<NewWorld, StoreError> {
        Ok(NewWorld(Box::new(Staging::start(self, name, background)?)))
    }
}

impl Staging {
    pub(super) fn start(
        bucket: &Bucket,
        name: WorldName,
        background: Rgb,
    ) -> Result<Self, StoreError> {
        if bucket.contains(name)? {
            return Err(exists(bucket, name));
        }
        let descriptor = Descriptor::new(background);
        let database = descriptor.database.clone();
        let writer = Writer::new(bucket.clone(), name, descriptor, Visibility::Hidden);
        let store = Arc::new(S3Store::writing(bucket, name, writer));
        let staging = Self { bucket: bucket.clone(), name, database, store, offered: false };
        staging.store.save(&[])?;
        Ok(staging)
    }

    /// Removes either this attempt's database, or all others.
    fn remove(&self, own: bool) {
        let (name, database) = (self.name, self.database.clone());
        let _ = self.bucket.run(name, move |bucket| async move {
            bucket.remove_databases(name, |folder| (folder == database) == own).await;
            Ok(())
        });
    }
}

impl Staged for Staging {
    fn store(&self) -> Arc<dyn RegionStore> {
        self.store.clone()
    }

    fn publish(mut self: Box<Self>) -> Result<(), StoreError> {
        self.store.close()?;
        let writer = self.store.writer()?;
        self.offered = true;
        self.bucket.run(self.name, |_| writer.publish()).map_err(|error| match error.kind() {
            StoreErrorKind::Fenced => exists(&self.bucket, self.name),
            _ => error,
        })?;
        // Until now, another attempt's database might still have become the world.
        self.remove(false);
        Ok(())
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        if !self.offered {
            let _ = self.store.close();
            self.remove(true);
        }
    }
}

fn exists(bucket: &Bucket, name: WorldName) -> StoreError {
    StoreError::invalid("this world exists already").with_place(bucket.url_of(name))
}
