//! Making rollbacks and undoing them.
//!
//! The record of one is saved first, and its pixels follow in ordinary saves. What they should be
//! follows from the records alone, so one that was cut short is finished by working it out again.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::head::{Effect, Rollback};
use super::plan::Plan;
use super::recorder::History;
use super::selection::Selection;
use super::state::{now, show};
use super::timeline::Timeline;
use crate::canvas::{Chunk, Region, Rgb};
use crate::geometry::{ChunkMask, PixelPos};
use crate::store::origin::{Millis, Note, Origin, Page, rollback_name, system_time};
use crate::store::{Progress, RegionUpdate, StoreError};

const REGIONS_A_SAVE: usize = 64;

pub(crate) enum Task {
    Make(Selection),
    Undo(u32),
    Finish(u32),
}

/// Where a rollback's pixels go.
pub(crate) trait Easel {
    type Error: From<StoreError>;

    /// Gives a time past `latest` that parts the edits so far, which are then durable, from all
    /// that come later.
    fn begin(&mut self, latest: Millis) -> Result<Millis, Self::Error>;

    /// Colours the pixels durably, apart from those edited since `begin`, and gives their number.
    fn paint(&mut self, rollback: u32, pixels: &[(PixelPos, Rgb)]) -> Result<u64, Self::Error>;
}

impl Timeline<'_> {
    /// What a [rollback](History::rollback) would do. `progress` counts entries, selected or not.
    ///
    /// # Errors
    /// If the selection has no condition, or the history cannot be read.
    pub fn preview(
        &self,
        selection: &Selection,
        mut progress: impl FnMut(Progress),
    ) -> Result<Effect, StoreError> {
        check(selection)?;
        let (mut plan, mut pixels) = (self.plan(selection.clone(), 0, true)?, 0);
        while let Some(changes) = plan.step()? {
            pixels += changes.len() as u64;
            progress(plan.progress());
        }
        Ok(Effect { edits: plan.edits, pixels })
    }

    /// The plan for a selection that is void or not, in place of rollback `number`.
    fn plan(
        &self,
        selection: Selection,
        number: u32,
        is_void: bool,
    ) -> Result<Plan<'_>, StoreError> {
        let others = self.rollbacks().iter().filter(|it| !it.is_undone && it.number != number);
        let voided =
            others.map(Rollback::voided).chain(is_void.then(|| selection.clone())).collect();
        Plan::new(self, selection, voided)
    }

    /// The record that a task starts with.
    fn record(&self, task: Task, time: Millis) -> Result<Rollback, StoreError> {
        let (head, refuse) = (&self.state.head, |cause| Err(StoreError::invalid(cause)));
        let (number, is_undo) = match task {
            Task::Undo(number) => (number, true),
            Task::Finish(number) => (number, false),
            Task::Make(selection) => {
                check(&selection)?;
                return Ok(Rollback {
                    number: head.last_rollback + 1,
                    oldest: selection.times()[0].max(self.state.oldest().unwrap_or(time)),
                    time: system_time(time),
                    selection,
                    effect: Effect::default(),
                    is_undone: false,
                    is_finished: false,
                });
            }
        };
        match (self.rollbacks().iter().find(|it| it.number == number), head.since) {
            (None, _) if (1..=head.last_rollback).contains(&number) => {
                refuse(format!("rollback {number} has been dropped with the old history"))
            }
            (None, _) => refuse(format!("there is no rollback {number}")),
            (Some(found), _) if !is_undo => Ok(found.clone()),
            (Some(found), _) if found.is_undone && found.is_finished => {
                refuse(format!("rollback {number} has been undone already"))
            }
            (Some(found), Some(since)) if found.oldest < since => refuse(format!(
                "rollback {number} cannot be undone: it voided edits from before {}, where the \
                 history that is kept starts",
                show(since)
            )),
            (Some(found), _) => {
                Ok(Rollback { is_undone: true, is_finished: false, ..found.clone() })
            }
        }
    }
}

fn check(selection: &Selection) -> Result<(), StoreError> {
    let cause = "the selection is empty: a rollback needs an author, an area or a time";
    (*selection != Selection::default()).then_some(()).ok_or_else(|| StoreError::invalid(cause))
}

impl History<'_> {
    /// Voids the selected edits. Each pixel that they touched takes its newest edit that is not void,
    /// so later work by others stays. It is durable on return. `progress` counts entries, selected or
    /// not.
    ///
    /// Nothing else may be saving to the store. Flush and drop the world's `Batcher` first, or it
    /// would save its cached pixels over the result.
    ///
    /// # Errors
    /// If the selection has no condition, or the world keeps no history. If the store fails, the
    /// rollback may be left [unfinished](Self::finish_rollbacks).
    pub fn rollback(
        self,
        selection: &Selection,
        mut progress: impl FnMut(Progress),
    ) -> Result<Rollback, StoreError> {
        self.run(Task::Make(selection.clone()), self, &mut progress, &mut None)
    }

    /// Makes a rollback's edits count again, unless another rollback voids them too. As for
    /// [`rollback`](Self::rollback), nothing else may be using the store to edit.
    ///
    /// # Errors
    /// If there is no such rollback in force, some of its edits have been pruned, or the store fails.
    pub fn undo_rollback(
        self,
        number: u32,
        mut progress: impl FnMut(Progress),
    ) -> Result<Rollback, StoreError> {
        self.run(Task::Undo(number), self, &mut progress, &mut None)
    }

    /// Finishes the rollbacks that a crash or an error cut short, and gives them. A hub does so when
    /// it opens the world.
    ///
    /// # Errors
    /// If the world keeps no history, or the store fails.
    pub fn finish_rollbacks(
        self,
        mut progress: impl FnMut(Progress),
    ) -> Result<Vec<Rollback>, StoreError> {
        self.unfinished()?
            .into_iter()
            .map(|task| self.run(task, self, &mut progress, &mut None))
            .collect()
    }

    pub(crate) fn unfinished(self) -> Result<Vec<Task>, StoreError> {
        let rollbacks = Arc::clone(&self.look()?.state()?.head.rollbacks);
        Ok(rollbacks
            .iter()
            .filter(|it| !it.is_finished)
            .map(|it| Task::Finish(it.number))
            .collect())
    }

    /// `begun` gets the rollback's number once a failure could leave it unfinished.
    pub(crate) fn run<E: Easel>(
        self,
        task: Task,
        easel: E,
        progress: &mut dyn FnMut(Progress),
        begun: &mut Option<u32>,
    ) -> Result<Rollback, E::Error> {
        // The easel is dropped before the next rollback may begin.
        let (_alone, mut easel) = (self.recorder.rolling.lock(), easel);
        let latest = self.turn()?.state()?.head.latest;
        let time = easel.begin(latest.unwrap_or(0))?;
        let timeline = self.timeline()?;
        let mut record = timeline.record(task, time)?;
        let mut plan = timeline.plan(record.voided(), record.number, !record.is_undone)?;
        // Most rollbacks take one step, so one that cannot be worked out leaves no record.
        let (mut step, mut pixels) = (plan.step()?, 0);
        *begun = Some(record.number);
        self.note(&record, time)?;
        while let Some(changes) = step {
            pixels += easel.paint(record.number, &changes)?;
            progress(plan.progress());
            step = plan.step()?;
        }
        (record.effect, record.is_finished) = (Effect { edits: plan.edits, pixels }, true);
        // Edits that were pruned before this attempt still count as its own.
        if timeline.state.head.since.is_none_or(|since| since <= record.oldest)
            || timeline.state.head.last_rollback < record.number
        {
            record.oldest = plan.oldest.min(time);
        }
        drop(timeline);
        self.note(&record, time)?;
        Ok(record)
    }

    fn note(self, record: &Rollback, time: Millis) -> Result<(), StoreError> {
        self.turn()?.change(&[], |draft| {
            let head = &mut draft.state.head;
            head.latest = head.latest.max(Some(time));
            head.last_rollback = head.last_rollback.max(record.number);
            let rollbacks = Arc::make_mut(&mut head.rollbacks);
            match rollbacks.binary_search_by_key(&record.number, |it| it.number) {
                Ok(at) => rollbacks[at] = record.clone(),
                Err(at) => rollbacks.insert(at, record.clone()),
            }
            draft.seal()
        })
    }
}

/// Paints straight on to the store.
impl Easel for History<'_> {
    type Error = StoreError;

    fn begin(&mut self, latest: Millis) -> Result<Millis, StoreError> {
        Ok(now().max(latest + 1))
    }

    fn paint(&mut self, rollback: u32, pixels: &[(PixelPos, Rgb)]) -> Result<u64, StoreError> {
        let region_of = |(pos, _): &(PixelPos, Rgb)| pos.chunk().region();
        let regions: Vec<_> = pixels.chunk_by(|a, b| region_of(a) == region_of(b)).collect();
        let mut count = 0;
        for regions in regions.chunks(REGIONS_A_SAVE) {
            let positions: Vec<_> = regions.iter().map(|pixels| region_of(&pixels[0])).collect();
            let mut updates = Vec::new();
            for (pixels, stored) in regions.iter().zip(self.archive.load_regions(&positions)) {
                let blank = || Region::new(region_of(&pixels[0]), self.archive.background());
                updates.push(painted(stored?.unwrap_or_else(blank), rollback, pixels, &mut count));
            }
            self.recorder.save(self.archive, &updates)?;
        }
        Ok(count)
    }
}

fn painted(
    mut region: Region,
    rollback: u32,
    pixels: &[(PixelPos, Rgb)],
    count: &mut u64,
) -> RegionUpdate {
    let (author, mut notes) = (Some(rollback_name(rollback)), Vec::new());
    let mut chunks = BTreeMap::<u8, Chunk>::new();
    for &(pos, color) in pixels {
        let index = pos.chunk().index();
        let chunk = chunks.entry(index).or_insert_with(|| region.decode(index));
        let before = chunk.pixel(pos.index());
        if before != color {
            chunk.set_pixel(pos.index(), color);
            notes.push(Note { time: None, author: author.clone(), pos, color, before, rollback });
        }
    }
    *count += notes.len() as u64;
    chunks.values().for_each(|chunk| region.set_chunk(chunk));
    let changed = chunks.into_keys().collect::<ChunkMask>();
    RegionUpdate { region, changed, origin: Origin::Listed(vec![Page::new(notes)]) }
}
