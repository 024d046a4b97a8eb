//! Works out the next state of a history, and the parts that lead to it.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;

use super::archive::{self, Archive};
use super::batch::{Batch, Collector, Row};
use super::fields::seal;
use super::run::Run;
use super::selection::Selection;
use super::source::{Recent, RowSource};
use super::state::{HistoryState, Limits, now};
use crate::canvas::Region;
use crate::store::origin::{Millis, Note, Origin};
use crate::store::part::{Part, PartKind};
use crate::store::{RegionUpdate, StoreError};

const MIN_MERGED_RUNS: usize = 4;
const COMPARED_REGIONS: usize = 16;

pub(super) struct Draft<'a> {
    archive: &'a dyn Archive,
    pub(super) limits: Limits,
    pub(super) state: HistoryState,
    fresh: Collector,
    put: Vec<(Part, Bytes)>,
    nobody: Arc<str>,
}

impl<'a> Draft<'a> {
    pub(super) fn new(archive: &'a dyn Archive, limits: Limits, state: HistoryState) -> Self {
        let (fresh, put, nobody) = Default::default();
        Self { archive, limits, state, fresh, put, nobody }
    }

    /// Adds the entries of a save, apart from those that `recorder` has stored before.
    pub(super) fn record(
        &mut self,
        updates: &[RegionUpdate],
        recorder: u64,
    ) -> Result<(), StoreError> {
        let (now, mut notes, mut unlisted) = (now(), Vec::new(), Vec::new());
        for update in updates {
            match &update.origin {
                Origin::Compared(author) => unlisted.push((update, author)),
                Origin::Listed(pages) => {
                    let new = pages.iter().filter(|page| page.stored_by.load(Relaxed) != recorder);
                    let mut time = Millis::MIN;
                    for note in new.flat_map(|page| &page.notes) {
                        time = time.max(note.time.unwrap_or(now));
                        notes.push((time, note));
                    }
                }
            }
        }
        self.fresh.reserve(notes.len().min(self.limits.run_rows));
        notes.sort_by_key(|&(time, _)| time);
        notes.into_iter().try_for_each(|(time, note)| self.add(time, note))?;
        for updates in unlisted.chunks(COMPARED_REGIONS) {
            let positions: Vec<_> = updates.iter().map(|(update, _)| update.region.pos()).collect();
            let mut stored = self.archive.load_regions(&positions).into_iter();
            for &(update, author) in updates {
                let blank = || Region::new(update.region.pos(), self.archive.background());
                let old = stored.next().ok_or_else(archive::no_result)??.unwrap_or_else(blank);
                self.compare(&old, update, author.clone(), now)?;
            }
        }
        Ok(())
    }

    fn compare(
        &mut self,
        old: &Region,
        RegionUpdate { region, changed, .. }: &RegionUpdate,
        author: Option<Arc<str>>,
        time: Millis,
    ) -> Result<(), StoreError> {
        let (pos, color) = (Default::default(), old.background());
        let mut note = Note { time: None, author, pos, color, before: color, rollback: 0 };
        for index in changed.iter().filter(|&at| old.chunk(at).rle() != region.chunk(at).rle()) {
            let (before, after) = (old.decode(index), region.decode(index));
            for pixel in (0..=u8::MAX).filter(|&at| before.pixel(at) != after.pixel(at)) {
                note.pos = after.pos().pixel(pixel);
                (note.color, note.before) = (after.pixel(pixel), before.pixel(pixel));
                self.add(time, &note)?;
            }
        }
        Ok(())
    }

    #[inline]
    pub(super) fn add(&mut self, time: Millis, note: &Note) -> Result<(), StoreError> {
        if self.state.head.latest.is_none() {
            // A log that is replayed is older than the wish for a history.
            self.state.head.since = self.state.head.since.map(|since| since.min(time));
        }
        let time = self.state.head.latest.map_or(time, |latest| latest.max(time));
        self.state.head.latest = Some(time);
        let author = self.fresh.place(note.author.as_ref().unwrap_or(&self.nobody));
        let &Note { pos, color, before, rollback, .. } = note;
        self.fresh.batch.rows.push(Row { time, pos, color, before, author, rollback });
        match self.fresh.batch.rows.len() + self.limits.recent_rows >= self.limits.run_rows {
            true => self.seal(),
            false => Ok(()),
        }
    }

    fn unsealed_rows(&self) -> usize {
        let recent = self.state.recent.iter().map(|recent| recent.batch.rows.len());
        recent.sum::<usize>() + self.fresh.batch.rows.len()
    }

    /// Makes a run of the recent entries, together with the newest runs if a merge is due.
    pub(super) fn seal(&mut self) -> Result<(), StoreError> {
        self.state.needs_head = true;
        if self.unsealed_rows() == 0 {
            return Ok(());
        }
        let end = self.state.head.runs.len();
        let mut merged = end - self.due_runs()..end;
        let mut all = self.collect(merged.clone(), &Selection::default()).unwrap_or_else(|error| {
            log::warn!("history could not be merged, which loses nothing: {error}");
            merged = end..end;
            Batch::default()
        });
        std::mem::take(&mut self.state.recent).iter().for_each(|recent| all.append(&recent.batch));
        all.append(&std::mem::take(&mut self.fresh).batch);
        self.replace(merged, all, false)
    }

    /// How many of the newest runs to merge: from the oldest that is no larger than all after it.
    fn due_runs(&self) -> usize {
        let (mut newer, mut count) = (self.unsealed_rows(), 0);
        // A run that this draft has made cannot be read yet.
        let free = |run: &&Arc<Run>| self.put.is_empty() && !run.is_unmergeable.load(Relaxed);
        for (index, run) in self.state.head.runs.iter().rev().take_while(free).enumerate() {
            if run.rows() <= newer && newer + run.rows() <= self.limits.run_rows {
                count = index + 1;
            }
            newer += run.rows();
        }
        // Small runs go along with a merge, but are no reason to write large ones again.
        let due = &self.state.head.runs[self.state.head.runs.len() - count..];
        let peers = due.iter().filter(|run| run.rows() >= self.unsealed_rows() / 8).count();
        if peers + 1 >= MIN_MERGED_RUNS { count } else { 0 }
    }

    /// The selected entries of some runs.
    pub(super) fn collect(
        &self,
        runs: Range<usize>,
        selection: &Selection,
    ) -> Result<Batch, StoreError> {
        let (mut all, runs) = (Batch::default(), &self.state.head.runs[runs]);
        all.rows.reserve(runs.iter().map(|run| run.rows()).sum::<usize>() + self.unsealed_rows());
        for run in runs {
            let loaded = RowSource::Run(self.archive, run).load(selection);
            let give_up =
                |error: &StoreError| run.is_unmergeable.store(!error.is_transient(), Relaxed);
            all.append(&loaded.inspect_err(give_up)?);
        }
        Ok(all)
    }

    /// Puts one run, or none if the batch is empty, in the place of some.
    pub(super) fn replace(
        &mut self,
        runs: Range<usize>,
        batch: Batch,
        is_packed: bool,
    ) -> Result<(), StoreError> {
        let mut new = None;
        if !batch.rows.is_empty() {
            let (run, parts) =
                Run::build(self.take_number()?, batch, self.limits.group_rows, is_packed)?;
            self.put.extend(parts);
            new = Some(Arc::new(run));
        }
        self.state.head.runs.splice(runs, new);
        self.state.needs_head = true;
        Ok(())
    }

    fn take_number(&mut self) -> Result<u64, StoreError> {
        if self.state.head.next >= Part::MAX_NUMBER {
            return Err(StoreError::damaged("the history's numbers have run out"));
        }
        self.state.head.next += 1;
        Ok(self.state.head.next - 1)
    }

    /// Gives the new state, and the parts to add for it.
    pub(super) fn finish(mut self) -> Result<(HistoryState, Vec<(Part, Bytes)>), StoreError> {
        if self.state.needs_head
            || self.unsealed_rows() >= self.limits.recent_rows
            || self.state.recent.len() >= self.limits.recent_parts
        {
            self.seal()?;
            // All else hangs on the head, so it is kept twice.
            let parts =
                [self.take_number()?, self.take_number()?].map(|at| PartKind::Head.part(at));
            let HistoryState { head, head_parts, needs_head, strays, damage, .. } = &mut self.state;
            head.latest = head.latest.max(head.since);
            self.put.extend(parts.map(|part| seal(part, |out| head.write(out))));
            (*head_parts, *needs_head, *strays, *damage) = (parts.into(), false, vec![], vec![]);
        } else if !self.fresh.batch.rows.is_empty() {
            let part = PartKind::Recent.part(self.take_number()?);
            self.put.push(seal(part, |out| self.fresh.batch.write(out)));
            self.state.add(Recent::new(part, self.fresh.batch));
        }
        Ok((self.state, self.put))
    }
}
