//! Bans from one world.

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;

use serde_json::{Value, json};

use super::expiry::Expiry;
use super::{Network, node_id};

/// With the longest reasons, these take 3 of the metadata's 4 MiB.
const MAX_BANS: usize = 10_000;
pub(super) const MAX_REASON_BYTES: usize = 120;

/// Moderators know a ban by its id, which tells nothing of the address.
#[derive(Clone, Debug, Default)]
pub(super) struct WorldBans {
    by_id: BTreeMap<String, Ban>,
    ids: HashMap<Network, String>,
    /// What the Node server hashed addresses with, if there are bans of its making.
    pub(super) node_salt: Option<String>,
}

#[derive(Clone, Debug)]
pub(super) struct Ban {
    /// The Node server's bans have only their id.
    pub(super) network: Option<Network>,
    pub(super) expiry: Expiry,
    pub(super) reason: String,
}

impl WorldBans {
    /// Adds a ban, in place of any other of its network.
    pub(super) fn add(&mut self, id: String, ban: Ban) -> Result<(), String> {
        if let Some(old) = ban.network.and_then(|network| self.ids.get(&network)).cloned() {
            self.remove(&old);
        }
        if self.by_id.len() >= MAX_BANS {
            self.by_id.retain(|_, ban| !ban.expiry.is_past());
            self.ids.retain(|_, id| self.by_id.contains_key(id));
        }
        if self.by_id.len() >= MAX_BANS {
            return Err(format!("A world has at most {MAX_BANS} bans."));
        }
        self.ids.extend(ban.network.map(|network| (network, id.clone())));
        self.by_id.insert(id, ban);
        Ok(())
    }

    pub(super) fn remove(&mut self, id: &str) -> Option<Ban> {
        let ban = self.by_id.remove(id)?;
        ban.network.and_then(|network| self.ids.remove(&network));
        Some(ban)
    }

    /// A ban that is in force for `address`, and its id.
    pub(super) fn find(&self, address: IpAddr) -> Option<(&String, &Ban)> {
        let imported = self.node_salt.iter().flat_map(|salt| node_id::ids(address, salt));
        let ids = self.ids.get(&Network::of(address)).cloned().into_iter().chain(imported);
        ids.filter_map(|id| self.by_id.get_key_value(&id)).find(|(_, ban)| !ban.expiry.is_past())
    }

    /// The bans in force, by id.
    pub(super) fn iter(&self) -> impl Iterator<Item = (&String, &Ban)> {
        self.by_id.iter().filter(|(_, ban)| !ban.expiry.is_past())
    }

    /// `None` if there are none.
    pub(super) fn to_json(&self) -> Option<Value> {
        let entry = |(id, ban): (_, &Ban)| {
            let address = ban.network.map(|network| network.to_string());
            json!({"id": id, "address": address, "until": ban.expiry.to_unix(), "reason": ban.reason})
        };
        let list: Vec<_> = self.iter().map(entry).collect();
        let needs_salt = self.iter().any(|(_, ban)| ban.network.is_none());
        let salt = self.node_salt.as_ref().filter(|_| needs_salt);
        (!list.is_empty()).then(|| json!({"list": list, "nodeSalt": salt}))
    }

    pub(super) fn from_json(value: &Value) -> Option<Self> {
        let node_salt = value["nodeSalt"].as_str().map(Into::into);
        let mut bans = Self { node_salt, ..Self::default() };
        for entry in value["list"].as_array()? {
            let network = match &entry["address"] {
                Value::Null if bans.node_salt.is_some() => None,
                address => Some(address.as_str()?.parse().ok()?),
            };
            let expiry = match &entry["until"] {
                Value::Null => Expiry::NEVER,
                until => Expiry::from_unix(&until.to_string())?,
            };
            let ban = Ban { network, expiry, reason: entry["reason"].as_str()?.into() };
            bans.add(entry["id"].as_str()?.into(), ban).ok()?;
        }
        Some(bans)
    }
}
