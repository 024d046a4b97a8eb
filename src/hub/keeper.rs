//! What the handles on one opening of a world share: their count, and the world's metadata.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Weak};

use bytes::Bytes;
use parking_lot::Mutex;

use super::mailbox::Reply;
use crate::store::{Metadata, RegionStore, StoreError};
use crate::worker::guarded;

/// A name, its value unless it is to be removed, and who waits for that to be durable.
pub(super) type MetadataWrite = (Box<str>, Option<Bytes>, Reply<Result<(), StoreError>>);

pub(super) struct Keeper {
    pub(super) handles: AtomicUsize,
    /// A store may let go of its world only when it is dropped.
    store: Weak<dyn RegionStore>,
    is_new: AtomicBool,
    /// What is durable, once it has been read.
    metadata: Mutex<Option<Result<Arc<Metadata>, StoreError>>>,
    /// `None` once the world is closing.
    writes: Mutex<Option<Vec<MetadataWrite>>>,
    /// Held during a call of the store.
    turn: Mutex<()>,
}

impl Keeper {
    pub(super) fn new(store: &Arc<dyn RegionStore>) -> Self {
        let (handles, is_new, metadata, turn) = Default::default();
        let (store, writes) = (Arc::downgrade(store), Mutex::new(Some(Vec::new())));
        Self { handles, store, is_new, metadata, writes, turn }
    }

    pub(super) fn is_held(&self) -> bool {
        self.handles.load(SeqCst) > 0
    }

    /// Whether the store had no world, and has been given no metadata since.
    pub(super) fn is_new(&self) -> bool {
        self.is_new.load(SeqCst)
    }

    /// `None` until it has been [read](Self::read).
    pub(super) fn metadata(&self) -> Option<Result<Arc<Metadata>, StoreError>> {
        self.metadata.lock().clone()
    }

    /// Blocks, and asks the store unless that has given the metadata before.
    pub(super) fn read(&self) -> Result<Arc<Metadata>, StoreError> {
        let _turn = self.turn.lock();
        self.read_in_turn()
    }

    fn read_in_turn(&self) -> Result<Arc<Metadata>, StoreError> {
        if let Some(Ok(metadata)) = self.metadata() {
            return Ok(metadata);
        }
        let read = self.call(|store| {
            self.is_new.store(store.is_new().unwrap_or(false), SeqCst);
            store.metadata().map(Arc::new)
        });
        self.metadata.lock().insert(read).clone()
    }

    /// Queues a write. It is dropped if the world is closing.
    pub(super) fn queue(&self, write: MetadataWrite) {
        self.writes.lock().iter_mut().zip([write]).for_each(|(writes, write)| writes.push(write));
    }

    /// Blocks, and saves all queued writes as one. After the `last` time none is queued.
    /// The store's error goes to the writes, and is also returned.
    pub(super) fn save(&self, last: bool) -> Option<StoreError> {
        let _turn = self.turn.lock();
        let writes = match &mut *self.writes.lock() {
            writes if last => writes.take(),
            writes => writes.as_mut().map(std::mem::take),
        };
        let writes = writes.filter(|writes| !writes.is_empty())?;
        let mut metadata = match self.read_in_turn() {
            Ok(metadata) => Metadata::clone(&metadata),
            // What could not be read must not be saved over.
            Err(error) => {
                writes.into_iter().for_each(|write| write.2.send(Err(error.clone())));
                return Some(error);
            }
        };
        let mut taken = Vec::new();
        for (name, value, reply) in writes {
            match value.map(|value| metadata.set(&name, value)) {
                Some(Err(error)) => reply.send(Err(error)),
                Some(Ok(())) => taken.push(reply),
                None => {
                    metadata.remove(&name);
                    taken.push(reply);
                }
            }
        }
        if taken.is_empty() {
            return None;
        }
        let saved = self.call(|store| store.save_metadata(&metadata));
        if saved.is_ok() {
            self.is_new.store(false, SeqCst);
            *self.metadata.lock() = Some(Ok(Arc::new(metadata)));
        }
        taken.into_iter().for_each(|reply| reply.send(saved.clone()));
        saved.err()
    }

    fn call<T>(
        &self,
        call: impl FnOnce(&dyn RegionStore) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let closed =
            || StoreError::new(crate::store::StoreErrorKind::Invalid, "the world has closed");
        guarded(|| call(&*self.store.upgrade().ok_or_else(closed)?))
    }
}
