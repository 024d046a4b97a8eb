//! Which load starts next. The host's edits and reads, the viewers, and retries take turns.

use super::cache::Cache;
use super::edit_queue::EditQueue;
use super::hooks::ChunkHooks;
use super::loads::{Load, LoadKind, Loads};
use super::reads::Reads;
use super::viewers::Viewers;

const JOBS_PER_VIEWER: usize = 2;
const JOBS_PER_WORLD: usize = 8;

#[derive(Default)]
pub(super) struct Scheduler {
    turn: usize,
    /// Whether something has loaded since the viewers last took all that they had room for.
    unoffered: bool,
}

/// Those who need loads, and what decides which.
pub(super) struct Demand<'a> {
    pub(super) loads: &'a mut Loads,
    pub(super) viewers: &'a mut Viewers,
    pub(super) queued: &'a mut EditQueue,
    pub(super) reads: &'a mut Reads,
    pub(super) cache: &'a Cache,
    pub(super) hooks: &'a ChunkHooks,
}

impl Scheduler {
    pub(super) fn note_arrival(&mut self) {
        self.unoffered = true;
    }

    /// What was just loaded must reach its viewers before it can be evicted, or a small cache
    /// would load it again and again.
    #[inline]
    pub(super) fn may_evict(&mut self, viewers: &Viewers) -> bool {
        self.unoffered &= viewers.has_turns();
        !self.unoffered
    }

    #[inline]
    pub(super) fn next_load(&mut self, mut demand: Demand<'_>) -> Option<Load> {
        if demand.loads.jobs() >= JOBS_PER_WORLD || self.unoffered && demand.cache.is_over_budget()
        {
            return None;
        }
        (0..3).find_map(|_| {
            self.turn = (self.turn + 1) % 3;
            match self.turn {
                0 => demand.for_host(),
                1 => demand.for_viewer(),
                _ => demand.again(),
            }
        })
    }
}

impl Demand<'_> {
    fn for_host(&mut self) -> Option<Load> {
        let mut load = self.loads.begin(LoadKind::Pixels, None);
        while load.has_room()
            && let Some(pos) = self.queued.next_to_load().or_else(|| self.reads.next_to_load())
        {
            self.loads.claim(&mut load, pos);
        }
        (!load.is_empty()).then_some(load)
    }

    fn for_viewer(&mut self) -> Option<Load> {
        loop {
            let viewer = self.viewers.next_to_load()?;
            let id = viewer.id();
            if !viewer.window().has_room() || self.loads.jobs_of(id) >= JOBS_PER_VIEWER {
                continue;
            }
            // A tile that a hook covers, or that edits wait to change, is made from the pixels.
            let needs_pixels = |pos| self.queued.awaits(pos) || self.hooks.covers(id, pos);
            let (load, warmed) = viewer.plan_load(self.loads, self.cache, needs_pixels);
            if warmed {
                self.viewers.wake(id);
            }
            if !load.is_empty() {
                self.viewers.wake_to_load(id);
                return Some(load);
            }
        }
    }

    fn again(&mut self) -> Option<Load> {
        self.loads.next_retry(|kind, pos| {
            self.queued.awaits(pos)
                || self.reads.awaits(pos)
                || self.viewers.iter().any(|viewer| viewer.awaits(kind, pos))
        })
    }
}
