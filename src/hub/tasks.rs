//! Runs the futures that handlers start, away from any world's lock.

use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Wake};

use parking_lot::Mutex;

use super::Shared;
use crate::worker::Pool;

/// Threads that start when they are first needed. They also read and write metadata.
pub(super) struct Tasks {
    threads: usize,
    pool: OnceLock<std::io::Result<Pool>>,
}

impl Tasks {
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
}

struct Task {
    hub: Arc<Shared>,
    /// `None` once it has ended, or has panicked.
    future: Mutex<Option<Pin<Box<dyn Future<Output = ()> + Send>>>>,
}

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        Arc::clone(&self.hub).tasks.spawn(move || {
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

pub(super) fn spawn(hub: &Arc<Shared>, future: impl Future<Output = ()> + Send + 'static) {
    Arc::new(Task { hub: Arc::clone(hub), future: Mutex::new(Some(Box::pin(future))) }).wake();
}
