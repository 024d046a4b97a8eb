//! Threads that run [`Job`]s against stores.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::{fmt, io};

use crate::batcher::{Completion, Job, JobKind};
pub(crate) use crate::store::pool::Pool;
use crate::store::{RegionStore, StoreError, StoreErrorKind};

/// A pool that any number of worlds can share. Loads and saves have threads of their own, so that
/// neither waits for the other.
///
/// When the pool is dropped, its threads finish what is queued and then end.
pub struct Workers {
    loads: Pool,
    saves: Pool,
}

impl Workers {
    /// Starts `threads` threads for loads and as many for saves, at least one of each.
    ///
    /// # Errors
    /// If a thread cannot be started.
    pub fn new(threads: usize) -> io::Result<Self> {
        Ok(Self {
            loads: Pool::new("chunkwire-load", threads)?,
            saves: Pool::new("chunkwire-save", threads)?,
        })
    }

    /// Runs `job` on one of the threads, and calls `done` there. If the store panics, the job
    /// fails, and is retried like any other failure.
    pub fn run(
        &self,
        job: Job,
        store: Arc<dyn RegionStore>,
        done: impl FnOnce(Completion) + Send + 'static,
    ) {
        let pool = if matches!(job.kind(), JobKind::Save(_)) { &self.saves } else { &self.loads };
        pool.spawn(move || {
            let completion = match guarded(|| Ok(job.run_by_ref(&*store))) {
                Ok(completion) => {
                    // While a save's snapshots live, an edit has to copy what it changes.
                    drop(job);
                    completion
                }
                Err(error) => job.failed(error),
            };
            drop(store);
            done(completion);
        });
    }
}

impl fmt::Debug for Workers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Workers").finish_non_exhaustive()
    }
}

/// Turns a panic in a store into an error, since somebody waits for the call's result.
pub(crate) fn guarded<T>(call: impl FnOnce() -> Result<T, StoreError>) -> Result<T, StoreError> {
    catch_unwind(AssertUnwindSafe(call))
        .unwrap_or_else(|_| Err(StoreError::new(StoreErrorKind::Io, "the store panicked")))
}
