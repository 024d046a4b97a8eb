//! A store's regions and tiles, as hooks show them to a visitor without rank.

use crate::batcher::hooks::ChunkHooks;
use crate::canvas::{LodTile, Region};
use crate::geometry::{RegionPos, RegionRect};
use crate::hook::{Coverage, Route, ViewerId};
use crate::store::{RegionStore, StoreError};

const VIEWER: ViewerId = ViewerId::HOST;
/// At most about 13 MB.
pub(super) const REGIONS_A_LOAD: usize = 64;
const TILES_A_LOAD: usize = 1024;

pub(super) struct Shown<'a> {
    pub(super) store: &'a dyn RegionStore,
    hooks: ChunkHooks,
}

impl<'a> Shown<'a> {
    pub(super) fn new(store: &'a dyn RegionStore, hooks: ChunkHooks) -> Self {
        Self { store, hooks }
    }

    pub(super) fn coverage(&self, area: RegionRect) -> Coverage {
        match self.hooks.coverage(VIEWER, area) {
            Coverage::Mixed if area.area() == 1 && !self.hooks.covers(VIEWER, area.min()) => {
                Coverage::Untouched
            }
            coverage => coverage,
        }
    }

    /// Visits those of the regions that may not be blank.
    pub(super) fn regions(
        &mut self,
        mut positions: Vec<RegionPos>,
        mut visit: impl FnMut(&Region),
    ) -> Result<(), StoreError> {
        positions.retain(|&pos| self.coverage(pos.into()) != Coverage::Hidden);
        let background = self.store.background();
        for batch in positions.chunks(REGIONS_A_LOAD) {
            for (&pos, stored) in batch.iter().zip(self.store.load_regions(batch)) {
                match (self.hooks.select(VIEWER, pos, Route::Batched), stored?) {
                    (Some(hooks), stored) => {
                        visit(
                            &hooks.region(&stored.unwrap_or_else(|| Region::new(pos, background))),
                        );
                    }
                    (None, stored) => stored.iter().for_each(&mut visit),
                }
            }
        }
        Ok(())
    }

    /// Visits the tiles of those of the regions that may not be blank.
    pub(super) fn tiles(
        &mut self,
        positions: impl IntoIterator<Item = RegionPos>,
        mut visit: impl FnMut(RegionPos, &LodTile),
    ) -> Result<(), StoreError> {
        let (mut untouched, mut covered) = (Vec::new(), Vec::new());
        for pos in positions {
            match self.coverage(pos.into()) {
                Coverage::Untouched => untouched.push(pos),
                Coverage::Hidden => {}
                Coverage::Mixed => covered.push(pos),
            }
        }
        for batch in untouched.chunks(TILES_A_LOAD) {
            for (&pos, stored) in batch.iter().zip(self.store.load_tiles(batch)) {
                stored?.iter().for_each(|tile| visit(pos, tile));
            }
        }
        for batch in covered.chunks(REGIONS_A_LOAD) {
            for (&pos, stored) in batch.iter().zip(self.store.load_regions(batch)) {
                let region = stored?.unwrap_or_else(|| Region::new(pos, self.store.background()));
                let hooks = self.hooks.select(VIEWER, pos, Route::Tile);
                visit(pos, &hooks.map_or_else(|| region.tile(), |hooks| hooks.tile(&region)));
            }
        }
        Ok(())
    }
}
