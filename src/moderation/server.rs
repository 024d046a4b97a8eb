//! What moderation keeps for all worlds together, and its check of each new connection.

use std::hash::RandomState;

use chunkwire::codec::Rank;
use chunkwire::session::Visitor;

use super::{Command, Network, ServerBans, limits, passwords};

#[derive(Default)]
pub(super) struct ModeratedServer {
    pub(super) mod_password: String,
    pub(super) max_per_address: Option<usize>,
    pub(super) new_worlds: NewWorlds,
    pub(super) commands: Vec<Command>,
    pub(super) bans: ServerBans,
    pub(super) connections: limits::Connections,
    pub(super) foundings: limits::Foundings,
    pub(super) guesses: limits::Guesses,
    pub(super) hashing: passwords::Hashing,
    /// The secret behind what moderators see in place of addresses.
    pub(super) disguise: RandomState,
}

/// Who may be the first to draw in a world, or to set it up. Anybody may look at one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum NewWorlds {
    /// Anybody, in 10 worlds an hour for each address. Admins and loopback have no limit.
    #[default]
    Anybody,
    /// Admins alone.
    Admins,
}

impl ModeratedServer {
    pub(super) fn admit(&self, visitor: &mut Visitor) -> Result<(), String> {
        self.bans.follow_file();
        self.check_ban(visitor)?;
        if let (Some(address), Some(limit)) = (visitor.address, self.max_per_address) {
            visitor.set_data(self.connections.enter(address, limit)?);
        }
        Ok(())
    }

    pub(super) fn check_ban(&self, visitor: &Visitor) -> Result<(), String> {
        let address = visitor.address.filter(|_| visitor.rank < Rank::Admin);
        match address.and_then(|address| self.bans.find(Network::of(address))) {
            Some((_, expiry)) => Err(format!("You are banned from this server {expiry}.")),
            None => Ok(()),
        }
    }
}
