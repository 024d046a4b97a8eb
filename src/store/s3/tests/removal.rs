//! Removing and renaming worlds beside their writers.

use super::*;

const FENCED: Option<StoreErrorKind> = Some(StoreErrorKind::Fenced);

fn other() -> WorldName {
    "other".parse().unwrap()
}

/// A world with a running writer.
fn served() -> (Arc<Service>, S3Store) {
    let service = Arc::default();
    let store = writer(&service);
    paint(&store, 0, 1).unwrap();
    store.save_metadata(&locked("a")).unwrap();
    (service, store)
}

fn assert_whole(service: &Arc<Service>, name: WorldName) {
    let store = worlds(service).reader(name).unwrap();
    assert_eq!((grey(&*store, 0), store.metadata().unwrap()), (1, locked("a")));
}

fn data_bytes(service: &Service) -> usize {
    service.objects(".sst").values().map(|bytes| bytes.len()).sum()
}

#[test]
fn a_removed_worlds_writer_stays_fenced_even_once_the_name_is_used_again() {
    let (service, store) = served();
    let others = ["live/main/notes.sst", "live/main/nested/world.json"];
    others.iter().for_each(|path| service.write(path, Vec::new()));
    assert!(worlds(&service).remove(main()).unwrap().bytes > 0);
    assert_eq!((worlds(&service).list().unwrap(), data_bytes(&service)), (vec![], 0));
    assert!(others.iter().all(|path| service.objects(path).len() == 1));
    worlds(&service).create(main(), Rgb::WHITE).unwrap().publish().unwrap();
    assert_eq!([kind(paint(&store, 0, 2)), kind(store.save_metadata(&locked("b")))], [FENCED; 2]);
    assert_eq!(kind(store.close()), FENCED);
    let new = writer(&service);
    assert_eq!((grey(&new, 0), new.metadata().unwrap()), (255, Metadata::default()));
}

#[test]
fn a_writer_that_opens_during_a_removal_does_not_get_the_world() {
    let (service, _store) = served();
    let (live, (send, receive)) = (Arc::clone(&service), std::sync::mpsc::channel());
    service.after_write("/removed", move || send.send(writer(&live)).unwrap());
    worlds(&service).remove(main()).unwrap();
    assert_eq!(kind(paint(&receive.try_recv().unwrap(), 0, 2)), FENCED);

    let (service, _store) = served();
    let live = Arc::clone(&service);
    service.after_write("/probe", move || drop(worlds(&live).remove(main()).unwrap()));
    assert!(worlds(&service).writer(main(), Rgb::WHITE).is_err());
    assert_eq!(worlds(&service).list().unwrap(), []);
}

#[test]
fn a_removal_that_is_cut_off_leaves_the_world_whole_or_is_finished_by_the_next() {
    let (service, _store) = served();
    let (live, (send, receive)) = (Arc::clone(&service), std::sync::mpsc::channel());
    service.after_write("/removed", move || send.send(live.copy()).unwrap());
    worlds(&service).remove(main()).unwrap();
    let left = receive.try_recv().unwrap();
    assert_whole(&left, main());
    left.remove("live/main/world.json");
    assert_eq!(kind(worlds(&left).remove(main())), Some(StoreErrorKind::Invalid));
    assert_eq!(data_bytes(&left), 0);
}

#[test]
fn a_damaged_world_can_be_removed() {
    for part in ["world.json", "/manifest/"] {
        let service = served().0;
        service.objects(part).keys().for_each(|path| service.write(path, vec![0; 9]));
        worlds(&service).remove(main()).unwrap();
        assert_eq!((worlds(&service).list().unwrap(), data_bytes(&service)), (vec![], 0));
    }
}

#[test]
fn a_rename_fences_the_writer_unless_it_is_refused() {
    let (service, store) = served();
    let (worlds, taken) = (worlds(&service), "taken".parse().unwrap());
    worlds.writer(taken, Rgb::WHITE).unwrap().save(&[]).unwrap();
    for (from, to) in [(main(), taken), (main(), main()), (other(), main())] {
        assert_eq!(kind(worlds.rename(from, to)), Some(StoreErrorKind::Invalid));
    }
    paint(&store, 1, 5).unwrap();
    worlds.rename(main(), other()).unwrap();
    assert_eq!(kind(paint(&store, 0, 2)), FENCED);
    assert_eq!(worlds.list().unwrap(), [other(), taken]);
    assert_whole(&service, other());
    assert_eq!(grey(&*worlds.reader(other()).unwrap(), 1), 5);
}

#[test]
fn a_rename_keeps_a_world_that_was_drawn_on_meanwhile() {
    let (service, _store) = served();
    let live = Arc::clone(&service);
    service.after_write("other/world.json", move || paint(&writer(&live), 1, 5).unwrap());
    assert_eq!(kind(worlds(&service).rename(main(), other())), FENCED);
    [main(), other()].into_iter().for_each(|name| assert_whole(&service, name));
    assert_eq!(grey(&writer(&service), 1), 5);
}
