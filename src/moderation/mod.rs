//! Commands, passwords, bans and limits for a public server, with the Node server's names and
//! syntax. Needs the `moderation` feature. `docs/moderation.md` lists the commands.
//!
//! ```
//! use chunkwire::codec::Rank;
//! use chunkwire::hub::HubConfig;
//! use chunkwire::moderation::{Command, Moderation};
//!
//! let ping = Command::new("ping", Rank::None, "", "Answers.", |room, call| {
//!     room.tell(call.viewer, "Pong.");
//!     Ok(())
//! });
//! let moderation = Moderation::default().mod_password("secret").max_per_address(8).command(ping);
//! let config = moderation.install(HubConfig::default());
//! ```

// This module uses the crate's public API alone, and names it as another crate would.

mod address;
mod ban_file;
mod changes;
mod command;
mod commands;
mod expiry;
mod limits;
mod node_id;
mod passwords;
mod proxies;
mod server_bans;
mod settings;
mod world;
mod world_bans;

use std::hash::RandomState;
use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

pub use address::{Network, ParseNetworkError};
use chunkwire::codec::Rank;
use chunkwire::hub::HubConfig;
use chunkwire::session::Visitor;
pub use command::{Call, Command};
pub use proxies::TrustedProxies;
pub use server_bans::ServerBans;
pub use settings::WorldSettings;

/// Moderation for all the worlds of a hub.
///
/// Bans and limits go by [`Visitor::address`]. The admin's password is the
/// [session's](chunkwire::session::SessionConfig::admin_password). The stores must keep
/// [metadata](chunkwire::RegionStore::metadata): a world whose settings cannot be read is locked.
pub struct Moderation {
    mod_password: String,
    max_per_address: Option<usize>,
    new_worlds: NewWorlds,
    commands: Vec<Command>,
    bans: ServerBans,
    connections: limits::Connections,
    foundings: limits::Foundings,
    guesses: limits::Guesses,
    hashing: passwords::Hashing,
    /// The secret behind what moderators see in place of addresses.
    disguise: RandomState,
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

impl Default for Moderation {
    fn default() -> Self {
        Self {
            mod_password: String::new(),
            max_per_address: None,
            new_worlds: NewWorlds::default(),
            commands: commands::all(),
            bans: ServerBans::default(),
            connections: Default::default(),
            foundings: Default::default(),
            guesses: Default::default(),
            hashing: Default::default(),
            disguise: RandomState::new(),
        }
    }
}

impl Moderation {
    /// What `/modlogin` must be given, apart from white space around it. With an empty one, which is
    /// the default, nobody can log in.
    #[must_use]
    pub fn mod_password(self, password: &str) -> Self {
        Self { mod_password: password.trim().into(), ..self }
    }

    /// Keeps the bans for the whole server in [a file](ServerBans). By default they last as long as
    /// the hub.
    ///
    /// # Errors
    /// See [`ServerBans::open`].
    pub fn bans_file(self, path: impl AsRef<Path>) -> io::Result<Self> {
        Ok(Self { bans: ServerBans::open(path)?, ..self })
    }

    /// The connections from one address at one time. Default: no limit.
    #[must_use]
    pub fn max_per_address(self, connections: usize) -> Self {
        Self { max_per_address: Some(connections), ..self }
    }

    /// Who may make a world. Default: [`NewWorlds::Anybody`].
    #[must_use]
    pub fn new_worlds(self, new_worlds: NewWorlds) -> Self {
        Self { new_worlds, ..self }
    }

    /// Adds a command, in place of any other of its name.
    #[must_use]
    pub fn command(mut self, command: Command) -> Self {
        self.commands.retain(|other| other.name() != command.name());
        self.commands.push(command);
        self
    }

    /// Adds its checks and handlers to a hub's. It answers every command, unknown ones too.
    pub fn install(self, config: HubConfig) -> HubConfig {
        let at_the_door = Arc::new(self);
        let in_worlds = Arc::clone(&at_the_door);
        config
            .on_connect(move |visitor| at_the_door.admit(visitor))
            .on_world(move |room, event| world::handle_event(&in_worlds, room, event))
    }

    fn admit(&self, visitor: &mut Visitor) -> Result<(), String> {
        self.bans.follow_file();
        self.check_ban(visitor)?;
        if let (Some(address), Some(limit)) = (visitor.address, self.max_per_address) {
            visitor.set_data(self.connections.enter(address, limit)?);
        }
        Ok(())
    }

    fn check_ban(&self, visitor: &Visitor) -> Result<(), String> {
        let address = visitor.address.filter(|_| visitor.rank < Rank::Admin);
        match address.and_then(|address| self.bans.find(Network::of(address))) {
            Some((_, expiry)) => Err(format!("You are banned from this server {expiry}.")),
            None => Ok(()),
        }
    }
}

impl fmt::Debug for Moderation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Moderation").field("commands", &self.commands).finish_non_exhaustive()
    }
}
