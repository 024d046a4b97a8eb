//! The crate's one kind of thread pool. It lies here since the stores are the first to need one.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::{io, thread};

use parking_lot::{Condvar, Mutex};

type Task = Box<dyn FnOnce() + Send>;

/// Threads that run tasks in the order given. Once it is dropped, they finish those and end.
pub(crate) struct Pool(Arc<(Mutex<Tasks>, Condvar)>);

#[derive(Default)]
struct Tasks {
    queue: VecDeque<Task>,
    closed: bool,
}

impl Pool {
    pub(crate) fn new(name: &str, threads: usize) -> io::Result<Self> {
        let pool = Self(Arc::default());
        for _ in 0..threads.max(1) {
            let shared = Arc::clone(&pool.0);
            thread::Builder::new().name(name.into()).spawn(move || {
                let next = || {
                    let mut tasks = shared.0.lock();
                    shared
                        .1
                        .wait_while(&mut tasks, |tasks| tasks.queue.is_empty() && !tasks.closed);
                    tasks.queue.pop_front()
                };
                while let Some(task) = next() {
                    // The panic has been printed. The thread is still needed.
                    let _ = catch_unwind(AssertUnwindSafe(task));
                }
            })?;
        }
        Ok(pool)
    }

    pub(crate) fn spawn(&self, task: impl FnOnce() + Send + 'static) {
        self.0.0.lock().queue.push_back(Box::new(task));
        self.0.1.notify_one();
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.0.0.lock().closed = true;
        self.0.1.notify_all();
    }
}
