//! A connection before its join.

use super::{SessionConfig, Visitor};
use crate::canvas::WorldName;
use crate::codec::{
    CaptchaState, ChatFormat, ClientPacket, Codec, DecodeError, Message, Phase, ServerPacket,
};
use crate::hook::ViewerId;

/// A connection that has not joined a world yet.
#[derive(Debug)]
pub struct Session {
    pub(super) id: ViewerId,
    pub(super) chat: ChatFormat,
    codec: Codec,
    pub(super) visitor: Visitor,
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

    /// Reads the client's first binary message, and returns the world to [join](super::Room::join).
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
