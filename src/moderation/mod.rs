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
mod server;
mod server_bans;
mod settings;
mod world;
mod world_bans;

use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

pub use address::{Network, ParseNetworkError};
use chunkwire::hub::HubConfig;
pub use command::{Call, Command};
pub use proxies::TrustedProxies;
use server::ModeratedServer;
pub use server::NewWorlds;
pub use server_bans::ServerBans;
pub use settings::WorldSettings;

/// Moderation for all the worlds of a hub.
///
/// Bans and limits go by [`Visitor::address`](chunkwire::session::Visitor::address). The admin's
/// password is the [session's](chunkwire::session::SessionConfig::admin_password). The stores
/// must keep [metadata](chunkwire::RegionStore::metadata): a world whose settings cannot be read
/// is locked.
pub struct Moderation(ModeratedServer);

impl Default for Moderation {
    fn default() -> Self {
        Self(ModeratedServer { commands: commands::all(), ..ModeratedServer::default() })
    }
}

impl Moderation {
    /// What `/modlogin` must be given, apart from white space around it. With an empty one, which is
    /// the default, nobody can log in.
    #[must_use]
    pub fn mod_password(self, password: &str) -> Self {
        Self(ModeratedServer { mod_password: password.trim().into(), ..self.0 })
    }

    /// Keeps the bans for the whole server in [a file](ServerBans). By default they last as long as
    /// the hub.
    ///
    /// # Errors
    /// See [`ServerBans::open`].
    pub fn bans_file(self, path: impl AsRef<Path>) -> io::Result<Self> {
        Ok(Self(ModeratedServer { bans: ServerBans::open(path)?, ..self.0 }))
    }

    /// The connections from one address at one time. Default: no limit.
    #[must_use]
    pub fn max_per_address(self, connections: usize) -> Self {
        Self(ModeratedServer { max_per_address: Some(connections), ..self.0 })
    }

    /// Who may make a world. Default: [`NewWorlds::Anybody`].
    #[must_use]
    pub fn new_worlds(self, new_worlds: NewWorlds) -> Self {
        Self(ModeratedServer { new_worlds, ..self.0 })
    }

    /// Adds a command, in place of any other of its name, whose aliases go with it.
    #[must_use]
    pub fn command(mut self, command: Command) -> Self {
        self.0.commands.retain(|other| other.name() != command.name());
        self.0.commands.push(command);
        self
    }

    /// Adds its checks and handlers to a hub's. It answers every command, unknown ones too.
    ///
    /// Checks and handlers run in the order added, so first add those that set a visitor's address.
    /// Bans from the server are checked as the socket opens, before a token or a join gives a rank.
    #[must_use]
    pub fn install(self, config: HubConfig) -> HubConfig {
        let at_the_door = Arc::new(self.0);
        let in_worlds = Arc::clone(&at_the_door);
        config
            .on_connect(move |visitor| at_the_door.admit(visitor))
            .on_world(move |room, event| world::handle_event(&in_worlds, room, event))
    }
}

impl fmt::Debug for Moderation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Moderation").field("commands", &self.0.commands).finish_non_exhaustive()
    }
}
