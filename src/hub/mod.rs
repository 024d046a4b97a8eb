//! Everything that a host needs apart from its sockets: many worlds, opened on demand and closed
//! when idle, with their workers, timers and limits.
//!
//! The [`Hub`] has threads of its own and needs no async runtime. A [`Connection`]'s futures run
//! on any executor, or on a plain thread with a `block_on`.

mod config;
mod connection;
mod error;
mod gate;
mod guests;
mod handle;
#[cfg(feature = "history")]
mod history;
mod keeper;
mod live;
mod lock;
mod mailbox;
mod open;
mod registry;
mod rest;
mod services;
mod state;
mod tasks;
mod timers;
mod waiters;
mod world;

use std::sync::Arc;
use std::{fmt, io};

pub use config::HubConfig;
pub use connection::Connection;
pub use error::{Closed, ShutdownError, UnsavedWorld};
pub use handle::{WorldError, WorldHandle};
pub use live::LiveRoom;

use self::guests::Guest;
use self::registry::Registry;
use crate::batcher::Stats;
use crate::canvas::WorldName;
use crate::codec::ChatFormat;
use crate::session::{Room, Visitor};
use crate::store::{RegionStore, StoreError};

/// Serves any number of worlds to any number of connections. Faults of the stores are reported
/// through the `log` crate.
///
/// Dropping it is a [`shutdown`](Self::shutdown) that can only log what it could not save.
pub struct Hub(Arc<Registry>);

impl Hub {
    /// Starts the threads. `open` is called on one of them when somebody joins or holds a world
    /// that is not open, and never while that world's previous store is still closing. To refuse a
    /// world, return any error: it is logged, and the client is told only that it is unavailable.
    ///
    /// # Errors
    /// If a thread cannot be started.
    pub fn new(
        config: HubConfig,
        open: impl Fn(WorldName) -> Result<Arc<dyn RegionStore>, StoreError> + Send + Sync + 'static,
    ) -> io::Result<Self> {
        Registry::start(config, Box::new(open)).map(Self)
    }

    /// Admits a client of which nothing is known. See [`connect_as`](Self::connect_as).
    ///
    /// # Errors
    /// If there are too many connections, or the hub is shutting down.
    pub fn connect(&self, chat: ChatFormat) -> Result<Connection, Closed> {
        self.connect_as(chat, Visitor::default())
    }

    /// Admits a client whose WebSocket has just opened. Get `chat` from its URL, with
    /// [`ChatFormat::from_query`]. One that the host [refuses](HubConfig::on_connect) gets a
    /// connection too, which gives it the reason and ends.
    ///
    /// # Errors
    /// If there are too many connections, or the hub is shutting down.
    pub fn connect_as(&self, chat: ChatFormat, visitor: Visitor) -> Result<Connection, Closed> {
        Connection::new(&self.0, chat, visitor)
    }

    /// Opens a world if it is not open, and keeps it so while the handle lives. This is the way to
    /// read or change a world that the hub may serve: a second writer on its store would lose edits.
    ///
    /// # Errors
    /// If the world cannot be opened, too many are open, or the hub is shutting down.
    pub async fn hold(&self, world: WorldName) -> Result<WorldHandle, Closed> {
        let (reply, answer) = mailbox::reply();
        self.0.admit(world, |world| {
            let world = Arc::clone(world);
            Guest::Holder(Box::new(move |keeper| {
                reply.send(keeper.map(|keeper| WorldHandle::new(&world, keeper)));
            }))
        })?;
        answer.await.unwrap_or(Err(Closed::ShuttingDown))
    }

    /// Lets the host act in a world, if it is open: to push chunks, edit, or change a rank.
    ///
    /// The world is locked meanwhile, so `act` must be quick, and must not call this hub or its
    /// connections. The hub does the polling.
    pub fn with_room<T>(&self, world: WorldName, act: impl FnOnce(&mut Room) -> T) -> Option<T> {
        self.0.get(world)?.change(|state, _| Some(act(&mut state.open()?.room)))
    }

    /// The worlds that are open, or are being opened or closed.
    pub fn worlds(&self) -> Vec<WorldName> {
        self.0.all().iter().map(|world| world.name).collect()
    }

    /// The figures of all worlds, those that have closed included.
    pub fn stats(&self) -> Stats {
        self.0.stats()
    }

    /// Closes every connection, saves every edit and closes every store. This blocks, for at most
    /// the [shutdown timeout](HubConfig::shutdown_timeout).
    ///
    /// # Errors
    /// Names each world that has lost edits, now or when another writer took it over.
    pub fn shutdown(&self) -> Result<(), ShutdownError> {
        let worlds = self.0.shut_down();
        if worlds.is_empty() { Ok(()) } else { Err(ShutdownError { worlds }) }
    }
}

impl Drop for Hub {
    fn drop(&mut self) {
        if !self.0.is_stopping()
            && let Err(error) = self.shutdown()
        {
            log::error!("{error}");
        }
        self.0.forget_all();
    }
}

impl fmt::Debug for Hub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hub").field("config", &self.0.config).finish_non_exhaustive()
    }
}
