//! When to save, what to do when that fails, and flushes.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::cache::Cache;
use super::edit_queue::EditQueue;
use super::job::JobId;
use super::{Event, FlushId, Job, JobKind, Refusal, backoff};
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

    /// Starts a save if one is due. `limit` is that of the unsaved regions' memory.
    #[inline]
    pub(super) fn start(&mut self, cache: &mut Cache, limit: usize) -> Option<Job> {
        if self.in_flight.is_some() || self.is_halted() || !cache.has_dirty() {
            return None;
        }
        // Starting at half the limit lets edits go on during the save.
        let pressed = self.failures == 0 && cache.is_unsaved_over(limit / 2);
        if !self.due && !pressed {
            return None;
        }
        let job = Job::new(JobKind::Save(cache.start_save()));
        (self.in_flight, self.due_at, self.due) = (Some(job.id), None, false);
        self.started += 1;
        self.saving_edits = std::mem::take(&mut self.dirty_edits);
        Some(job)
    }

    pub(super) fn is_in_flight(&self, id: JobId) -> bool {
        self.in_flight == Some(id)
    }

    /// Ends the save in flight, and returns what the host should hear of that.
    pub(super) fn end(
        &mut self,
        result: Result<(), StoreError>,
        cache: &mut Cache,
        now: Instant,
    ) -> Option<Event> {
        self.in_flight = None;
        cache.end_save(result.is_ok());
        let edits = std::mem::take(&mut self.saving_edits);
        let Err(error) = result else {
            self.durable = self.started;
            return (std::mem::take(&mut self.failures) > 0).then_some(Event::SavesResumed {});
        };
        self.dirty_edits += edits;
        if !error.is_transient() {
            return self.halt(error, cache);
        }
        for flush in &mut self.flushes {
            flush.failures += 1;
            if flush.failures == FLUSH_ATTEMPTS {
                flush.error = Some(error.clone());
            }
        }
        self.failures = self.failures.saturating_add(1);
        let failures =
            self.flushes.iter().map(|flush| flush.failures).fold(self.failures, u32::min);
        (self.due_at, self.due) = (Some(now + backoff(failures)), false);
        (self.failures == 1).then_some(Event::SavesFailing { error })
    }

    /// Gives up saving for good. The host hears of that once.
    pub(super) fn halt(&mut self, error: StoreError, cache: &Cache) -> Option<Event> {
        if self.is_halted() {
            return None;
        }
        (self.halted, self.due_at) = (Some(error.clone()), None);
        Some(Event::Halted { error, unsaved: cache.unsaved_regions() })
    }

    /// A flush that also covers the queued edits numbered below `queued_before`.
    pub(super) fn begin_flush(&mut self, queued_before: u64) -> FlushId {
        let id = FlushId(self.next_flush);
        self.next_flush += 1;
        self.flushes.push(Flush { id, queued_before, save: None, failures: 0, error: None });
        id
    }

    /// Fails the flushes that wait for the queued edit of this number, which is about to be refused.
    pub(super) fn fail_flushes_after(&mut self, number: u64, error: &StoreError) {
        for flush in self.flushes.iter_mut().filter(|flush| number < flush.queued_before) {
            flush.error = Some(error.clone());
        }
    }

    pub(super) fn advance_flushes(
        &mut self,
        queued: &EditQueue,
        cache: &Cache,
        events: &mut VecDeque<Event>,
    ) {
        self.flushes.retain_mut(|flush| {
            if flush.save.is_none()
                && queued.oldest().is_none_or(|oldest| oldest >= flush.queued_before)
            {
                self.due |= cache.has_dirty();
                flush.save = Some(self.started + u64::from(cache.has_dirty()));
            }
            let durable = flush.save.is_some_and(|save| save <= self.durable);
            // A lost edit is reported only once the others are safe, since the host may then exit.
            let result = match (&flush.error, &self.halted) {
                (Some(error), _) if durable || flush.failures >= FLUSH_ATTEMPTS => {
                    Err(error.clone())
                }
                (_, Some(error)) => Err(error.clone()),
                _ if durable => Ok(()),
                _ => return true,
            };
            events.push_back(Event::Flushed { id: flush.id, result });
            false
        });
    }
}
