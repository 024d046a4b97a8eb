//! Players' text messages: chat and commands.

use std::time::Instant;

use super::quota::Quota;
use super::{Room, RoomEvent};
use crate::codec::{ClientText, Phase, Rank, ServerText};
use crate::hook::ViewerId;

const LOGIN: &str = "/adminlogin";
/// In a world that is `nearby`, users' lines times their readers, in 4 s.
const MAX_DELIVERIES: usize = 400_000;

impl Room {
    /// Takes a player's text message. Chat is relayed to everybody, in the format that each reads.
    /// A line that is malformed, too long, too soon or [refused](Self::add_chat_rule) is dropped,
    /// and its author is told.
    pub fn handle_text(&mut self, viewer: ViewerId, message: &str, now: Instant) {
        if let Err(reason) = self.take_line(viewer, message, now) {
            self.refuse(viewer, &reason);
        }
    }

    fn take_line(&mut self, viewer: ViewerId, message: &str, now: Instant) -> Result<(), String> {
        let Some(player) = self.players.get_mut(&viewer) else { return Ok(()) };
        let line = match self.config.codec.decode_client_text(message, Phase::Joined) {
            Ok(ClientText::Chat(line)) => line.trim(),
            Ok(ClientText::Captcha(_)) => unreachable!("a token decodes only while joining"),
            Err(error) => return Err(format!("Your line was dropped: {error}.")),
        };
        let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        if word.eq_ignore_ascii_case(LOGIN) {
            return self.log_in(viewer, rest.trim_start());
        }
        if line.is_empty() {
            return Ok(());
        }
        let (rank, command) = (player.rank, line.strip_prefix('/'));
        let what = if command.is_some() { "command" } else { "line" };
        let longest = if rank >= Rank::Moderator { 512 } else { 128 };
        if rank < Rank::Admin && line.chars().count() > longest {
            return Err(format!("Your {what} was dropped: it has over {longest} characters."));
        }
        let rate @ (amount, seconds) = player.chat_rate(&self.config);
        if (rank < Rank::Moderator || command.is_none()) && !player.chat_quota.spend(rate, now) {
            return Err(format!(
                "Your {what} was dropped: slow down, you may send {amount} in {seconds} seconds."
            ));
        }
        match command {
            Some(line) => self.events.push_back(RoomEvent::Command { viewer, line: line.into() }),
            None => self.relay(viewer, line.into(), now)?,
        }
        Ok(())
    }

    fn relay(&mut self, viewer: ViewerId, mut line: String, now: Instant) -> Result<(), String> {
        let player = &self.players[&viewer];
        self.rules.chat.iter().try_for_each(|rule| rule(self, player, &mut line))?;
        if self.batcher.is_nearby() && player.rank < Rank::Moderator {
            let lines = (MAX_DELIVERIES / self.players.len()).clamp(4, u16::MAX.into()) as u16;
            if !self.chatter.get_or_insert(Quota::full(now)).spend((lines, 4), now) {
                return Err("Your line was dropped: too many people are talking. Try again.".into());
            }
        }
        let (line, nick, rank) = (one_line(&line), player.name().into(), player.rank);
        let message = line.as_str().into();
        self.post_text_to_all(&ServerText::Chat { player: viewer.0, nick, rank, message }, true);
        self.events.push_back(RoomEvent::Chat { viewer, line });
        Ok(())
    }
}

/// In plain chat, a second line could pass for somebody else's.
pub(super) fn one_line(text: &str) -> String {
    text.replace(|char: char| char.is_control() || matches!(char, '\u{2028}' | '\u{2029}'), " ")
}
