//! Text messages from a client: chat, commands and captcha tokens.

use super::error::{DecodeError, EncodeError, Problem};
use super::{Codec, MAX_CLIENT_MESSAGE_BYTES, Phase};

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
}
