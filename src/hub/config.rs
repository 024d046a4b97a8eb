use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use super::live::LiveRoom;
use crate::batcher::{BatcherConfig, LONGEST};
use crate::canvas::WorldName;
use crate::session::{Room, RoomEvent, SessionConfig, Visitor};

/// A [`Hub`](super::Hub)'s limits, and the settings of all its worlds.
#[derive(Clone, Debug)]
pub struct HubConfig {
    pub(super) batcher: BatcherConfig,
    pub(super) session: SessionConfig,
    pub(super) callbacks: Callbacks,
    pub(super) threads: usize,
    pub(super) max_connections: usize,
    pub(super) max_worlds: usize,
    pub(super) join_timeout: Duration,
    pub(super) token_timeout: Duration,
    pub(super) idle_timeout: Duration,
    pub(super) shutdown_timeout: Duration,
}

type EventHandler = dyn Fn(&mut LiveRoom<'_>, &RoomEvent) + Send + Sync;
type Tuner = dyn Fn(WorldName, BatcherConfig) -> BatcherConfig + Send + Sync;
type ConnectCheck = dyn Fn(&mut Visitor) -> Result<(), String> + Send + Sync;
type PendingCheck = Pin<Box<dyn Future<Output = Result<Visitor, String>> + Send>>;
pub(super) type VisitorCheck<T> = dyn Fn(Visitor, T) -> PendingCheck + Send + Sync;

/// The host's code.
#[derive(Clone, Default)]
pub(super) struct Callbacks {
    pub(super) handlers: Vec<Arc<EventHandler>>,
    pub(super) reads_metadata: bool,
    tuners: Vec<Arc<Tuner>>,
    pub(super) on_connect: Vec<Arc<ConnectCheck>>,
    pub(super) on_token: Vec<Arc<VisitorCheck<String>>>,
    pub(super) on_join: Vec<Arc<VisitorCheck<WorldName>>>,
}

impl fmt::Debug for Callbacks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Callbacks").field("handlers", &self.handlers.len()).finish_non_exhaustive()
    }
}

impl Default for HubConfig {
    fn default() -> Self {
        Self {
            batcher: BatcherConfig::default(),
            session: SessionConfig::default(),
            callbacks: Callbacks::default(),
            threads: 4,
            max_connections: 4_096,
            max_worlds: 4_096,
            join_timeout: Duration::from_secs(10),
            token_timeout: Duration::from_secs(300),
            idle_timeout: Duration::from_secs(10),
            shutdown_timeout: Duration::from_secs(60),
        }
    }
}

impl HubConfig {
    /// Each world's Batcher. They all share its cache budget.
    #[must_use]
    pub fn batcher(self, batcher: BatcherConfig) -> Self {
        Self { batcher, ..self }
    }

    /// Lets `tune` change the Batcher's settings for each world, as it opens. If it panics, the
    /// world is [unavailable](super::Closed::Unavailable).
    #[must_use]
    pub fn batcher_for(
        mut self,
        tune: impl Fn(WorldName, BatcherConfig) -> BatcherConfig + Send + Sync + 'static,
    ) -> Self {
        self.callbacks.tuners.push(Arc::new(tune));
        self
    }

    pub(super) fn batcher_of(&self, world: WorldName) -> BatcherConfig {
        self.callbacks.tuners.iter().fold(self.batcher.clone(), |config, tune| tune(world, config))
    }

    /// The rules for players. A handler can [change them](Room::set_config) for its own world.
    #[must_use]
    pub fn session(self, session: SessionConfig) -> Self {
        Self { session, ..self }
    }

    /// Adds a handler for every room's events: the place to add hooks and answer commands.
    ///
    /// It runs with that world locked, so it must be quick, and must not call the hub or its
    /// connections. If it panics, the world's players are closed, and the world is saved and closed.
    #[must_use]
    pub fn on_event(
        mut self,
        handler: impl Fn(&mut Room, &RoomEvent) + Send + Sync + 'static,
    ) -> Self {
        self.callbacks.handlers.push(Arc::new(move |room, event| handler(room, event)));
        self
    }

    /// Like [`on_event`](Self::on_event), for a handler that needs the world's metadata, or starts
    /// work that takes longer. With one, each world's metadata is read as it opens.
    #[must_use]
    pub fn on_world(
        mut self,
        handler: impl Fn(&mut LiveRoom<'_>, &RoomEvent) + Send + Sync + 'static,
    ) -> Self {
        self.callbacks.handlers.push(Arc::new(handler));
        self.callbacks.reads_metadata = true;
        self
    }

    /// Adds a quick check of each new connection, which may change what is known of it, or refuse
    /// it with a reason that the client is shown. No lock is held.
    #[must_use]
    pub fn on_connect(
        mut self,
        check: impl Fn(&mut Visitor) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        self.callbacks.on_connect.push(Arc::new(check));
        self
    }

    /// Has each client asked for a token before it may join, unless it
    /// [skips that](Visitor::skips_token). The official client shows its captcha for one. `check`
    /// gets the token, and returns the visitor or a reason to refuse it.
    ///
    /// Its future is polled by [`Connection::handle_text`](super::Connection::handle_text), so it
    /// runs on the host's own runtime, and holds up nobody else.
    #[must_use]
    pub fn on_token<F>(
        mut self,
        check: impl Fn(Visitor, String) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Visitor, String>> + Send + 'static,
    {
        self.callbacks
            .on_token
            .push(Arc::new(move |visitor, token| Box::pin(check(visitor, token))));
        self
    }

    /// Adds a check of each join, before its world is opened. It returns the visitor, with the rank
    /// that it is to have there, or a reason to refuse it. It runs as [`on_token`](Self::on_token)'s
    /// does, within the [join timeout](Self::join_timeout).
    #[must_use]
    pub fn on_join<F>(
        mut self,
        check: impl Fn(Visitor, WorldName) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Visitor, String>> + Send + 'static,
    {
        self.callbacks
            .on_join
            .push(Arc::new(move |visitor, world| Box::pin(check(visitor, world))));
        self
    }

    /// The threads for loading, and as many each for saving, for opening worlds, for ticks, for
    /// handlers' tasks and for history. A store with a long round trip gains from more. Handlers may
    /// run on any of them, so with only 1, a slow handler can hold up other worlds. Default: 4.
    #[must_use]
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// The connections at one time, joined or not. Default: 4,096.
    #[must_use]
    pub fn max_connections(self, connections: usize) -> Self {
        Self { max_connections: connections, ..self }
    }

    /// The worlds open at one time. At the limit an idle one is closed to make room, and if there
    /// is none the join is refused. Default: 4,096.
    #[must_use]
    pub fn max_worlds(self, worlds: usize) -> Self {
        Self { max_worlds: worlds, ..self }
    }

    /// How long a connection may take to name its world. Default: 10 s.
    #[must_use]
    pub fn join_timeout(self, timeout: Duration) -> Self {
        Self { join_timeout: timeout.min(LONGEST), ..self }
    }

    /// How long a connection may take to give a token and have it checked. The join timeout starts
    /// after that. Default: 5 minutes.
    #[must_use]
    pub fn token_timeout(self, timeout: Duration) -> Self {
        Self { token_timeout: timeout.min(LONGEST), ..self }
    }

    /// How long a world stays open with no players, no handles and nothing to save. Default: 10 s.
    #[must_use]
    pub fn idle_timeout(self, timeout: Duration) -> Self {
        Self { idle_timeout: timeout.min(LONGEST), ..self }
    }

    /// How long a shutdown waits for stores that do not answer. Default: 60 s.
    #[must_use]
    pub fn shutdown_timeout(self, timeout: Duration) -> Self {
        Self { shutdown_timeout: timeout.min(LONGEST), ..self }
    }
}
