use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::batcher::{BatcherConfig, LONGEST};
use crate::session::{Room, RoomEvent, SessionConfig};

/// A [`Hub`](super::Hub)'s limits, and the settings of all its worlds.
#[derive(Clone, Debug)]
pub struct HubConfig {
    pub(super) batcher: BatcherConfig,
    pub(super) session: SessionConfig,
    pub(super) handlers: Handlers,
    pub(super) threads: usize,
    pub(super) max_connections: usize,
    pub(super) max_worlds: usize,
    pub(super) join_timeout: Duration,
    pub(super) idle_timeout: Duration,
    pub(super) shutdown_timeout: Duration,
}

type Handler = dyn Fn(&mut Room, &RoomEvent) + Send + Sync;

#[derive(Clone, Default)]
pub(super) struct Handlers(pub(super) Vec<Arc<Handler>>);

impl fmt::Debug for Handlers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.len().fmt(f)
    }
}

impl Default for HubConfig {
    fn default() -> Self {
        Self {
            batcher: BatcherConfig::default(),
            session: SessionConfig::default(),
            handlers: Handlers::default(),
            threads: 4,
            max_connections: 4_096,
            max_worlds: 4_096,
            join_timeout: Duration::from_secs(10),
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

    /// The rules for players.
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
        self.handlers.0.push(Arc::new(handler));
        self
    }

    /// The threads for loading, and as many each for saving and for opening worlds. A store with
    /// a long round trip gains from more. Default: 4.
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

    /// How long a world stays open with no players and nothing to save. Default: 10 s.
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
