//! A world's lock. Nobody is woken under it, and a task can wait for it without keeping a thread.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};
use std::task::{Poll, Waker};

use parking_lot::{Mutex, MutexGuard};

/// Most turns at the lock take a microsecond or two, which is less than a wake-up does.
const SPINS: usize = 100;

thread_local! {
    /// The wakers that wait for this thread to let go of a lock, while it has one.
    static DEFERRED: RefCell<Option<Vec<Waker>>> = const { RefCell::new(None) };
}

/// Wakes now, or when this thread lets go of the world that it has locked.
pub(super) fn wake(waker: Waker) {
    let at_once = DEFERRED.with_borrow_mut(|deferred| match deferred {
        Some(deferred) => {
            deferred.push(waker);
            None
        }
        None => Some(waker),
    });
    at_once.into_iter().for_each(Waker::wake);
}

pub(super) struct WorldLock<T> {
    value: Mutex<T>,
    waiting: Mutex<Vec<Waker>>,
}

pub(super) struct Guard<'a, T> {
    // Fields are dropped in this order.
    value: MutexGuard<'a, T>,
    _release: Release<'a>,
}

struct Release<'a> {
    waiting: &'a Mutex<Vec<Waker>>,
    /// Those of another lock that this thread had already.
    outer: Option<Vec<Waker>>,
}

impl<T> WorldLock<T> {
    pub(super) fn new(value: T) -> Self {
        Self { value: Mutex::new(value), waiting: Mutex::default() }
    }

    fn guard<'a>(&'a self, value: MutexGuard<'a, T>) -> Guard<'a, T> {
        let outer = DEFERRED.replace(Some(Vec::new()));
        Guard { value, _release: Release { waiting: &self.waiting, outer } }
    }

    /// Blocks.
    pub(super) fn lock(&self) -> Guard<'_, T> {
        self.guard(self.value.lock())
    }

    /// Waits only for a short turn to end.
    pub(super) fn try_lock(&self) -> Option<Guard<'_, T>> {
        let spin = || {
            std::hint::spin_loop();
            None
        };
        (0..SPINS).find_map(|_| self.value.try_lock().or_else(spin)).map(|value| self.guard(value))
    }

    /// Runs `act` once the lock can be had.
    pub(super) async fn when_free<U>(&self, act: impl FnOnce(Guard<'_, T>) -> U) -> U {
        let mut act = Some(act);
        std::future::poll_fn(|context| {
            let guard = self.try_lock().or_else(|| {
                self.waiting.lock().push(context.waker().clone());
                // It may have been let go just before the waker was in place.
                self.value.try_lock().map(|value| self.guard(value))
            });
            guard.map_or(Poll::Pending, |guard| {
                Poll::Ready(act.take().expect("it runs once")(guard))
            })
        })
        .await
    }
}

impl Drop for Release<'_> {
    fn drop(&mut self) {
        let waiting = std::mem::take(&mut *self.waiting.lock());
        let deferred = DEFERRED.replace(self.outer.take());
        waiting.into_iter().chain(deferred.into_iter().flatten()).for_each(wake);
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}
