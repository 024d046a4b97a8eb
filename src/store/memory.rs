use std::collections::HashMap;

use parking_lot::RwLock;

use super::{Loaded, Metadata, RegionStore, RegionUpdate, StoreError};
use crate::canvas::{LodTile, Region, Rgb};
use crate::geometry::RegionPos;

/// A world that lasts as long as the process: for tests, and for canvases that need no keeping.
#[derive(Debug)]
pub struct MemoryStore {
    background: Rgb,
    regions: RwLock<HashMap<RegionPos, Region>>,
    /// `None` until anything has been saved.
    metadata: RwLock<Option<Metadata>>,
}

impl MemoryStore {
    /// An empty world.
    pub fn new(background: Rgb) -> Self {
        Self { background, regions: RwLock::default(), metadata: RwLock::default() }
    }

    fn load<T>(&self, positions: &[RegionPos], take: impl Fn(&Region) -> T) -> Vec<Loaded<T>> {
        let regions = self.regions.read();
        positions.iter().map(|pos| Ok(regions.get(pos).map(&take))).collect()
    }
}

impl RegionStore for MemoryStore {
    fn background(&self) -> Rgb {
        self.background
    }

    fn load_regions(&self, positions: &[RegionPos]) -> Vec<Loaded<Region>> {
        self.load(positions, Region::clone)
    }

    fn load_tiles(&self, positions: &[RegionPos]) -> Vec<Loaded<LodTile>> {
        self.load(positions, Region::tile)
    }

    fn save(&self, updates: &[RegionUpdate]) -> Result<(), StoreError> {
        let regions: Vec<_> = updates
            .iter()
            .map(|update| {
                let mut region = update.region.clone();
                region.rebuild();
                (region.pos(), region)
            })
            .collect();
        self.regions.write().extend(regions);
        self.metadata.write().get_or_insert_default();
        Ok(())
    }

    fn list_regions(&self) -> Result<Vec<RegionPos>, StoreError> {
        Ok(self.regions.read().keys().copied().collect())
    }

    fn is_new(&self) -> Result<bool, StoreError> {
        Ok(self.metadata.read().is_none())
    }

    fn metadata(&self) -> Result<Metadata, StoreError> {
        Ok(self.metadata.read().clone().unwrap_or_default())
    }

    fn save_metadata(&self, metadata: &Metadata) -> Result<(), StoreError> {
        *self.metadata.write() = Some(metadata.clone());
        Ok(())
    }
}
