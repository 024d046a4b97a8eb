//! The contract suite, over every local store.

use std::collections::HashMap;
use std::sync::Arc;

use chunkwire::store::{MemoryStore, Worlds, contract};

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
