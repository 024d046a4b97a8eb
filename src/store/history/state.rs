//! A history at one moment, and how it is read from its parts.

use std::sync::Arc;
use std::time::SystemTime;

use super::archive::{self, Archive, WHOLE};
use super::batch::Batch;
use super::fields::unseal;
use super::head::Head;
use super::source::{Recent, RowSource};
use crate::store::StoreError;
use crate::store::error::note;
use crate::store::origin::{Millis, millis};
use crate::store::part::{Part, PartKind};

/// When entries are sealed and merged. Tests shrink these, to reach every path soon.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    /// Recent entries are held in memory, so they are sealed at this many, or this many saves.
    pub(crate) recent_rows: usize,
    pub(crate) recent_parts: usize,
    /// A run is sorted in memory, at 32 bytes a row.
    pub(crate) run_rows: usize,
    pub(crate) group_rows: usize,
    /// The pixels that a rollback works out at a time.
    pub(crate) plan_pixels: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            recent_rows: 120_000,
            recent_parts: 512,
            run_rows: 1 << 19,
            group_rows: 8192,
            plan_pixels: 1 << 17,
        }
    }
}

#[derive(Clone)]
pub(super) struct HistoryState {
    /// Its `next` and `latest` move on with each recent part.
    pub(super) head: Head,
    /// The stored copies of the head. There are none until history's first save.
    pub(super) head_parts: Vec<Part>,
    /// Whether the stored head is out of date, or lacks a copy.
    pub(super) needs_head: bool,
    /// Oldest first.
    pub(super) recent: Vec<Arc<Recent>>,
    /// Parts that nothing needs, and that go with the next head.
    pub(super) strays: Vec<Part>,
    /// What was found wrong with the head's copies and the recent parts.
    pub(super) damage: Vec<StoreError>,
}

pub(super) fn now() -> Millis {
    millis(SystemTime::now())
}

impl HistoryState {
    pub(super) fn new(head: Head) -> Self {
        let (head_parts, recent, strays, damage) = Default::default();
        Self { head, head_parts, needs_head: true, recent, strays, damage }
    }

    /// `None` if the world has no history. Damage is noted and is no error, so that saves go on.
    pub(super) fn load(archive: &dyn Archive) -> Result<Option<Self>, StoreError> {
        let mut parts = archive.list_parts()?;
        parts.sort_unstable();
        let Some(&last) = parts.last() else { return Ok(None) };
        let read = |kind| {
            let ranges: Vec<_> =
                parts.iter().filter(|part| part.kind == kind).map(|&part| (part, WHOLE)).collect();
            let results = archive.read_parts(&ranges).into_iter();
            let results = results.chain(std::iter::repeat_with(|| Err(archive::no_result())));
            ranges.into_iter().map(|(part, _)| part).zip(results)
        };

        let (mut damage, mut head_parts, mut head) = (Vec::new(), Vec::new(), None);
        for (part, bytes) in read(PartKind::Head) {
            head = note(bytes.and_then(|it| unseal(part, &it, Head::read)), &mut damage)?.or(head);
            head_parts.push(part);
        }
        let head = match head {
            Some(head) => head,
            None => {
                let first = parts.iter().find(|part| part.kind == PartKind::Recent);
                let mut head = Head::new(first.map_or(0, |part| part.number), None)?;
                head.orphans.extend(parts.iter().filter(|part| part.kind != PartKind::Recent));
                head_parts.clear();
                head
            }
        };
        let needs_head = !damage.is_empty() || head_parts.len() != 2;
        let mut has_gap = head_parts.is_empty();
        let mut state = Self { head_parts, needs_head, damage, ..Self::new(head) };

        let first = state.head.next;
        for (part, bytes) in read(PartKind::Recent).filter(|(part, _)| part.number >= first) {
            has_gap |= part.number != state.head.next;
            state.head.next = part.number + 1;
            let batch = bytes.and_then(|bytes| unseal(part, &bytes, Batch::read));
            let Some(batch) = note(batch, &mut state.damage)? else {
                has_gap = true;
                continue;
            };
            let recent = Recent::new(part, batch);
            if std::mem::take(&mut has_gap) {
                state.lose_until(recent.extent.times[0]);
            }
            state.add(recent);
        }
        if has_gap {
            state.lose_until(now().max(state.head.latest.unwrap_or(0)));
        }
        state.head.next = state.head.next.max(last.number + 1);
        let needed: foldhash::HashSet<_> = state.parts().collect();
        state.strays = parts.iter().filter(|part| !needed.contains(part)).copied().collect();
        // The numbers of recent parts must follow on from the stored head's.
        state.needs_head |= !state.strays.is_empty();
        Ok(Some(state))
    }

    fn lose_until(&mut self, time: Millis) {
        self.head.lost_until = self.head.lost_until.max(Some(time));
        self.head.latest = self.head.latest.max(Some(time));
        self.needs_head = true;
    }

    pub(super) fn add(&mut self, recent: Arc<Recent>) {
        self.head.latest = self.head.latest.max(Some(recent.extent.times[1]));
        self.recent.push(recent);
    }

    /// All that it needs.
    pub(super) fn parts(&self) -> impl Iterator<Item = Part> {
        let runs = self.head.runs.iter().flat_map(|run| run.parts());
        let recent = self.recent.iter().map(|recent| recent.part);
        self.head_parts.iter().chain(&self.head.orphans).copied().chain(runs).chain(recent)
    }

    /// Oldest first.
    pub(super) fn sources<'a>(
        &'a self,
        archive: &'a dyn Archive,
    ) -> impl DoubleEndedIterator<Item = RowSource<'a>> {
        let runs = self.head.runs.iter().map(move |run| RowSource::Run(archive, run));
        runs.chain(self.recent.iter().map(|recent| RowSource::Recent(recent)))
    }

    /// The time of the oldest entry.
    pub(super) fn oldest(&self) -> Option<Millis> {
        let sealed = self.head.runs.first().map(|run| run.extent);
        Some(sealed.or(self.recent.first().map(|recent| recent.extent))?.times[0])
    }

    /// Fails if entries from `time` on may be missing for damage.
    pub(super) fn check_whole_since(&self, time: Millis) -> Result<(), StoreError> {
        match self.head.lost_until.filter(|&lost| time <= lost) {
            None => Ok(()),
            Some(lost) => Err(StoreError::damaged(format!(
                "some of the history up to {} is lost; repair the world, or prune past that",
                show(lost)
            ))),
        }
    }
}

/// In RFC 3339.
pub(super) fn show(time: Millis) -> String {
    jiff::Timestamp::from_millisecond(time)
        .map_or_else(|_| time.to_string(), |it| format!("{it:.3}"))
}
