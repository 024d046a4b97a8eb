//! Objects that are lost or changed.

use super::*;

const DAMAGED: Option<StoreErrorKind> = Some(StoreErrorKind::Damaged);

fn damage(service: &Arc<Service>) -> String {
    let report = worlds(service).verify(main(), |_| ()).unwrap();
    report.damage.iter().map(|error| format!("{error}\n")).collect()
}

#[test]
fn a_gap_in_the_log_is_refused_until_the_saves_after_it_are_given_up() {
    let service = Arc::default();
    let store = writer(&service);
    (0..4).for_each(|x| paint(&store, x, 1).unwrap());
    assert_eq!(damage(&service), "");
    let log: Vec<_> = service.objects("/wal/").into_keys().collect();
    let [.., lost, last] = &log[..] else { panic!("the log is {log:?}") };
    service.remove(lost);
    assert!(damage(&service).contains(lost));
    assert_eq!(kind(worlds(&service).writer(main(), Rgb::WHITE)), DAMAGED);
    assert_eq!(kind(worlds(&service).reader(main())), DAMAGED);
    service.remove(last);
    assert_eq!(writer(&service).list_regions().unwrap(), [at(0), at(1)]);
}

#[test]
fn a_world_without_its_manifest_is_not_opened_blank() {
    let service = Arc::default();
    paint(&writer(&service), 0, 1).unwrap();
    service.objects("/manifest/").keys().for_each(|path| service.remove(path));
    assert_eq!(kind(worlds(&service).writer(main(), Rgb::WHITE)), DAMAGED);
    assert!(damage(&service).contains("no manifest"));
}

#[test]
fn a_changed_or_lost_table_is_damage() {
    let service = Arc::default();
    paint(&writer(&service), 0, 1).unwrap();
    let (path, table) = service.objects("/compacted/").pop_first().unwrap();
    let mut changed = table.to_vec();
    changed[20] ^= 1;
    service.write(&path, changed);
    for _ in 0..2 {
        assert_eq!(kind(writer(&service).region(at(0))), DAMAGED);
        assert_eq!(kind(writer(&service).tile(at(0))), DAMAGED);
        assert_ne!(damage(&service), "");
        service.remove(&path);
    }
}

#[test]
fn a_changed_or_newer_descriptor_is_refused() {
    let service = Arc::default();
    paint(&writer(&service), 0, 1).unwrap();
    let (path, bytes) = service.objects("world.json").pop_first().unwrap();
    let text = str::from_utf8(&bytes).unwrap();
    for (changed, expected) in [
        (text.replace("#ffffff", "#fffffe"), DAMAGED),
        (text[..20].into(), DAMAGED),
        (text.replace("\"format\":1", "\"format\":3"), Some(StoreErrorKind::NewerFormat)),
        (text.replace("\"format\":1", "\"format\":2"), Some(StoreErrorKind::NewerFormat)),
    ] {
        service.write(&path, changed.into());
        assert_eq!(kind(worlds(&service).writer(main(), Rgb::WHITE)), expected);
        assert_eq!(worlds(&service).list().unwrap(), [main()]);
    }
}
