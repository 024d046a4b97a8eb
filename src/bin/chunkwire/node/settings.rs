//! The Node server's record of a world: its background, its settings, and what cannot be carried over.

use anyhow::{Context, Result, anyhow, bail};
use chunkwire::Rgb;
use chunkwire::moderation::WorldSettings;
use serde_json::{Map, Value};

/// The Node server writes its default into every record. It is no choice of anybody's.
const DEFAULT_MAX_PLAYERS: u64 = 255;

/// A world's properties. It holds no password in clear, so that none can be printed.
pub struct Settings {
    pub background: Rgb,
    pub moderation: WorldSettings,
    /// What `moderation` has.
    pub carried: Vec<String>,
    /// The names of the other properties that are set, and the bans that are left.
    pub dropped: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        let (moderation, carried, dropped) = Default::default();
        Self { background: Rgb::WHITE, moderation, carried, dropped }
    }
}

impl Settings {
    pub fn parse(record: &[u8]) -> Result<Self> {
        let Value::Object(mut properties) = serde_json::from_slice(record)? else {
            bail!("it is not a JSON object");
        };
        // Older records have their properties at the top level.
        if let Some(Value::Object(inner)) = properties.remove("properties") {
            properties.remove("bgcolor");
            properties.extend(inner);
        }
        let background = match properties.remove("bgcolor") {
            None | Some(Value::Null) => Rgb::WHITE,
            Some(value) => {
                color(&value).with_context(|| format!("bgcolor {value} is not a colour"))?
            }
        };
        let mut settings = Self { background, ..Self::default() };
        properties.retain(|_, value| !value.is_null() && *value != Value::Object(Map::new()));
        for (name, value) in properties {
            settings.take(&name, &value)?;
        }
        Ok(settings)
    }

    fn take(&mut self, name: &str, value: &Value) -> Result<()> {
        let text = value.as_str().filter(|text| !text.trim().is_empty());
        let (property, text) = match (name, text) {
            ("maxPlayers", _) if *value == DEFAULT_MAX_PLAYERS => return Ok(()),
            ("maxPlayers", None) => (name, value.to_string()),
            _ if !WorldSettings::PROPERTIES.contains(&name) => {
                self.dropped.push(name.escape_debug().to_string());
                return Ok(());
            }
            _ if !is_on(value) => return Ok(()),
            // A password that nobody can type kept everybody out.
            ("restricted", _) | ("pass", None) => ("restricted", "true".into()),
            (_, text) => (name, text.unwrap_or_default().into()),
        };
        match self.moderation.set(property, &text) {
            Ok(()) => self.carried.push(property.into()),
            Err(cause) if property == "pass" => return Err(anyhow!(cause)),
            Err(cause) => self.dropped.push(format!("{name} ({cause})")),
        }
        Ok(())
    }
}

fn color(value: &Value) -> Option<Rgb> {
    let [0, rgb @ ..] = u32::try_from(value.as_u64()?).ok()?.to_be_bytes() else { return None };
    Some(Rgb(rgb))
}

/// The Node server tests these properties for truth, as JavaScript has it.
fn is_on(value: &Value) -> bool {
    !(*value == false || *value == "" || *value == 0)
}
