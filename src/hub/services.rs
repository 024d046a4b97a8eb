//! The threads and the cache that all of a hub's worlds share.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::tasks::LazyPool;
use super::timers::Timers;
use crate::batcher::CacheBudget;
use crate::worker::{Pool, Workers};

pub(super) struct Services {
    pub(super) workers: Workers,
    /// Does worlds' ticks, and the errands of those that were busy.
    pub(super) pacers: Pool,
    /// Runs handlers' futures, and reads and writes metadata.
    pub(super) tasks: Arc<LazyPool>,
    /// Runs queries and rollbacks, which can take long.
    #[cfg(feature = "history")]
    pub(super) historians: LazyPool,
    pub(super) timers: Timers,
    pub(super) cache: CacheBudget,
    pub(super) idle_timeout: Duration,
}

impl Services {
    pub(super) fn new(
        threads: usize,
        cache: CacheBudget,
        idle_timeout: Duration,
    ) -> io::Result<Self> {
        Ok(Self {
            workers: Workers::new(threads)?,
            pacers: Pool::new("chunkwire-tick", threads.max(2))?,
            tasks: Arc::new(LazyPool::new(threads)),
            #[cfg(feature = "history")]
            historians: LazyPool::new(threads),
            timers: Timers::default(),
            cache,
            idle_timeout,
        })
    }
}
