//! Readers beside a writer that merges and removes tables.

use super::super::database::tables;
use super::service::Mood;
use super::*;

#[test]
fn a_table_that_was_merged_and_removed_under_a_reader_is_no_damage() {
    let service = Arc::<Service>::default();
    paint(&writer(&service), 0, 1).unwrap();
    let (table, _) = service.objects("/compacted/").pop_first().unwrap();
    service.set(Mood::ReadOnly);
    let reader = bucket(&service, PATIENT).reader(main()).unwrap();
    service.set(Mood::Well);
    eventually(|| {
        paint(&writer(&service), 0, 2).unwrap();
        !tables(&manifest(&reader, None)).iter().any(|id| table.contains(id))
    });
    service.remove(&table);
    for error in [reader.region(at(0)).err(), reader.tile(at(0)).err(), reader.list_regions().err()]
    {
        let error = error.expect("it was read");
        assert!(error.is_transient() && error.to_string().contains("open it again"), "{error}");
    }
}

#[test]
fn the_checkpoint_keeps_the_tables_that_are_read() {
    let service = Arc::<Service>::default();
    let store = writer(&service);
    paint(&store, 0, 1).unwrap();
    service.after_write("/manifest/", move || store.close().unwrap());
    let reader = bucket(&service, PATIENT).reader(main()).unwrap();
    let Access::Read(snapshot) = &reader.access else { panic!("it is a writer") };
    let (read, latest) = (tables(&snapshot.reader.manifest()), manifest(&reader, None));
    let [checkpoint] = &latest.checkpoints()[..] else { panic!("{:?}", latest.checkpoints()) };
    assert_eq!(read.len(), 1);
    assert_eq!(tables(&manifest(&reader, Some(checkpoint.manifest_id))), read);
}
