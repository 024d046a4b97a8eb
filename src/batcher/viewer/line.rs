//! Regions that wait their turn, in the order asked, each at a stage on its way from the store.

use std::collections::BTreeMap;

use crate::batcher::Map;
use crate::geometry::RegionPos;

/// Where a wanted region stands. Wants pin nothing, so a ready one may turn out to be evicted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::batcher) enum Readiness {
    Ready,
    Cold,
    Loading,
}

struct Place<T> {
    value: T,
    order: u64,
    stage: Readiness,
}

/// `T` is what is wanted of each region. Most lines are empty, and then they are one word, which a
/// crowd's tick does not have to follow.
#[derive(Default)]
pub(super) struct Line<T>(Option<Box<Places<T>>>);

#[derive(Default)]
struct Places<T> {
    all: Map<RegionPos, Place<T>>,
    /// The ready and the cold regions, by the order in which they were asked.
    stages: [BTreeMap<u64, RegionPos>; 2],
    next_order: u64,
}

impl<T: Copy + Default> Line<T> {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |places| places.all.len())
    }

    #[inline]
    pub(super) fn ready_len(&self) -> usize {
        self.0.as_ref().map_or(0, |places| places.stages[Readiness::Ready as usize].len())
    }

    #[inline]
    pub(super) fn get(&self, pos: RegionPos) -> Option<T> {
        Some(self.0.as_ref()?.all.get(&pos)?.value)
    }

    #[inline]
    pub(super) fn get_mut(&mut self, pos: RegionPos) -> Option<&mut T> {
        Some(&mut self.0.as_mut()?.all.get_mut(&pos)?.value)
    }

    /// A region that is new to the line starts at `stage`.
    pub(super) fn enter(&mut self, pos: RegionPos, stage: Readiness) -> &mut T {
        let Places { all, stages, next_order } = &mut **self.0.get_or_insert_default();
        let place = all.entry(pos).or_insert_with(|| {
            *next_order += 1;
            stages[stage as usize].insert(*next_order, pos);
            Place { value: T::default(), order: *next_order, stage }
        });
        &mut place.value
    }

    pub(super) fn remove(&mut self, pos: RegionPos) {
        let Some(places) = &mut self.0 else { return };
        if let Some(place) = places.all.remove(&pos)
            && let Some(stage) = places.stages.get_mut(place.stage as usize)
        {
            stage.remove(&place.order);
        }
        self.0.take_if(|places| places.all.is_empty());
    }

    /// Moves a region to `stage`, and returns whether it is in the line at all.
    pub(super) fn set_stage(&mut self, pos: RegionPos, stage: Readiness) -> bool {
        let Some(places) = &mut self.0 else { return false };
        let Some(place) = places.all.get_mut(&pos) else { return false };
        if let Some(old) = places.stages.get_mut(place.stage as usize) {
            old.remove(&place.order);
        }
        if let Some(new) = places.stages.get_mut(stage as usize) {
            new.insert(place.order, pos);
        }
        place.stage = stage;
        true
    }

    /// Makes ready those of `regions` that are in the line, and returns whether there were any.
    #[inline]
    pub(super) fn arrive(&mut self, regions: &[RegionPos]) -> bool {
        self.len() > self.ready_len()
            && regions.iter().filter(|&&pos| self.set_stage(pos, Readiness::Ready)).count() > 0
    }

    /// The ready or the cold regions, in the order asked.
    pub(super) fn iter(&self, stage: Readiness) -> impl Iterator<Item = (RegionPos, T)> {
        self.0.iter().flat_map(move |places| {
            places.stages[stage as usize].values().map(|pos| (*pos, places.all[pos].value))
        })
    }

    #[inline]
    pub(super) fn first(&self, stage: Readiness) -> Option<RegionPos> {
        self.0.as_ref()?.stages[stage as usize].first_key_value().map(|(_, &pos)| pos)
    }

    #[inline]
    pub(super) fn has(&self, stage: Readiness) -> bool {
        self.0.as_ref().is_some_and(|places| !places.stages[stage as usize].is_empty())
    }
}
