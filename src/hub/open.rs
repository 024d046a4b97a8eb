//! A world while it is open, and what makes it end.

use std::collections::HashSet;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::keeper::Keeper;
use super::mailbox::Reply;
use super::waiters::Waiters;
use crate::batcher::{Event, FlushId};
use crate::geometry::RegionPos;
use crate::hook::ViewerId;
use crate::session::{Room, Session, Visitor};
use crate::store::{RegionStore, StoreError, StoreErrorKind};

/// How long a close goes on trying while saves fail.
const PATIENCE: Duration = Duration::from_secs(5);
const MAX_REPORTED_REGIONS: usize = 256;

/// Names the author at an address.
type Pseudonyms = Box<dyn Fn(IpAddr) -> Arc<str> + Send>;

/// A store, and what is known of its history before the world is served.
pub(super) struct OpenedStore {
    pub(super) store: Arc<dyn RegionStore>,
    /// Only a world that keeps history has these.
    pseudonyms: Option<Pseudonyms>,
    #[cfg(feature = "history")]
    pub(super) unfinished: Vec<crate::store::history::Task>,
}

impl OpenedStore {
    #[cfg(feature = "history")]
    pub(super) fn new(store: Arc<dyn RegionStore>) -> Result<Self, StoreError> {
        let (pseudonyms, unfinished) = match store.history() {
            Ok(history) if history.is_on()? => {
                (Some(Box::new(history.pseudonyms()?) as Pseudonyms), history.unfinished()?)
            }
            Err(error) if error.kind() != StoreErrorKind::Unsupported => return Err(error),
            _ => (None, Vec::new()),
        };
        Ok(Self { store, pseudonyms, unfinished })
    }

    #[cfg(not(feature = "history"))]
    pub(super) fn new(store: Arc<dyn RegionStore>) -> Result<Self, StoreError> {
        Ok(Self { store, pseudonyms: None })
    }
}

pub(super) struct OpenWorld {
    pseudonyms: Option<Pseudonyms>,
    pub(super) room: Room,
    pub(super) store: Arc<dyn RegionStore>,
    pub(super) keeper: Arc<Keeper>,
    pub(super) waiters: Waiters,
    /// The handles that wait for its store to close.
    pub(super) closers: Vec<Reply<Result<(), StoreError>>>,
    pub(super) idle_since: Option<Instant>,
    /// A handler has panicked, so the room may lack a hook. It admits nobody, and closes once saved.
    pub(super) is_broken: bool,
    /// Set when the world is to close, with the reason if that loses edits.
    pub(super) ending: Option<Result<(), StoreError>>,
    last_flush: Option<LastFlush>,
    /// Each is logged once, so that asking again and again cannot flood the log.
    failed_regions: HashSet<RegionPos>,
}

/// The flush that a close waits for.
struct LastFlush {
    id: FlushId,
    /// When the close began.
    since: Instant,
    /// Whether the world closes even if that loses edits, as it must at a shutdown.
    is_forced: bool,
}

impl OpenWorld {
    pub(super) fn new(mut room: Room, opened: OpenedStore, keeper: Arc<Keeper>) -> Self {
        let OpenedStore { store, pseudonyms, .. } = opened;
        if pseudonyms.is_some() {
            room.batcher_mut().list_edits_in_saves();
        }
        let (waiters, closers, idle_since, is_broken, ending, last_flush, failed_regions) =
            Default::default();
        Self {
            pseudonyms,
            room,
            store,
            keeper,
            waiters,
            closers,
            idle_since,
            is_broken,
            ending,
            last_flush,
            failed_regions,
        }
    }

    /// Lets a player in. History knows one that the host has not named by its address's hash.
    pub(super) fn join(&mut self, mut session: Session, now: Instant) {
        let Visitor { author, address, .. } = session.visitor_mut();
        if let (None, Some(address), Some(name)) = (&author, address, &self.pseudonyms) {
            *author = Some(name(*address));
        }
        self.room.join(session, now);
    }

    /// Whether it is being saved for the last time. Whoever comes now waits for its next opening.
    pub(super) fn is_closing(&self) -> bool {
        self.last_flush.is_some() || self.ending.is_some()
    }

    pub(super) fn flush_and_end(&mut self, since: Instant, is_forced: bool) {
        let is_forced = is_forced || self.last_flush.as_ref().is_some_and(|last| last.is_forced);
        self.last_flush = Some(LastFlush { id: self.room.batcher_mut().flush(), since, is_forced });
    }

    #[inline]
    pub(super) fn note_sent(&mut self, viewer: ViewerId, bytes: usize, now: Instant) {
        if bytes > 0 {
            self.room.handle_sent(viewer, bytes, now);
        }
    }

    pub(super) fn note(&mut self, event: &Event, now: Instant) {
        let world = self.room.batcher().world();
        self.waiters.note(event);
        match event {
            Event::LoadFailed { region, error }
                if self.failed_regions.len() < MAX_REPORTED_REGIONS
                    && self.failed_regions.insert(*region) =>
            {
                log::error!("world {world}: cannot load {region}: {error}");
            }
            Event::SavesFailing { error } => log::error!(
                "world {world}: saves are failing, so edits are kept in memory, and refused past \
                 their limit: {error}"
            ),
            Event::SavesResumed {} => log::warn!("world {world}: saves work again"),
            Event::Halted { error, unsaved } => {
                let regions = unsaved.len();
                log::error!(
                    "world {world} can no longer be saved, and {regions} regions have unsaved edits: {error}"
                );
                // What is cached here is no longer the world, so it must not be shown any more.
                if is_taken(error) {
                    self.ending = Some(Err(error.clone()));
                }
            }
            Event::Flushed { id, result } => {
                let Some(LastFlush { since, is_forced, .. }) =
                    self.last_flush.take_if(|last| last.id == *id)
                else {
                    return;
                };
                let may_pass = |error: &StoreError| error.is_transient() && now - since < PATIENCE;
                // Even after a success there may be more: handlers can edit as the players leave.
                if !self.room.batcher().is_saved() && result.as_ref().err().is_none_or(may_pass) {
                    self.flush_and_end(since, is_forced);
                } else if is_forced || result.is_ok() {
                    self.ending = Some(result.clone());
                } else {
                    self.closers.drain(..).for_each(|closer| closer.send(result.clone()));
                }
            }
            _ => {}
        }
    }
}

/// Whether an error says that another writer has the world.
pub(super) fn is_taken(error: &StoreError) -> bool {
    matches!(error.kind(), StoreErrorKind::Fenced | StoreErrorKind::InUse)
}
