//! Creating and finding worlds, and what their upkeep and their reads cost.

use super::*;
use crate::geometry::RegionRect;
use crate::pattern;
use crate::store::RegionUpdate;

#[test]
fn a_visit_to_a_world_that_does_not_exist_is_one_read() {
    let service = Arc::default();
    let worlds = worlds(&service);
    let before = service.requests();
    let store = worlds.writer(main(), Rgb::WHITE).unwrap();
    assert_eq!(grey(&*store, 0), 255);
    store.close().unwrap();
    assert_eq!(service.requests() - before, 1);
    assert!(service.objects("").is_empty());
}

#[test]
fn a_created_world_appears_only_when_published_and_other_attempts_leave_nothing() {
    let service = Arc::default();
    let worlds = worlds(&service);
    let [dropped, killed, late, first] = [1, 2, 3, 4].map(|grey| {
        let world = worlds.create(main(), Rgb::WHITE).unwrap();
        paint(&*world.store(), 0, grey).unwrap();
        world
    });
    drop(dropped);
    killed.store().close().unwrap();
    std::mem::forget(killed);
    late.store().close().unwrap();
    assert_eq!(service.objects("probe").len(), 3);
    assert_eq!(worlds.list().unwrap(), []);
    first.publish().unwrap();
    assert!(late.publish().unwrap_err().to_string().contains("exists already"));
    assert!(worlds.create(main(), Rgb::WHITE).is_err());
    assert_eq!(service.objects("probe").len(), 1);
    assert_eq!(grey(&writer(&service), 0), 4);
}

fn new_tables(store: &S3Store) -> usize {
    let writer = store.writer().unwrap();
    let db = store.run(async move { writer.db().await }).unwrap().unwrap();
    db.manifest().l0().len()
}

#[test]
fn a_world_that_is_only_ever_open_briefly_is_still_merged() {
    let service = Arc::default();
    for x in 0..12 {
        let store = writer(&service);
        paint(&store, x, x as u8).unwrap();
        assert!(new_tables(&store) <= 6);
    }
    let store = writer(&service);
    (0..12).for_each(|x| assert_eq!(grey(&store, x), x as u8));
}

#[test]
fn many_saves_do_not_leave_a_long_log() {
    let store = writer(&Arc::default());
    (0..520).for_each(|save| paint(&store, 0, save as u8).unwrap());
    eventually(|| new_tables(&store) == 1);
}

#[test]
fn many_visits_do_not_leave_a_long_log() {
    let service = Arc::default();
    paint(&writer(&service), 0, 1).unwrap();
    (0..100).for_each(|_| writer(&service).close().unwrap());
    let before = service.requests();
    let reader = worlds(&service).reader(main()).unwrap();
    assert!(service.requests() - before < 60, "{} requests", service.requests() - before);
    assert_eq!(grey(&*reader, 0), 1);
}

#[test]
fn tiles_are_read_in_few_requests_and_without_pixels() {
    let service = Arc::default();
    let positions: Vec<_> = RegionRect::new(-8, -8, 16, 16).unwrap().iter().collect();
    let update = |&pos: &RegionPos| {
        let mut region = Region::new(pos, Rgb::WHITE);
        (0..32).for_each(|index| region.set_chunk(&pattern::noise(pos.chunk(index), 0)));
        RegionUpdate::from(region)
    };
    writer(&service).save(&positions.iter().map(update).collect::<Vec<_>>()).unwrap();
    let reader = worlds(&service).reader(main()).unwrap();
    let before = (service.requests(), service.bytes_read());
    assert!(reader.load_tiles(&positions).into_iter().all(|tile| tile.unwrap().is_some()));
    let (requests, bytes) = (service.requests() - before.0, service.bytes_read() - before.1);
    // The pixels take 6 MB.
    assert!(requests <= 10 && bytes < 300_000, "{requests} requests read {bytes} bytes");
}
