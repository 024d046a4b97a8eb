//! What the store makes of conflicts and refusals, as they come over HTTP.

use std::sync::Arc;
use std::time::{Duration, Instant};

use chunkwire::store::{StoreError, StoreErrorKind, Worlds};
use chunkwire::{Chunk, Region, RegionStore, Rgb, WorldName};

use crate::mock::Mock;
use crate::site::spot;

/// A call that waits this out has not named its cause soon.
const TIMEOUT: Duration = Duration::from_secs(120);

fn main() -> WorldName {
    "main".parse().unwrap()
}

fn worlds(mock: &Mock) -> Worlds {
    Worlds::open_s3(&mock.site.url, &mock.site.config().timeout(TIMEOUT)).unwrap()
}

fn writer(mock: &Mock) -> Arc<dyn RegionStore> {
    worlds(mock).writer(main(), Rgb::WHITE).unwrap()
}

fn paint(store: &dyn RegionStore, number: u8, grey: u8) -> Result<(), StoreError> {
    let mut region = Region::new(spot(number).region(), Rgb::WHITE);
    region.set_chunk(&Chunk::filled(spot(number), Rgb([grey; 3])));
    store.save(&[region.into()])
}

fn grey(store: &dyn RegionStore, number: u8) -> Result<u8, StoreError> {
    Ok(store.region(spot(number).region())?.chunk(0).decode().pixel(0).0[0])
}

#[track_caller]
fn assert_names<T>(cause: &str, call: impl FnOnce() -> Result<T, StoreError>) -> StoreErrorKind {
    let start = Instant::now();
    let error = call().err().expect("it worked");
    assert!(error.to_string().contains(cause) && start.elapsed() < TIMEOUT, "{error}");
    error.kind()
}

fn eventually(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + TIMEOUT;
    while !holds() {
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn a_conflict_on_any_conditional_write_is_tried_again() {
    for part in ["/wal/", "/manifest/", "/probe", "/world.json"] {
        let mock = Mock::start();
        let in_conflict = |applies: bool, step: &mut dyn FnMut()| {
            mock.with(|state| state.conflicts = (if applies { 2 } else { 0 }, part));
            step();
            assert_eq!(mock.with(|state| state.conflicts.0), 0, "{part} was not written");
        };
        let mut store = writer(&mock);
        in_conflict(true, &mut || paint(&*store, 0, 1).unwrap());
        in_conflict(part == "/wal/", &mut || paint(&*store, 1, 2).unwrap());
        in_conflict(part == "/manifest/", &mut || store.close().unwrap());
        in_conflict(part != "/world.json", &mut || store = writer(&mock));
        paint(&*store, 2, 3).unwrap();
        let reader = worlds(&mock).reader(main()).unwrap();
        assert_eq!([0, 1, 2].map(|number| grey(&*reader, number).unwrap()), [1, 2, 3], "{part}");
    }
}

#[test]
fn a_conflict_that_lasts_fences_nobody_but_a_takeover_does() {
    let mock = Mock::start();
    let store = writer(&mock);
    paint(&*store, 0, 1).unwrap();
    // This outlasts the retries of the client and of object_store.
    mock.with(|state| state.conflicts = (14, "/wal/"));
    paint(&*store, 0, 2).unwrap();
    let new = writer(&mock);
    mock.with(|state| state.conflicts = (1, "/wal/"));
    assert_eq!(assert_names("another writer", || paint(&*store, 0, 3)), StoreErrorKind::Fenced);
    assert_eq!(grey(&*new, 0).unwrap(), 2);
}

#[test]
fn a_refusal_is_named_soon_and_saving_goes_on_after_it() {
    for (failure, cause) in [
        ((400, "ExpiredToken"), "the session token has expired"),
        ((403, "RequestTimeTooSkewed"), "this machine's clock"),
    ] {
        let mock = Mock::start();
        paint(&*writer(&mock), 0, 1).unwrap();
        let (worlds, store) = (worlds(&mock), writer(&mock));
        mock.with(|state| state.failure = Some(failure));
        assert_eq!(assert_names(cause, || grey(&*store, 0)), StoreErrorKind::Io);
        for grey in [2, 3] {
            assert_eq!(assert_names(cause, || paint(&*store, 0, grey)), StoreErrorKind::Io);
        }
        assert_names(cause, || worlds.writer(main(), Rgb::WHITE));
        mock.with(|state| state.failure = None);
        eventually(|| paint(&*store, 0, 4).is_ok());
        mock.with(|state| state.failure = Some(failure));
        assert_names(cause, || store.close());
        mock.with(|state| state.failure = None);
        assert_eq!(grey(&*worlds.reader(main()).unwrap(), 0).unwrap(), 4);
    }
}

#[test]
fn loads_go_on_while_saves_are_refused() {
    let mock = Mock::start();
    paint(&*writer(&mock), 0, 1).unwrap();
    let store = writer(&mock);
    mock.with(|state| state.denies_writes = true);
    assert_names("AccessDenied", || paint(&*store, 1, 2));
    assert_eq!(grey(&*store, 0).unwrap(), 1);
    mock.with(|state| state.denies_writes = false);
}

#[test]
fn keys_that_may_not_delete_can_read_but_neither_create_nor_take_a_world() {
    let mock = Mock::start();
    let store = writer(&mock);
    let cause = "a delete failed: the service refuses these keys (AccessDenied)";
    mock.with(|state| state.denies_deletes = true);
    assert_names(cause, || paint(&*store, 0, 1));
    assert!(mock.with(|state| state.objects.is_empty()));
    mock.with(|state| state.denies_deletes = false);
    paint(&*store, 0, 1).unwrap();
    mock.with(|state| state.denies_deletes = true);
    assert_names(cause, || worlds(&mock).writer(main(), Rgb::WHITE));
    paint(&*store, 0, 2).unwrap();
    assert_eq!(grey(&*worlds(&mock).reader(main()).unwrap(), 0).unwrap(), 2);
}

#[test]
fn a_delete_that_is_refused_later_does_not_hold_up_closing() {
    let mock = Mock::start();
    let store = writer(&mock);
    (0..4).for_each(|number| paint(&*store, number, 1).unwrap());
    store.close().unwrap();
    mock.with(|state| {
        (state.is_old, state.denies_deletes, state.spares_absent) = (true, true, true)
    });
    let store = writer(&mock);
    eventually(|| mock.with(|state| state.denied_deletes > 0));
    store.close().unwrap();
}

#[test]
fn a_service_that_ignores_the_condition_gets_no_world() {
    let mock = Mock::start();
    mock.with(|state| state.ignored = "if-none-match");
    assert_names("ignores conditional writes", || paint(&*writer(&mock), 0, 1));
    assert_eq!(worlds(&mock).list().unwrap(), []);
}
