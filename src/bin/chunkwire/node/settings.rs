//! The Node server's record of a world: its background, and what cannot be carried over.

use anyhow::{Context, Result, bail};
use chunkwire::Rgb;
use serde_json::{Map, Value};

/// A world's properties. It holds no password, so that none can be printed.
pub struct Settings {
    pub background: Rgb,
    /// What kept strangers from drawing, or marked out moderators.
    pub guards: Vec<&'static str>,
    /// The names of the other properties that are set.
    pub dropped: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { background: Rgb::WHITE, guards: Vec::new(), dropped: Vec::new() }
    }
}

const GUARDS: [(&str, &str); 3] = [
    ("restricted", "was restricted"),
    ("pass", "had a password"),
    ("modpass", "had a moderator password"),
];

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
        properties.retain(|_, value| !value.is_null() && *value != Value::Object(Map::new()));
        let guards = GUARDS.iter().filter(|(name, _)| properties.get(*name).is_some_and(is_on));
        let guards = guards.map(|&(_, description)| description).collect();
        let dropped = properties.keys().map(|name| name.escape_debug().to_string()).collect();
        Ok(Self { background, guards, dropped })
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
