//! When to save, what to do when that fails, and flushes.

use std::time::{Duration, Instant};

use super::job::JobId;
use super::{Batcher, Event, FlushId, Job, JobKind, Refusal, backoff};
use crate::geometry::RegionPos;
use crate::store::StoreError;

/// A flush reports failure after this many failed saves. Saving itself is retried without end.
const FLUSH_ATTEMPTS: u32 = 3;

#[derive(Default)]
pub(super) struct Saves {
    in_flight: Option<JobId>,
    due_at: Option<Instant>,
    due: bool,
    /// Saves are numbered from 1 as they start. This is the latest.
    started: u64,
    /// The latest that succeeded.
    durable: u64,
    /// Failures since then.
    failures: u32,
    halted: Option<StoreError>,
    dirty_edits: u64,
    saving_edits: u64,
    flushes: Vec<Flush>,
    next_flush: u64,
}

struct Flush {
    id: FlushId,
    /// It covers the queued edits numbered below this.
    queued_before: u64,
    /// The save that covers it, known once those edits have been applied.
    save: Option<u64>,
    failures: u32,
    error: Option<StoreError>,
}

impl Saves {
    pub(super) fn deadline(&self) -> Option<Instant> {
        self.due_at
    }

    pub(super) fn handle_timeout(&mut self, now: Instant) {
        self.due |= self.due_at.take_if(|at| *at <= now).is_some();
    }

    pub(super) fn unsaved_edits(&self) -> u64 {
        self.dirty_edits + self.saving_edits
    }

    #[inline]
    pub(super) fn is_halted(&self) -> bool {
        self.halted.is_some()
    }

    /// Why a new edit is refused, given whether unsaved regions are at their limit.
    #[inline]
    pub(super) fn refusal(&self, full: bool) -> Option<Refusal> {
        if self.is_halted() {
            return Some(Refusal::Halted);
        }
        (full && self.failures > 0).then_some(Refusal::SavesFailing)
    }

    #[inline]
    pub(super) fn note_edit(&mut self, now: Instant, delay: Duration) {
        self.dirty_edits += 1;
        self.due_at.get_or_insert_with(|| now + delay);
    }
}

impl Batcher {
    /// Saves at once. [`Event::Flushed`] reports when every edit accepted so far is durable, or
    /// that one could not be applied for want of its region, or that three saves failed.
    pub fn flush(&mut self) -> FlushId {
        let id = FlushId(self.saves.next_flush);
        self.saves.next_flush += 1;
        let queued_before = self.queued.next_number();
        self.saves.flushes.push(Flush { id, queued_before, save: None, failures: 0, error: None });
        self.advance_flushes();
        id
    }

    pub(super) fn start_save(&mut self) -> Option<Job> {
        let saves = &mut self.saves;
        if saves.in_flight.is_some() || saves.is_halted() || !self.cache.has_dirty() {
            return None;
        }
        // Starting at half the limit lets edits go on during the save.
        let pressed =
            saves.failures == 0 && self.cache.is_unsaved_over(self.config.max_unsaved_bytes / 2);
        if !saves.due && !pressed {
            return None;
        }
        let job = Job::new(JobKind::Save(self.cache.start_save()));
        (saves.in_flight, saves.due_at, saves.due) = (Some(job.id), None, false);
        saves.started += 1;
        saves.saving_edits = std::mem::take(&mut saves.dirty_edits);
        Some(job)
    }

    pub(super) fn save_ended(&mut self, id: JobId, result: Result<(), StoreError>, now: Instant) {
        let saves = &mut self.saves;
        if saves.in_flight.take_if(|job| *job == id).is_none() {
            return;
        }
        self.cache.end_save(result.is_ok());
        let edits = std::mem::take(&mut saves.saving_edits);
        let Err(error) = result else {
            self.counters.saves += 1;
            saves.durable = saves.started;
            if std::mem::take(&mut saves.failures) > 0 {
                self.events.push_back(Event::SavesResumed {});
            }
            return;
        };
        self.counters.save_failures += 1;
        saves.dirty_edits += edits;
        if !error.is_transient() {
            return self.halt(error);
        }
        for flush in &mut saves.flushes {
            flush.failures += 1;
            if flush.failures == FLUSH_ATTEMPTS {
                flush.error = Some(error.clone());
            }
        }
        saves.failures = saves.failures.saturating_add(1);
        let failures =
            saves.flushes.iter().map(|flush| flush.failures).fold(saves.failures, u32::min);
        (saves.due_at, saves.due) = (Some(now + backoff(failures)), false);
        if saves.failures == 1 {
            self.events.push_back(Event::SavesFailing { error });
        }
    }

    pub(super) fn halt(&mut self, error: StoreError) {
        if !self.saves.is_halted() {
            (self.saves.halted, self.saves.due_at) = (Some(error.clone()), None);
            self.events.push_back(Event::Halted { error, unsaved: self.cache.unsaved_regions() });
        }
    }

    /// Fails the flushes that wait for edits to `pos`, which are about to be refused.
    pub(super) fn fail_flushes_of(&mut self, pos: RegionPos, error: &StoreError) {
        let Some(oldest) = self.queued.oldest_of(pos) else { return };
        for flush in self.saves.flushes.iter_mut().filter(|flush| oldest < flush.queued_before) {
            flush.error = Some(error.clone());
        }
    }

    pub(super) fn advance_flushes(&mut self) {
        let saves = &mut self.saves;
        saves.flushes.retain_mut(|flush| {
            if flush.save.is_none()
                && self.queued.oldest().is_none_or(|oldest| oldest >= flush.queued_before)
            {
                saves.due |= self.cache.has_dirty();
                flush.save = Some(saves.started + u64::from(self.cache.has_dirty()));
            }
            let durable = flush.save.is_some_and(|save| save <= saves.durable);
            // A lost edit is reported only once the others are safe, since the host may then exit.
            let result = match (&flush.error, &saves.halted) {
                (Some(error), _) if durable || flush.failures >= FLUSH_ATTEMPTS => {
                    Err(error.clone())
                }
                (_, Some(error)) => Err(error.clone()),
                _ if durable => Ok(()),
                _ => return true,
            };
            self.events.push_back(Event::Flushed { id: flush.id, result });
            false
        });
    }
}
