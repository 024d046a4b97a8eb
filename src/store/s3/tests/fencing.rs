//! Two writers of one world, and readers beside a writer.

use super::service::Mood;
use super::*;

const FENCED: Option<StoreErrorKind> = Some(StoreErrorKind::Fenced);

#[test]
fn a_new_writer_has_every_save_and_the_old_one_can_make_no_more() {
    let service = Arc::default();
    let mut old = writer(&service);
    for round in 0..5 {
        paint(&old, round.into(), round).unwrap();
        let new = writer(&service);
        assert_eq!(kind(paint(&old, round.into(), 99)), FENCED);
        assert_eq!(kind(paint(&old, 0, 99)), FENCED);
        assert_eq!(kind(old.close()), FENCED);
        (0..=round).for_each(|x| assert_eq!(grey(&new, x.into()), x));
        old = new;
    }
    old.close().unwrap();
    (0..5).for_each(|x| assert_eq!(grey(&writer(&service), x.into()), x));
}

#[test]
fn a_writer_with_nothing_to_save_learns_of_the_takeover_when_it_closes() {
    let service = Arc::default();
    paint(&writer(&service), 0, 1).unwrap();
    let (old, new) = (writer(&service), writer(&service));
    assert_eq!(kind(old.close()), FENCED);
    paint(&new, 0, 2).unwrap();
}

#[test]
fn a_world_that_was_created_meanwhile_is_not_saved_over() {
    let service = Arc::default();
    let (late, early) = (writer(&service), writer(&service));
    paint(&early, 0, 1).unwrap();
    assert_eq!(kind(paint(&late, 0, 99)), FENCED);
    assert_eq!(kind(paint(&late, 0, 99)), FENCED);
    assert_eq!(kind(late.close()), FENCED);
    paint(&early, 1, 2).unwrap();
    assert_eq!(service.objects("probe").len(), 1, "the loser's database was left");
    let reopened = writer(&service);
    assert_eq!([grey(&reopened, 0), grey(&reopened, 1)], [1, 2]);
}

#[test]
fn readers_fence_nobody_and_keep_showing_one_moment() {
    let service = Arc::default();
    let store = writer(&service);
    paint(&store, 0, 0).unwrap();
    std::thread::scope(|scope| {
        let reading = scope.spawn(|| {
            for _ in 0..8 {
                let saved = store.list_regions().unwrap().len();
                let reader = worlds(&service).reader(main()).unwrap();
                let first = reader.list_regions().unwrap().len();
                assert!(first >= saved, "a save that had returned is not shown");
                eventually(|| store.list_regions().unwrap().len() > first + 5);
                assert_eq!(reader.list_regions().unwrap().len(), first);
                assert_eq!(kind(paint(&*reader, 0, 0)), Some(StoreErrorKind::Invalid));
            }
        });
        (1..).take_while(|_| !reading.is_finished()).for_each(|x| paint(&store, x, 0).unwrap());
    });
    store.close().unwrap();
}

#[test]
fn keys_that_may_only_read_can_read_and_are_refused_as_a_writer() {
    let service = Arc::default();
    let store = writer(&service);
    paint(&store, 0, 7).unwrap();
    service.set(Mood::ReadOnly);
    let reader = worlds(&service).reader(main()).unwrap();
    assert_eq!(grey(&*reader, 0), 7);
    reader.close().unwrap();
    let error = bucket(&service, PATIENT).writer(main(), Rgb::WHITE).unwrap_err();
    assert!(error.to_string().contains("AccessDenied"), "{error}");
    service.set(Mood::Well);
    paint(&store, 0, 8).unwrap();
}

#[test]
fn a_service_that_cannot_fence_is_refused() {
    let service = Arc::new(Service::default());
    service.set(Mood::IgnoringConditions);
    let error = paint(&writer(&service), 0, 1).unwrap_err();
    assert!(error.to_string().contains("conditional writes"), "{error}");
    assert!(!worlds(&service).contains(main()).unwrap());
}

#[test]
fn an_empty_bucket_is_checked_for_all_that_a_writer_needs_and_stays_empty() {
    let service = Arc::default();
    let bucket = bucket(&service, PATIENT);
    bucket.check_writable().unwrap();
    for (mood, cause) in [
        (Mood::ReadOnly, "AccessDenied"),
        (Mood::KeepingEverything, "a delete failed"),
        (Mood::IgnoringConditions, "(If-None-Match)"),
        (Mood::IgnoringVersions, "(If-Match)"),
    ] {
        service.set(mood);
        let error = bucket.check_writable().unwrap_err();
        assert!(!error.is_transient() && error.to_string().contains(cause), "{error}");
        assert!(service.objects("").is_empty(), "{mood:?}");
    }
}
