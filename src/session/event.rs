use super::Visitor;
use crate::batcher::{CloseReason, Event};
use crate::codec::{DecodeError, Message, PasswordType, Rank};
use crate::hook::ViewerId;

/// What a [`Room`](super::Room) tells its host.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum RoomEvent {
    /// The room's first event, at which to add hooks.
    #[non_exhaustive]
    Opened {},
    /// A player has joined. It has been sent nothing yet, so it can still be given another rank
    /// or be turned away.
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
        /// What it was told and had not been sent, such as why it must go. Send this first.
        farewell: Vec<Message>,
        /// What the host had said of it.
        visitor: Visitor,
    },
    /// A player's rank has changed. It also follows `Joined` for one whose rank is not user.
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
    /// A line of chat has gone to everybody.
    #[non_exhaustive]
    Chat {
        /// Whose.
        viewer: ViewerId,
        /// The line, as the filters left it.
        line: String,
    },
    /// A player gave a wrong password.
    #[non_exhaustive]
    LoginFailed {
        /// Who. If that was its last try, it has left.
        viewer: ViewerId,
        /// What the host had said of it.
        visitor: Visitor,
        /// Which password it tried.
        password: PasswordType,
    },
}

/// Why a player was removed from a [`Room`](super::Room).
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Dismissal {
    /// It sent a message that breaks the protocol.
    #[error("bad message: {0}")]
    BadMessage(DecodeError),
    /// It claimed a rank that it does not have.
    #[error("the client claimed a rank that it does not have")]
    FalseRank,
    /// It gave a wrong password too often.
    #[error("too many failed logins")]
    FailedLogins,
    /// It could not be kept up to date.
    #[error(transparent)]
    NotServed(CloseReason),
    /// The host removed it.
    #[error("removed by the server")]
    Kicked,
    /// The host removed it, and gave this reason.
    #[error("{0}")]
    KickedFor(String),
}
