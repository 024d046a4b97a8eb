//! Packets and text for one player or for all.

use super::Room;
use crate::codec::{ChatFormat, Codec, EncodeError, Message, ServerPacket, ServerText};
use crate::hook::ViewerId;

impl Room {
    /// Sends one player a line from the server.
    pub fn tell(&mut self, viewer: ViewerId, message: &str) {
        self.send_text(viewer, &ServerText::Info(message.into()));
    }

    /// Sends one player text, in the format that it reads. An action without a message has no
    /// plain form, and is left out there.
    ///
    /// This and the methods beside it keep their order with each other, with pushed chunks, and
    /// with the announcements of the edits applied so far. A player that lets 256 KiB of them pile
    /// up is closed.
    pub fn send_text(&mut self, viewer: ViewerId, text: &ServerText<'_>) {
        self.batcher.announce_pixels();
        self.post_text(viewer, text);
    }

    /// Sends everybody text.
    pub fn broadcast_text(&mut self, text: &ServerText<'_>) {
        self.batcher.announce_pixels();
        self.post_text_to_all(text, false);
    }

    /// Sends one player a packet as it is, such as a teleport. No hook sees it, and the room takes
    /// no note of it: to change a rank, use [`set_rank`](Self::set_rank).
    ///
    /// # Errors
    /// If the packet cannot be encoded.
    pub fn send_packet(
        &mut self,
        viewer: ViewerId,
        packet: &ServerPacket<'_>,
    ) -> Result<(), EncodeError> {
        self.send_packet_to([viewer], packet)
    }

    /// Sends everybody a packet as it is.
    ///
    /// # Errors
    /// If the packet cannot be encoded.
    pub fn broadcast_packet(&mut self, packet: &ServerPacket<'_>) -> Result<(), EncodeError> {
        self.send_packet_to(self.players().collect::<Vec<_>>(), packet)
    }

    fn send_packet_to(
        &mut self,
        viewers: impl IntoIterator<Item = ViewerId>,
        packet: &ServerPacket<'_>,
    ) -> Result<(), EncodeError> {
        let mut bytes = Vec::new();
        self.config.codec.encode_server(packet, &mut bytes)?;
        let message = Message::Binary(bytes.into());
        self.batcher.announce_pixels();
        for viewer in viewers {
            self.batcher.post(viewer, message.clone());
        }
        Ok(())
    }

    /// Tells a player why something that it did was dropped.
    pub(super) fn refuse(&mut self, viewer: ViewerId, reason: &str) {
        self.post_text(viewer, &ServerText::Error(reason.into()));
    }

    pub(super) fn post_text(&mut self, viewer: ViewerId, text: &ServerText<'_>) {
        if let Some(message) = self.player(viewer).and_then(|player| encode_text(text, player.chat))
        {
            self.batcher.post(viewer, message);
        }
    }

    /// In a crowd, what `may_wait` goes out over the next few ticks.
    pub(super) fn post_text_to_all(&mut self, text: &ServerText<'_>, may_wait: bool) {
        let [plain, json] =
            [ChatFormat::Plain, ChatFormat::Json].map(|format| encode_text(text, format));
        for (&viewer, player) in &self.players {
            if let Some(message) = if player.chat == ChatFormat::Json { &json } else { &plain } {
                match self.cursors.crowd().filter(|_| may_wait) {
                    Some(crowd) => crowd.post_chat(
                        viewer,
                        message.clone(),
                        self.players.len(),
                        &mut self.batcher,
                    ),
                    None => self.batcher.post(viewer, message.clone()),
                }
            }
        }
    }
}

/// `None` if the text has no form in that format.
pub(crate) fn encode_text(text: &ServerText<'_>, format: ChatFormat) -> Option<Message> {
    let mut out = String::new();
    Codec::default().encode_server_text(text, format, &mut out);
    (!out.is_empty()).then(|| Message::Text(out.into()))
}
