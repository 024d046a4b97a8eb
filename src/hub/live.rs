use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use super::keeper::Keeper;
use super::mailbox::Mailbox;
use super::state::Mailboxes;
use super::world::World;
use super::{Shared, WorldHandle, tasks};
use crate::hook::ViewerId;
use crate::session::Room;
use crate::store::{Metadata, StoreError, StoreErrorKind};

/// A hub's [`Room`] while it is locked, with the means to start work that takes longer.
///
/// Whoever has it must be quick, and must not call the hub or its connections. Of a
/// [`WorldHandle`] it may call only `set_metadata`, `world` and `clone`.
pub struct LiveRoom<'a> {
    pub(super) room: &'a mut Room,
    pub(super) hub: &'a Arc<Shared>,
    pub(super) world: &'a Arc<World>,
    pub(super) keeper: &'a Arc<Keeper>,
    pub(super) mailboxes: &'a Mailboxes,
}

impl LiveRoom<'_> {
    /// A handle on this world, for work that goes on elsewhere.
    pub fn handle(&self) -> WorldHandle {
        WorldHandle::new(self.hub, self.world, self.keeper)
    }

    /// The world's metadata, as last saved. A hub with an
    /// [`on_world`](super::HubConfig::on_world) handler reads it before the world opens.
    ///
    /// # Errors
    /// If it could not be read, or has not been.
    pub fn metadata(&self) -> Result<Arc<Metadata>, StoreError> {
        let unread = || StoreError::new(StoreErrorKind::Invalid, "the metadata has not been read");
        self.keeper.metadata().unwrap_or_else(|| Err(unread()))
    }

    /// Whether the world does not exist yet: its store [said so](crate::RegionStore::is_new) when the
    /// metadata was read, and it has had neither an edit nor metadata since.
    pub fn is_new(&self) -> bool {
        self.keeper.is_new() && !self.room.batcher().has_changed()
    }

    /// Runs `work` on the hub's own threads. It may await a [`WorldHandle`], and may compute or
    /// block for a moment. What needs an async runtime belongs on that runtime instead.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        tasks::spawn(self.hub, work);
    }

    /// Like [`spawn`](Self::spawn), and reads nothing more from the player until `work` has ended.
    /// So its commands take effect in order, and it cannot pile them up.
    pub fn spawn_for(&self, viewer: ViewerId, work: impl Future<Output = ()> + Send + 'static) {
        let wait = self.mailboxes.get(&viewer).map(InputWaits::new);
        self.spawn(async move {
            work.await;
            drop(wait);
        });
    }

    /// Soon runs `act` in each world that is open, this one too.
    pub fn everywhere(&self, mut act: impl FnMut(&mut LiveRoom<'_>) + Send + 'static) {
        let hub = Arc::clone(self.hub);
        self.spawn(async move {
            hub.registry
                .all()
                .iter()
                .for_each(|world| _ = world.with_live_room(&hub, None, &mut act));
        });
    }
}

/// Holds back a connection's input until it is dropped, which a panic does too.
struct InputWaits(Arc<Mailbox>);

impl InputWaits {
    fn new(mailbox: &Arc<Mailbox>) -> Self {
        mailbox.update(|contents| contents.tasks += 1);
        Self(Arc::clone(mailbox))
    }
}

impl Drop for InputWaits {
    fn drop(&mut self) {
        self.0.update(|contents| contents.tasks -= 1);
    }
}

impl Deref for LiveRoom<'_> {
    type Target = Room;

    fn deref(&self) -> &Room {
        self.room
    }
}

impl DerefMut for LiveRoom<'_> {
    fn deref_mut(&mut self) -> &mut Room {
        self.room
    }
}

impl fmt::Debug for LiveRoom<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.room.fmt(f)
    }
}
