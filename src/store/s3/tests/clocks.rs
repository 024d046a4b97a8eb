//! A last writer whose clock was fast.

use super::*;

/// A world whose one save is stamped `lead` later than it was made: in the manifest if its writer
/// closed it, and else in the log.
fn from_the_future(lead: Duration, closed: bool) -> Arc<Service> {
    let service = Arc::default();
    let store = writer(&service);
    paint(&store, 0, 1).unwrap();
    let logged = service.copy();
    store.close().unwrap();
    let stamp = manifest(&store, None).last_l0_clock_tick();
    let (service, part, encode): (_, _, fn(i64) -> [u8; 8]) = match closed {
        true => (service, "/manifest/", i64::to_le_bytes),
        false => (logged, "/wal/", i64::to_be_bytes),
    };
    let (path, old) = service.objects(part).pop_last().unwrap();
    let mut new = old.to_vec();
    for at in (0..old.len()).filter(|&at| old[at..].starts_with(&encode(stamp))) {
        new[at..at + 8].copy_from_slice(&encode(stamp + lead.as_millis() as i64));
    }
    assert_ne!(new, old);
    // The log's block ends with its checksum.
    let checksum = |bytes: &[u8]| crc32fast::hash(bytes).to_be_bytes();
    if let Some(end) = (8..old.len()).find(|&end| old[end..].starts_with(&checksum(&old[..end]))) {
        let sum = checksum(&new[..end]);
        new[end..end + 4].copy_from_slice(&sum);
    }
    service.write(&path, new);
    service
}

#[test]
fn saves_name_the_clock_and_the_world_can_still_be_read_and_closed() {
    for closed in [true, false] {
        let service = from_the_future(Duration::from_secs(300), closed);
        for _ in 0..2 {
            let store = writer(&service);
            let error = paint(&store, 0, 2).unwrap_err();
            assert!(
                error.is_transient() && error.to_string().contains("clock was ahead"),
                "{error}"
            );
            assert_eq!(grey(&store, 0), 1);
            store.close().unwrap();
        }
    }
}

#[test]
fn a_small_lead_is_waited_out() {
    let service = from_the_future(Duration::from_secs(1), true);
    paint(&writer(&service), 0, 2).unwrap();
    assert_eq!(grey(&writer(&service), 0), 2);
}
