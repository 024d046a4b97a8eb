//! Questions to a history.

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use super::archive::Archive;
use super::batch::{Batch, Row};
use super::head::Rollback;
use super::recorder::History;
use super::selection::Selection;
use super::source::RowSource;
use super::state::HistoryState;
use crate::canvas::Rgb;
use crate::geometry::PixelPos;
use crate::store::StoreError;
use crate::store::origin::system_time;

/// One change of one pixel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// When, to the millisecond. Times never go backwards.
    pub time: SystemTime,
    /// Who. It is empty if nobody was named, and `rollback N` for a rollback's own change.
    pub author: Arc<str>,
    /// Which pixel.
    pub pos: PixelPos,
    /// Its new colour.
    pub color: Rgb,
    /// Its old colour.
    pub before: Rgb,
    /// The rollback that made the change, or whose undoing did. No rollback voids such an entry.
    pub rollback: Option<u32>,
}

/// The size and the reach of a history.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// How many entries there are.
    pub entries: u64,
    /// The room that they take in Parquet. The newest may not be there yet.
    pub bytes: u64,
    /// The times of the oldest entry and the newest.
    pub span: Option<(SystemTime, SystemTime)>,
    /// From when on every change has its entry, unless that is from the world's beginning.
    pub since: Option<SystemTime>,
    /// The earliest time that the next entry can have.
    pub latest: Option<SystemTime>,
}

/// A history as it was at one moment, to read. Saves go on meanwhile.
pub struct Timeline<'a> {
    pub(super) history: History<'a>,
    pub(super) state: HistoryState,
}

impl<'a> History<'a> {
    /// What has been saved so far. Later saves and rollbacks need a new timeline.
    ///
    /// # Errors
    /// If the world keeps no history, or the store cannot be read.
    pub fn timeline(self) -> Result<Timeline<'a>, StoreError> {
        Ok(Timeline { history: self, state: self.turn()?.state()?.clone() })
    }
}

impl<'a> Timeline<'a> {
    pub(super) fn archive(&self) -> &dyn Archive {
        self.history.archive
    }

    pub(super) fn sources(&self) -> impl DoubleEndedIterator<Item = RowSource<'_>> {
        self.state.sources(self.archive())
    }

    /// The selected entries, oldest first, or newest first after `rev`. It holds half a million of
    /// them in memory at most. An error stands for entries that could not be read, and those after it
    /// still follow. Entries of different pixels within one millisecond come in no fixed order.
    pub fn entries(
        &self,
        selection: &Selection,
    ) -> impl DoubleEndedIterator<Item = Result<Entry, StoreError>> + use<'_, 'a> {
        let selection = selection.clone();
        let lost = self.state.check_whole_since(selection.times()[0]).err();
        let sound = self.sources().flat_map(move |source| {
            let (Batch { names, mut rows }, error) = match source.load(&selection) {
                Ok(batch) => (batch, None),
                Err(error) => (Batch::default(), Some(Err(error))),
            };
            rows.sort_by_cached_key(|row| row.time);
            let entry = move |Row { time, pos, color, before, author, rollback }| {
                let (time, author) = (system_time(time), Arc::clone(&names[author as usize]));
                let rollback = (rollback > 0).then_some(rollback);
                Ok(Entry { time, author, pos, color, before, rollback })
            };
            rows.into_iter().map(entry).chain(error)
        });
        lost.clone().map(Err).into_iter().chain(sound).chain(lost.map(Err))
    }

    /// The rollbacks, oldest first, undone ones too. Pruning drops them with their edits.
    pub fn rollbacks(&self) -> &[Rollback] {
        &self.state.head.rollbacks
    }

    /// Its size and its reach.
    ///
    /// # Errors
    /// If it is known to have lost entries to damage.
    pub fn summary(&self) -> Result<Summary, StoreError> {
        self.state.check_whole_since(i64::MIN)?;
        let (head, newest) = (&self.state.head, self.sources().next_back());
        let span = self.state.oldest().zip(newest.map(|source| source.extent().times[1]));
        Ok(Summary {
            entries: self.sources().map(|source| u64::from(source.extent().rows)).sum(),
            bytes: head.runs.iter().flat_map(|run| run.tables).map(|it| u64::from(it.length)).sum(),
            span: span.map(|(oldest, newest)| (system_time(oldest), system_time(newest))),
            since: head.since.map(system_time),
            latest: head.latest.map(system_time),
        })
    }
}

impl fmt::Debug for Timeline<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Timeline").finish_non_exhaustive()
    }
}
