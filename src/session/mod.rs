//! The rules of OWOP around a [`Batcher`](crate::Batcher): the handshake, ranks, quotas, cursors
//! and chat. Like the Batcher, this does no I/O and reads no clock.
//!
//! A connection starts as a [`Session`]. Once that has named its world, it joins the world's
//! [`Room`]. The [`hub`](crate::hub) does all of this for a host that wants no say in it.

mod chat;
mod config;
mod crowd;
mod cursors;
mod event;
mod login;
mod packets;
mod player;
mod quota;
mod room;
mod rules;
mod sending;
mod spots;
mod visitor;

pub use config::SessionConfig;
pub use event::RoomEvent;
pub use player::Player;
pub use room::{Room, Transmit};
pub use visitor::Visitor;

pub(crate) use sending::encode_text;

use crate::batcher::CloseReason;
use crate::canvas::WorldName;
use crate::codec::{
    CaptchaState, ChatFormat, ClientPacket, Codec, DecodeError, Message, Phase, ServerPacket,
};
use crate::hook::ViewerId;

/// A connection that has not joined a world yet.
#[derive(Debug)]
pub struct Session {
    id: ViewerId,
    chat: ChatFormat,
    codec: Codec,
    visitor: Visitor,
}

impl Session {
    /// A new connection. No other player in its world may have the same `id`.
    pub fn new(id: ViewerId, chat: ChatFormat, config: &SessionConfig) -> Self {
        Self { id, chat, codec: config.codec.clone(), visitor: Visitor::default() }
    }

    /// What the host knows of it, to fill in before it joins.
    pub fn visitor_mut(&mut self) -> &mut Visitor {
        &mut self.visitor
    }

    pub(crate) fn id(&self) -> ViewerId {
        self.id
    }

    /// The message to send first, which invites the client to join.
    pub fn greeting(&self) -> Message {
        Message::Binary(ServerPacket::Captcha(CaptchaState::Ok).to_bytes())
    }

    /// Reads the client's first binary message, and returns the world to [join](Room::join).
    ///
    /// # Errors
    /// If it is no join packet. End the connection then.
    pub fn handle_join(&self, message: &[u8]) -> Result<WorldName, DecodeError> {
        match self.codec.decode_client(message, Phase::Joining)? {
            ClientPacket::Join(world) => Ok(world),
            _ => unreachable!("nothing else decodes while joining"),
        }
    }
}

/// Why a player was removed from a [`Room`].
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
