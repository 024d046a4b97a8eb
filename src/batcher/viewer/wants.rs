//! Chunks that a viewer is to be sent: a mask for each region.

use super::line::{Line, Readiness};
use crate::batcher::cache::{Cache, Cached};
use crate::canvas::Region;
use crate::geometry::{ChunkMask, RegionPos};

#[derive(Default)]
pub(super) struct Wants {
    line: Line<ChunkMask>,
    chunks: usize,
}

impl Wants {
    pub(super) fn line(&self) -> &Line<ChunkMask> {
        &self.line
    }

    /// For moving regions between stages.
    pub(super) fn line_mut(&mut self) -> &mut Line<ChunkMask> {
        &mut self.line
    }

    pub(super) fn chunks(&self) -> usize {
        self.chunks
    }

    #[inline]
    pub(super) fn mask(&self, pos: RegionPos) -> ChunkMask {
        self.line.get(pos).unwrap_or_default()
    }

    /// Adds to a region's mask, which must not be empty. A new region starts at `stage`.
    pub(super) fn add(&mut self, pos: RegionPos, mask: ChunkMask, stage: Readiness) {
        let wanted = self.line.enter(pos, stage);
        self.chunks += (mask & !*wanted).len();
        *wanted |= mask;
    }

    /// Returns whether any of it was wanted.
    #[inline]
    pub(super) fn remove(&mut self, pos: RegionPos, mask: ChunkMask) -> bool {
        let Some(wanted) = self.line.get_mut(pos) else { return false };
        let removed = (*wanted & mask).len();
        (self.chunks, *wanted) = (self.chunks - removed, *wanted & !mask);
        if wanted.is_empty() {
            self.line.remove(pos);
        }
        removed > 0
    }

    /// The first ready region that is still cached. Those that were evicted meanwhile turn cold.
    pub(super) fn first_cached<'a>(&mut self, cache: &'a Cache) -> Option<(&'a Region, ChunkMask)> {
        loop {
            let pos = self.line.first(Readiness::Ready)?;
            if let Some(Cached::Region(region)) = cache.touch(pos) {
                return Some((region, self.mask(pos)));
            }
            self.line.set_stage(pos, Readiness::Cold);
        }
    }

    /// Removes the first chunk that is cached, and gives its region and index.
    pub(super) fn take_cached<'a>(&mut self, cache: &'a Cache) -> Option<(&'a Region, u8)> {
        let (region, mask) = self.first_cached(cache)?;
        let index = mask.iter().next()?;
        self.remove(region.pos(), ChunkMask::from(index));
        Some((region, index))
    }
}
