//! Metadata, and the descriptor that keeps the first release away from it.

use super::*;

fn descriptor(service: &Service) -> String {
    String::from_utf8(service.objects("world.json").pop_first().unwrap().1.into()).unwrap()
}

fn has_format_2(service: &Service) -> bool {
    descriptor(service).contains("\"format\":2")
}

fn shown(service: &Arc<Service>) -> Result<Metadata, StoreError> {
    worlds(service).reader(main())?.metadata()
}

#[test]
fn only_a_world_with_metadata_has_format_2_and_a_reader_keeps_its_moment() {
    let service = Arc::default();
    let store = writer(&service);
    store.save_metadata(&Metadata::default()).unwrap();
    let plain = descriptor(&service);
    assert!(!has_format_2(&service));
    store.save_metadata(&locked("a")).unwrap();
    assert!(has_format_2(&service));
    let reader = worlds(&service).reader(main()).unwrap();
    store.save_metadata(&Metadata::default()).unwrap();
    assert_eq!(descriptor(&service), plain);
    assert_eq!((reader.is_new().unwrap(), reader.metadata().unwrap()), (false, locked("a")));
    assert_eq!(kind(reader.save_metadata(&locked("b"))), Some(StoreErrorKind::Invalid));
    assert!(shown(&service).unwrap().is_empty());
}

#[test]
fn a_writer_that_dies_partway_never_leaves_metadata_under_format_1() {
    for (old, new) in [(Metadata::default(), locked("a")), (locked("a"), Metadata::default())] {
        for (step, expected) in [("world.json", &old), ("/wal/", &new)] {
            let (service, (send, receive)) = (Arc::default(), std::sync::mpsc::channel());
            let (store, live) = (writer(&service), Arc::clone(&service));
            store.save_metadata(&old).unwrap();
            service.after_write(step, move || send.send(live.copy()).unwrap());
            store.save_metadata(&new).unwrap();
            let left = receive.try_recv().unwrap();
            assert!(has_format_2(&left));
            assert_eq!(shown(&left).unwrap(), *expected);
        }
    }
}

#[test]
fn a_writer_that_is_taken_over_cannot_lower_the_format() {
    for step in ["world.json", "/wal/"] {
        let service = Arc::default();
        let (old, live) = (writer(&service), Arc::clone(&service));
        old.save_metadata(&locked("old")).unwrap();
        service.after_write(step, move || writer(&live).save_metadata(&locked("new")).unwrap());
        let _ = old.save_metadata(&Metadata::default());
        assert_eq!(kind(old.save_metadata(&Metadata::default())), Some(StoreErrorKind::Fenced));
        assert!(has_format_2(&service));
        assert_eq!(shown(&service).unwrap(), locked("new"));
    }
}

#[test]
fn lost_metadata_is_damage_and_spares_the_pixels() {
    let service = Arc::default();
    let store = writer(&service);
    paint(&store, 0, 1).unwrap();
    store.save_metadata(&locked("a")).unwrap();
    let left = service.copy();
    left.remove(&left.objects("/wal/").pop_last().unwrap().0);
    assert_eq!(worlds(&left).verify(main(), |_| ()).unwrap().damage.len(), 1);
    let copied = worlds(&left).backup(main(), &worlds(&Arc::default()), |_| ());
    assert_eq!(kind(copied), Some(StoreErrorKind::Damaged));
    let store = writer(&left);
    assert_eq!((kind(store.metadata()), grey(&store, 0)), (Some(StoreErrorKind::Damaged), 1));
}

#[test]
fn backups_carry_metadata_in_every_direction() {
    let (services, folder) = ([(); 3].map(|()| Arc::default()), tempfile::tempdir().unwrap());
    writer(&services[0]).save_metadata(&locked("a")).unwrap();
    let [first, second, last] = services.each_ref().map(worlds);
    let [down, beside] = ["a", "b"].map(|name| Worlds::open(folder.path().join(name)).unwrap());
    for pair in [first, second, down, beside, last].windows(2) {
        pair[0].backup(main(), &pair[1], |_| ()).unwrap();
        assert_eq!(pair[1].reader(main()).unwrap().metadata().unwrap(), locked("a"));
    }
    assert!(services.iter().all(|service| has_format_2(service)));
}
