//! Gaps in the log, with and without a lost save.

use super::service::Mood;
use super::*;

/// A world of `saves` regions, all in the log of a writer that died.
fn abandoned(saves: i32) -> Arc<Service> {
    let service = Arc::default();
    let store = writer(&service);
    (0..saves).for_each(|x| paint(&store, x, 1).unwrap());
    service.copy()
}

fn log(service: &Service) -> Vec<String> {
    service.objects("/wal/").into_keys().collect()
}

/// Adds a fence after `skipped` free ids. So does an opening that takes conflicts for objects.
fn add_fence(service: &Service, skipped: u64) {
    let last = log(service).pop().unwrap();
    let (folder, name) = last.rsplit_once('/').unwrap();
    let id = name[..20].parse::<u64>().unwrap() + 1 + skipped;
    service.write(&format!("{folder}/{id:020}.sst"), Vec::new());
}

fn assert_whole(service: &Arc<Service>, regions: i32) {
    let expected: Vec<_> = (0..regions).map(at).collect();
    service.set(Mood::ReadOnly);
    assert_eq!(worlds(service).reader(main()).unwrap().list_regions().unwrap(), expected);
    assert_eq!(worlds(service).verify(main(), |_| ()).unwrap().damage.len(), 0);
    service.set(Mood::Well);
    let store = writer(service);
    assert_eq!(store.list_regions().unwrap(), expected);
    paint(&store, regions, 2).unwrap();
    let reopened = writer(&service.copy());
    assert_eq!([grey(&reopened, regions - 1), grey(&reopened, regions)], [1, 2]);
}

fn assert_lost(service: &Arc<Service>, lost: &str) {
    let worlds = worlds(service);
    for error in [worlds.reader(main()).err(), worlds.writer(main(), Rgb::WHITE).err()] {
        let error = error.expect("it opened");
        assert!(
            error.kind() == StoreErrorKind::Damaged && error.to_string().contains(lost),
            "{error}"
        );
    }
}

#[test]
fn the_gap_that_a_conflict_left_is_passed() {
    for (saves, skipped) in [(1, 1), (2, 1), (3, 1), (4, 2)] {
        let service = abandoned(saves);
        add_fence(&service, skipped);
        assert_whole(&service, saves);
    }
    let service = Arc::default();
    paint(&writer(&service), 0, 1).unwrap();
    add_fence(&service, 1);
    assert_whole(&service, 1);
}

#[test]
fn a_writer_that_was_paused_cannot_save_into_the_gap() {
    let service = Arc::default();
    let paused = writer(&service);
    paint(&paused, 0, 1).unwrap();
    add_fence(&service, 1);
    let _new = writer(&service);
    assert_eq!(kind(paint(&paused, 0, 99)), Some(StoreErrorKind::Fenced));
}

#[test]
fn of_all_the_objects_before_a_save_only_fences_may_be_missing() {
    let service = abandoned(2);
    let store = writer(&service);
    (2..4).for_each(|x| paint(&store, x, 1).unwrap());
    let mut objects = service.objects("/wal/");
    objects.pop_last();
    assert_eq!(
        objects.values().map(|it| it.is_empty()).collect::<Vec<_>>(),
        [true, false, false, true, false]
    );
    for (path, bytes) in objects {
        let service = service.copy();
        service.remove(&path);
        match bytes.is_empty() {
            true => assert_whole(&service, 4),
            false => assert_lost(&service, &path),
        }
    }
}

#[test]
fn a_gap_that_no_conflict_explains_is_damage() {
    let service = abandoned(2);
    let lost = log(&service).pop().unwrap();
    (0..2).for_each(|_| add_fence(&service, 0));
    service.remove(&lost);
    assert_lost(&service, &lost);

    let service = abandoned(2);
    add_fence(&service, 1 << 40);
    assert_lost(&service, "missing from the log");
}
