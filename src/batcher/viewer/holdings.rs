//! What a viewer holds or awaits, and which of that is live.
//!
//! Clients never say what they drop, so this only grows, within the bounds of a [`Shelf`].

use super::shelf::Shelf;
use crate::batcher::config::MAX_HELD_REGIONS;
use crate::batcher::stamps::Stamps;
use crate::codec::MAX_LOD_REQUEST_REGIONS;
use crate::geometry::{ChunkMask, ChunkPos, ChunkRect, Corners, RegionPos, RegionRect};

/// How far from the cursor or the latest request regions are live: a 4K screen at the lowest zoom.
const REACH: i32 = 16;
const MARGIN: u64 = 2 * REACH as u64;
/// The stamp of a live region. Any other has that of its departure.
const LIVE: u32 = u32::MAX;
/// The stamp of one that was never live.
const UNKNOWN: u32 = 0;
/// Blocks of 16 x 16 tiles.
const MAX_TILE_BLOCKS: usize = 512;
/// The most regions to look through for forgotten ones: those around the longest request for tiles.
const MAX_SEARCHED_REGIONS: u64 = (MAX_LOD_REQUEST_REGIONS as u64 + MARGIN) * (1 + MARGIN);
const IN_RANGE: &str = "region coordinates are chunk coordinates too";

pub(in crate::batcher) struct Holdings {
    chunks: Shelf,
    /// Kept as the chunks that have their coordinates.
    tiles: Box<Shelf>,
    limit: usize,
    /// The live areas, around the cursor and the latest request. Without a cursor all is live.
    areas: [Option<RegionRect>; 2],
    has_changed: bool,
}

/// What a live area lies around.
#[derive(Clone, Copy)]
pub(in crate::batcher) enum Focus {
    Cursor,
    Request,
}

impl Holdings {
    pub(super) fn new(limit: usize) -> Self {
        let (chunks, tiles, areas) = Default::default();
        Self { chunks, tiles, limit, areas, has_changed: false }
    }

    #[inline]
    fn is_live(areas: [Option<RegionRect>; 2], pos: RegionPos) -> bool {
        areas[Focus::Cursor as usize].is_none()
            || areas.iter().flatten().any(|area| area.contains(pos))
    }

    pub(super) fn add(&mut self, pos: RegionPos, mask: ChunkMask) {
        let stamp = if Self::is_live(self.areas, pos) { LIVE } else { UNKNOWN };
        self.has_changed |= self.chunks.add(pos, mask, stamp, self.limit);
    }

    pub(super) fn add_tiles(&mut self, area: RegionRect) {
        let area = stand_in(area);
        for block in area.regions().iter() {
            let part = RegionRect::from(block)
                .chunks()
                .intersection(area)
                .expect("it is one of its blocks");
            let mask = Corners([part.min().index(), part.max().index()]).mask();
            self.tiles.add(block, mask, LIVE, MAX_TILE_BLOCKS);
        }
    }

    pub(super) fn holds_any(&self, pos: RegionPos) -> bool {
        !self.chunks.mask(pos).is_empty()
    }

    /// The live chunks of a region.
    #[inline]
    pub(in crate::batcher) fn live(&self, pos: RegionPos) -> ChunkMask {
        if Self::is_live(self.areas, pos) { self.chunks.mask(pos) } else { ChunkMask::EMPTY }
    }

    /// The regions that have live chunks, each with a rectangle around those. It is `None` if they
    /// cannot be listed, and then they lie in the [live areas](Self::areas).
    pub(in crate::batcher) fn live_regions(
        &self,
    ) -> Option<impl Iterator<Item = (RegionPos, Corners)>> {
        let live = self.chunks.entries().iter().filter(|entry| entry.stamp == LIVE);
        (!self.chunks.has_forgotten()).then(|| live.map(|entry| (entry.pos(), entry.corners())))
    }

    pub(in crate::batcher) fn areas(&self) -> impl Iterator<Item = RegionRect> + use<> {
        let [cursor, request] = self.areas;
        [cursor.or(Some(RegionRect::WORLD)), request].into_iter().flatten()
    }

    /// Whether its live chunks may have changed since the last call.
    #[inline]
    pub(in crate::batcher) fn take_change(&mut self) -> bool {
        std::mem::take(&mut self.has_changed)
    }

    /// Moves a live area, and gives `revive` the chunks that have changed while they were not live.
    /// It lies around all the parts `on`, or around the last if forgotten regions would have to be
    /// sought too widely. The world has so many `viewers`.
    pub(super) fn focus(
        &mut self,
        focus: Focus,
        on: impl Iterator<Item = RegionRect> + Clone,
        (stamps, viewers): (&mut Stamps, usize),
        mut revive: impl FnMut(RegionPos, ChunkMask),
    ) {
        let fits =
            |area: &RegionRect| !self.chunks.has_forgotten() || area.area() <= MAX_SEARCHED_REGIONS;
        let whole = on.clone().reduce(RegionRect::union).map(with_reach).filter(fits);
        let Some(area) = whole.or_else(|| on.last().map(with_reach)) else { return };
        let before = self.areas;
        let old = self.areas[focus as usize].replace(area);
        if old == Some(area) || self.areas[Focus::Cursor as usize].is_none() {
            return;
        }
        let mut revive = |stamps: &Stamps, pos, held, since| {
            Some(stamps.changed_since(pos, held, since))
                .filter(|mask| !mask.is_empty())
                .map(|mask| revive(pos, mask))
        };
        for at in self.chunks.rows(old.unwrap_or(RegionRect::WORLD)).chain(self.chunks.rows(area)) {
            let entry = *self.chunks.entry_mut(at);
            self.chunks.entry_mut(at).stamp =
                match (entry.stamp, Self::is_live(self.areas, entry.pos())) {
                    (LIVE, false) => stamps.depart(viewers),
                    (LIVE, true) | (_, false) => continue,
                    (since, true) => {
                        revive(stamps, entry.pos(), self.chunks.mask_of(entry), since);
                        LIVE
                    }
                };
            self.has_changed = true;
        }

        let Some(since) = self.chunks.forgotten_stamp() else { return };
        *since = stamps.depart(viewers).min(*since);
        let since = *since;
        self.has_changed = true;
        if before[Focus::Cursor as usize].is_some() {
            for pos in area
                .iter()
                .filter(|&pos| !Self::is_live(before, pos) && self.chunks.is_forgotten(pos))
            {
                revive(stamps, pos, ChunkMask::FULL, since);
            }
        }
    }

    /// The chunks in `area`, by region, or `None` if they are too many to list.
    pub(super) fn chunks_within(&self, area: ChunkRect) -> Option<Vec<(RegionPos, ChunkMask)>> {
        self.chunks.within(area, MAX_HELD_REGIONS)
    }

    /// The tiles in `area`, or `None` if there are more than `limit`.
    pub(super) fn tiles_within(&self, area: RegionRect, limit: usize) -> Option<Vec<RegionPos>> {
        let blocks = self.tiles.within(stand_in(area), MAX_HELD_REGIONS)?.into_iter();
        let members =
            blocks.flat_map(|(block, mask)| mask.iter().map(move |index| block.chunk(index)));
        let region = |pos: ChunkPos| RegionPos::new(pos.x(), pos.y()).ok();
        let tiles: Vec<_> = members.filter_map(region).take(limit + 1).collect();
        (tiles.len() <= limit).then_some(tiles)
    }
}

fn with_reach(on: RegionRect) -> RegionRect {
    let (x, y, margin) = (on.min().x() - REACH, on.min().y() - REACH, MARGIN as u32);
    RegionRect::clipped(x, y, on.width() + margin, on.height() + margin).unwrap_or(on)
}

fn stand_in(area: RegionRect) -> ChunkRect {
    ChunkRect::new(area.min().x(), area.min().y(), area.width(), area.height()).expect(IN_RANGE)
}
