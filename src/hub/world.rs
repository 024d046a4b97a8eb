//! One world behind its lock, and the ways in. Whoever changes it also carries out what that leads
//! to, so a warm request is answered on the thread that read it. The threads that all worlds share
//! never wait for a world that is busy: they leave it an errand.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use parking_lot::Mutex;

use super::keeper::Keeper;
use super::lock::{Guard, Lock};
use super::mailbox::{Mailbox, Reply};
use super::open::{Open, Opened};
use super::rest::Rest;
use super::state::{Site, Stage, State};
use super::timers::Alarm;
use super::{Closed, LiveRoom, Shared, WorldHandle};
use crate::batcher::{Batcher, Stats};
use crate::canvas::WorldName;
use crate::hook::ViewerId;
use crate::session::{Room, Session};
use crate::store::StoreErrorKind;

type Errand = Box<dyn FnOnce(&mut State, Instant) + Send>;

pub(super) struct World {
    pub(super) name: WorldName,
    state: Lock<State>,
    /// Those who wait to be let in.
    guests: Mutex<VecDeque<Guest>>,
    errands: Mutex<Vec<Errand>>,
    /// The calls of [`Self::nudge`] that no thread has seen to yet.
    nudges: AtomicUsize,
    rest: Rest,
}

pub(super) enum Guest {
    Player(Session, Arc<Mailbox>),
    Holder(Reply<Result<WorldHandle, Closed>>),
}

impl World {
    pub(super) fn new(name: WorldName) -> Self {
        let (guests, errands, nudges, rest) = Default::default();
        Self { name, state: Lock::new(State::default()), guests, errands, nudges, rest }
    }

    pub(super) fn stats(&self) -> Stats {
        self.state.lock().stats()
    }

    /// One that is busy is not idle.
    pub(super) fn idle_since(&self) -> Option<Instant> {
        let since = self.state.try_lock()?.open()?.idle_since;
        since.filter(|_| self.guests.lock().is_empty())
    }

    pub(super) fn is_leaving(&self) -> bool {
        let is_closing =
            self.state.try_lock().is_some_and(|state| matches!(state.stage, Stage::Closing));
        is_closing && self.guests.lock().is_empty()
    }

    pub(super) fn reopen_if_awaited(&self) -> bool {
        let awaited = !self.guests.lock().is_empty();
        if awaited {
            self.state.lock().stage = Stage::Opening;
        }
        awaited
    }

    /// Ends a world that has no store. Returns its figures.
    pub(super) fn abandon(&self, reason: &Closed) -> Stats {
        let mut state = self.state.lock();
        state.stage = Stage::Closing;
        self.turn_away_guests(reason);
        state.stats()
    }

    /// The guest is let in at the world's next change.
    pub(super) fn expect(&self, guest: Guest) {
        self.guests.lock().push_back(guest);
    }

    pub(super) fn next_guest(&self) -> Option<Guest> {
        self.guests.lock().pop_front()
    }

    pub(super) fn turn_away_guests(&self, reason: &Closed) {
        while let Some(guest) = self.next_guest() {
            match guest {
                Guest::Player(_, mailbox) => mailbox.close(reason.clone()),
                Guest::Holder(reply) => reply.send(Err(reason.clone())),
            }
        }
    }

    /// Runs the errands and `change`, and then does all that follows from them.
    fn run<T>(
        self: &Arc<Self>,
        hub: &Arc<Shared>,
        mut state: Guard<'_, State>,
        change: impl FnOnce(&mut State, Instant) -> T,
    ) -> T {
        let now = Instant::now();
        state.set_clock(now);
        let errands = std::mem::take(&mut *self.errands.lock());
        errands.into_iter().for_each(|errand| errand(&mut state, now));
        let result = change(&mut state, now);
        state.follow_up(Site { hub, world: self }, now);
        result
    }

    /// Blocks until the world is free.
    pub(super) fn change<T>(
        self: &Arc<Self>,
        hub: &Arc<Shared>,
        change: impl FnOnce(&mut State, Instant) -> T,
    ) -> T {
        self.run(hub, self.state.lock(), change)
    }

    pub(super) async fn when_free<T>(
        self: &Arc<Self>,
        hub: &Arc<Shared>,
        change: impl FnOnce(&mut State, Instant) -> T,
    ) -> T {
        self.state.when_free(|state| self.run(hub, state, change)).await
    }

    /// Makes the change now if the world is free, and otherwise before any later one.
    pub(super) fn soon(
        self: &Arc<Self>,
        hub: &Arc<Shared>,
        change: impl FnOnce(&mut State, Instant) + Send + 'static,
    ) {
        match self.state.try_lock() {
            Some(state) => self.run(hub, state, change),
            None => {
                self.errands.lock().push(Box::new(change));
                self.nudge(hub);
            }
        }
    }

    /// Has one of the hub's pacers, and never two, do whatever is due.
    pub(super) fn nudge(self: &Arc<Self>, hub: &Arc<Shared>) {
        if self.nudges.fetch_add(1, SeqCst) > 0 {
            return;
        }
        let (world, shared) = (Arc::clone(self), Arc::clone(hub));
        hub.pacers.spawn(move || {
            let seen = world.nudges.load(SeqCst);
            world.tick(&shared);
            if world.nudges.swap(0, SeqCst) != seen {
                world.nudge(&shared);
            }
        });
    }

    /// Does what is due, unless the world rests. The sockets are written as the lock is let go.
    fn tick(self: &Arc<Self>, hub: &Arc<Shared>) {
        let begun = self.change(hub, |state, now| {
            if let Some(end) = self.rest.end_after(now) {
                hub.timers.set(end, Alarm::World(Arc::downgrade(self)));
                return None;
            }
            state.handle_timeout(now);
            let batcher = state.open()?.room.batcher();
            batcher.is_nearby().then(|| (now, batcher.tick()))
        });
        begun.inspect(|&(start, interval)| self.rest.note_tick(start, start.elapsed(), interval));
    }

    pub(super) fn with_live_room<T>(
        self: &Arc<Self>,
        hub: &Arc<Shared>,
        keeper: Option<&Arc<Keeper>>,
        act: impl FnOnce(&mut LiveRoom<'_>) -> T,
    ) -> Option<T> {
        self.change(hub, |state, _| {
            let (Open { room, keeper, .. }, mailboxes) = state.held(keeper)?;
            Some(act(&mut LiveRoom { room, hub, world: self, keeper, mailboxes }))
        })
    }

    pub(super) fn leave(self: &Arc<Self>, hub: &Arc<Shared>, id: ViewerId) {
        self.guests
            .lock()
            .retain(|guest| !matches!(guest, Guest::Player(session, _) if session.id() == id));
        self.soon(hub, move |state, _| state.leave(id));
    }

    pub(super) fn opened(self: &Arc<Self>, hub: &Arc<Shared>, opened: Opened) {
        let keeper = Arc::new(Keeper::new(&opened.store));
        #[cfg(feature = "history")]
        let (unfinished, opened) = {
            let mut opened = opened;
            let tasks = std::mem::take(&mut opened.unfinished);
            ((!tasks.is_empty()).then(|| (WorldHandle::new(hub, self, &keeper), tasks)), opened)
        };
        if hub.config.hooks.reads_metadata
            && let Err(error) = keeper.read()
            && error.kind() != StoreErrorKind::Unsupported
        {
            log::error!("world {}: its metadata cannot be read: {error}", self.name);
        }
        let batcher =
            Batcher::new(self.name, opened.store.background(), hub.config.batcher_of(self.name));
        let open = Open::new(Room::new(batcher, hub.config.session.clone()), opened, keeper);
        self.change(hub, |state, _| state.stage = Stage::Open(Box::new(open)));
        #[cfg(feature = "history")]
        unfinished.into_iter().for_each(|(world, tasks)| world.finish_rollbacks(tasks));
        if hub.registry.is_stopping() {
            self.shut_down(hub);
        }
    }

    /// Whether it is closing now. This runs no handler, so the registry may be locked.
    pub(super) fn close_if_idle(self: &Arc<Self>, hub: &Arc<Shared>) -> bool {
        self.state
            .try_lock()
            .is_some_and(|mut state| state.close_if_idle(Site { hub, world: self }))
    }

    pub(super) fn shut_down(self: &Arc<Self>, hub: &Arc<Shared>) {
        self.turn_away_guests(&Closed::ShuttingDown);
        self.soon(hub, |state, now| {
            state.close_players(&Closed::ShuttingDown);
            state.open().into_iter().for_each(|open| open.flush_and_end(now, true));
        });
    }
}
