//! Turning requests into wants.

use super::viewer::{Focus, Readiness};
use super::{Batcher, Map, RequestError};
use crate::codec::MAX_LOD_REQUEST_REGIONS;
use crate::geometry::{ChunkMask, ChunkPos, RegionPos, RegionRect};
use crate::hook::ViewerId;

impl Batcher {
    /// Takes a request for one chunk. A viewer that has made no batch request gets only 0x02.
    ///
    /// # Errors
    /// If the viewer awaits too much already, or is unknown.
    pub fn handle_chunk_request(
        &mut self,
        viewer: ViewerId,
        pos: ChunkPos,
    ) -> Result<(), RequestError> {
        self.want_chunks(viewer, &[(pos.region(), ChunkMask::from(pos.index()))], false)
    }

    /// Takes a batch request. From now on, the viewer's chunks travel in 0x0B.
    ///
    /// # Errors
    /// If the viewer awaits too much already, or is unknown.
    pub fn handle_batch_request(
        &mut self,
        viewer: ViewerId,
        chunks: impl IntoIterator<Item = ChunkPos>,
    ) -> Result<(), RequestError> {
        self.want_chunks(viewer, &group(chunks.into_iter()), true)
    }

    /// Takes a request for the tiles of `area`.
    ///
    /// # Errors
    /// If the viewer awaits too much already, or is unknown, or if the area has more than 1,024
    /// regions.
    pub fn handle_lod_request(
        &mut self,
        viewer: ViewerId,
        area: RegionRect,
    ) -> Result<(), RequestError> {
        if area.area() > MAX_LOD_REQUEST_REGIONS as u64 {
            return Err(RequestError::TooLarge);
        }
        let state = self.viewers.get_mut(viewer).ok_or(RequestError::UnknownViewer)?;
        state.admit_tiles(area, &self.config)?;
        state.want_tiles(area, |pos| self.counters.count_lookup(self.cache.get(pos).is_some()));
        self.focus(viewer, Focus::Request, [area].into_iter());
        self.note_holdings(viewer);
        Ok(())
    }

    fn want_chunks(
        &mut self,
        viewer: ViewerId,
        masks: &[(RegionPos, ChunkMask)],
        batched: bool,
    ) -> Result<(), RequestError> {
        let state = self.viewers.get_mut(viewer).ok_or(RequestError::UnknownViewer)?;
        state.admit_chunks(masks, &self.config)?;
        // This comes first, since only what the viewer held before can be out of date.
        self.focus(viewer, Focus::Request, masks.iter().map(|&(pos, _)| pos.into()));
        if let Some(state) = self.viewers.get_mut(viewer) {
            state.want_chunks(masks, batched, |pos| {
                self.counters.count_lookup(self.cache.region(pos).is_some())
            });
        }
        self.note_holdings(viewer);
        Ok(())
    }
}

impl super::Stats {
    fn count_lookup(&mut self, cached: bool) -> Readiness {
        self.cache_hits += u64::from(cached);
        self.cache_misses += u64::from(!cached);
        if cached { Readiness::Ready } else { Readiness::Cold }
    }
}

/// Gathers chunks into a mask for each region, in the order first named.
#[inline]
fn group(chunks: impl Iterator<Item = ChunkPos>) -> Vec<(RegionPos, ChunkMask)> {
    let mut groups: Vec<(RegionPos, ChunkMask)> = Vec::with_capacity(32);
    // Clients ask in rings, which hop between regions. Any 8 x 8 regions fit in this memo of places
    // without a clash, so a view costs no hash at all.
    let mut memo = [usize::MAX; 64];
    let mut displaced = Map::<RegionPos, usize>::default();
    chunks.for_each(|chunk| {
        let pos = chunk.region();
        let slot = &mut memo[((pos.y() & 7) << 3 | pos.x() & 7) as usize];
        match groups.get_mut(*slot) {
            Some((known, mask)) if *known == pos => mask.insert(chunk.index()),
            _ => *slot = insert_slowly(chunk, *slot, &mut groups, &mut displaced),
        }
    });
    groups
}

/// Gives the place of the chunk's group, which takes over the slot that holds `old`.
#[cold]
fn insert_slowly(
    chunk: ChunkPos,
    old: usize,
    groups: &mut Vec<(RegionPos, ChunkMask)>,
    displaced: &mut Map<RegionPos, usize>,
) -> usize {
    displaced.extend(groups.get(old).map(|&(pos, _)| (pos, old)));
    let place = displaced.get(&chunk.region()).copied().unwrap_or_else(|| {
        groups.push((chunk.region(), ChunkMask::EMPTY));
        groups.len() - 1
    });
    groups[place].1.insert(chunk.index());
    place
}
