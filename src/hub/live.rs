use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use super::handle::{WorldError, WorldHandle};
use super::keeper::Keeper;
use super::mailbox::Mailbox;
use super::open::OpenWorld;
use super::state::Mailboxes;
use super::world::HostedWorld;
use crate::hook::ViewerId;
use crate::session::Room;
use crate::store::{Metadata, StoreError, StoreErrorKind};

/// A hub's [`Room`] while it is locked, with the means to start work that takes longer.
///
/// Whoever has it must be quick, and must not call the hub or its connections. Of a
/// [`WorldHandle`] it may call only `set_metadata`, `world` and `clone`.
pub struct LiveRoom<'a> {
    room: &'a mut Room,
    world: &'a Arc<HostedWorld>,
    keeper: &'a Arc<Keeper>,
    mailboxes: &'a Mailboxes,
}

impl<'a> LiveRoom<'a> {
    pub(super) fn new(
        world: &'a Arc<HostedWorld>,
        open: &'a mut OpenWorld,
        mailboxes: &'a Mailboxes,
    ) -> Self {
        Self { room: &mut open.room, world, keeper: &open.keeper, mailboxes }
    }

    /// A handle on this world, for work that goes on elsewhere.
    pub fn handle(&self) -> WorldHandle {
        WorldHandle::new(self.world, self.keeper)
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
        self.world.services().tasks.spawn_future(work);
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
        let here = Arc::clone(self.world);
        self.spawn(async move {
            here.all_worlds().iter().for_each(|world| _ = with_live_room(world, None, &mut act));
        });
    }
}

impl WorldHandle {
    /// Lets the host act in the room, which is locked meanwhile.
    ///
    /// # Errors
    /// If the world has closed.
    pub fn with_room<T>(&self, act: impl FnOnce(&mut LiveRoom<'_>) -> T) -> Result<T, WorldError> {
        with_live_room(&self.world, Some(&self.keeper), act).ok_or(WorldError::Closed)
    }
}

fn with_live_room<T>(
    world: &Arc<HostedWorld>,
    keeper: Option<&Arc<Keeper>>,
    act: impl FnOnce(&mut LiveRoom<'_>) -> T,
) -> Option<T> {
    world.change(|state, _| {
        let (open, mailboxes) = state.held(keeper)?;
        Some(act(&mut LiveRoom::new(world, open, mailboxes)))
    })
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
