//! Text messages in both directions: chat, commands and captcha tokens.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::error::{DecodeError, EncodeError, Problem};
use super::{Codec, MAX_CLIENT_MESSAGE_BYTES, Phase, Rank};

const CAPTCHA_PREFIX: &str = "CaptchA";

/// A text message from a client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ClientText<'a> {
    /// A captcha token. It is the only text of [`Phase::Joining`].
    Captcha(&'a str),
    /// A line of chat, without its final newline. One that starts with `/` is a command.
    Chat(&'a str),
}

/// How a client reads chat.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ChatFormat {
    /// `nick: message`.
    #[default]
    Plain,
    /// JSON, for clients that connect with `?chat=v2`.
    Json,
}

impl ChatFormat {
    /// The format that a URL's query, the part after `?`, asks for.
    pub fn from_query(query: &str) -> Self {
        if query.split('&').any(|pair| pair == "chat=v2") { Self::Json } else { Self::Plain }
    }
}

/// A text message from a server.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ServerText<'a> {
    /// The server's own words. Plain chat has no structure, so all of it decodes to this.
    Info(Cow<'a, str>),
    /// A player's words.
    Chat {
        /// The player's id.
        player: u32,
        /// The name to show.
        nick: Cow<'a, str>,
        /// The player's rank.
        rank: Rank,
        /// What was said.
        message: Cow<'a, str>,
    },
}

impl Codec {
    /// Reads a client's text message.
    ///
    /// # Errors
    /// If it is too long, or lacks the captcha's prefix or chat's final newline.
    pub fn decode_client_text<'a>(
        &self,
        message: &'a str,
        phase: Phase,
    ) -> Result<ClientText<'a>, DecodeError> {
        let length = message.len();
        if length > MAX_CLIENT_MESSAGE_BYTES {
            return Err(DecodeError::new(
                "message length",
                0,
                Problem::Value(length as i64, "at most 32768"),
            ));
        }
        let missing =
            |field, offset| DecodeError::new(field, offset, Problem::Malformed("is missing"));
        match phase {
            Phase::Joining => message
                .strip_prefix(CAPTCHA_PREFIX)
                .map(ClientText::Captcha)
                .ok_or_else(|| missing("captcha prefix", 0)),
            Phase::Joined => message
                .strip_suffix('\n')
                .map(ClientText::Chat)
                .ok_or_else(|| missing("final newline", length)),
        }
    }

    /// Appends a client's text message.
    ///
    /// # Errors
    /// If it would be too long.
    pub fn encode_client_text(
        &self,
        text: &ClientText<'_>,
        out: &mut String,
    ) -> Result<(), EncodeError> {
        let parts = match *text {
            ClientText::Captcha(token) => [CAPTCHA_PREFIX, token],
            ClientText::Chat(line) => [line, "\n"],
        };
        EncodeError::check(
            "message length",
            parts[0].len() + parts[1].len(),
            0,
            MAX_CLIENT_MESSAGE_BYTES,
        )?;
        out.extend(parts);
        Ok(())
    }

    /// Reads a server's text message.
    ///
    /// # Errors
    /// If JSON was expected, and it is not, or lacks a field.
    pub fn decode_server_text<'a>(
        &self,
        message: &'a str,
        format: ChatFormat,
    ) -> Result<ServerText<'a>, DecodeError> {
        if format == ChatFormat::Plain {
            return Ok(ServerText::Info(message.into()));
        }
        let value: Value = serde_json::from_str(message).map_err(|error| {
            let line_start: usize = message
                .split_inclusive('\n')
                .take(error.line().saturating_sub(1))
                .map(str::len)
                .sum();
            DecodeError::new(
                "chat",
                line_start + error.column().saturating_sub(1),
                Problem::Malformed("is not JSON"),
            )
        })?;
        let data = &value["data"];
        let bad = |field| {
            DecodeError::new(field, 0, Problem::Malformed("is missing, or of the wrong type"))
        };
        let text = |field| {
            data[field].as_str().map(|text| Cow::Owned(text.to_owned())).ok_or_else(|| bad(field))
        };
        let number = |field| {
            data[field]
                .as_u64()
                .and_then(|number| u32::try_from(number).ok())
                .ok_or_else(|| bad(field))
        };
        if value["sender"] != "player" {
            return text("message").map(ServerText::Info);
        }
        let rank = *Rank::ALL.get(number("rank")? as usize).ok_or_else(|| bad("rank"))?;
        Ok(ServerText::Chat {
            player: number("senderID")?,
            nick: text("nick")?,
            rank,
            message: text("message")?,
        })
    }

    /// Appends a server's text message.
    pub fn encode_server_text(&self, text: &ServerText<'_>, format: ChatFormat, out: &mut String) {
        match (text, format) {
            (ServerText::Info(message), ChatFormat::Plain) => out.push_str(message),
            (ServerText::Chat { nick, message, .. }, ChatFormat::Plain) => {
                out.extend([nick, ": ", message])
            }
            (ServerText::Info(message), ChatFormat::Json) => {
                out.push_str(
                    &json!({"sender": "server", "type": "info", "data": {"message": message}})
                        .to_string(),
                );
            }
            (ServerText::Chat { player, nick, rank, message }, ChatFormat::Json) => {
                let data = json!({"senderID": player, "nick": nick, "rank": *rank as u8, "message": message});
                out.push_str(
                    &json!({"sender": "player", "type": "message", "data": data}).to_string(),
                );
            }
        }
    }
}
