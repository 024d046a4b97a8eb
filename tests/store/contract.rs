//! The contract suite, over every local store.

use std::collections::HashMap;
use std::sync::Arc;

use chunkwire::store::{Loaded, MemoryStore, RegionUpdate, StoreError, Worlds, contract};
use chunkwire::{LodTile, Region, RegionPos, RegionStore, Rgb};

#[test]
fn the_memory_store_keeps_the_contract() {
    let mut stores = HashMap::new();
    contract::check(|name, background| {
        stores.entry(name).or_insert_with(|| Arc::new(MemoryStore::new(background))).clone()
    });
}

#[test]
fn the_mmap_store_keeps_the_contract() {
    let data = tempfile::tempdir().unwrap();
    let worlds = Worlds::open(data.path().join("not/there/yet")).unwrap();
    contract::check(|name, background| worlds.writer(name, background).unwrap());
}

/// Has only the methods that are required.
struct Minimal(MemoryStore);

impl RegionStore for Minimal {
    fn background(&self) -> Rgb {
        self.0.background()
    }

    fn load_regions(&self, positions: &[RegionPos]) -> Vec<Loaded<Region>> {
        self.0.load_regions(positions)
    }

    fn load_tiles(&self, positions: &[RegionPos]) -> Vec<Loaded<LodTile>> {
        self.0.load_tiles(positions)
    }

    fn save(&self, updates: &[RegionUpdate]) -> Result<(), StoreError> {
        self.0.save(updates)
    }

    fn list_regions(&self) -> Result<Vec<RegionPos>, StoreError> {
        self.0.list_regions()
    }
}

#[test]
fn a_store_without_metadata_keeps_the_contract() {
    let mut stores = HashMap::new();
    contract::check(|name, background| {
        let new = || Arc::new(Minimal(MemoryStore::new(background)));
        stores.entry(name).or_insert_with(new).clone()
    });
}
