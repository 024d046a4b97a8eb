//! A world while it is open, and what makes it end.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::batcher::{Event, FlushId};
use crate::geometry::RegionPos;
use crate::session::Room;
use crate::store::{RegionStore, StoreError, StoreErrorKind};

/// How long a shutdown goes on trying while saves fail.
const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(5);
const MAX_REPORTED_REGIONS: usize = 256;

pub(super) struct Open {
    pub(super) room: Room,
    pub(super) store: Arc<dyn RegionStore>,
    pub(super) idle_since: Option<Instant>,
    /// A handler has panicked, so the room may lack a hook. It admits nobody, and closes once saved.
    pub(super) is_broken: bool,
    /// Set when the world is to close, with the reason if that loses edits.
    pub(super) ending: Option<Result<(), StoreError>>,
    /// The flush that a shutdown waits for, and when the shutdown began.
    last_flush: Option<(FlushId, Instant)>,
    /// Each is logged once, so that asking again and again cannot flood the log.
    failed_regions: HashSet<RegionPos>,
}

impl Open {
    pub(super) fn new(room: Room, store: Arc<dyn RegionStore>) -> Self {
        let (idle_since, ending, last_flush, failed_regions) = Default::default();
        Self { room, store, idle_since, is_broken: false, ending, last_flush, failed_regions }
    }

    pub(super) fn flush_and_end(&mut self, since: Instant) {
        self.last_flush = Some((self.room.batcher_mut().flush(), since));
    }

    pub(super) fn note(&mut self, event: &Event, now: Instant) {
        let world = self.room.batcher().world();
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
                let Some((_, since)) = self.last_flush.take_if(|(last, _)| last == id) else {
                    return;
                };
                let may_pass =
                    |error: &StoreError| error.is_transient() && now - since < SHUTDOWN_PATIENCE;
                // Even after a success there may be more: handlers can edit as the players leave.
                if !self.room.batcher().is_saved() && result.as_ref().err().is_none_or(may_pass) {
                    self.flush_and_end(since);
                } else {
                    self.ending = Some(result.clone());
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
