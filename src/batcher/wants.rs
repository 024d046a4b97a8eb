//! What a viewer awaits: a mask for each region, in the order asked.

use std::collections::BTreeMap;

use super::Map;
use crate::geometry::{ChunkMask, RegionPos};

/// Where a wanted region stands. Wants pin nothing, so a ready one may turn out to be evicted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Ready,
    Cold,
    Loading,
}

struct Want {
    mask: ChunkMask,
    order: u64,
    stage: Stage,
}

#[derive(Default)]
pub(super) struct Wants {
    wants: Map<RegionPos, Want>,
    /// The ready and the cold regions, by the order in which they were asked.
    lines: [BTreeMap<u64, RegionPos>; 2],
    next_order: u64,
    chunks: usize,
}

impl Wants {
    pub(super) fn regions(&self) -> usize {
        self.wants.len()
    }

    pub(super) fn chunks(&self) -> usize {
        self.chunks
    }

    pub(super) fn ready_regions(&self) -> usize {
        self.lines[Stage::Ready as usize].len()
    }

    #[inline]
    pub(super) fn mask(&self, pos: RegionPos) -> ChunkMask {
        self.wants.get(&pos).map_or(ChunkMask::EMPTY, |want| want.mask)
    }

    /// Adds to a region's mask, which must not be empty. A new region starts at `stage`.
    pub(super) fn add(&mut self, pos: RegionPos, mask: ChunkMask, stage: Stage) {
        let want = self.wants.entry(pos).or_insert_with(|| {
            self.next_order += 1;
            self.lines[stage as usize].insert(self.next_order, pos);
            Want { mask: ChunkMask::EMPTY, order: self.next_order, stage }
        });
        self.chunks += (mask & !want.mask).len();
        want.mask |= mask;
    }

    /// Returns whether any of it was wanted.
    pub(super) fn remove(&mut self, pos: RegionPos, mask: ChunkMask) -> bool {
        let Some(want) = self.wants.get_mut(&pos) else { return false };
        let removed = (want.mask & mask).len();
        self.chunks -= removed;
        want.mask = want.mask & !mask;
        if want.mask.is_empty() {
            if let Some(line) = self.lines.get_mut(want.stage as usize) {
                line.remove(&want.order);
            }
            self.wants.remove(&pos);
            // An idle viewer should not keep the memory of its largest request.
            if self.wants.is_empty() && self.wants.capacity() > 64 {
                *self = Self::default();
            }
        }
        removed > 0
    }

    /// Moves a region to `stage`, and returns whether it is wanted at all.
    pub(super) fn set_stage(&mut self, pos: RegionPos, stage: Stage) -> bool {
        let Some(want) = self.wants.get_mut(&pos) else { return false };
        if let Some(line) = self.lines.get_mut(want.stage as usize) {
            line.remove(&want.order);
        }
        if let Some(line) = self.lines.get_mut(stage as usize) {
            line.insert(want.order, pos);
        }
        want.stage = stage;
        true
    }

    /// The ready or the cold regions, in the order asked.
    pub(super) fn line(&self, stage: Stage) -> impl Iterator<Item = (RegionPos, ChunkMask)> {
        self.lines[stage as usize].values().map(|pos| (*pos, self.wants[pos].mask))
    }

    pub(super) fn first(&self, stage: Stage) -> Option<(RegionPos, ChunkMask)> {
        self.line(stage).next()
    }

    pub(super) fn has(&self, stage: Stage) -> bool {
        !self.lines[stage as usize].is_empty()
    }
}
