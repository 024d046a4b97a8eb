//! One world behind its lock. Whoever changes it also carries out what that leads to, so a warm
//! request is answered on the thread that read it.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;

use super::keeper::Keeper;
use super::mailbox::{Mailbox, Reply};
use super::open::Open;
use super::registry::Remains;
use super::timers::{Alarm, Key};
use super::{Closed, LiveRoom, Shared, UnsavedWorld, WorldHandle};
use crate::batcher::{Batcher, Event, Stats};
use crate::canvas::WorldName;
use crate::hook::ViewerId;
use crate::session::{Dismissal, Room, RoomEvent, Session, Transmit};
use crate::store::{RegionStore, StoreError, StoreErrorKind};

pub(super) struct World {
    pub(super) name: WorldName,
    pub(super) state: Mutex<State>,
}

pub(super) struct State {
    pub(super) stage: Stage,
    /// The counters of its earlier openings.
    pub(super) past_stats: Stats,
    /// Those of the players in the room.
    mailboxes: Mailboxes,
    /// Those who wait for it to open.
    guests: VecDeque<Guest>,
    alarm: Option<Key>,
}

pub(super) enum Stage {
    Opening,
    Open(Box<Open>),
    Closing,
}

pub(super) type Mailboxes = foldhash::HashMap<ViewerId, Arc<Mailbox>>;

pub(super) enum Guest {
    Player(Session, Arc<Mailbox>),
    Holder(Reply<Result<WorldHandle, Closed>>),
}

impl State {
    /// Closes the players, and turns away those who wait.
    pub(super) fn close_connections(&mut self, reason: &Closed) {
        for guest in self.guests.drain(..) {
            match guest {
                Guest::Player(_, mailbox) => mailbox.close(reason.clone()),
                Guest::Holder(reply) => reply.send(Err(reason.clone())),
            }
        }
        self.close_players(reason);
    }

    fn close_players(&mut self, reason: &Closed) {
        for (id, mailbox) in self.mailboxes.drain() {
            if let Stage::Open(open) = &mut self.stage {
                mailbox.send(open.room.batcher_mut().dismiss_viewer(id));
                open.room.leave(id);
            }
            mailbox.close(reason.clone());
        }
    }

    /// The open world, if it is of any use to a handle with this keeper.
    fn held(&mut self, keeper: Option<&Arc<Keeper>>) -> Option<(&mut Open, &Mailboxes)> {
        let Stage::Open(open) = &mut self.stage else { return None };
        let is_same = keeper.is_none_or(|keeper| Arc::ptr_eq(keeper, &open.keeper));
        (is_same && !open.is_broken && !open.is_closing()).then_some((open, &self.mailboxes))
    }
}

impl World {
    pub(super) fn new(name: WorldName) -> Self {
        let (past_stats, mailboxes, guests, alarm) = Default::default();
        let state = State { stage: Stage::Opening, past_stats, mailboxes, guests, alarm };
        Self { name, state: Mutex::new(state) }
    }

    pub(super) fn stats(&self) -> Stats {
        let state = self.state.lock();
        let mut stats = state.past_stats.clone();
        if let Stage::Open(open) = &state.stage {
            stats += open.room.batcher().stats();
        }
        stats
    }

    pub(super) fn idle_since(&self) -> Option<Instant> {
        if let Stage::Open(open) = &self.state.lock().stage { open.idle_since } else { None }
    }

    pub(super) fn is_leaving(&self) -> bool {
        let state = self.state.lock();
        matches!(state.stage, Stage::Closing) && state.guests.is_empty()
    }

    pub(super) fn reopen_if_awaited(&self) -> bool {
        let mut state = self.state.lock();
        let awaited = !state.guests.is_empty();
        if awaited {
            state.stage = Stage::Opening;
        }
        awaited
    }

    /// Changes the world, and then does all that follows from it.
    fn change<T>(
        self: &Arc<Self>,
        hub: &Arc<Shared>,
        change: impl FnOnce(&mut State, Instant) -> T,
    ) -> T {
        let mut state = self.state.lock();
        let now = Instant::now();
        if let Stage::Open(open) = &mut state.stage
            && open.room.batcher().reports_edits()
        {
            open.room.batcher_mut().set_clock(now, SystemTime::now());
        }
        let result = change(&mut state, now);
        // A handler that panics must not stop saves. Each try takes at least one event.
        while catch_unwind(AssertUnwindSafe(|| self.drain(hub, &mut state, now))).is_err() {
            log::error!("world {}: a handler panicked, so its players are closed", self.name);
            if let Stage::Open(open) = &mut state.stage {
                open.is_broken = true;
            }
        }
        self.plan(hub, &mut state, now);
        result
    }

    pub(super) fn with_room<T>(
        self: &Arc<Self>,
        hub: &Arc<Shared>,
        act: impl FnOnce(&mut Room, Instant) -> T,
    ) -> Option<T> {
        self.change(hub, |state, now| match &mut state.stage {
            Stage::Open(open) => Some(act(&mut open.room, now)),
            _ => None,
        })
    }

    pub(super) fn handle_timeout(self: &Arc<Self>, hub: &Arc<Shared>) {
        self.with_room(hub, Room::handle_timeout);
    }

    pub(super) fn with_open<T>(
        self: &Arc<Self>,
        hub: &Arc<Shared>,
        keeper: &Arc<Keeper>,
        act: impl FnOnce(&mut Open, Instant) -> T,
    ) -> Option<T> {
        self.change(hub, |state, now| Some(act(state.held(Some(keeper))?.0, now)))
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

    pub(super) fn admit(self: &Arc<Self>, hub: &Arc<Shared>, guest: Guest) {
        self.change(hub, |state, _| state.guests.push_back(guest));
    }

    pub(super) fn leave(self: &Arc<Self>, hub: &Arc<Shared>, id: ViewerId) {
        self.change(hub, |state, _| {
            state
                .guests
                .retain(|guest| !matches!(guest, Guest::Player(session, _) if session.id() == id));
            if let (Some(_), Stage::Open(open)) = (state.mailboxes.remove(&id), &mut state.stage) {
                open.room.leave(id);
            }
        });
    }

    pub(super) fn opened(self: &Arc<Self>, hub: &Arc<Shared>, store: Arc<dyn RegionStore>) {
        let keeper = Arc::new(Keeper::new(&store));
        if hub.config.hooks.reads_metadata
            && let Err(error) = keeper.read()
            && error.kind() != StoreErrorKind::Unsupported
        {
            log::error!("world {}: its metadata cannot be read: {error}", self.name);
        }
        let batcher = Batcher::new(self.name, store.background(), hub.config.batcher_of(self.name));
        let open = Open::new(Room::new(batcher, hub.config.session.clone()), store, keeper);
        self.change(hub, |state, _| state.stage = Stage::Open(Box::new(open)));
        if hub.registry.is_stopping() {
            self.shut_down(hub);
        }
    }

    pub(super) fn close_for_host(
        self: &Arc<Self>,
        hub: &Arc<Shared>,
        keeper: &Arc<Keeper>,
        closer: Reply<Result<(), StoreError>>,
    ) {
        self.change(hub, |state, now| {
            if let Stage::Open(open) = &mut state.stage
                && Arc::ptr_eq(keeper, &open.keeper)
            {
                open.closers.push(closer);
                open.flush_and_end(now, false);
                state.close_players(&Closed::ByHost);
            }
        });
    }

    pub(super) fn close_if_idle(self: &Arc<Self>, hub: &Arc<Shared>) -> bool {
        self.change(hub, |state, _| match &mut state.stage {
            Stage::Open(open) => open.idle_since.map(|_| open.ending = Some(Ok(()))).is_some(),
            _ => true,
        })
    }

    pub(super) fn shut_down(self: &Arc<Self>, hub: &Arc<Shared>) {
        self.change(hub, |state, now| {
            state.close_connections(&Closed::ShuttingDown);
            if let Stage::Open(open) = &mut state.stage {
                open.flush_and_end(now, true);
            }
        });
    }

    /// Events come first, so that handlers have added hooks and changed rules before any message.
    fn drain(self: &Arc<Self>, hub: &Arc<Shared>, state: &mut State, now: Instant) {
        if matches!(&state.stage, Stage::Open(open) if open.is_broken) {
            state.close_connections(&Closed::ByHost);
        }
        let State { stage: Stage::Open(open), mailboxes, guests, .. } = state else { return };
        let mut active = true;
        while std::mem::take(&mut active) {
            self.handle_events(hub, open, mailboxes, now);
            // One at a time, so that handlers judge each by those who came before it.
            while let Some(guest) = guests.pop_front_if(|_| !open.is_closing()) {
                match guest {
                    Guest::Player(session, mailbox) => {
                        let id = session.id();
                        mailbox.update(|contents| contents.paused = false);
                        if let Some(namesake) = mailboxes.insert(id, mailbox) {
                            namesake.close(Closed::Dismissed(Dismissal::Kicked));
                        }
                        open.room.join(session, now);
                    }
                    Guest::Holder(reply) => {
                        reply.send(Ok(WorldHandle::new(hub, self, &open.keeper)))
                    }
                }
                self.handle_events(hub, open, mailboxes, now);
            }
            self.start_jobs(hub, open);
            while let Some(Transmit { viewer, message }) = open.room.poll_transmit(now) {
                mailboxes.get(&viewer).inspect(|mailbox| mailbox.send([message]));
            }
            self.start_jobs(hub, open);
            active = open.room.has_events(now);
        }
    }

    fn handle_events(
        self: &Arc<Self>,
        hub: &Arc<Shared>,
        open: &mut Open,
        mailboxes: &mut Mailboxes,
        now: Instant,
    ) {
        while let Some(event) = open.room.poll_event(now) {
            match &event {
                // If the id is still in the room, it is a namesake that has left.
                RoomEvent::Left { viewer, dismissal, farewell, .. }
                    if open.room.player(*viewer).is_none() =>
                {
                    if let Some(mailbox) = mailboxes.remove(viewer) {
                        mailbox.send(farewell.iter().cloned());
                        mailbox.close(dismissal.clone().map_or(Closed::ByHost, Closed::Dismissed));
                    }
                }
                RoomEvent::Batcher(event) => {
                    if let Event::Resume { viewer } = event
                        && let Some(mailbox) = mailboxes.get(viewer)
                    {
                        mailbox.update(|contents| contents.paused = false);
                    }
                    open.note(event, now);
                }
                _ => {}
            }
            let Open { room, keeper, .. } = open;
            let mut room = LiveRoom { room, hub, world: self, keeper, mailboxes };
            hub.config.hooks.handlers.iter().for_each(|handler| handler(&mut room, &event));
        }
    }

    fn start_jobs(self: &Arc<Self>, hub: &Arc<Shared>, open: &mut Open) {
        while let Some(job) = open.room.batcher_mut().poll_job() {
            let (world, shared) = (Arc::clone(self), Arc::clone(hub));
            hub.workers.run(job, Arc::clone(&open.store), move |completion| {
                world.with_room(&shared, |room, now| {
                    room.batcher_mut().handle_completion(completion, now)
                });
                if shared.config.batcher.cache.is_spent() {
                    shared.timers.plan_trim(Instant::now());
                }
            });
        }
    }

    /// Closes the world if its time has come, and otherwise sets its alarm.
    fn plan(self: &Arc<Self>, hub: &Arc<Shared>, state: &mut State, now: Instant) {
        let Stage::Open(open) = &mut state.stage else { return };
        let is_held = open.keeper.is_held() && !open.is_broken;
        let idle = state.mailboxes.is_empty() && !is_held && open.room.batcher().is_saved();
        open.idle_since = idle.then(|| open.idle_since.unwrap_or(now));
        let idle_timeout = if open.is_broken { Duration::ZERO } else { hub.config.idle_timeout };
        let close_at = open.idle_since.map(|since| since + idle_timeout);
        if let Some(ending) =
            open.ending.take().or(close_at.filter(|&at| at <= now).map(|_| Ok(())))
        {
            return self.close(hub, state, ending.err());
        }
        if let Some(at) = open.room.poll_deadline().into_iter().chain(close_at).min()
            && state.alarm.is_none_or(|(planned, _)| at < planned || planned <= now)
            && let Some(old) =
                state.alarm.replace(hub.timers.set(at, Alarm::World(Arc::downgrade(self))))
        {
            hub.timers.cancel(old);
        }
    }

    fn close(self: &Arc<Self>, hub: &Arc<Shared>, state: &mut State, error: Option<StoreError>) {
        if let Some(error) = &error {
            state.close_connections(&Closed::Unavailable(error.clone()));
            // Handlers may keep something for each player, so they hear of these departures too.
            let _ = catch_unwind(AssertUnwindSafe(|| self.drain(hub, state, Instant::now())));
        }
        let Stage::Open(open) = std::mem::replace(&mut state.stage, Stage::Closing) else { return };
        state.alarm.take().inspect(|&key| hub.timers.cancel(key));
        let stats = open.room.batcher().stats();
        state.past_stats += stats.clone().without_gauges();
        let lost =
            error.map(|error| UnsavedWorld { world: self.name, edits: stats.unsaved_edits, error });
        let Open { store, keeper, closers, .. } = *open;
        hub.close_store(self, Remains { store, keeper, closers, lost });
    }
}
