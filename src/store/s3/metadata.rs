//! A world's metadata: one record in its database, and a descriptor that keeps out the releases
//! which would ignore it.
//!
//! The descriptor is not fenced, so each change of it depends on the version that its writer saw
//! while it still had the database. A change that arrives after the next writer's then fails.

use slatedb::object_store::UpdateVersion;
use slatedb::{Db, WriteBatch};

use super::bucket::Bucket;
use super::database::fault;
use super::descriptor::{Descriptor, Format};
use super::keys;
use crate::canvas::WorldName;
use crate::store::{Metadata, StoreError, StoreErrorKind};

/// How often the descriptor may turn out to have changed between reading and replacing it.
const ATTEMPTS: usize = 4;

/// Empty metadata is a record too, so that one that is absent after a save is known to be lost.
pub(super) fn batch(record: Vec<u8>) -> WriteBatch {
    let mut batch = WriteBatch::new();
    batch.put_bytes(keys::METADATA.into(), record.into());
    batch
}

/// `format` is the descriptor's, from before the database was opened.
pub(super) fn decode(record: Option<&[u8]>, format: Format) -> Result<Metadata, StoreError> {
    match (record, format) {
        (Some(record), _) => Metadata::from_record(record),
        (None, Format::Saved(_)) => Err(StoreError::damaged("the world's metadata is missing")),
        (None, _) => Ok(Metadata::default()),
    }
}

/// A descriptor that allows for what is being saved.
pub(super) struct Notice {
    descriptor: Descriptor,
    version: UpdateVersion,
}

impl Notice {
    /// Stores what `during` makes of the descriptor, unless that is nothing.
    pub(super) async fn give(
        bucket: &Bucket,
        name: WorldName,
        own: &Descriptor,
        db: &Db,
        during: impl Fn(&Descriptor) -> Option<Descriptor>,
    ) -> Result<Option<Self>, StoreError> {
        for _ in 0..ATTEMPTS {
            let (found, version) = bucket.confirm(name, own).await?;
            db.refresh_manifest().await.map_err(fault)?;
            let Some(descriptor) = during(&found) else { return Ok(None) };
            if let Some(version) = bucket.replace(name, &descriptor, version).await? {
                return Ok(Some(Self { descriptor, version }));
            }
        }
        Err(StoreError::new(StoreErrorKind::Io, "its descriptor keeps changing"))
    }

    /// Records how the save has left the world, unless a later writer has had its own say.
    pub(super) async fn end(
        self,
        bucket: &Bucket,
        name: WorldName,
        after: impl FnOnce(&Descriptor) -> Descriptor,
    ) -> Result<(), StoreError> {
        bucket.replace(name, &after(&self.descriptor), self.version).await.map(drop)
    }
}
