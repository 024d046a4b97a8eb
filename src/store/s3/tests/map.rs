//! The stored overview, against that of a store in memory with the same saves.

use std::sync::Arc;

use slatedb::WriteBatch;

use super::service::{Mood, Service};
use super::{bucket, main, runtime, worlds, writer};
use crate::canvas::{Chunk, Region, Rgb};
use crate::geometry::{RegionPos, RegionRect};
use crate::map::{Map, TilePos};
use crate::store::s3::keys::KeyKind;
use crate::store::{MemoryStore, RegionStore, RegionUpdate};

fn updates(side: u32, grey: u8) -> Vec<RegionUpdate> {
    let paint = |pos: RegionPos| {
        let mut region = Region::new(pos, Rgb::WHITE);
        (0..3).for_each(|index| region.set_chunk(&Chunk::filled(pos.chunk(index), Rgb([grey; 3]))));
        region.into()
    };
    RegionRect::new(0, 0, side, side).unwrap().iter().map(paint).collect()
}

fn save(stores: [&dyn RegionStore; 2], side: u32, grey: u8) {
    stores.iter().for_each(|store| store.save(&updates(side, grey)).unwrap());
}

fn tiles(store: &dyn RegionStore) -> [Vec<u8>; 3] {
    let tile = |zoom| TilePos::of(RegionPos::default(), zoom).unwrap();
    [10, 7, 4].map(|zoom| Map::new(main(), store).tile(tile(zoom)).unwrap())
}

/// The bytes that a new writer reads for its first tiles.
fn cost_of_first_tiles(service: &Arc<Service>, model: &MemoryStore) -> usize {
    let (store, before) = (writer(service), service.bytes_read());
    assert!(tiles(&store) == tiles(model));
    service.bytes_read() - before
}

#[test]
fn the_overview_is_stored_and_is_never_stale_after_a_crash_or_a_writer_that_ignores_it() {
    let (service, model) = (Arc::<Service>::default(), MemoryStore::new(Rgb::WHITE));
    let store = writer(&service);
    assert!(tiles(&store) == tiles(&model));
    save([&store, &model], 64, 0);
    store.close().unwrap();
    let making = cost_of_first_tiles(&service, &model);
    let reading = cost_of_first_tiles(&service, &model);
    assert!(3 * reading < making, "{reading} bytes, and {making} to make it");

    let store = writer(&service);
    for (side, grey) in [(3, 200), (9, 90)] {
        save([&store, &model], side, grey);
        assert!(tiles(&store) == tiles(&model));
        assert!(tiles(&*worlds(&service).reader(main()).unwrap()) == tiles(&model));
    }
    save([&store, &model], 5, 7);
    cost_of_first_tiles(&service.copy(), &model);
    store.close().unwrap();
    cost_of_first_tiles(&service, &model);

    save([&writer(&service), &model], 7, 130);
    cost_of_first_tiles(&service, &model);
    assert!(worlds(&service).verify(main(), |_| ()).unwrap().damage.is_empty());
}

#[test]
fn a_save_that_seemed_to_fail_shows_once_it_is_durable() {
    let (service, model) = (Arc::<Service>::default(), MemoryStore::new(Rgb::WHITE));
    let hasty = bucket(&service, std::time::Duration::from_secs(2));
    save([&writer(&service), &model], 32, 0);
    let store = hasty.writer(main(), Rgb::WHITE).unwrap();
    assert!(tiles(&store) == tiles(&model));
    service.set(Mood::Down);
    assert!(store.save(&updates(4, 99)).is_err());
    service.set(Mood::Well);
    super::eventually(|| store.save(&[]).is_ok());
    model.save(&updates(4, super::grey(&store, 0))).unwrap();
    assert!(tiles(&store) == tiles(&model));
}

#[test]
fn verify_finds_a_node_that_does_not_match_the_pixels() {
    let (service, mut batch) = (Arc::<Service>::default(), WriteBatch::new());
    let store = writer(&service);
    store.save(&updates(32, 0)).unwrap();
    store.overview().unwrap();
    batch.put(KeyKind::Node.key_at(5), [0, 0, 1, 2, 3]);
    runtime::run(store.writer().unwrap().save(batch, 0, Vec::new())).unwrap();
    let damage = worlds(&service).verify(main(), |_| ()).unwrap().damage;
    assert!(damage[0].to_string().contains("the map does not match"), "{damage:?}");
}
