//! History in a bucket, and the descriptor that keeps the first release away from it.

use super::service::Mood;
use super::*;
use crate::store::history::Selection;

pub(super) fn recording(service: &Arc<Service>) -> S3Store {
    let store = writer(service);
    store.history().unwrap().keep(None).unwrap();
    store
}

/// The greys that the first pixel of region 0 has been given.
pub(super) fn greys(store: &dyn RegionStore) -> Vec<u8> {
    let selection = Selection::default().area(crate::PixelPos::default());
    let timeline = store.history().unwrap().timeline().unwrap();
    timeline.entries(&selection).map(|entry| entry.unwrap().color.0[0]).collect()
}

fn descriptor(service: &Service) -> serde_json::Value {
    serde_json::from_slice(&service.objects("world.json").pop_first().unwrap().1).unwrap()
}

fn everything() -> Selection {
    Selection::default().since(std::time::UNIX_EPOCH)
}

#[test]
fn a_world_has_format_2_for_as_long_as_it_has_history_or_metadata() {
    let service = Arc::default();
    paint(&writer(&service), 0, 1).unwrap();
    let (plain, store) = (descriptor(&service), recording(&service));
    assert_eq!(descriptor(&service), plain);
    paint(&store, 0, 2).unwrap();
    for metadata in [locked("a"), Metadata::default(), locked("b")] {
        store.save_metadata(&metadata).unwrap();
        assert_eq!(descriptor(&service)["features"], serde_json::json!(["metadata", "history"]));
    }
    let store = writer(&service);
    paint(&store, 0, 3).unwrap();
    assert_eq!(greys(&*worlds(&service).reader(main()).unwrap()), [2, 3]);
    store.history().unwrap().clear().unwrap();
    assert_eq!(descriptor(&service)["features"], serde_json::json!(["metadata"]));
    assert_eq!(writer(&service).metadata().unwrap(), locked("b"));
    writer(&service).save_metadata(&Metadata::default()).unwrap();
    assert_eq!(descriptor(&service), plain);
}

#[test]
fn a_clearing_that_failed_at_the_descriptor_is_finished_by_the_next_save() {
    let service = Arc::default();
    let (store, live) = (recording(&service), Arc::clone(&service));
    paint(&store, 0, 1).unwrap();
    service.after_write("/wal/", move || live.set(Mood::ReadOnly));
    assert_eq!(kind(store.history().unwrap().clear()), Some(StoreErrorKind::Io));
    assert_eq!(descriptor(&service)["format"], 2);
    service.set(Mood::Well);
    paint(&store, 0, 2).unwrap();
    assert_eq!(descriptor(&service)["format"], 1);
    assert_eq!(grey(&writer(&service), 0), 2);
}

#[test]
fn a_writer_that_dies_after_any_write_leaves_history_and_pixels_agreed() {
    fn note_writes(service: &Arc<Service>, copies: std::sync::mpsc::Sender<Arc<Service>>) {
        let live = Arc::clone(service);
        service.after_write("/wal/", move || {
            _ = copies.send(live.copy()).map(|()| note_writes(&live, copies));
        });
    }
    let (service, (send, copies)) = (Arc::default(), std::sync::mpsc::channel());
    paint(&writer(&service), 0, 1).unwrap();
    let store = recording(&service);
    note_writes(&service, send);
    (2..4).for_each(|shade| paint(&store, 0, shade).unwrap());
    store.history().unwrap().rollback(&everything(), |_| ()).unwrap();
    let outcomes = Vec::from_iter(copies.try_iter()).into_iter().map(|left| {
        assert_eq!(descriptor(&left)["format"], 2);
        assert!(worlds(&left).verify(main(), |_| ()).unwrap().damage.is_empty());
        let store = writer(&left);
        let finished = store.history().unwrap().finish_rollbacks(|_| ()).unwrap();
        assert_eq!(greys(&store).last(), Some(&grey(&store, 0)));
        (greys(&store), finished.len())
    });
    let whole = || vec![2, 3, 1];
    let expected = [(vec![2], 0), (vec![2, 3], 0), (whole(), 1), (whole(), 1), (whole(), 0)];
    assert_eq!(Vec::from_iter(outcomes), expected);
}

#[test]
fn a_save_that_timed_out_and_arrived_is_recorded_once() {
    let service = Arc::default();
    paint(&recording(&service), 0, 1).unwrap();
    let store = bucket(&service, Duration::from_secs(1)).writer(main(), Rgb::WHITE).unwrap();
    eventually(|| paint(&store, 0, 2).is_ok());
    service.set(Mood::Down);
    assert_eq!(kind(paint(&store, 0, 3)), Some(StoreErrorKind::Io));
    service.set(Mood::Well);
    eventually(|| paint(&store, 0, 4).is_ok());
    assert_eq!(greys(&writer(&service)), [1, 2, 3, 4]);
    eventually(|| paint(&store, 0, 5).unwrap_err().kind() == StoreErrorKind::Fenced);
    assert_eq!(greys(&writer(&service)), [1, 2, 3, 4]);
}

#[test]
fn backups_and_renames_carry_history_in_every_direction() {
    let (services, folder) = ([(); 3].map(|()| Arc::default()), tempfile::tempdir().unwrap());
    let store = recording(&services[0]);
    (1..4).for_each(|shade| paint(&store, 0, shade).unwrap());
    let [first, second, last] = services.each_ref().map(worlds);
    let [down, beside] = ["a", "b"].map(|name| Worlds::open(folder.path().join(name)).unwrap());
    for pair in [first, second, down, beside, last.clone()].windows(2) {
        pair[0].backup(main(), &pair[1], |_| ()).unwrap();
        assert_eq!(greys(&*pair[1].reader(main()).unwrap()), [1, 2, 3]);
    }
    last.rename(main(), "other".parse().unwrap()).unwrap();
    let store = last.writer("other".parse().unwrap(), Rgb::WHITE).unwrap();
    paint(&*store, 0, 4).unwrap();
    assert_eq!(greys(&*store), [1, 2, 3, 4]);
}
