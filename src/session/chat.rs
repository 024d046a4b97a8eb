//! Players' text messages: chat, commands and logging in.

use std::time::Instant;

use super::{Dismissal, Room, RoomEvent};
use crate::codec::{ChatFormat, ClientText, Codec, Message, Phase, Rank, ServerText};
use crate::hook::ViewerId;

const LOGIN: &str = "/adminlogin";

impl Room {
    /// Takes a player's text message. Chat is relayed to everybody, in the format that each reads.
    /// A line that is malformed, too long or too soon is dropped.
    pub fn handle_text(&mut self, viewer: ViewerId, message: &str, now: Instant) {
        let Some(player) = self.players.all.get_mut(&viewer) else { return };
        let Ok(ClientText::Chat(line)) =
            self.config.codec.decode_client_text(message, Phase::Joined)
        else {
            return;
        };
        let line = line.trim();
        let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        if word.eq_ignore_ascii_case(LOGIN) {
            return self.log_in(viewer, rest.trim_start());
        }
        let rank = player.rank;
        let longest = if rank >= Rank::Moderator { 512 } else { 128 };
        if line.is_empty()
            || rank < Rank::Admin
                && (line.chars().count() > longest || !player.chat_quota.spend(now))
        {
            return;
        }
        if let Some(command) = line.strip_prefix('/') {
            return self.events.push_back(RoomEvent::Command { viewer, line: command.into() });
        }
        // In plain chat, a second line could pass for somebody else's.
        let message = line.replace(char::is_control, " ").into();
        let text =
            ServerText::Chat { player: viewer.0, nick: viewer.to_string().into(), rank, message };
        let [plain, json] =
            [ChatFormat::Plain, ChatFormat::Json].map(|format| encode(&text, format));
        for (&id, player) in &mut self.players.all {
            let message = if player.chat == ChatFormat::Json { &json } else { &plain };
            self.players.post.deliver(id, &mut player.backlog, message.clone());
        }
    }

    /// Sends one player a line from the server.
    pub fn tell(&mut self, viewer: ViewerId, message: &str) {
        if let Some(player) = self.players.all.get(&viewer) {
            self.players.send(viewer, encode(&ServerText::Info(message.into()), player.chat));
        }
    }

    fn log_in(&mut self, viewer: ViewerId, password: &str) {
        if self.config.admin_password.admits(password) {
            return self.set_rank(viewer, Rank::Admin);
        }
        let Some(player) = self.players.all.get_mut(&viewer) else { return };
        player.failed_logins += 1;
        if player.failed_logins >= self.config.max_failed_logins {
            self.remove(viewer, Some(Dismissal::FailedLogins));
        } else {
            self.tell(viewer, "Wrong password.");
        }
    }
}

fn encode(text: &ServerText<'_>, format: ChatFormat) -> Message {
    let mut out = String::new();
    Codec::default().encode_server_text(text, format, &mut out);
    Message::Text(out.into())
}
