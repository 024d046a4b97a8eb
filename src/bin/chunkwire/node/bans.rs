//! The Node server's bans: from the whole server in `ips`, and from worlds in `world-metadata`.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use chunkwire::moderation::{Network, ServerBans};
use serde_json::Value;

use super::leveldb::Database;
use super::settings::Settings;
use crate::console::{count, say, warn};

/// When a ban ends, if it does.
type End = Option<SystemTime>;

/// The bans from the whole server that are in force.
pub struct AddressBans(Vec<(Network, End)>);

impl AddressBans {
    pub fn read(data: &Path) -> Result<Self> {
        let (folder, mut bans) = (data.join("ips"), Vec::new());
        each_record(&folder, |key, record| {
            let Some(end) = in_force(&record["banExpiration"]) else { return };
            // `/banip` took any text.
            match key.parse() {
                Ok(network) => bans.push((network, end)),
                Err(_) => warn(format_args!("the ban of {key:?} is left: that is no address")),
            }
        })?;
        // One address can have several spellings, and then the last ban counts.
        bans.sort_by_key(|&(_, end)| (end.is_none(), end));
        Ok(Self(bans))
    }

    pub fn carry(&self, file: Option<&ServerBans>) -> Result<()> {
        let bans = count(self.0.len(), "ban");
        match file {
            _ if self.0.is_empty() => {}
            Some(file) => {
                self.0.iter().for_each(|&(network, end)| file.ban(network, end));
                file.save()?;
                say(format_args!("carried over {bans} from the whole server"))?;
            }
            None => warn(format_args!(
                "not carried over: {bans} from the whole server; run this again with --bans FILE"
            )),
        }
        Ok(())
    }
}

/// The bans from worlds that are in force.
pub struct WorldBans {
    by_world: BTreeMap<String, Vec<WorldBan>>,
    /// A ban has only a hash of its address, made with this.
    salt: Option<String>,
}

struct WorldBan {
    kind: String,
    id: String,
    end: End,
    reason: String,
}

impl WorldBans {
    pub fn read(data: &Path) -> Result<Self> {
        let mut by_world = BTreeMap::<_, Vec<_>>::new();
        each_record(&data.join("world-metadata"), |key, record| {
            // The id may have dollars of its own.
            if let [world, "bans", kind, id] = key.splitn(4, '$').collect::<Vec<_>>()[..]
                && let Some(end) = in_force(&record["timestamp"])
            {
                let reason = record["comment"].as_str().unwrap_or_default().into();
                let ban = WorldBan { kind: kind.into(), id: id.into(), end, reason };
                by_world.entry(world.into()).or_default().push(ban);
            }
        })?;
        let path = data.join("misc.json");
        let salt = match by_world.is_empty() {
            true => None,
            false => read_salt(&path).with_context(|| path.display().to_string())?,
        };
        Ok(Self { by_world, salt })
    }

    pub fn worlds(&self) -> impl Iterator<Item = &String> {
        self.by_world.keys()
    }

    /// Adds a world's bans to its settings, or to the list of what is left.
    pub fn carry(&self, world: &str, settings: &mut Settings) {
        let mut outcomes = BTreeMap::<_, usize>::new();
        for WorldBan { kind, id, end, reason } in self.by_world.get(world).into_iter().flatten() {
            let outcome = match (&**kind, &self.salt) {
                ("ip", Some(salt)) => (settings.moderation.add_node_ban(id, salt, *end, reason))
                    .map_err(|cause| format!("({cause})")),
                ("ip", None) => Err("(misc.json has no concealmentSalt)".into()),
                _ => Err(format!("by {}", kind.escape_debug())),
            };
            *outcomes.entry(outcome).or_default() += 1;
        }
        for (outcome, bans) in outcomes {
            match outcome {
                Ok(()) => settings.carried.push(count(bans, "ban")),
                Err(why) => settings.dropped.push(format!("{} {why}", count(bans, "ban"))),
            }
        }
    }
}

fn read_salt(path: &Path) -> Result<Option<String>> {
    let misc: Value = match std::fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        text => serde_json::from_str(text?.trim_start_matches('\u{feff}'))?,
    };
    Ok(misc["concealmentSalt"].as_str().map(Into::into))
}

/// Reads a database of JSON records. Older servers lack some of them.
fn each_record(folder: &Path, mut take: impl FnMut(&str, Value)) -> Result<()> {
    if !folder.try_exists().with_context(|| folder.display().to_string())? {
        return Ok(());
    }
    let mut database = Database::open(folder)?;
    while let Some((key, record)) = database.next()? {
        let key = String::from_utf8_lossy(&key);
        match serde_json::from_slice(&record) {
            Ok(record) => take(&key, record),
            Err(error) => {
                warn(format_args!("{}: damaged record {key:?} is left: {error}", folder.display()));
            }
        }
    }
    Ok(())
}

/// A ban's end, from milliseconds of Unix time or -1, unless that has passed.
fn in_force(time: &Value) -> Option<End> {
    if *time == -1 {
        return Some(None);
    }
    let end = UNIX_EPOCH.checked_add(Duration::from_millis(time.as_f64()? as u64));
    end.is_none_or(|end| end > SystemTime::now()).then_some(end)
}
