//! What is behind a world's lock, and all that follows from a change to it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::keeper::Keeper;
use super::mailbox::{Mailbox, Reply};
use super::open::Open;
use super::registry::Remains;
use super::timers::{Alarm, Key};
use super::world::{Guest, World};
use super::{Closed, LiveRoom, Shared, UnsavedWorld, WorldHandle};
use crate::batcher::{Event, Stats};
use crate::hook::ViewerId;
use crate::session::{Dismissal, RoomEvent, Transmit};
use crate::store::StoreError;

pub(super) type Mailboxes = foldhash::HashMap<ViewerId, Arc<Mailbox>>;

#[derive(Default)]
pub(super) struct State {
    pub(super) stage: Stage,
    /// The counters of its earlier openings.
    past_stats: Stats,
    /// Those of the players in the room.
    mailboxes: Mailboxes,
    alarm: Option<Key>,
}

#[derive(Default)]
pub(super) enum Stage {
    #[default]
    Opening,
    Open(Box<Open>),
    Closing,
}

/// Where a state belongs.
#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    pub(super) hub: &'a Arc<Shared>,
    pub(super) world: &'a Arc<World>,
}

impl State {
    #[inline]
    pub(super) fn open(&mut self) -> Option<&mut Open> {
        if let Stage::Open(open) = &mut self.stage { Some(open) } else { None }
    }

    /// The open world, if it is of any use to a handle with this keeper.
    pub(super) fn held(&mut self, keeper: Option<&Arc<Keeper>>) -> Option<(&mut Open, &Mailboxes)> {
        let Stage::Open(open) = &mut self.stage else { return None };
        let is_same = keeper.is_none_or(|keeper| Arc::ptr_eq(keeper, &open.keeper));
        (is_same && !open.is_broken && !open.is_closing()).then_some((open, &self.mailboxes))
    }

    pub(super) fn stats(&self) -> Stats {
        let mut stats = self.past_stats.clone();
        if let Stage::Open(open) = &self.stage {
            stats += open.room.batcher().stats();
        }
        stats
    }

    #[inline]
    pub(super) fn set_clock(&mut self, now: Instant) {
        if let Some(open) = self.open().filter(|open| open.room.batcher().reports_edits()) {
            open.room.batcher_mut().set_clock(now, SystemTime::now());
        }
    }

    pub(super) fn handle_timeout(&mut self, now: Instant) {
        self.alarm.take_if(|(at, _)| *at <= now);
        let Stage::Open(open) = &mut self.stage else { return };
        // Otherwise a player whose report nobody has needed yet would seem to have stalled.
        if open.room.batcher().looks_for_stalls(now) {
            for (&id, mailbox) in &self.mailboxes {
                open.note_sent(id, mailbox.take_sent(), now);
            }
        }
        open.room.handle_timeout(now);
    }

    pub(super) fn collect_sent(&mut self, id: ViewerId, now: Instant) {
        if let (Stage::Open(open), Some(mailbox)) = (&mut self.stage, self.mailboxes.get(&id)) {
            open.note_sent(id, mailbox.take_sent(), now);
        }
    }

    pub(super) fn leave(&mut self, id: ViewerId) {
        if let (Some(_), Some(open)) = (self.mailboxes.remove(&id), self.open()) {
            open.room.leave(id);
        }
    }

    pub(super) fn close_players(&mut self, reason: &Closed) {
        for (id, mailbox) in self.mailboxes.drain() {
            if let Stage::Open(open) = &mut self.stage {
                mailbox.send(open.room.batcher_mut().dismiss_viewer(id));
                open.room.leave(id);
            }
            mailbox.close(reason.clone());
        }
    }

    pub(super) fn close_for_host(
        &mut self,
        keeper: &Arc<Keeper>,
        closer: Reply<Result<(), StoreError>>,
        now: Instant,
    ) {
        if let Some(open) = self.open().filter(|open| Arc::ptr_eq(keeper, &open.keeper)) {
            open.closers.push(closer);
            open.flush_and_end(now, false);
            self.close_players(&Closed::ByHost);
        }
    }

    /// Whether it is closing now.
    pub(super) fn close_if_idle(&mut self, site: Site<'_>) -> bool {
        if self.open().is_some_and(|open| open.idle_since.is_some()) {
            self.close(site, None);
        }
        self.open().is_none()
    }

    pub(super) fn follow_up(&mut self, site: Site<'_>, now: Instant) {
        // A handler that panics must not stop saves. Each try takes at least one event.
        while catch_unwind(AssertUnwindSafe(|| self.drain(site, now))).is_err() {
            log::error!("world {}: a handler panicked, so its players are closed", site.world.name);
            self.open().into_iter().for_each(|open| open.is_broken = true);
        }
        self.plan(site, now);
    }

    /// Events come first, so that handlers have added hooks and changed rules before any message.
    fn drain(&mut self, site: Site<'_>, now: Instant) {
        if self.open().is_some_and(|open| open.is_broken) {
            site.world.turn_away_guests(&Closed::ByHost);
            self.close_players(&Closed::ByHost);
        }
        let Self { stage: Stage::Open(open), mailboxes, .. } = self else { return };
        let mut active = true;
        while active {
            site.handle_events(open, mailboxes, now);
            // One at a time, so that handlers judge each by those who came before it.
            while !open.is_closing()
                && let Some(guest) = site.world.next_guest()
            {
                site.let_in(guest, open, mailboxes, now);
                site.handle_events(open, mailboxes, now);
            }
            site.start_jobs(open);
            while let Some(Transmit { viewer, message }) = open.room.poll_transmit(now) {
                if let Some(mailbox) = mailboxes.get(&viewer) {
                    let sent = mailbox.deliver(message, !open.room.batcher().has_room(viewer));
                    open.note_sent(viewer, sent, now);
                }
            }
            site.start_jobs(open);
            active = open.room.has_events(now);
        }
    }

    /// Closes the world if its time has come, and otherwise sets its alarm.
    fn plan(&mut self, site: Site<'_>, now: Instant) {
        let (Stage::Open(open), hub) = (&mut self.stage, site.hub) else { return };
        let is_held = open.keeper.is_held() && !open.is_broken;
        let idle = self.mailboxes.is_empty() && !is_held && open.room.batcher().is_saved();
        open.idle_since = idle.then(|| open.idle_since.unwrap_or(now));
        let idle_timeout = if open.is_broken { Duration::ZERO } else { hub.config.idle_timeout };
        let close_at = open.idle_since.map(|since| since + idle_timeout);
        if let Some(ending) =
            open.ending.clone().or(close_at.filter(|&at| at <= now).map(|_| Ok(())))
        {
            return self.close(site, ending.err());
        }
        if let Some(at) = open.room.poll_deadline().into_iter().chain(close_at).min()
            && self.alarm.is_none_or(|(planned, _)| at < planned)
            && let Some(old) =
                self.alarm.replace(hub.timers.set(at, Alarm::World(Arc::downgrade(site.world))))
        {
            hub.timers.cancel(old);
        }
    }

    fn close(&mut self, site: Site<'_>, error: Option<StoreError>) {
        if let Some(error) = &error {
            self.close_players(&Closed::Unavailable(error.clone()));
            // Handlers may keep something for each player, so they hear of these departures too.
            let _ = catch_unwind(AssertUnwindSafe(|| self.drain(site, Instant::now())));
        }
        let Stage::Open(open) = std::mem::replace(&mut self.stage, Stage::Closing) else { return };
        self.alarm.take().inspect(|&key| site.hub.timers.cancel(key));
        let (world, stats) = (site.world.name, open.room.batcher().stats());
        self.past_stats += stats.clone().without_gauges();
        let lost = error.map(|error| UnsavedWorld { world, edits: stats.unsaved_edits, error });
        let Open { store, keeper, closers, .. } = *open;
        site.hub.close_store(site.world, Remains { store, keeper, closers, lost });
    }
}

impl Site<'_> {
    fn let_in(self, guest: Guest, open: &mut Open, mailboxes: &mut Mailboxes, now: Instant) {
        match guest {
            Guest::Player(session, mailbox) => {
                mailbox.update(|contents| contents.paused = false);
                if let Some(namesake) = mailboxes.insert(session.id(), mailbox) {
                    namesake.close(Closed::Dismissed(Dismissal::Kicked));
                }
                open.join(session, now);
            }
            Guest::Holder(reply) => {
                reply.send(Ok(WorldHandle::new(self.hub, self.world, &open.keeper)))
            }
        }
    }

    fn handle_events(self, open: &mut Open, mailboxes: &mut Mailboxes, now: Instant) {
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
            let mut room = LiveRoom { room, hub: self.hub, world: self.world, keeper, mailboxes };
            self.hub.config.hooks.handlers.iter().for_each(|handler| handler(&mut room, &event));
        }
    }

    fn start_jobs(self, open: &mut Open) {
        while let Some(job) = open.room.batcher_mut().poll_job() {
            let (world, hub) = (Arc::clone(self.world), Arc::clone(self.hub));
            self.hub.workers.run(job, Arc::clone(&open.store), move |completion| {
                let shared = Arc::clone(&hub);
                world.soon(&hub, move |state, now| {
                    if let Some(open) = state.open() {
                        open.room.batcher_mut().handle_completion(completion, now);
                    }
                    if shared.config.batcher.cache.is_spent() {
                        shared.timers.plan_trim(now);
                    }
                });
            });
        }
    }
}
