use std::time::{Duration, Instant};

use super::quota::{Quota, Rate};
use super::{Session, SessionConfig, Visitor};
use crate::canvas::Rgb;
use crate::codec::{ChatFormat, Cursor, Rank};
use crate::geometry::RegionPos;
use crate::hook::ViewerId;

/// A player is given the same reason for a dropped edit once in this time.
const NOTICE_INTERVAL: Duration = Duration::from_secs(5);
const MAX_NOTICES: usize = 8;

/// Somebody in a [`Room`](super::Room).
#[derive(Debug)]
pub struct Player {
    pub(super) id: ViewerId,
    pub(super) visitor: Visitor,
    pub(super) chat: ChatFormat,
    pub(super) rank: Rank,
    /// Until it is, its rank can change without its client hearing of the first.
    pub(super) is_greeted: bool,
    /// How often it has been told each rank without echoing it.
    pub(super) unechoed: [u8; 4],
    pub(super) nick: Option<Box<str>>,
    pub(super) cursor: Cursor,
    /// That of its cursor, once it has sent one.
    pub(super) region: Option<RegionPos>,
    /// Since the last tick.
    pub(super) moved: bool,
    pub(super) own_pixel_rate: Option<Rate>,
    pub(super) own_chat_rate: Option<Rate>,
    pub(super) pixel_quota: Quota,
    pub(super) protect_quota: Quota,
    pub(super) chat_quota: Quota,
    pub(super) failed_logins: u32,
    notices: Vec<(Instant, Box<str>)>,
}

impl Player {
    pub(super) fn new(session: Session, now: Instant) -> Self {
        Self {
            id: session.id,
            chat: session.chat,
            rank: session.visitor.rank,
            visitor: session.visitor,
            is_greeted: false,
            unechoed: [0; 4],
            nick: None,
            cursor: Cursor { x: 0, y: 0, color: Rgb([0; 3]), tool: 0 },
            region: None,
            moved: false,
            own_pixel_rate: None,
            own_chat_rate: None,
            pixel_quota: Quota::empty(now),
            protect_quota: Quota::full(now),
            chat_quota: Quota::full(now),
            failed_logins: 0,
            notices: Vec::new(),
        }
    }

    /// Its id.
    pub fn id(&self) -> ViewerId {
        self.id
    }

    /// What the host said of it when it joined.
    pub fn visitor(&self) -> &Visitor {
        &self.visitor
    }

    /// Its rank now.
    pub fn rank(&self) -> Rank {
        self.rank
    }

    /// Its nick, if it has been [given one](super::Room::set_nick).
    pub fn nick(&self) -> Option<&str> {
        self.nick.as_deref()
    }

    /// Its name in chat: `7`, `[7] nick`, or for staff `(M) 7` and `(A) nick`. No nick can make a
    /// user pass for staff or for another.
    pub fn name(&self) -> String {
        let id = self.id.to_string();
        match (self.rank, self.nick()) {
            (Rank::Admin, nick) => format!("(A) {}", nick.unwrap_or(&id)),
            (Rank::Moderator, nick) => format!("(M) {}", nick.unwrap_or(&id)),
            (_, Some(nick)) => format!("[{id}] {nick}"),
            (_, None) => id,
        }
    }

    /// Its cursor as the others see it: at the origin until it moves, and never with a tool that
    /// its rank may not use.
    pub fn cursor(&self) -> Cursor {
        const PENCIL: u8 = 0;
        const HAND: u8 = 1;
        // The eraser, paste, protect and copy; then the pencil, pipette, fill and line.
        let tool = match self.cursor.tool {
            3 | 6 | 9 | 10 if self.rank == Rank::User => PENCIL,
            3 | 6 | 9 | 10 | 0 | 2 | 5 | 8 if self.rank == Rank::None => HAND,
            tool => tool,
        };
        Cursor { tool, ..self.cursor }
    }

    pub(super) fn pixel_rate(&self, config: &SessionConfig) -> Rate {
        match self.rank {
            Rank::Admin => (u16::MAX, 0),
            Rank::None => (0, 1),
            _ => self.own_pixel_rate.unwrap_or(config.pixel_quota),
        }
    }

    pub(super) fn chat_rate(&self, config: &SessionConfig) -> Rate {
        let (amount, seconds) = config.chat_quota;
        match (self.rank, self.own_chat_rate) {
            (Rank::Admin, _) => (u16::MAX, 0),
            (_, Some(own)) => own,
            (Rank::Moderator, _) => (amount.saturating_mul(10), seconds),
            _ => (amount, seconds),
        }
    }

    /// Whether it is time to give this reason for a dropped edit.
    pub(super) fn is_news(&mut self, reason: &str, now: Instant) -> bool {
        self.notices.retain(|&(at, _)| now.saturating_duration_since(at) < NOTICE_INTERVAL);
        let is_news = self.notices.len() < MAX_NOTICES
            && self.notices.iter().all(|(_, given)| **given != *reason);
        self.notices.extend(is_news.then(|| (now, reason.into())));
        is_news
    }
}
