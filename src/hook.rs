#![doc = include_str!("../docs/hooks.md")]

use std::fmt;
use std::sync::Arc;

/// Names a viewer. The host chooses it; on the canvas it is also the player's id on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[expect(clippy::exhaustive_structs, reason = "complete by definition")]
pub struct ViewerId(pub u32);

impl ViewerId {
    /// The id under which a [hub](crate::hub)'s host edits. No player of a hub has it.
    pub const HOST: Self = Self(0);
}

impl fmt::Display for ViewerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Decides what viewers are sent. It never changes the world.
///
/// Hooks run in the order added, on the thread that polls for messages, so they should be quick.
/// When a hook's rule changes, have the affected area sent again.
pub trait SendHook<S: Snapshot>: Send + Sync {
    /// Whether this hook has a say about `area` for `viewer`. What no hook covers stays on the
    /// fast path. This is asked often, so keep it cheap. The default covers everything.
    fn covers(&self, viewer: ViewerId, area: S::Area) -> bool {
        let _ = (viewer, area);
        true
    }

    /// Answers for the whole rectangle from `min` to `max`, both included, so that a [map](crate::map)
    /// need not ask about each region. With the default, tiles below zoom 8 are refused.
    fn coverage(&self, viewer: ViewerId, min: S::Area, max: S::Area) -> Coverage {
        let _ = (viewer, min, max);
        Coverage::Mixed
    }

    /// Declares that all viewers with the same number get the same result in `area`, whatever the
    /// route. Where every covering hook does so, the Minecraft sender fires the event for one of
    /// them and shares the result, until the column or a neighbour that was read changes, or the
    /// area is resent. The canvas does not ask. The default, `None`, shares nothing.
    fn group(&self, viewer: ViewerId, area: S::Area) -> Option<u64> {
        let _ = (viewer, area);
        None
    }

    /// Called for each covered chunk on its way to each viewer, before it is encoded.
    fn on_send(&self, event: &mut SendEvent<'_, S>);
}

/// What a hook does to a rectangle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Coverage {
    /// It [covers](SendHook::covers) none of it.
    Untouched,
    /// It shows all of it as background.
    Hidden,
    /// Anything else, or it cannot tell.
    Mixed,
}

/// A kind of chunk that hooks can see: a canvas [`Chunk`](crate::Chunk), or a Minecraft column.
pub trait Snapshot: sealed::Load {
    /// A chunk's position.
    type Pos: Copy;
    /// What [`SendHook::covers`] is asked about: a region on the canvas, a column in Minecraft.
    type Area: Copy;
}

pub(crate) mod sealed {
    /// How a snapshot is made, the first time that a hook asks for it.
    pub trait Load: Sized {
        type Source<'a>: Copy;

        fn load(source: Self::Source<'_>) -> Self;
    }
}

/// Why a chunk is being sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Route {
    /// In a packet of its own.
    Single,
    /// In a batch or bulk with others, or in a region that the host reads.
    Batched,
    /// As an update to some blocks or sections of a Minecraft column.
    Partial,
    /// Again, because it changed or the host asked.
    Resent,
    /// Because the host pushed it.
    Pushed,
    /// As one colour of a level-of-detail tile.
    Tile,
}

/// One chunk on its way to one viewer. Nothing is decoded or copied until a hook asks for it.
pub struct SendEvent<'a, S: Snapshot> {
    viewer: ViewerId,
    world: &'a str,
    pos: S::Pos,
    route: Route,
    pub(crate) source: S::Source<'a>,
    loaded: Option<S>,
    changed: bool,
    cancelled: bool,
}

/// What the hooks made of a chunk.
pub(crate) enum Verdict<'a, S> {
    Unchanged,
    Changed(&'a S),
    Cancelled,
}

impl<'a, S: Snapshot> SendEvent<'a, S> {
    #[inline]
    pub(crate) fn new(
        viewer: ViewerId,
        world: &'a str,
        pos: S::Pos,
        route: Route,
        source: S::Source<'a>,
    ) -> Self {
        Self { viewer, world, pos, route, source, loaded: None, changed: false, cancelled: false }
    }

    /// Passes the event through `hooks`, which all cover it.
    #[inline]
    pub(crate) fn run<'h>(
        &mut self,
        hooks: impl IntoIterator<Item = &'h Arc<dyn SendHook<S>>>,
    ) -> Verdict<'_, S>
    where
        S: 'h,
    {
        hooks.into_iter().for_each(|hook| hook.on_send(self));
        match &self.loaded {
            _ if self.cancelled => Verdict::Cancelled,
            Some(snapshot) if self.changed => Verdict::Changed(snapshot),
            _ => Verdict::Unchanged,
        }
    }

    /// Who will get it.
    pub fn viewer(&self) -> ViewerId {
        self.viewer
    }

    /// The world's name.
    pub fn world(&self) -> &'a str {
        self.world
    }

    /// Where the chunk lies.
    pub fn pos(&self) -> S::Pos {
        self.pos
    }

    /// Why it is being sent.
    pub fn route(&self) -> Route {
        self.route
    }

    /// The chunk as earlier hooks left it.
    pub fn snapshot(&mut self) -> &S {
        self.loaded.get_or_insert_with(|| S::load(self.source))
    }

    /// This viewer's own copy of the chunk, which is sent in its place. It is sent to
    /// [`Self::pos`], even if it is replaced by a chunk from elsewhere.
    pub fn snapshot_mut(&mut self) -> &mut S {
        self.changed = true;
        self.loaded.get_or_insert_with(|| S::load(self.source))
    }

    /// Whether an earlier hook has cancelled the send.
    pub fn is_cancelled(&self) -> bool {
        self.cancelled
    }

    /// Cancels the send, or undoes an earlier hook's cancel. On the canvas a cancelled chunk is
    /// sent as background, because clients never ask twice. In Minecraft it is not sent.
    pub fn set_cancelled(&mut self, cancelled: bool) {
        self.cancelled = cancelled;
    }
}

impl<S: Snapshot<Pos: fmt::Debug>> fmt::Debug for SendEvent<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SendEvent")
            .field("viewer", &self.viewer)
            .field("world", &self.world)
            .field("pos", &self.pos)
            .field("route", &self.route)
            .field("cancelled", &self.cancelled)
            .finish_non_exhaustive()
    }
}
