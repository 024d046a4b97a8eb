//! One world behind its lock, and the ways in. Whoever changes it also carries out what that leads
//! to, so a warm request is answered on the thread that read it. The threads that all worlds share
//! never wait for a world that is busy: they leave it an errand.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::task::Wake;
use std::time::Instant;

use parking_lot::Mutex;

use super::error::Closed;
use super::guests::Guests;
use super::lock::{Guard, WorldLock};
use super::open::OpenWorld;
use super::rest::Rest;
use super::services::Services;
use super::state::{Lifecycle, LockedWorld, Mailboxes, NextStep, Teardown};
use super::timers::{Alarm, AlarmId};
use crate::batcher::Stats;
use crate::canvas::WorldName;
use crate::hook::ViewerId;
use crate::session::RoomEvent;
use crate::store::StoreError;

type Errand = Box<dyn FnOnce(&mut LockedWorld, Instant) + Send>;

/// A world from the first request for it until its store has closed and nobody waits for it.
pub(super) struct HostedWorld {
    pub(super) name: WorldName,
    pub(super) guests: Guests,
    owner: Arc<dyn Owner>,
    state: WorldLock<LockedWorld>,
    errands: Mutex<Vec<Errand>>,
    /// The calls of [`Self::nudge`] that no thread has seen to yet.
    nudges: AtomicUsize,
    rest: Rest,
}

/// What a world needs of its hub.
pub(super) trait Owner: Send + Sync {
    fn services(&self) -> &Services;

    fn worlds(&self) -> Vec<Arc<HostedWorld>>;

    /// The world is locked.
    fn run_handlers(
        &self,
        world: &Arc<HostedWorld>,
        open: &mut OpenWorld,
        mailboxes: &Mailboxes,
        event: &RoomEvent,
    );

    /// Begins to close the store. The world is locked, and the registry may be.
    fn close_store(self: Arc<Self>, world: Arc<HostedWorld>, teardown: Teardown);
}

impl HostedWorld {
    pub(super) fn new(name: WorldName, owner: Arc<dyn Owner>) -> Self {
        let (guests, errands, nudges, rest) = Default::default();
        let state = WorldLock::new(LockedWorld::default());
        Self { name, guests, owner, state, errands, nudges, rest }
    }

    pub(super) fn services(&self) -> &Services {
        self.owner.services()
    }

    /// Those of its hub, this one among them.
    pub(super) fn all_worlds(&self) -> Vec<Arc<Self>> {
        self.owner.worlds()
    }

    pub(super) fn stats(&self) -> Stats {
        self.state.lock().stats()
    }

    /// One that is busy is not idle.
    pub(super) fn idle_since(&self) -> Option<Instant> {
        let since = self.state.try_lock()?.open()?.idle_since;
        since.filter(|_| self.guests.is_empty())
    }

    pub(super) fn is_leaving(&self) -> bool {
        let is_closing = self
            .state
            .try_lock()
            .is_some_and(|state| matches!(state.lifecycle, Lifecycle::Closing));
        is_closing && self.guests.is_empty()
    }

    pub(super) fn reopen_if_awaited(&self) -> bool {
        let awaited = !self.guests.is_empty();
        if awaited {
            self.state.lock().lifecycle = Lifecycle::Opening;
        }
        awaited
    }

    pub(super) fn opened(self: &Arc<Self>, open: OpenWorld) {
        self.change(|state, _| state.lifecycle = Lifecycle::Open(Box::new(open)));
    }

    /// Ends a world that has no store. Returns its figures.
    pub(super) fn abandon(&self, reason: &Closed) -> Stats {
        let mut state = self.state.lock();
        state.lifecycle = Lifecycle::Closing;
        self.guests.turn_away(reason);
        state.stats()
    }

    /// Blocks until the world is free.
    pub(super) fn change<T>(
        self: &Arc<Self>,
        change: impl FnOnce(&mut LockedWorld, Instant) -> T,
    ) -> T {
        self.run(self.state.lock(), change)
    }

    pub(super) async fn when_free<T>(
        self: &Arc<Self>,
        change: impl FnOnce(&mut LockedWorld, Instant) -> T,
    ) -> T {
        self.state.when_free(|state| self.run(state, change)).await
    }

    /// Makes the change now if the world is free, and otherwise before any later one.
    pub(super) fn soon(
        self: &Arc<Self>,
        change: impl FnOnce(&mut LockedWorld, Instant) + Send + 'static,
    ) {
        match self.state.try_lock() {
            Some(state) => self.run(state, change),
            None => {
                self.errands.lock().push(Box::new(change));
                self.nudge();
            }
        }
    }

    /// Has one of the hub's pacers, and never two, do whatever is due.
    pub(super) fn nudge(self: &Arc<Self>) {
        if self.nudges.fetch_add(1, SeqCst) > 0 {
            return;
        }
        let world = Arc::clone(self);
        self.services().pacers.spawn(move || {
            let seen = world.nudges.load(SeqCst);
            world.tick();
            if world.nudges.swap(0, SeqCst) != seen {
                world.nudge();
            }
        });
    }

    pub(super) fn leave(self: &Arc<Self>, id: ViewerId) {
        self.guests.remove(id);
        self.soon(move |state, _| state.leave(id));
    }

    /// Whether it is closing now. This runs no handler, so the registry may be locked.
    pub(super) fn close_if_idle(self: &Arc<Self>) -> bool {
        self.state.try_lock().is_some_and(|mut state| {
            if state.open().is_some_and(|open| open.idle_since.is_some()) {
                self.close(&mut state, None);
            }
            state.open().is_none()
        })
    }

    pub(super) fn shut_down(self: &Arc<Self>) {
        self.guests.turn_away(&Closed::ShuttingDown);
        self.soon(|state, now| {
            state.close_players(&Closed::ShuttingDown);
            state.open().into_iter().for_each(|open| open.flush_and_end(now, true));
        });
    }

    /// Does what is due, unless the world rests. The sockets are written as the lock is let go.
    fn tick(self: &Arc<Self>) {
        let begun = self.change(|state, now| {
            if let Some(end) = self.rest.end_after(now) {
                self.wake_at(end);
                return None;
            }
            state.handle_timeout(now);
            let batcher = state.open()?.room.batcher();
            batcher.is_nearby().then(|| (now, batcher.tick()))
        });
        begun.inspect(|&(start, interval)| self.rest.note_tick(start, start.elapsed(), interval));
    }

    /// Runs the errands and `change`, and then does all that follows from them.
    fn run<T>(
        self: &Arc<Self>,
        mut state: Guard<'_, LockedWorld>,
        change: impl FnOnce(&mut LockedWorld, Instant) -> T,
    ) -> T {
        let now = Instant::now();
        state.set_clock(now);
        let errands = std::mem::take(&mut *self.errands.lock());
        errands.into_iter().for_each(|errand| errand(&mut state, now));
        // The host's code may panic after an edit, which must still be announced and saved.
        let result = catch_unwind(AssertUnwindSafe(|| change(&mut state, now)));
        self.follow_up(&mut state, now);
        result.unwrap_or_else(|panic| resume_unwind(panic))
    }

    fn follow_up(self: &Arc<Self>, state: &mut LockedWorld, now: Instant) {
        // A handler that panics must not stop saves. Each try takes at least one event.
        while catch_unwind(AssertUnwindSafe(|| self.drain(state, now))).is_err() {
            log::error!("world {}: a handler panicked, so its players are closed", self.name);
            state.open().into_iter().for_each(|open| open.is_broken = true);
        }
        match state.plan(self.services().idle_timeout, now) {
            NextStep::Close(error) => self.close(state, error),
            NextStep::WakeAt(at) => self.replace_alarm(state, Some(self.wake_at(at))),
            NextStep::Wait => {}
        }
    }

    fn drain(self: &Arc<Self>, state: &mut LockedWorld, now: Instant) {
        state.drain(
            &self.guests,
            now,
            |open, mailboxes, event| self.owner.run_handlers(self, open, mailboxes, event),
            |open| self.start_jobs(open),
        );
    }

    fn start_jobs(self: &Arc<Self>, open: &mut OpenWorld) {
        while let Some(job) = open.room.batcher_mut().poll_job() {
            let world = Arc::clone(self);
            self.services().workers.run(job, Arc::clone(&open.store), move |completion| {
                let owner = Arc::clone(&world.owner);
                world.soon(move |state, now| {
                    if let Some(open) = state.open() {
                        open.room.batcher_mut().handle_completion(completion, now);
                    }
                    if owner.services().cache.is_spent() {
                        owner.services().timers.plan_trim(now);
                    }
                });
            });
        }
    }

    fn wake_at(self: &Arc<Self>, at: Instant) -> AlarmId {
        self.services().timers.set(at, Alarm::World(Arc::clone(self).into()))
    }

    fn replace_alarm(&self, state: &mut LockedWorld, alarm: Option<AlarmId>) {
        if let Some(old) = std::mem::replace(&mut state.alarm, alarm) {
            self.services().timers.cancel(old);
        }
    }

    fn close(self: &Arc<Self>, state: &mut LockedWorld, error: Option<StoreError>) {
        if let Some(error) = &error {
            state.close_players(&Closed::Unavailable(error.clone()));
            // Handlers may keep something for each player, so they hear of these departures too.
            let _ = catch_unwind(AssertUnwindSafe(|| self.drain(state, Instant::now())));
        }
        self.replace_alarm(state, None);
        if let Some(teardown) = state.close(error) {
            Arc::clone(&self.owner).close_store(Arc::clone(self), teardown);
        }
    }
}

/// What its alarm does.
impl Wake for HostedWorld {
    fn wake(self: Arc<Self>) {
        self.nudge();
    }
}
