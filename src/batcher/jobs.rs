//! Handing out work for the store, and acting on what comes back.

use std::time::Instant;

use super::cache::Cached;
use super::job::{JobId, JobResult};
use super::loads::{Landing, LoadKind};
use super::scheduler::Demand;
use super::{Batcher, CloseReason, Completion, Event, FlushId, Job};
use crate::canvas::{LodTile, Region};
use crate::geometry::RegionPos;
use crate::store::{Loaded, StoreError, StoreErrorKind};

impl Batcher {
    /// The next piece of work for the store. Every job must be completed, even if with an error.
    pub fn poll_job(&mut self) -> Option<Job> {
        self.trim_cache();
        self.saves
            .start(&mut self.cache, self.config.max_unsaved_bytes)
            .or_else(|| self.start_load())
    }

    fn start_load(&mut self) -> Option<Job> {
        let Self { loads, viewers, queued, reads, cache, hooks, .. } = self;
        let load =
            self.scheduler.next_load(Demand { loads, viewers, queued, reads, cache, hooks })?;
        *match load.kind() {
            LoadKind::Pixels => &mut self.counters.region_loads,
            LoadKind::Tile => &mut self.counters.tile_loads,
        } += load.len() as u64;
        Some(self.loads.launch(load))
    }

    /// Takes in the result of a job. One from another `Batcher`, such as this world's before it
    /// was reopened, is ignored.
    pub fn handle_completion(&mut self, completion: Completion, now: Instant) {
        let (Completion { id, outcome, has_history }, background) = (completion, self.background);
        if has_history {
            self.list_edits_in_saves();
        }
        match outcome {
            JobResult::Regions(results) => self.loaded(id, results, now, |pos, region| {
                Cached::Region(region.unwrap_or_else(|| Region::new(pos, background)))
            }),
            JobResult::Tiles(results) => self.loaded(id, results, now, |_, tile| {
                Cached::Tile(Box::new(tile.unwrap_or_else(|| LodTile::filled(background))))
            }),
            JobResult::Saved(result) if self.saves.is_in_flight(id) => {
                self.counters.saves += u64::from(result.is_ok());
                self.counters.save_failures += u64::from(result.is_err());
                self.events.extend(self.saves.end(result, &mut self.cache, now));
            }
            JobResult::Saved(_) => {}
        }
        self.advance_flushes();
        self.resume_editors();
        self.plan_sweep(now);
    }

    /// Saves at once. [`Event::Flushed`] reports when every edit accepted so far is durable, or
    /// that one could not be applied for want of its region, or that three saves failed.
    pub fn flush(&mut self) -> FlushId {
        let id = self.saves.begin_flush(self.queued.next_number());
        self.advance_flushes();
        id
    }

    fn advance_flushes(&mut self) {
        self.saves.advance_flushes(&self.queued, &self.cache, &mut self.events);
    }

    fn loaded<T>(
        &mut self,
        id: JobId,
        results: Vec<Loaded<T>>,
        now: Instant,
        content: impl Fn(RegionPos, Option<T>) -> Cached,
    ) {
        let landing = self.loads.land(id, results, self.config.load_retry_timeout, now);
        let Some(Landing { kind, sponsor, arrived, failed, errors }) = landing else { return };
        self.counters.load_failures += errors;
        let positions: Vec<_> = arrived.iter().map(|&(pos, _)| pos).collect();
        arrived.into_iter().for_each(|(pos, value)| self.cache.insert(pos, content(pos, value)));
        self.scheduler.note_arrival();
        self.viewers
            .wake_where(|viewer| viewer.arrive(kind, &positions) || sponsor == Some(viewer.id()));
        for pos in positions.into_iter().filter(|_| kind == LoadKind::Pixels) {
            self.apply_queued(pos, now);
            self.answer_reads(pos, None);
        }
        failed.into_iter().for_each(|(pos, error)| self.give_up(kind, pos, error));
    }

    fn give_up(&mut self, kind: LoadKind, pos: RegionPos, error: StoreError) {
        self.events.push_back(Event::LoadFailed { region: pos, error: error.clone() });
        let pixels = kind == LoadKind::Pixels;
        let mut let_down = if pixels { self.queued.readers(pos) } else { Vec::new() };
        self.viewers.wake_where(|viewer| {
            let (id, awaits) = (viewer.id(), viewer.awaits(kind, pos));
            let lost = awaits && viewer.give_up(kind, pos, || self.hooks.covers(id, pos));
            let_down.extend(lost.then_some(id));
            awaits
        });
        // Connecting again would not help with damage, so those viewers stay, with a hole.
        if error.kind() != StoreErrorKind::Damaged {
            self.close_viewers(CloseReason::LoadFailed, |viewer| let_down.contains(&viewer.id()));
        }
        if pixels {
            if let Some(oldest) = self.queued.oldest_of(pos) {
                self.saves.fail_flushes_after(oldest, &error);
            }
            self.refuse_queued(pos);
            self.answer_reads(pos, Some(&error));
        }
        if error.kind() == StoreErrorKind::Fenced {
            self.events.extend(self.saves.halt(error, &self.cache));
        }
    }
}
