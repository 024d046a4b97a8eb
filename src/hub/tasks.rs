//! Runs the futures that handlers start, away from any world's lock.

use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Wake};

use parking_lot::Mutex;

use crate::worker::Pool;

/// Threads that start when they are first needed.
pub(super) struct LazyPool {
    threads: usize,
    pool: OnceLock<std::io::Result<Pool>>,
}

impl LazyPool {
    pub(super) fn new(threads: usize) -> Self {
        Self { threads, pool: OnceLock::new() }
    }

    pub(super) fn spawn(&self, task: impl FnOnce() + Send + 'static) {
        match self.pool.get_or_init(|| Pool::new("chunkwire-task", self.threads)) {
            Ok(pool) => pool.spawn(task),
            Err(error) => {
                log::error!("a task is dropped, since no thread could be started: {error}")
            }
        }
    }

    pub(super) fn spawn_future(
        self: &Arc<Self>,
        future: impl Future<Output = ()> + Send + 'static,
    ) {
        let (pool, future) = (Arc::clone(self), Box::pin(future));
        Arc::new(SpawnedFuture { pool, future: Mutex::new(Some(future)) }).wake();
    }
}

struct SpawnedFuture {
    pool: Arc<LazyPool>,
    /// `None` once it has ended, or has panicked.
    future: Mutex<Option<Pin<Box<dyn Future<Output = ()> + Send>>>>,
}

impl Wake for SpawnedFuture {
    fn wake(self: Arc<Self>) {
        Arc::clone(&self.pool).spawn(move || {
            let mut slot = self.future.lock();
            let waker = Arc::clone(&self).into();
            if let Some(mut future) = slot.take()
                && future.as_mut().poll(&mut Context::from_waker(&waker)).is_pending()
            {
                *slot = Some(future);
            }
        });
    }
}
