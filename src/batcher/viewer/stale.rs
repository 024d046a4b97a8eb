//! Chunks to send a viewer again, because it has not heard of all their changes.

use super::line::{Line, Readiness};
use super::wants::Wants;
use crate::batcher::Map;
use crate::batcher::cache::Cache;
use crate::canvas::Region;
use crate::geometry::{ChunkMask, ChunkPos, PixelPos, RegionPos};

/// At about 130 bytes each. All that a viewer is known to hold fits, beside some that it does not.
const MAX_REGIONS: usize = 5_120;

#[derive(Default)]
pub(super) struct StaleMarks {
    marks: Wants,
    /// How many of them are not the viewer's fault, and do not count against it.
    excused: usize,
    /// The viewer's own pixels in stale chunks. Its client undoes them unless they are confirmed.
    unconfirmed: Map<ChunkPos, ChunkMask>,
}

impl StaleMarks {
    pub(super) fn line(&self) -> &Line<ChunkMask> {
        self.marks.line()
    }

    pub(super) fn line_mut(&mut self) -> &mut Line<ChunkMask> {
        self.marks.line_mut()
    }

    /// Whether more than `limit` chunks count against the viewer, or the marks take too much memory.
    #[inline]
    pub(super) fn is_over(&self, limit: usize) -> bool {
        self.marks.chunks().saturating_sub(self.excused) > limit
            || self.marks.line().len() + self.unconfirmed.len() / 2 > MAX_REGIONS
    }

    pub(super) fn miss(&mut self, pos: ChunkPos) {
        self.marks.add(pos.region(), ChunkMask::from(pos.index()), Readiness::Ready);
    }

    pub(super) fn miss_own(&mut self, pos: PixelPos) {
        self.miss(pos.chunk());
        self.unconfirmed.entry(pos.chunk()).or_default().insert(pos.index());
    }

    /// Marks chunks that do not count against the viewer. `mask` must not be empty.
    pub(super) fn excuse(&mut self, pos: RegionPos, mask: ChunkMask) {
        self.excused += (mask & !self.marks.mask(pos)).len();
        self.marks.add(pos, mask, Readiness::Ready);
    }

    /// Removes the first chunk that is cached. It comes with the viewer's own pixels in it.
    pub(super) fn take_cached<'a>(
        &mut self,
        cache: &'a Cache,
    ) -> Option<(&'a Region, u8, Option<ChunkMask>)> {
        let (region, index) = self.marks.take_cached(cache)?;
        self.excused = self.excused.min(self.marks.chunks());
        let drawn = self.unconfirmed.remove(&region.pos().chunk(index));
        if self.unconfirmed.is_empty() {
            self.unconfirmed.shrink_to(16);
        }
        Some((region, index, drawn))
    }

    /// Removes a region's marks, and returns whether it had any.
    pub(super) fn give_up(&mut self, pos: RegionPos) -> bool {
        self.marks
            .mask(pos)
            .iter()
            .for_each(|index| _ = self.unconfirmed.remove(&pos.chunk(index)));
        self.marks.remove(pos, ChunkMask::FULL)
    }
}
