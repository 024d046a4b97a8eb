//! Regions that wait their turn, in the order asked, each at a stage on its way from the store.

use std::collections::BTreeMap;

use crate::batcher::Map;
use crate::geometry::RegionPos;

/// Where a wanted region stands. Wants pin nothing, so a ready one may turn out to be evicted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::batcher) enum Stage {
    Ready,
    Cold,
    Loading,
}

struct Place<T> {
    value: T,
    order: u64,
    stage: Stage,
}

/// `T` is what is wanted of each region.
#[derive(Default)]
pub(super) struct Line<T> {
    places: Map<RegionPos, Place<T>>,
    /// The ready and the cold regions, by the order in which they were asked.
    stages: [BTreeMap<u64, RegionPos>; 2],
    next_order: u64,
}

impl<T: Copy + Default> Line<T> {
    pub(super) fn len(&self) -> usize {
        self.places.len()
    }

    pub(super) fn ready_len(&self) -> usize {
        self.stages[Stage::Ready as usize].len()
    }

    #[inline]
    pub(super) fn get(&self, pos: RegionPos) -> Option<T> {
        self.places.get(&pos).map(|place| place.value)
    }

    #[inline]
    pub(super) fn get_mut(&mut self, pos: RegionPos) -> Option<&mut T> {
        self.places.get_mut(&pos).map(|place| &mut place.value)
    }

    /// A region that is new to the line starts at `stage`.
    pub(super) fn enter(&mut self, pos: RegionPos, stage: Stage) -> &mut T {
        let place = self.places.entry(pos).or_insert_with(|| {
            self.next_order += 1;
            self.stages[stage as usize].insert(self.next_order, pos);
            Place { value: T::default(), order: self.next_order, stage }
        });
        &mut place.value
    }

    pub(super) fn remove(&mut self, pos: RegionPos) {
        let Some(place) = self.places.remove(&pos) else { return };
        if let Some(stage) = self.stages.get_mut(place.stage as usize) {
            stage.remove(&place.order);
        }
        // An idle viewer should not keep the memory of its largest request.
        if self.places.is_empty() && self.places.capacity() > 64 {
            *self = Self::default();
        }
    }

    /// Moves a region to `stage`, and returns whether it is in the line at all.
    pub(super) fn set_stage(&mut self, pos: RegionPos, stage: Stage) -> bool {
        let Some(place) = self.places.get_mut(&pos) else { return false };
        if let Some(old) = self.stages.get_mut(place.stage as usize) {
            old.remove(&place.order);
        }
        if let Some(new) = self.stages.get_mut(stage as usize) {
            new.insert(place.order, pos);
        }
        place.stage = stage;
        true
    }

    /// Makes ready those of `regions` that are in the line, and returns whether there were any.
    pub(super) fn arrive(&mut self, regions: &[RegionPos]) -> bool {
        self.len() > self.ready_len()
            && regions.iter().filter(|&&pos| self.set_stage(pos, Stage::Ready)).count() > 0
    }

    /// The ready or the cold regions, in the order asked.
    pub(super) fn iter(&self, stage: Stage) -> impl Iterator<Item = (RegionPos, T)> {
        self.stages[stage as usize].values().map(|pos| (*pos, self.places[pos].value))
    }

    pub(super) fn first(&self, stage: Stage) -> Option<RegionPos> {
        self.stages[stage as usize].first_key_value().map(|(_, &pos)| pos)
    }

    pub(super) fn has(&self, stage: Stage) -> bool {
        !self.stages[stage as usize].is_empty()
    }
}
