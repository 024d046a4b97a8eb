//! One world behind its lock. Whoever changes it also carries out what that leads to, so a warm
//! request is answered on the thread that read it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::mailbox::Mailbox;
use super::open::Open;
use super::timers::{Alarm, Key};
use super::{Closed, Shared, UnsavedWorld};
use crate::batcher::{Batcher, Event, Stats};
use crate::canvas::WorldName;
use crate::hook::ViewerId;
use crate::session::{Dismissal, Room, RoomEvent, Session, Transmit};
use crate::store::{RegionStore, StoreError};

pub(super) struct World {
    pub(super) name: WorldName,
    pub(super) state: Mutex<State>,
}

pub(super) struct State {
    pub(super) stage: Stage,
    /// The counters of its earlier openings.
    pub(super) past_stats: Stats,
    mailboxes: foldhash::HashMap<ViewerId, Arc<Mailbox>>,
    /// Those who wait for it to open.
    joining: Vec<Session>,
    alarm: Option<Key>,
}

pub(super) enum Stage {
    Opening,
    Open(Box<Open>),
    Closing,
}

impl State {
    pub(super) fn close_connections(&mut self, reason: &Closed) {
        self.joining.clear();
        for (id, mailbox) in self.mailboxes.drain() {
            mailbox.close(reason.clone());
            if let Stage::Open(open) = &mut self.stage {
                open.room.leave(id);
            }
        }
    }
}

impl World {
    pub(super) fn new(name: WorldName) -> Self {
        let (past_stats, mailboxes, joining, alarm) = Default::default();
        Self {
            name,
            state: Mutex::new(State {
                stage: Stage::Opening,
                past_stats,
                mailboxes,
                joining,
                alarm,
            }),
        }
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
        matches!(state.stage, Stage::Closing) && state.joining.is_empty()
    }

    pub(super) fn reopen_if_awaited(&self) -> bool {
        let mut state = self.state.lock();
        let awaited = !state.joining.is_empty();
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

    pub(super) fn join(
        self: &Arc<Self>,
        hub: &Arc<Shared>,
        session: Session,
        mailbox: &Arc<Mailbox>,
    ) {
        self.change(hub, |state, _| {
            mailbox.update(|contents| contents.paused = true);
            if let Some(namesake) = state.mailboxes.insert(session.id(), Arc::clone(mailbox)) {
                namesake.close(Closed::Dismissed(Dismissal::Kicked));
            }
            state.joining.push(session);
        });
    }

    pub(super) fn leave(self: &Arc<Self>, hub: &Arc<Shared>, id: ViewerId) {
        self.change(hub, |state, _| {
            state.mailboxes.remove(&id);
            state.joining.retain(|session| session.id() != id);
            if let Stage::Open(open) = &mut state.stage {
                open.room.leave(id);
            }
        });
    }

    pub(super) fn opened(self: &Arc<Self>, hub: &Arc<Shared>, store: Arc<dyn RegionStore>) {
        let batcher = Batcher::new(self.name, store.background(), hub.config.batcher.clone());
        let room = Room::new(batcher, hub.config.session.clone());
        let open = Open::new(room, store);
        self.change(hub, |state, _| state.stage = Stage::Open(Box::new(open)));
        if hub.registry.is_stopping() {
            self.shut_down(hub);
        }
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
                open.flush_and_end(now);
            }
        });
    }

    /// Events come first, so that handlers have added hooks and changed rules before any message.
    fn drain(self: &Arc<Self>, hub: &Arc<Shared>, state: &mut State, now: Instant) {
        if matches!(&state.stage, Stage::Open(open) if open.is_broken) {
            state.close_connections(&Closed::ByHost);
        }
        let State { stage: Stage::Open(open), mailboxes, joining, .. } = state else { return };
        for session in joining.drain(..) {
            if let Some(mailbox) = mailboxes.get(&session.id()) {
                mailbox.update(|contents| contents.paused = false);
                open.room.join(session, now);
            }
        }
        let mut active = true;
        while std::mem::take(&mut active) {
            while let Some(event) = open.room.poll_event(now) {
                match &event {
                    RoomEvent::Left { viewer, dismissal: Some(dismissal) } => {
                        mailboxes
                            .remove(viewer)
                            .inspect(|mailbox| mailbox.close(Closed::Dismissed(dismissal.clone())));
                    }
                    RoomEvent::Batcher(Event::Resume { viewer }) => {
                        mailboxes
                            .get(viewer)
                            .inspect(|mailbox| mailbox.update(|contents| contents.paused = false));
                    }
                    RoomEvent::Batcher(event) => open.note(event, now),
                    _ => {}
                }
                hub.config.handlers.0.iter().for_each(|handler| handler(&mut open.room, &event));
            }
            self.start_jobs(hub, open);
            while let Some(Transmit { viewer, message }) = open.room.poll_transmit(now) {
                mailboxes
                    .get(&viewer)
                    .inspect(|mailbox| mailbox.update(|contents| contents.messages.push(message)));
            }
            self.start_jobs(hub, open);
            active = open.room.has_events(now);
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
        let idle = state.mailboxes.is_empty() && open.room.batcher().is_saved();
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
        hub.close_store(
            self,
            open.store,
            error.map(|error| UnsavedWorld { world: self.name, edits: stats.unsaved_edits, error }),
        );
    }
}
