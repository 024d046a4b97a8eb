//! What is behind a world's lock: its room, if it is open, and its players' mailboxes.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::error::{Closed, UnsavedWorld};
use super::guests::{Guest, Guests};
use super::keeper::Keeper;
use super::mailbox::{Mailbox, Reply};
use super::open::OpenWorld;
use super::timers::AlarmId;
use crate::batcher::{Event, Stats};
use crate::hook::ViewerId;
use crate::session::{Dismissal, RoomEvent, Transmit};
use crate::store::{RegionStore, StoreError};

pub(super) type Mailboxes = foldhash::HashMap<ViewerId, Arc<Mailbox>>;

#[derive(Default)]
pub(super) struct LockedWorld {
    pub(super) lifecycle: Lifecycle,
    /// The counters of its earlier openings.
    past_stats: Stats,
    /// Those of the players in the room.
    mailboxes: Mailboxes,
    pub(super) alarm: Option<AlarmId>,
}

#[derive(Default)]
pub(super) enum Lifecycle {
    #[default]
    Opening,
    Open(Box<OpenWorld>),
    Closing,
}

/// What a world is to do after a change.
pub(super) enum NextStep {
    /// With the reason, if that loses edits.
    Close(Option<StoreError>),
    WakeAt(Instant),
    /// Its alarm is early enough, or it needs none.
    Wait,
}

/// What is left to do for a world whose room is gone.
pub(super) struct Teardown {
    pub(super) store: Arc<dyn RegionStore>,
    pub(super) keeper: Arc<Keeper>,
    pub(super) closers: Vec<Reply<Result<(), StoreError>>>,
    /// Given if it has edits that cannot be saved, or has been fenced.
    pub(super) lost: Option<UnsavedWorld>,
}

impl LockedWorld {
    #[inline]
    pub(super) fn open(&mut self) -> Option<&mut OpenWorld> {
        if let Lifecycle::Open(open) = &mut self.lifecycle { Some(open) } else { None }
    }

    /// The open world, if it is of any use to a handle with this keeper.
    pub(super) fn held(
        &mut self,
        keeper: Option<&Arc<Keeper>>,
    ) -> Option<(&mut OpenWorld, &Mailboxes)> {
        let Lifecycle::Open(open) = &mut self.lifecycle else { return None };
        let is_same = keeper.is_none_or(|keeper| Arc::ptr_eq(keeper, &open.keeper));
        (is_same && !open.is_broken && !open.is_closing()).then_some((open, &self.mailboxes))
    }

    /// The opening that `keeper` belongs to, even if that is closing.
    pub(super) fn opening(&mut self, keeper: &Arc<Keeper>) -> Option<&mut OpenWorld> {
        self.open().filter(|open| Arc::ptr_eq(keeper, &open.keeper))
    }

    pub(super) fn stats(&self) -> Stats {
        let mut stats = self.past_stats.clone();
        if let Lifecycle::Open(open) = &self.lifecycle {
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
        let Lifecycle::Open(open) = &mut self.lifecycle else { return };
        // Otherwise a player whose report nobody has needed yet would seem to have stalled.
        if open.room.batcher().looks_for_stalls(now) {
            for (&id, mailbox) in &self.mailboxes {
                open.note_sent(id, mailbox.take_sent(), now);
            }
        }
        open.room.handle_timeout(now);
    }

    pub(super) fn collect_sent(&mut self, id: ViewerId, now: Instant) {
        if let (Lifecycle::Open(open), Some(mailbox)) =
            (&mut self.lifecycle, self.mailboxes.get(&id))
        {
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
            if let Lifecycle::Open(open) = &mut self.lifecycle {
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
        if let Some(open) = self.opening(keeper) {
            open.closers.push(closer);
            open.flush_and_end(now, false);
            self.close_players(&Closed::ByHost);
        }
    }

    /// Lets the guests in, and hands out all events, jobs and messages. Events come first, so that
    /// handlers have added hooks and changed rules before any message.
    pub(super) fn drain(
        &mut self,
        guests: &Guests,
        now: Instant,
        run_handlers: impl Fn(&mut OpenWorld, &Mailboxes, &RoomEvent),
        start_jobs: impl Fn(&mut OpenWorld),
    ) {
        if self.open().is_some_and(|open| open.is_broken) {
            guests.turn_away(&Closed::ByHost);
            self.close_players(&Closed::ByHost);
        }
        let Self { lifecycle: Lifecycle::Open(open), mailboxes, .. } = self else { return };
        let handle_events = |open: &mut OpenWorld, mailboxes: &mut Mailboxes| {
            while let Some(event) = open.room.poll_event(now) {
                note_event(&event, open, mailboxes, now);
                run_handlers(open, mailboxes, &event);
            }
        };
        let mut active = true;
        while active {
            handle_events(open, mailboxes);
            // One at a time, so that handlers judge each by those who came before it.
            while !open.is_closing()
                && let Some(guest) = guests.pop()
            {
                let_in(guest, open, mailboxes, now);
                handle_events(open, mailboxes);
            }
            start_jobs(open);
            while let Some(Transmit { viewer, message }) = open.room.poll_transmit(now) {
                if let Some(mailbox) = mailboxes.get(&viewer) {
                    let sent = mailbox.deliver(message, !open.room.batcher().has_room(viewer));
                    open.note_sent(viewer, sent, now);
                }
            }
            start_jobs(open);
            active = open.room.has_events(now);
        }
    }

    pub(super) fn plan(&mut self, idle_timeout: Duration, now: Instant) -> NextStep {
        let Lifecycle::Open(open) = &mut self.lifecycle else { return NextStep::Wait };
        let is_held = open.keeper.is_held() && !open.is_broken;
        let idle = self.mailboxes.is_empty() && !is_held && open.room.batcher().is_saved();
        open.idle_since = idle.then(|| open.idle_since.unwrap_or(now));
        let idle_timeout = if open.is_broken { Duration::ZERO } else { idle_timeout };
        let close_at = open.idle_since.map(|since| since + idle_timeout);
        if let Some(ending) =
            open.ending.clone().or(close_at.filter(|&at| at <= now).map(|_| Ok(())))
        {
            return NextStep::Close(ending.err());
        }
        let next = open.room.poll_deadline().into_iter().chain(close_at).min();
        next.filter(|&at| self.alarm.is_none_or(|(planned, _)| at < planned))
            .map_or(NextStep::Wait, NextStep::WakeAt)
    }

    /// Drops the room, if there is one.
    pub(super) fn close(&mut self, error: Option<StoreError>) -> Option<Teardown> {
        let Lifecycle::Open(open) = std::mem::replace(&mut self.lifecycle, Lifecycle::Closing)
        else {
            return None;
        };
        let (world, stats) = (open.room.batcher().world(), open.room.batcher().stats());
        self.past_stats += stats.clone().without_gauges();
        let lost = error.map(|error| UnsavedWorld { world, edits: stats.unsaved_edits, error });
        let OpenWorld { store, keeper, closers, .. } = *open;
        Some(Teardown { store, keeper, closers, lost })
    }
}

fn let_in(guest: Guest, open: &mut OpenWorld, mailboxes: &mut Mailboxes, now: Instant) {
    match guest {
        Guest::Player(session, mailbox) => {
            mailbox.update(|contents| contents.paused = false);
            if let Some(namesake) = mailboxes.insert(session.id(), mailbox) {
                namesake.close(Closed::Dismissed(Dismissal::Kicked));
            }
            open.join(session, now);
        }
        Guest::Holder(holder) => holder(Ok(&open.keeper)),
    }
}

fn note_event(event: &RoomEvent, open: &mut OpenWorld, mailboxes: &mut Mailboxes, now: Instant) {
    match event {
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
}
