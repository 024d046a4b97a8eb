//! The players of a room, and the session's own messages that wait for their windows.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use super::quota::Quota;
use super::{Session, SessionConfig};
use crate::codec::{ChatFormat, Cursor, Message, Rank};
use crate::hook::ViewerId;

/// A player with more chat and departures waiting than this is not reading.
const MAX_BACKLOG_BYTES: usize = 256 << 10;

pub(super) struct Player {
    pub(super) chat: ChatFormat,
    pub(super) rank: Rank,
    /// `None` until it first moves.
    pub(super) cursor: Option<Cursor>,
    pub(super) moved: bool,
    /// It has missed moves, because it is new or slow, and needs everybody's cursor.
    pub(super) missed_cursors: bool,
    pub(super) pixel_quota: Quota,
    pub(super) protect_quota: Quota,
    pub(super) chat_quota: Quota,
    /// Limits how often it is told that its edits are refused.
    pub(super) notice_quota: Quota,
    pub(super) failed_logins: u32,
    pub(super) backlog: Backlog,
}

impl Player {
    pub(super) fn new(session: &Session, config: &SessionConfig, now: Instant) -> Self {
        let (amount, seconds) = config.pixel_quota;
        Self {
            chat: session.chat,
            rank: Rank::User,
            cursor: None,
            moved: false,
            missed_cursors: true,
            pixel_quota: Quota::empty(amount, seconds, now),
            protect_quota: Quota::full(5_000, 7, now),
            chat_quota: Quota::full(4, 6, now),
            notice_quota: Quota::full(1, 5, now),
            failed_logins: 0,
            backlog: Backlog::default(),
        }
    }
}

#[derive(Default)]
pub(super) struct Backlog {
    messages: VecDeque<Message>,
    bytes: usize,
    has_turn: bool,
}

impl Backlog {
    pub(super) fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    fn cost(message: &Message) -> usize {
        message.bytes().len() + 2 * size_of::<Message>()
    }
}

#[derive(Default)]
pub(super) struct Players {
    pub(super) all: BTreeMap<ViewerId, Player>,
    pub(super) post: Post,
}

/// Delivers to backlogs, and remembers whose need attention.
#[derive(Default)]
pub(super) struct Post {
    turns: VecDeque<ViewerId>,
    pub(super) overflowing: Vec<ViewerId>,
}

impl Post {
    pub(super) fn deliver(&mut self, id: ViewerId, backlog: &mut Backlog, message: Message) {
        if backlog.bytes > MAX_BACKLOG_BYTES {
            return self.overflowing.push(id);
        }
        backlog.bytes += Backlog::cost(&message);
        backlog.messages.push_back(message);
        self.wake(id, backlog);
    }

    pub(super) fn wake(&mut self, id: ViewerId, backlog: &mut Backlog) {
        if !backlog.is_empty() && !std::mem::replace(&mut backlog.has_turn, true) {
            self.turns.push_back(id);
        }
    }
}

impl Players {
    pub(super) fn send(&mut self, id: ViewerId, message: Message) {
        if let Some(player) = self.all.get_mut(&id) {
            self.post.deliver(id, &mut player.backlog, message);
        }
    }

    pub(super) fn next_message(
        &mut self,
        has_room: impl Fn(ViewerId) -> bool,
    ) -> Option<(ViewerId, Message)> {
        loop {
            let id = self.post.turns.pop_front()?;
            let Some(Player { backlog, .. }) = self.all.get_mut(&id) else { continue };
            backlog.has_turn = false;
            if let Some(message) = backlog.messages.pop_front_if(|_| has_room(id)) {
                backlog.bytes -= Backlog::cost(&message);
                self.post.wake(id, backlog);
                return Some((id, message));
            }
        }
    }
}
