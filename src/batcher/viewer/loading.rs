//! A viewer's wants on their way from the store.

use super::Viewer;
use super::line::{Line, Readiness};
use crate::batcher::cache::Cache;
use crate::batcher::loads::{Load, LoadKind, Loads};
use crate::geometry::{ChunkMask, RegionPos};

/// Loading further ahead of a viewer's socket than this many full jobs would only churn the cache.
const JOBS_AHEAD: usize = 2;

impl Viewer {
    #[inline]
    pub(in crate::batcher) fn needs_load(&self) -> bool {
        let cold = Readiness::Cold;
        self.chunks.line().has(cold) || self.stale.line().has(cold) || self.tiles.has(cold)
    }

    pub(in crate::batcher) fn awaits(&self, kind: LoadKind, pos: RegionPos) -> bool {
        self.tiles.get(pos).is_some()
            || kind == LoadKind::Pixels
                && self.chunks.line().get(pos).or(self.stale.line().get(pos)).is_some()
    }

    /// Fills a load with its cold wants, which leaves it empty if there are none. Also says whether
    /// some turned out to be cached. Where `needs_pixels`, a tile is made from the pixels.
    pub(in crate::batcher) fn plan_load(
        &mut self,
        loads: &mut Loads,
        cache: &Cache,
        needs_pixels: impl Fn(RegionPos) -> bool,
    ) -> (Load, bool) {
        let mut warmed = false;
        loop {
            let cold_tile = self.tiles.first(Readiness::Cold);
            // A hook may have stopped covering a tile that was cached all along.
            if let Some(pos) =
                cold_tile.filter(|&pos| !needs_pixels(pos) && cache.get(pos).is_some())
            {
                warmed |= self.tiles.set_stage(pos, Readiness::Ready);
                continue;
            }
            let mut load = loads.begin(LoadKind::Tile, Some(self.id));
            fill(loads, &mut load, &mut self.tiles, |pos| {
                !needs_pixels(pos) && cache.get(pos).is_none()
            });
            if load.is_empty() {
                load = loads.begin(LoadKind::Pixels, Some(self.id));
                fill(loads, &mut load, &mut self.tiles, &needs_pixels);
                fill(loads, &mut load, self.chunks.line_mut(), |_| true);
                fill(loads, &mut load, self.stale.line_mut(), |_| true);
            }
            if !load.is_empty() || self.tiles.first(Readiness::Cold) == cold_tile {
                return (load, warmed);
            }
        }
    }

    /// Notes that regions or their tiles have loaded, and returns whether it wanted any.
    #[inline]
    pub(in crate::batcher) fn arrive(&mut self, kind: LoadKind, regions: &[RegionPos]) -> bool {
        self.tiles.arrive(regions)
            | (kind == LoadKind::Pixels
                && self.chunks.line_mut().arrive(regions) | self.stale.line_mut().arrive(regions))
    }

    /// Stops awaiting what could not be loaded, and returns whether it has lost anything by that.
    /// A tile may still be had from the other kind of load, unless `is_hooked` decides otherwise.
    pub(in crate::batcher) fn give_up(
        &mut self,
        kind: LoadKind,
        pos: RegionPos,
        is_hooked: impl FnOnce() -> bool,
    ) -> bool {
        let pixels = kind == LoadKind::Pixels;
        let lost_chunks =
            pixels && self.chunks.remove(pos, ChunkMask::FULL) | self.stale.give_up(pos);
        let lost_tile = self.tiles.set_stage(pos, Readiness::Ready) && pixels == is_hooked();
        if lost_tile {
            self.tiles.remove(pos);
        }
        lost_chunks || lost_tile
    }
}

/// Moves cold wants into `load` until it is full, for as long as they `belong` there.
fn fill<T: Copy + Default>(
    loads: &mut Loads,
    load: &mut Load,
    line: &mut Line<T>,
    belong: impl Fn(RegionPos) -> bool,
) {
    while load.has_room()
        && line.ready_len() < JOBS_AHEAD * load.kind().most_per_job()
        && let Some(pos) = line.first(Readiness::Cold).filter(|&pos| belong(pos))
    {
        line.set_stage(pos, Readiness::Loading);
        loads.claim(load, pos);
    }
}
