//! Buckets written by SlateDB 0.18, which every release must read. Their files must never change.
//! That of format 1 has a merged run, a newer table, and a log that its writer did not close. That
//! of format 2 has one region, and metadata in such a log. That with history has a run and a
//! recent part there.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use super::*;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/s3-v1");
const FOLDER_2: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/s3-v2");
const BACKGROUND: Rgb = Rgb([16, 24, 40]);
/// The region of each save. The last two stay in the log.
const SAVES: [(i32, i32); 7] =
    [(0, 0), (-1, 2), (RegionPos::MIN, RegionPos::MAX), (300, -7), (0, 0), (-1, 2), (5, 5)];

/// The region of a save, and its chunks that are not blank.
fn drawn(save: usize) -> (RegionPos, Vec<Chunk>) {
    let pos = RegionPos::new(SAVES[save].0, SAVES[save].1).unwrap();
    let chunk = |index: u8| {
        let mut chunk = Chunk::filled(pos.chunk(index), BACKGROUND);
        (0..=u8::MAX).for_each(|at| chunk.set_pixel(at, Rgb([at / 40, index, save as u8])));
        chunk.set_protected(index == 255);
        chunk
    };
    (pos, [save as u8, 100, 255].map(chunk).into())
}

fn assert_whole(store: &dyn RegionStore) {
    let model: BTreeMap<_, _> = (0..SAVES.len()).map(drawn).collect();
    let mut listed = store.list_regions().unwrap();
    listed.sort();
    assert!(listed.iter().eq(model.keys()), "{listed:?}");
    assert_eq!(store.background(), BACKGROUND);
    for (&pos, chunks) in &model {
        let (region, tile) = (store.region(pos).unwrap(), store.tile(pos).unwrap());
        for index in 0..=u8::MAX {
            let at = pos.chunk(index);
            let blank = Chunk::filled(at, BACKGROUND);
            let expected = chunks.iter().find(|chunk| chunk.pos() == at).unwrap_or(&blank);
            assert!(region.chunk(index).decode() == *expected, "chunk {at}");
            assert_eq!(tile.get(index), expected.average(), "the tile at {at}");
        }
    }
}

fn upload(service: &Service, folder: &Path, prefix: &str) {
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let key = format!("{prefix}/{}", entry.file_name().display());
        match entry.path().is_dir() {
            true => upload(service, &entry.path(), &key),
            false => service.write(&key, fs::read(entry.path()).unwrap()),
        }
    }
}

#[test]
fn a_bucket_in_format_1_is_read_whole_and_can_be_drawn_on() {
    let service = Arc::new(Service::default());
    upload(&service, &Path::new(FOLDER).join("live"), "live");
    assert_whole(&*worlds(&service).reader(main()).unwrap());
    let store = writer(&service);
    assert_whole(&store);
    store.save(&[store.region(at(0)).unwrap().into()]).unwrap();
    store.close().unwrap();
    assert_whole(&writer(&service));
}

#[test]
#[ignore = "writes the fixture of a new format, and refuses to replace one"]
fn write_the_fixture() {
    let service = Arc::default();
    let open = || bucket(&service, PATIENT).writer(main(), BACKGROUND).unwrap();
    let mut store = open();
    for save in 0..SAVES.len() {
        let (pos, chunks) = drawn(save);
        let mut region = Region::new(pos, BACKGROUND);
        chunks.iter().for_each(|chunk| region.set_chunk(chunk));
        store.save(&[region.into()]).unwrap();
        if save < 5 {
            store.close().unwrap();
            store = open();
        }
    }
    download(&service, FOLDER);
}

#[test]
fn a_bucket_in_format_2_is_read_whole() {
    let service = Arc::new(Service::default());
    upload(&service, &Path::new(FOLDER_2).join("live"), "live");
    for store in [worlds(&service).reader(main()).unwrap(), Arc::new(writer(&service))] {
        assert_eq!((grey(&*store, 0), store.metadata().unwrap()), (7, locked("secret")));
    }
}

#[test]
#[ignore = "writes the fixture of a new format, and refuses to replace one"]
fn write_the_fixture_of_format_2() {
    let service = Arc::default();
    let store = writer(&service);
    paint(&store, 0, 7).unwrap();
    store.save_metadata(&locked("secret")).unwrap();
    download(&service, FOLDER_2);
}

#[cfg(feature = "history")]
#[test]
fn a_bucket_with_history_is_read_whole() {
    let service = Arc::new(Service::default());
    upload(&service, &Path::new(FOLDER).with_file_name("s3-history/live"), "live");
    for store in [worlds(&service).reader(main()).unwrap(), Arc::new(writer(&service))] {
        assert_eq!((grey(&*store, 0), history::greys(&*store)), (8, vec![7, 8]));
    }
}

#[cfg(feature = "history")]
#[test]
#[ignore = "writes the fixture of a new format, and refuses to replace one"]
fn write_the_fixture_with_history() {
    let service = Arc::default();
    let store = history::recording(&service);
    (7..9).for_each(|shade| paint(&store, 0, shade).unwrap());
    download(&service, &FOLDER.replace("s3-v1", "s3-history"));
}

fn download(service: &Service, folder: &str) {
    fs::create_dir(folder).unwrap();
    for (key, bytes) in service.objects("") {
        let path = Path::new(folder).join(key);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
}
