//! The host's own reads of regions, cached or not.

use std::collections::VecDeque;

use super::{Batcher, Event, Map, ReadId};
use crate::canvas::Region;
use crate::geometry::RegionPos;
use crate::hook::{Route, ViewerId};
use crate::store::StoreError;

/// The reads that wait for their regions.
#[derive(Default)]
pub(super) struct Reads {
    waiting: Map<RegionPos, Vec<(ReadId, Option<ViewerId>)>>,
    to_load: VecDeque<RegionPos>,
    issued: u64,
}

impl Reads {
    pub(super) fn awaits(&self, pos: RegionPos) -> bool {
        self.waiting.contains_key(&pos)
    }

    /// A region whose load may still have to be started.
    pub(super) fn next_to_load(&mut self) -> Option<RegionPos> {
        std::iter::from_fn(|| self.to_load.pop_front()).find(|pos| self.waiting.contains_key(pos))
    }
}

impl Batcher {
    /// Reads a region for the host, and loads it if need be. [`Event::Read`] brings it, with every
    /// edit that was accepted before this call.
    ///
    /// With `seen_by` it is the region as the hooks show it to that id, which need not be a
    /// viewer's. They see [`Route::Batched`]. Without, no hook runs.
    ///
    /// Each read is answered once, with an error if its load is given up. Nothing limits how many
    /// may wait, and each answer keeps its region in memory, so read a large area a part at a time.
    pub fn read(&mut self, pos: RegionPos, seen_by: Option<ViewerId>) -> ReadId {
        self.reads.issued += 1;
        let (id, cached) = (ReadId(self.reads.issued), self.cache.region(pos).is_some());
        if !cached && !self.reads.awaits(pos) {
            self.reads.to_load.push_back(pos);
        }
        self.reads.waiting.entry(pos).or_default().push((id, seen_by));
        if cached {
            self.answer_reads(pos, None);
        }
        id
    }

    /// Answers with the cached region, or else with the reason why it is not.
    pub(super) fn answer_reads(&mut self, pos: RegionPos, failure: Option<&StoreError>) {
        for (id, seen_by) in self.reads.waiting.remove(&pos).unwrap_or_default() {
            let result = match failure {
                Some(error) => Err(error.clone()),
                None => Ok(self.shown(pos, seen_by)),
            };
            self.events.push_back(Event::Read { id, result });
        }
    }

    fn shown(&mut self, pos: RegionPos, seen_by: Option<ViewerId>) -> Region {
        let region = self.cache.region(pos).expect("reads wait for their region");
        match seen_by.and_then(|viewer| self.hooks.select(viewer, pos, Route::Batched)) {
            Some(hooks) => hooks.region(region),
            None => region.clone(),
        }
    }
}
