use std::collections::VecDeque;
use std::fmt;
use std::time::Instant;

use super::cursors::Cursors;
use super::player::{Player, Players};
use super::{Dismissal, Session, SessionConfig};
use crate::batcher::{Batcher, CloseReason, Event, Refusal};
use crate::canvas::Edit;
use crate::codec::{Message, PixelQuota, Rank, ServerPacket};
use crate::hook::ViewerId;

type EditFilter = Box<dyn Fn(ViewerId, Rank, &Edit<'_>) -> bool + Send>;

/// One world with its players: a [`Batcher`], and the protocol's rules around it.
///
/// Drive it as a Batcher is driven. Jobs, hooks and pushes go through
/// [`batcher_mut`](Self::batcher_mut); viewers, messages, events and time go through the room.
pub struct Room {
    pub(super) batcher: Batcher,
    pub(super) config: SessionConfig,
    pub(super) players: Players,
    pub(super) cursors: Cursors,
    pub(super) events: VecDeque<RoomEvent>,
    pub(super) edit_filters: Vec<EditFilter>,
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

/// What a [`Room`] tells its host.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum RoomEvent {
    /// The room's first event, at which to add hooks.
    #[non_exhaustive]
    Opened {},
    /// A player has joined.
    #[non_exhaustive]
    Joined {
        /// Who.
        viewer: ViewerId,
    },
    /// A player is gone.
    #[non_exhaustive]
    Left {
        /// Who.
        viewer: ViewerId,
        /// If the room removed it, why. Close its connection then.
        dismissal: Option<Dismissal>,
    },
    /// A player's rank has changed.
    #[non_exhaustive]
    RankChanged {
        /// Whose.
        viewer: ViewerId,
        /// The new rank.
        rank: Rank,
    },
    /// A player gave a command other than `/adminlogin`. It may be a mistyped login, so do not
    /// log or relay it.
    #[non_exhaustive]
    Command {
        /// Who.
        viewer: ViewerId,
        /// The line, without its slash.
        line: String,
    },
    /// An event of the Batcher's. Its [`Event::Close`] comes as [`Left`](Self::Left) instead.
    Batcher(Event),
}

impl Room {
    /// A room with no players.
    pub fn new(batcher: Batcher, config: SessionConfig) -> Self {
        let (players, cursors) = Default::default();
        Self {
            batcher,
            config,
            players,
            cursors,
            events: [RoomEvent::Opened {}].into(),
            edit_filters: Vec::new(),
        }
    }

    /// The world's Batcher.
    pub fn batcher(&self) -> &Batcher {
        &self.batcher
    }

    /// The world's Batcher, for jobs, hooks, pushes and the host's own edits.
    pub fn batcher_mut(&mut self) -> &mut Batcher {
        &mut self.batcher
    }

    /// Drops players' edits unless `filter` allows them, on top of the protocol's own rules and of
    /// the filters added earlier.
    pub fn add_edit_filter(
        &mut self,
        filter: impl Fn(ViewerId, Rank, &Edit<'_>) -> bool + Send + 'static,
    ) {
        self.edit_filters.push(Box::new(filter));
    }

    /// Admits a player as a user. One that has the same id leaves first.
    pub fn join(&mut self, session: Session, now: Instant) {
        let viewer = session.id;
        self.leave(viewer);
        self.batcher.add_viewer(viewer);
        self.players.all.insert(viewer, Player::new(&session, &self.config, now));
        self.players.send(viewer, Message::Binary(ServerPacket::YourId(viewer.0).to_bytes()));
        self.send_rank(viewer, Rank::User);
        self.cursors.changed = true;
        self.events.push_back(RoomEvent::Joined { viewer });
    }

    /// Removes a player whose connection has ended. Its edits are still applied and saved.
    pub fn leave(&mut self, viewer: ViewerId) {
        self.remove(viewer, None);
    }

    /// Removes a player, whose connection is then to be closed.
    pub fn kick(&mut self, viewer: ViewerId) {
        self.remove(viewer, Some(Dismissal::Kicked));
    }

    pub(super) fn remove(&mut self, viewer: ViewerId, dismissal: Option<Dismissal>) {
        if self.players.all.remove(&viewer).is_some() {
            self.batcher.remove_viewer(viewer);
            self.cursors.note_departure(viewer);
            self.events.push_back(RoomEvent::Left { viewer, dismissal });
        }
    }

    /// Who is here, by ascending id.
    pub fn players(&self) -> impl Iterator<Item = ViewerId> {
        self.players.all.keys().copied()
    }

    /// A player's rank, if it is here.
    pub fn rank(&self, viewer: ViewerId) -> Option<Rank> {
        self.players.all.get(&viewer).map(|player| player.rank)
    }

    /// Changes a player's rank, and tells its client.
    pub fn set_rank(&mut self, viewer: ViewerId, rank: Rank) {
        if let Some(player) = self.players.all.get_mut(&viewer) {
            if std::mem::replace(&mut player.rank, rank) != rank {
                self.events.push_back(RoomEvent::RankChanged { viewer, rank });
            }
            self.send_rank(viewer, rank);
        }
    }

    fn send_rank(&mut self, viewer: ViewerId, rank: Rank) {
        let (amount, seconds) =
            if rank == Rank::Admin { (u16::MAX, 0) } else { self.config.pixel_quota };
        let quota = PixelQuota { amount, seconds, multiplier_tenths: Some(10) };
        for packet in [ServerPacket::PixelQuota(quota), ServerPacket::Rank(rank)] {
            self.players.send(viewer, Message::Binary(packet.to_bytes()));
        }
    }

    /// The next message. See [`Batcher::poll_transmit`].
    pub fn poll_transmit(&mut self, now: Instant) -> Option<Transmit> {
        self.catch_up(now);
        if let Some((viewer, message)) =
            self.players.next_message(|viewer| self.batcher.has_room(viewer))
        {
            self.batcher.charge(viewer, message.bytes().len(), now);
            return Some(Transmit { viewer, message });
        }
        let transmit = self.batcher.poll_transmit(now)?;
        Some(Transmit { viewer: transmit.viewer, message: Message::Binary(transmit.bytes) })
    }

    /// Reports bytes of either kind of message as sent. See [`Batcher::handle_sent`].
    pub fn handle_sent(&mut self, viewer: ViewerId, bytes: usize, now: Instant) {
        self.batcher.handle_sent(viewer, bytes, now);
        if let Some(player) = self.players.all.get_mut(&viewer) {
            self.players.post.wake(viewer, &mut player.backlog);
        }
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
        self.batcher.poll_deadline().into_iter().chain(self.cursors.deadline()).min()
    }

    /// Does what is due at `now`. Calling it early does no harm.
    pub fn handle_timeout(&mut self, now: Instant) {
        self.batcher.handle_timeout(now);
        self.catch_up(now);
        self.cursors.handle_timeout(&mut self.players, &self.batcher, now);
    }

    /// Acts on what the Batcher and the backlogs have to report.
    fn catch_up(&mut self, now: Instant) {
        while let Some(event) = self.batcher.poll_event() {
            match event {
                Event::Close { viewer, reason } => {
                    self.remove(viewer, Some(Dismissal::NotServed(reason)));
                    continue;
                }
                Event::EditRefused { viewer, reason, .. } if reason != Refusal::Protected => {
                    let author = self.players.all.get_mut(&viewer);
                    if author.is_some_and(|player| player.notice_quota.spend(now)) {
                        self.tell(viewer, &format!("Your edit was refused: {reason}."));
                    }
                }
                _ => {}
            }
            self.events.push_back(RoomEvent::Batcher(event));
        }
        while let Some(viewer) = self.players.post.overflowing.pop() {
            self.remove(viewer, Some(Dismissal::NotServed(CloseReason::TooStale)));
        }
        self.cursors.plan(now, self.batcher.tick());
    }
}

impl fmt::Debug for Room {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Room").field("batcher", &self.batcher).finish_non_exhaustive()
    }
}
