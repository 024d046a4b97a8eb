//! A world's settings and bans, and their form in its metadata.

use std::time::SystemTime;

use chunkwire::Bytes;
use chunkwire::store::Metadata;
use serde_json::{Map, Value};

use super::expiry::Expiry;
use super::passwords::Hash;
use super::world_bans::{Ban, MAX_REASON_BYTES, WorldBans};

const MAX_MOTD_BYTES: usize = 16 << 10;

/// What moderation keeps with a world, for programs that set one up while no hub serves it.
///
/// Saving them replaces all of a world's settings, passwords and bans. To change one, start from
/// [`read`](Self::read).
#[derive(Clone, Debug, Default)]
pub struct WorldSettings {
    pub(super) restricted: bool,
    pub(super) pass: Option<Hash>,
    pub(super) modpass: Option<Hash>,
    pub(super) motd: Option<String>,
    pub(super) pquota: Option<(u16, u16)>,
    pub(super) max_players: Option<usize>,
    pub(super) bans: WorldBans,
}

impl WorldSettings {
    /// The name of their value in a world's [`Metadata`].
    pub const NAME: &str = "moderation";

    /// The properties that [`set`](Self::set) takes.
    pub const PROPERTIES: &[&str] =
        &["maxPlayers", "modpass", "motd", "pass", "pquota", "restricted"];

    /// Sets a property from text, as `/setprop` does. A password is hashed, which takes a moment.
    ///
    /// # Errors
    /// Says what is wrong with the name or the value, without showing the value.
    pub fn set(&mut self, property: &str, value: &str) -> Result<(), String> {
        match (property, value.trim()) {
            (_, "") => Err(format!("{property} needs a value")),
            ("pass" | "modpass", password) => {
                self.set_stored(property, Some(Hash::new(password)?.as_str()))
            }
            (_, value) => self.set_stored(property, Some(value)),
        }
    }

    /// Adds a ban of the Node server's, which knows an address only by a 12-character `id`, made with
    /// its `concealmentSalt`. All such bans of a world must have the same salt.
    ///
    /// It fails if the world has 10,000 bans already. This is for `import-node`, and is not part of
    /// the API.
    #[doc(hidden)]
    pub fn add_node_ban(
        &mut self,
        id: &str,
        salt: &str,
        until: Option<SystemTime>,
        reason: &str,
    ) -> Result<(), String> {
        let reason = super::command::one_line(reason);
        let reason = reason[..reason.floor_char_boundary(MAX_REASON_BYTES)].into();
        self.bans.node_salt = Some(salt.into());
        self.bans.add(id.into(), Ban { network: None, expiry: Expiry::at(until), reason })
    }

    /// The value to keep under [`NAME`](Self::NAME). It is `None` if all is as by default.
    pub fn to_bytes(&self) -> Option<Bytes> {
        let stored = |&name: &&str| Some((name.into(), self.stored(name)?.into()));
        let mut object: Map<_, _> = Self::PROPERTIES.iter().filter_map(stored).collect();
        object.extend(self.bans.to_json().map(|bans| ("bans".into(), bans)));
        (!object.is_empty()).then(|| Value::Object(object).to_string().into())
    }

    /// Those in a world's metadata, or the defaults if it has none.
    ///
    /// # Errors
    /// If anything in them is not understood, since it may be a lock.
    pub fn read(metadata: &Metadata) -> Result<Self, String> {
        let mut settings = Self::default();
        let Some(bytes) = metadata.get(Self::NAME) else { return Ok(settings) };
        let Ok(Value::Object(object)) = serde_json::from_slice(bytes) else {
            return Err("they are not a JSON object".into());
        };
        for (name, value) in object {
            match (&*name, value) {
                ("bans", bans) => {
                    settings.bans = WorldBans::from_json(&bans).ok_or("a ban is malformed")?;
                }
                (_, Value::String(text)) => settings.set_stored(&name, Some(&text))?,
                _ => return Err(format!("{name} is not a string")),
            }
        }
        Ok(settings)
    }

    /// A property as it is stored, so a password as its hash. `None` is the default.
    pub(super) fn stored(&self, property: &str) -> Option<String> {
        match property {
            "maxPlayers" => self.max_players.map(|players| players.to_string()),
            "modpass" => self.modpass.as_ref().map(|hash| hash.as_str().into()),
            "motd" => self.motd.clone(),
            "pass" => self.pass.as_ref().map(|hash| hash.as_str().into()),
            "pquota" => self.pquota.map(|(amount, seconds)| format!("{amount},{seconds}")),
            "restricted" => self.restricted.then(|| "true".into()),
            _ => None,
        }
    }

    /// Takes what [`stored`](Self::stored) gives. An error changes nothing.
    pub(super) fn set_stored(&mut self, property: &str, text: Option<&str>) -> Result<(), String> {
        let value = Text { property, text };
        match property {
            "maxPlayers" => {
                let positive = |text: &str| text.parse().ok().filter(|&players| players > 0);
                self.max_players = value.parse("a whole number above 0", positive)?;
            }
            "modpass" => self.modpass = value.parse("a hash", Hash::parse)?,
            "motd" => {
                let short = |text: &str| (text.len() <= MAX_MOTD_BYTES).then(|| text.into());
                self.motd = value.parse("at most 16 KiB long", short)?;
            }
            "pass" => self.pass = value.parse("a hash", Hash::parse)?,
            "pquota" => self.pquota = value.parse("PIXELS,SECONDS, each up to 65535", quota)?,
            "restricted" => {
                let truth = |text: &str| text.to_lowercase().parse().ok();
                self.restricted = value.parse("true or false", truth)?.unwrap_or(false);
            }
            _ => return Err(format!("there is no property {property}")),
        }
        Ok(())
    }
}

struct Text<'a> {
    property: &'a str,
    text: Option<&'a str>,
}

impl Text<'_> {
    fn parse<T>(&self, form: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>, String> {
        let wrong = || format!("{} must be {form}", self.property);
        self.text.map(|text| parse(text).ok_or_else(wrong)).transpose()
    }
}

fn quota(text: &str) -> Option<(u16, u16)> {
    let (amount, seconds) = text.split_once(',')?;
    Some((amount.trim().parse().ok()?, seconds.trim().parse().ok()?))
}
