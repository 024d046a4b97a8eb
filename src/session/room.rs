use std::any::Any;
use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::time::Instant;

use super::cursors::Cursors;
use super::quota::Quota;
use super::{Dismissal, Player, RoomEvent, Session, SessionConfig};
use crate::batcher::{Batcher, Event};
use crate::canvas::Edit;
use crate::codec::{Message, Rank, ServerPacket, ServerText};
use crate::hook::ViewerId;

/// One world with its players: a [`Batcher`], and the protocol's rules around it.
///
/// Drive it as a Batcher is driven. Jobs, hooks and pushes go through
/// [`batcher_mut`](Self::batcher_mut); viewers, messages, events and time go through the room.
pub struct Room {
    pub(super) batcher: Batcher,
    pub(super) config: SessionConfig,
    pub(super) players: BTreeMap<ViewerId, Player>,
    pub(super) cursors: Cursors,
    pub(super) events: VecDeque<RoomEvent>,
    pub(super) rules: HostRules,
    /// The lines of all users together, in a world that is `nearby`.
    pub(super) chatter: Option<Quota>,
    /// Those who are greeted when messages are next polled for.
    newcomers: Vec<ViewerId>,
    data: Vec<Box<dyn Any + Send>>,
}

/// A refusal's text is for the player.
type Ruling = Result<(), String>;
type EditRule = dyn Fn(&Room, &Player, &Edit<'_>) -> Ruling + Send;
type ChatRule = dyn Fn(&Room, &Player, &mut String) -> Ruling + Send;
type LoginRule = dyn Fn(&Room, &Player) -> Ruling + Send;

#[derive(Default)]
pub(super) struct HostRules {
    pub(super) edits: Vec<Box<EditRule>>,
    pub(super) chat: Vec<Box<ChatRule>>,
    pub(super) logins: Vec<Box<LoginRule>>,
}

/// One message for one player.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Transmit {
    /// Who gets it.
    pub viewer: ViewerId,
    /// The whole message.
    pub message: Message,
}

impl Room {
    /// A room with no players.
    pub fn new(mut batcher: Batcher, config: SessionConfig) -> Self {
        let (players, rules, chatter, newcomers, data) = Default::default();
        let cursors = Cursors::new(&batcher);
        // From now on the Batcher keeps track of whose view changes.
        batcher.take_new_views();
        let events = [RoomEvent::Opened {}].into();
        Self { batcher, config, players, cursors, events, rules, chatter, newcomers, data }
    }

    /// The world's Batcher.
    pub fn batcher(&self) -> &Batcher {
        &self.batcher
    }

    /// The world's Batcher, for jobs, hooks, pushes and the host's own edits.
    pub fn batcher_mut(&mut self) -> &mut Batcher {
        &mut self.batcher
    }

    /// Keeps a value of the host's own with the room, in place of any other of its type.
    pub fn set_data<T: Any + Send>(&mut self, value: T) {
        self.data.retain(|other| !other.is::<T>());
        self.data.push(Box::new(value));
    }

    /// The host's value of this type.
    pub fn data<T: Any>(&self) -> Option<&T> {
        self.data.iter().find_map(|value| value.downcast_ref())
    }

    /// The host's value of this type, to change.
    pub fn data_mut<T: Any>(&mut self) -> Option<&mut T> {
        self.data.iter_mut().find_map(|value| value.downcast_mut())
    }

    /// Admits a player, with the rank of its [`Visitor`](super::Visitor). One that has the same id
    /// leaves first. Its client hears its id and rank at the next
    /// [`poll_transmit`](Self::poll_transmit).
    pub fn join(&mut self, session: Session, now: Instant) {
        let (viewer, rank) = (session.id, session.visitor.rank);
        self.leave(viewer);
        self.batcher.add_viewer(viewer);
        self.players.insert(viewer, Player::new(session, now));
        self.newcomers.push(viewer);
        self.events.push_back(RoomEvent::Joined { viewer });
        // A handler that follows ranks takes a newcomer for a user.
        self.events.extend((rank != Rank::User).then_some(RoomEvent::RankChanged { viewer, rank }));
    }

    /// Removes a player whose connection has ended. Its edits are still applied and saved. In a hub,
    /// this closes the connection if it is still open.
    pub fn leave(&mut self, viewer: ViewerId) {
        self.remove(viewer, None);
    }

    /// Removes a player, whose connection is then to be closed. What it has been told still
    /// [reaches it](RoomEvent::Left).
    pub fn kick(&mut self, viewer: ViewerId) {
        self.remove(viewer, Some(Dismissal::Kicked));
    }

    /// Like [`kick`](Self::kick), and tells the player why: in chat, and in a hub's close frame.
    pub fn kick_for(&mut self, viewer: ViewerId, reason: &str) {
        self.post_text(viewer, &ServerText::Error(reason.into()));
        self.remove(viewer, Some(Dismissal::KickedFor(reason.into())));
    }

    pub(super) fn remove(&mut self, viewer: ViewerId, dismissal: Option<Dismissal>) {
        if let Some(Player { visitor, is_greeted, .. }) = self.players.remove(&viewer) {
            let farewell = self.batcher.dismiss_viewer(viewer);
            if is_greeted {
                self.cursors.note_departure(viewer);
            }
            self.events.push_back(RoomEvent::Left { viewer, dismissal, farewell, visitor });
        }
    }

    /// Who is here, by ascending id.
    pub fn players(&self) -> impl Iterator<Item = ViewerId> {
        self.players.keys().copied()
    }

    /// A player, if it is here.
    pub fn player(&self, viewer: ViewerId) -> Option<&Player> {
        self.players.get(&viewer)
    }

    /// A player's rank, if it is here.
    pub fn rank(&self, viewer: ViewerId) -> Option<Rank> {
        self.player(viewer).map(Player::rank)
    }

    /// The next message. See [`Batcher::poll_transmit`].
    pub fn poll_transmit(&mut self, now: Instant) -> Option<Transmit> {
        for viewer in std::mem::take(&mut self.newcomers) {
            self.greet(viewer);
        }
        self.catch_up(now);
        let (viewer, message) = self.batcher.poll_message(now)?;
        Some(Transmit { viewer, message })
    }

    fn greet(&mut self, viewer: ViewerId) {
        let Some(player) = self.players.get_mut(&viewer).filter(|player| !player.is_greeted) else {
            return;
        };
        player.is_greeted = true;
        self.cursors.note_arrival(player);
        let [quota, rank] = player.announce_rank(&self.config);
        for packet in [rank, quota, ServerPacket::YourId(viewer.0)] {
            self.batcher.post_first(viewer, Message::Binary(packet.to_bytes()));
        }
    }

    /// Reports bytes of either kind of message as sent. See [`Batcher::handle_sent`].
    pub fn handle_sent(&mut self, viewer: ViewerId, bytes: usize, now: Instant) {
        self.batcher.handle_sent(viewer, bytes, now);
    }

    /// The next thing that the host should know.
    pub fn poll_event(&mut self, now: Instant) -> Option<RoomEvent> {
        self.catch_up(now);
        self.events.pop_front()
    }

    pub(crate) fn has_events(&mut self, now: Instant) -> bool {
        self.catch_up(now);
        !self.events.is_empty()
    }

    /// When to call [`handle_timeout`](Self::handle_timeout). Ask after polling for the rest.
    pub fn poll_deadline(&self) -> Option<Instant> {
        self.batcher.poll_deadline()
    }

    /// Does what is due at `now`. Calling it early does no harm.
    pub fn handle_timeout(&mut self, now: Instant) {
        self.catch_up(now);
        let tick = self.batcher.tick_lateness(now);
        self.batcher.handle_timeout(now);
        if let Some(lateness) = tick.filter(|_| self.cursors.have_news(&self.batcher)) {
            self.cursors.tick(&mut self.players, lateness, &mut self.batcher);
        }
        self.catch_up(now);
    }

    /// Acts on what the Batcher has to report.
    fn catch_up(&mut self, now: Instant) {
        while let Some(event) = self.batcher.poll_event() {
            match event {
                Event::Close { viewer, reason } => {
                    self.remove(viewer, Some(Dismissal::NotServed(reason)));
                    continue;
                }
                Event::EditRefused { viewer, reason, .. } => {
                    self.explain_dropped_edit(viewer, &reason.to_string(), now);
                }
                _ => {}
            }
            self.events.push_back(RoomEvent::Batcher(event));
        }
        if self.cursors.have_news(&self.batcher) {
            self.batcher.plan_tick(now);
        }
    }
}

impl fmt::Debug for Room {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Room").field("batcher", &self.batcher).finish_non_exhaustive()
    }
}
