//! Text messages from a server: chat, whispers, and orders for the official client.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::error::{DecodeError, Problem};
use super::{ChatFormat, Codec, Rank};

const ADMIN_LOG_PREFIX: &str = "DEV";
/// The official client takes an admin's nick and line for HTML. The ampersand comes first.
const ENTITIES: [(&str, &str); 4] =
    [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\"", "&quot;")];

/// A text message from a server.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ServerText<'a> {
    /// The server's own words. Plain chat has no structure, so all of it decodes to this.
    Info(Cow<'a, str>),
    /// A player's words. They are text: in JSON, where an admin's count as HTML, those are escaped.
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
    /// The server's words about a failure or a refusal. See [`Codec::detailed_text`].
    Error(Cow<'a, str>),
    /// The receipt for words that this client said to one player.
    WhisperSent {
        /// The id of the player who was told.
        to: u32,
        /// What was said.
        message: Cow<'a, str>,
    },
    /// A player's words for this client alone.
    WhisperReceived {
        /// The id of the player who spoke.
        player: u32,
        /// That player's name.
        nick: Cow<'a, str>,
        /// That player's rank.
        rank: Rank,
        /// Whether that player connected as a bot.
        bot: bool,
        /// What was said.
        message: Cow<'a, str>,
    },
    /// An order for the official client. Plain chat gets only its message.
    Action {
        /// What to do.
        action: ClientAction<'a>,
        /// The server's words to show with it. See [`Codec::detailed_text`].
        message: Option<Cow<'a, str>>,
    },
    /// A line for an admin's console, without the `DEV` that it starts with. It is never JSON.
    AdminLog(Cow<'a, str>),
    /// The whole JSON of any other message that has no words to show, such as `bot-serverinfo`.
    /// It is encoded as it is, unchecked.
    Other(Cow<'a, str>),
}

/// What the official client is to remember for later joins.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ClientAction<'a> {
    /// Keep the password that was last tried.
    SavePassword(PasswordType),
    /// Forget the password. The client also closes the connection.
    InvalidatePassword(PasswordType),
    /// Keep this nick, or forget the one that is kept.
    UpdateNick(Option<Cow<'a, str>>),
}

/// The command that a password belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PasswordType {
    /// `/adminlogin`.
    Admin,
    /// `/modlogin`.
    Moderator,
    /// `/pass`, which is kept for each world.
    World,
}

impl PasswordType {
    fn name(self) -> &'static str {
        match self {
            Self::Admin => "adminlogin",
            Self::Moderator => "modlogin",
            Self::World => "worldpass",
        }
    }
}

impl ServerText<'_> {
    fn plain(&self) -> Cow<'_, str> {
        match self {
            Self::Info(message) | Self::Error(message) => Cow::Borrowed(message),
            Self::Chat { nick, message, .. } => format!("{nick}: {message}").into(),
            Self::WhisperSent { to, message } => format!("-> You tell {to}: {message}").into(),
            Self::WhisperReceived { player, message, .. } => {
                format!("-> {player} tells you: {message}").into()
            }
            Self::Action { message, .. } => message.as_deref().unwrap_or_default().into(),
            Self::AdminLog(line) => format!("{ADMIN_LOG_PREFIX}{line}").into(),
            Self::Other(_) => "".into(),
        }
    }

    fn json(&self) -> Cow<'_, str> {
        let field = |name, value: Value| Some((name, value));
        let words = |message: &str| field("message", message.into());
        let json = match self {
            Self::Info(message) => {
                json!({"sender": "server", "type": "info", "data": {"message": message}})
                    .to_string()
            }
            Self::Chat { player, nick, rank, message } => {
                let (nick, message) = (escape(nick, *rank), escape(message, *rank));
                let data = json!({"senderID": player, "nick": nick, "rank": *rank as u8, "message": message});
                json!({"sender": "player", "type": "message", "data": data}).to_string()
            }
            Self::Error(message) => envelope("server", Some("error"), &[words(message)]),
            Self::WhisperSent { to, message } => {
                let data = [words(message), field("targetID", json!(to))];
                envelope("server", Some("whisperSent"), &data)
            }
            Self::WhisperReceived { player, nick, rank, bot, message } => {
                let data = [
                    words(message),
                    field("rank", json!(*rank as u8)),
                    field("senderID", json!(player)),
                    field("isBot", json!(true)).filter(|_| *bot),
                    field("nick", json!(nick)),
                ];
                envelope("player", Some("whisperReceived"), &data)
            }
            Self::Action { action, message } => {
                let password = |kind: &PasswordType| field("passwordType", kind.name().into());
                let (name, argument) = match action {
                    ClientAction::SavePassword(kind) => ("savePassword", password(kind)),
                    ClientAction::InvalidatePassword(kind) => {
                        ("invalidatePassword", password(kind))
                    }
                    ClientAction::UpdateNick(nick) => ("updateNick", field("nick", json!(nick))),
                };
                let message = message.as_deref();
                let data = [field("action", name.into()), argument, message.and_then(words)];
                envelope("server", message.and(Some("info")), &data)
            }
            Self::AdminLog(_) => return self.plain(),
            Self::Other(json) => return Cow::Borrowed(json),
        };
        json.into()
    }
}

fn escape(text: &str, rank: Rank) -> String {
    let entities = ENTITIES.iter().filter(|_| rank == Rank::Admin);
    entities.fold(text.into(), |text, (plain, entity)| text.replace(plain, entity))
}

fn unescape(html: &str, rank: Rank) -> String {
    let entities = ENTITIES.iter().rev().filter(|_| rank == Rank::Admin);
    entities.fold(html.into(), |html, (plain, entity)| html.replace(entity, plain))
}

/// A message with its fields in the order given, which a [`Value`] would not keep.
fn envelope(sender: &str, kind: Option<&str>, data: &[Option<(&str, Value)>]) -> String {
    let kind = kind.map(|kind| format!(r#""type":"{kind}","#)).unwrap_or_default();
    let data: Vec<_> =
        data.iter().flatten().map(|(name, value)| format!(r#""{name}":{value}"#)).collect();
    format!(r#"{{"sender":"{sender}",{kind}"data":{{{}}}}}"#, data.join(","))
}

impl Codec {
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
        if let Some(line) = message.strip_prefix(ADMIN_LOG_PREFIX) {
            return Ok(ServerText::AdminLog(line.into()));
        }
        let value = parse(message)?;
        let data = Data(&value["data"]);
        let words = data.text("message");
        Ok(match (value["sender"].as_str(), value["type"].as_str()) {
            (Some("player"), Some("whisperReceived")) => ServerText::WhisperReceived {
                rank: data.rank()?,
                player: data.number("senderID")?,
                nick: data.text("nick")?,
                bot: data.0["isBot"] == true,
                message: words?,
            },
            (Some("player"), _) => ServerText::Chat {
                rank: data.rank()?,
                player: data.number("senderID")?,
                nick: unescape(&data.text("nick")?, data.rank()?).into(),
                message: unescape(&words?, data.rank()?).into(),
            },
            (_, Some("whisperSent")) => {
                ServerText::WhisperSent { to: data.number("targetID")?, message: words? }
            }
            (sender, kind) => match (data.action(), words) {
                (_, Ok(words)) if !self.detailed_text => ServerText::Info(words),
                (Some(action), words) => ServerText::Action { action, message: words.ok() },
                (None, Ok(words)) if kind == Some("error") => ServerText::Error(words),
                (None, Err(_)) if sender.is_some() => ServerText::Other(message.into()),
                (None, words) => ServerText::Info(words?),
            },
        })
    }

    /// Appends a server's text message. In the plain format that is nothing for `Other`, and for an
    /// `Action` without a message. Send no message then.
    pub fn encode_server_text(&self, text: &ServerText<'_>, format: ChatFormat, out: &mut String) {
        out.push_str(&match format {
            ChatFormat::Plain => text.plain(),
            ChatFormat::Json => text.json(),
        });
    }
}

fn parse(message: &str) -> Result<Value, DecodeError> {
    serde_json::from_str(message).map_err(|error| {
        let earlier_lines = message.split_inclusive('\n').take(error.line().saturating_sub(1));
        let offset = earlier_lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
        DecodeError::new("chat", offset, Problem::Malformed("is not JSON"))
    })
}

/// A message's `data`.
struct Data<'a>(&'a Value);

impl Data<'_> {
    fn text(&self, field: &'static str) -> Result<Cow<'static, str>, DecodeError> {
        self.0[field].as_str().map(|text| text.to_owned().into()).ok_or_else(|| bad(field))
    }

    fn number(&self, field: &'static str) -> Result<u32, DecodeError> {
        self.0[field].as_u64().and_then(|number| number.try_into().ok()).ok_or_else(|| bad(field))
    }

    fn rank(&self) -> Result<Rank, DecodeError> {
        Rank::ALL.get(self.number("rank")? as usize).copied().ok_or_else(|| bad("rank"))
    }

    fn action(&self) -> Option<ClientAction<'static>> {
        // The official client takes any other type for a world's.
        let password = [PasswordType::Admin, PasswordType::Moderator]
            .into_iter()
            .find(|kind| self.0["passwordType"] == kind.name())
            .unwrap_or(PasswordType::World);
        match self.0["action"].as_str()? {
            "savePassword" => Some(ClientAction::SavePassword(password)),
            "invalidatePassword" => Some(ClientAction::InvalidatePassword(password)),
            "updateNick" => Some(ClientAction::UpdateNick(self.text("nick").ok())),
            _ => None,
        }
    }
}

fn bad(field: &'static str) -> DecodeError {
    DecodeError::new(field, 0, Problem::Malformed("is missing, or of the wrong type"))
}
