//! The one thread that keeps time for all worlds and connections. It does no world's work itself.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use std::{io, thread};

use parking_lot::{Condvar, Mutex};

use super::mailbox::Mailbox;
use super::world::World;
use super::{Closed, Shared};

/// How long the cache may stay over its budget before every world is asked to give some back.
const TRIM_DELAY: Duration = Duration::from_millis(25);

pub(super) type Key = (Instant, u64);

pub(super) enum Alarm {
    World(Weak<World>),
    Join(Arc<Mailbox>),
    Trim,
}

#[derive(Default)]
pub(super) struct Timers {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    alarms: BTreeMap<Key, Alarm>,
    serial: u64,
    trim_planned: bool,
    stopped: bool,
}

impl Timers {
    pub(super) fn set(&self, at: Instant, alarm: Alarm) -> Key {
        let mut state = self.state.lock();
        state.serial += 1;
        let key = (at, state.serial);
        if state.alarms.first_key_value().is_none_or(|(first, _)| key < *first) {
            self.changed.notify_one();
        }
        state.alarms.insert(key, alarm);
        key
    }

    pub(super) fn cancel(&self, key: Key) {
        self.state.lock().alarms.remove(&key);
    }

    pub(super) fn plan_trim(&self, now: Instant) {
        if !std::mem::replace(&mut self.state.lock().trim_planned, true) {
            self.set(now + TRIM_DELAY, Alarm::Trim);
        }
    }

    /// Ends the thread, and the connections that have not joined.
    pub(super) fn stop(&self) {
        let mut state = self.state.lock();
        state.stopped = true;
        for alarm in std::mem::take(&mut state.alarms).into_values() {
            if let Alarm::Join(mailbox) = alarm {
                mailbox.close(Closed::ShuttingDown);
            }
        }
        self.changed.notify_one();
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

pub(super) fn start(hub: &Arc<Shared>) -> io::Result<()> {
    let hub = Arc::clone(hub);
    let run = move || {
        while let Some(alarm) = hub.timers.next() {
            match alarm {
                Alarm::World(world) => world.upgrade().iter().for_each(|world| world.nudge(&hub)),
                Alarm::Join(mailbox) => mailbox.close(Closed::JoinTimeout),
                Alarm::Trim => hub.registry.all().iter().for_each(|world| world.nudge(&hub)),
            }
        }
    };
    thread::Builder::new().name("chunkwire-timer".into()).spawn(run).map(drop)
}
