//! What a viewer may hold, so that resending an area costs no more than it has seen of it.

use crate::batcher::Map;
use crate::geometry::{ChunkMask, ChunkPos, ChunkRect, RegionPos, RegionRect};

/// As many as fit in a table of 4,096 slots.
const MAX_REGIONS: usize = 3_584;

/// A set of chunks. Past its limit it forgets the details, and stands for all chunks.
pub(super) struct SeenChunks(Option<Map<RegionPos, ChunkMask>>);

impl Default for SeenChunks {
    fn default() -> Self {
        Self(Some(Map::default()))
    }
}

impl SeenChunks {
    pub(super) fn add(&mut self, pos: RegionPos, mask: ChunkMask) {
        match &mut self.0 {
            Some(masks) if masks.len() < MAX_REGIONS => *masks.entry(pos).or_default() |= mask,
            _ => self.0 = None,
        }
    }

    /// The members in `area`, by region, or `None` if they are too many to list.
    pub(super) fn within(&self, area: ChunkRect) -> Option<Vec<(RegionPos, ChunkMask)>> {
        let regions = area.regions();
        let mut found: Vec<_> = match &self.0 {
            Some(masks) => masks
                .iter()
                .map(|(&pos, &mask)| (pos, mask))
                .filter(|&(pos, _)| regions.contains(pos))
                .collect(),
            None if regions.area() > MAX_REGIONS as u64 => return None,
            None => regions.iter().map(|pos| (pos, ChunkMask::FULL)).collect(),
        };
        found.retain_mut(|(pos, mask)| {
            *mask = mask.iter().filter(|&index| area.contains(pos.chunk(index))).collect();
            !mask.is_empty()
        });
        found.sort_unstable_by_key(|&(pos, _)| pos);
        Some(found)
    }
}

/// A set of tiles, kept as the chunks that have their coordinates, at one bit each.
#[derive(Default)]
pub(super) struct SeenTiles(SeenChunks);

const IN_RANGE: &str = "region coordinates are chunk coordinates too";

impl SeenTiles {
    pub(super) fn add(&mut self, pos: RegionPos) {
        let stand_in = ChunkPos::new(pos.x(), pos.y()).expect(IN_RANGE);
        self.0.add(stand_in.region(), ChunkMask::from(stand_in.index()));
    }

    /// The members in `area`, or `None` if there are more than `limit`.
    pub(super) fn within(&self, area: RegionRect, limit: usize) -> Option<Vec<RegionPos>> {
        let stand_in = ChunkRect::new(area.min().x(), area.min().y(), area.width(), area.height())
            .expect(IN_RANGE);
        let members = self
            .0
            .within(stand_in)?
            .into_iter()
            .flat_map(|(block, mask)| mask.iter().map(move |index| block.chunk(index)));
        let tiles: Vec<_> = members
            .filter_map(|pos| RegionPos::new(pos.x(), pos.y()).ok())
            .take(limit + 1)
            .collect();
        (tiles.len() <= limit).then_some(tiles)
    }
}
