//! Where all cursors are, by region.

use foldhash::HashMap;

use crate::codec::{Cursor, CursorUpdate};
use crate::geometry::{ChunkPos, RegionPos};

#[derive(Clone, Copy)]
pub(super) struct Spot {
    pub(super) update: CursorUpdate,
    /// The index of its chunk.
    pub(super) chunk: u8,
    /// The tick at which it came here.
    pub(super) since: u64,
}

#[derive(Default)]
pub(super) struct Spots {
    regions: HashMap<RegionPos, Vec<Spot>>,
    places: HashMap<u32, (RegionPos, usize)>,
}

/// The chunk under a cursor, which is in sixteenths of a pixel, or the nearest in the world.
#[inline]
pub(super) fn chunk_under(cursor: Cursor) -> ChunkPos {
    let [x, y] = [cursor.x, cursor.y].map(|at| (at >> 8).clamp(ChunkPos::MIN, ChunkPos::MAX));
    ChunkPos::new(x, y).expect("it was clamped")
}

impl Spots {
    #[inline]
    pub(super) fn of(&self, region: RegionPos) -> &[Spot] {
        self.regions.get(&region).map_or(&[], Vec::as_slice)
    }

    pub(super) fn regions(&self) -> impl Iterator<Item = RegionPos> {
        self.regions.keys().copied()
    }

    pub(super) fn cursor(&self, player: u32) -> Option<Cursor> {
        self.places.get(&player).map(|(region, at)| self.regions[region][*at].update.cursor)
    }

    /// Places a cursor, and returns the chunk where it was.
    pub(super) fn set(&mut self, update: CursorUpdate, tick: u64) -> Option<ChunkPos> {
        let (old, chunk) = (self.remove(update.player), chunk_under(update.cursor));
        let spots = self.regions.entry(chunk.region()).or_default();
        self.places.insert(update.player, (chunk.region(), spots.len()));
        spots.push(Spot { update, chunk: chunk.index(), since: tick });
        old
    }

    /// Returns the chunk where it was.
    pub(super) fn remove(&mut self, player: u32) -> Option<ChunkPos> {
        let (region, at) = self.places.remove(&player)?;
        let spots = self.regions.get_mut(&region)?;
        let chunk = region.chunk(spots.swap_remove(at).chunk);
        if let Some(moved) = spots.get(at) {
            self.places.insert(moved.update.player, (region, at));
        }
        if spots.is_empty() {
            self.regions.remove(&region);
        } else if spots.capacity() > 16 * spots.len() {
            spots.shrink_to(2 * spots.len());
        }
        Some(chunk)
    }
}
