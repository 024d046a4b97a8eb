//! Pruning, compacting and copying a history.

use std::time::SystemTime;

use bytes::Bytes;

use super::archive::{self, WHOLE};
use super::recorder::History;
use super::selection::{Selection, round_up};
use crate::store::error::note;
use crate::store::origin::Millis;
use crate::store::part::Part;
use crate::store::{Progress, StoreError};

impl History<'_> {
    /// Drops the entries from before a time, and gives their number. No pixel changes. A rollback
    /// that voided any of them can no longer be undone, or [finished](Self::finish_rollbacks).
    ///
    /// # Errors
    /// If the world keeps no history, or the store fails.
    pub fn prune(self, before: SystemTime) -> Result<u64, StoreError> {
        self.turn()?.prune(round_up(before))
    }

    /// Drops all of the history, even a damaged one, and turns it off. No pixel changes.
    ///
    /// # Errors
    /// If the store fails. The next save may then finish the clearing.
    pub fn clear(self) -> Result<(), StoreError> {
        self.turn()?.clear()
    }

    /// Rewrites it as few and small runs, and gives the damage that it met.
    pub(crate) fn compact(
        self,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Vec<StoreError>, StoreError> {
        let (mut turn, mut damage, mut start) = (self.turn()?, Vec::new(), 0);
        let Ok(state) = turn.state() else { return Ok(damage) };
        note(state.check_whole_since(Millis::MIN), &mut damage)?;
        turn.tidy()?;
        loop {
            let (runs, mut rows) = (&turn.state()?.head.runs, 0);
            progress(Progress { done: start as u64, total: runs.len() as u64 });
            let Some(first) = runs.get(start) else { return Ok(damage) };
            let fitting = runs[start..].iter().take_while(|run| {
                rows += run.rows();
                rows <= self.recorder.limits.run_rows
            });
            let group = start..start + fitting.count().max(1);
            let merged = match group.len() == 1 && first.is_packed {
                true => first.copy(self.archive).map(drop),
                false => turn.change(&[], |draft| {
                    let all = draft.collect(group.clone(), &Selection::default())?;
                    draft.replace(group.clone(), all, true)
                }),
            };
            start = note(merged, &mut damage)?.map_or(group.end, |()| start + 1);
        }
    }

    /// Takes in parts of a [copy](Self::copy). The store must be closed before it is put to use.
    pub(crate) fn adopt(self, parts: &[(Part, Bytes)]) -> Result<(), StoreError> {
        self.archive.save_parts(&[], parts, &[])
    }

    /// Gives `take` the parts of a sound copy, a few at a time, and the head last.
    pub(crate) fn copy(
        self,
        mut take: impl FnMut(&[(Part, Bytes)]) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        if !self.is_on()? {
            return Ok(());
        }
        let state = self.timeline()?.state;
        state.damage.first().cloned().map_or(Ok(()), Err)?;
        state.check_whole_since(Millis::MIN)?;
        state.head.runs.iter().try_for_each(|run| take(&run.copy(self.archive)?))?;
        let small = state.recent.iter().map(|recent| recent.part).chain(state.head_parts);
        let read = |part| Ok((part, archive::read(self.archive, part, WHOLE)?));
        take(&small.map(read).collect::<Result<Vec<_>, StoreError>>()?)
    }
}
