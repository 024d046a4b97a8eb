//! The one thread that keeps time for all worlds and connections. It does no world's work itself.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::error::Closed;
use super::mailbox::Mailbox;

/// How long the cache may stay over its budget before every world is asked to give some back.
const TRIM_DELAY: Duration = Duration::from_millis(25);

pub(super) type AlarmId = (Instant, u64);

pub(super) enum Alarm {
    World(Waker),
    Join(Arc<Mailbox>),
    Trim,
}

impl Alarm {
    /// For one that will never ring, since the hub has shut down.
    fn call_off(self) {
        if let Self::Join(mailbox) = self {
            mailbox.close(Closed::ShuttingDown);
        }
    }
}

#[derive(Default)]
pub(super) struct Timers {
    state: Mutex<Schedule>,
    changed: Condvar,
}

#[derive(Default)]
struct Schedule {
    alarms: BTreeMap<AlarmId, Alarm>,
    serial: u64,
    trim_planned: bool,
    stopped: bool,
}

impl Timers {
    pub(super) fn set(&self, at: Instant, alarm: Alarm) -> AlarmId {
        let mut state = self.state.lock();
        state.serial += 1;
        let key = (at, state.serial);
        if state.stopped {
            drop(state);
            alarm.call_off();
            return key;
        }
        if state.alarms.first_key_value().is_none_or(|(first, _)| key < *first) {
            self.changed.notify_one();
        }
        state.alarms.insert(key, alarm);
        key
    }

    pub(super) fn cancel(&self, key: AlarmId) {
        self.state.lock().alarms.remove(&key);
    }

    pub(super) fn plan_trim(&self, now: Instant) {
        if !std::mem::replace(&mut self.state.lock().trim_planned, true) {
            self.set(now + TRIM_DELAY, Alarm::Trim);
        }
    }

    /// Ends [`run`](Self::run), and the connections that have not joined.
    pub(super) fn stop(&self) {
        let mut state = self.state.lock();
        state.stopped = true;
        let alarms = std::mem::take(&mut state.alarms);
        drop(state);
        self.changed.notify_one();
        alarms.into_values().for_each(Alarm::call_off);
    }

    /// Rings the alarms on this thread, until they are stopped.
    pub(super) fn run(&self, trim: impl Fn()) {
        while let Some(alarm) = self.next() {
            match alarm {
                Alarm::World(world) => world.wake(),
                Alarm::Join(mailbox) => mailbox.close(Closed::JoinTimeout),
                Alarm::Trim => trim(),
            }
        }
    }

    fn next(&self) -> Option<Alarm> {
        let mut state = self.state.lock();
        while !state.stopped {
            match state.alarms.first_entry() {
                Some(first) if first.key().0 <= Instant::now() => {
                    let alarm = first.remove();
                    state.trim_planned &= !matches!(alarm, Alarm::Trim);
                    return Some(alarm);
                }
                Some(first) => {
                    let at = first.key().0;
                    self.changed.wait_until(&mut state, at);
                }
                None => self.changed.wait(&mut state),
            }
        }
        None
    }
}
