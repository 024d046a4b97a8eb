//! A service that is down, or fails halfway.

use super::service::Mood;
use super::*;

const IO: Option<StoreErrorKind> = Some(StoreErrorKind::Io);

/// A writer that gives up soon, of a world whose region 0 is cold and has the grey 1.
fn impatient(service: &Arc<Service>) -> S3Store {
    paint(&writer(service), 0, 1).unwrap();
    bucket(service, Duration::from_secs(1)).writer(main(), Rgb::WHITE).unwrap()
}

#[test]
fn calls_fail_in_an_outage_and_the_last_save_wins_after_it() {
    let service = Arc::default();
    let (store, worlds) = (impatient(&service), worlds(&service));
    service.set(Mood::Down);
    assert_eq!(kind(store.region(at(0))), IO);
    assert!(
        store.tile(at(0)).is_err_and(|it| it.is_transient() && it.to_string().ends_with("down"))
    );
    assert_eq!(kind(store.list_regions()), IO);
    assert_eq!(kind(worlds.writer(main(), Rgb::WHITE)), IO);
    assert_eq!(kind(worlds.contains(main())), IO);
    assert_eq!([kind(paint(&store, 0, 2)), kind(paint(&store, 0, 3))], [IO; 2]);
    assert_eq!(kind(store.region(at(0))), IO, "a save that is not durable was shown");
    service.set(Mood::Well);
    eventually(|| paint(&store, 0, 4).is_ok());
    assert_eq!(grey(&writer(&service), 0), 4);
}

#[test]
fn a_lost_answer_is_not_taken_for_another_writer() {
    let service = Arc::default();
    let store = writer(&service);
    paint(&store, 0, 1).unwrap();
    service.set(Mood::LosingAnswers);
    paint(&store, 0, 2).unwrap();
    service.set(Mood::Well);
    assert_eq!(grey(&writer(&service), 0), 2);
}

#[test]
fn a_world_whose_publishing_seemed_to_fail_keeps_its_database() {
    let service = Arc::default();
    let world = worlds(&service).create(main(), Rgb::WHITE).unwrap();
    paint(&*world.store(), 0, 1).unwrap();
    world.store().close().unwrap();
    service.set(Mood::LosingAnswers);
    assert_eq!(kind(world.publish()), IO);
    service.set(Mood::Well);
    assert_eq!(grey(&writer(&service), 0), 1);
}

#[test]
fn a_new_world_is_created_once_the_service_returns() {
    let service = Arc::default();
    let store = writer(&service);
    for mood in [Mood::Down, Mood::LosingAnswers, Mood::ReadOnly] {
        service.set(mood);
        assert_eq!(kind(paint(&store, 0, 1)), IO);
    }
    service.set(Mood::Well);
    paint(&store, 0, 2).unwrap();
    assert_eq!(grey(&writer(&service), 0), 2);
}

#[test]
fn a_database_that_has_stopped_is_opened_again_unless_the_world_has_moved() {
    let service = Arc::default();
    let store = writer(&service);
    let stop = || {
        service.set(Mood::LosingTheBucket);
        assert_eq!(kind(paint(&store, 0, 99)), IO);
        service.set(Mood::Well);
    };
    paint(&store, 0, 1).unwrap();
    stop();
    eventually(|| paint(&store, 1, 2).is_ok());
    assert_eq!([grey(&store, 0), grey(&store, 1)], [1, 2]);

    stop();
    let new = writer(&service);
    eventually(|| kind(paint(&store, 1, 99)) == Some(StoreErrorKind::Fenced));
    paint(&new, 0, 3).unwrap();
    assert_eq!([grey(&new, 0), grey(&new, 1)], [3, 2]);
}
