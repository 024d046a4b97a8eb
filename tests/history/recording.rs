//! Who records, from when on, and for how long.

use std::time::{Duration, SystemTime};

use chunkwire::history::Selection;
use chunkwire::store::{MmapStore, RegionUpdate, StoreErrorKind};
use chunkwire::{Chunk, Edit, RegionStore, Rgb};

use crate::{BLUE, RED, at, color, draw, entries, time};

const DAY: Duration = Duration::from_hours(24);

fn open(folder: &tempfile::TempDir) -> MmapStore {
    MmapStore::open(folder.path().join("main"), Rgb::WHITE).unwrap()
}

fn blot(store: &dyn RegionStore, color: Rgb) -> RegionUpdate {
    let mut region = store.region(at(0, 0).chunk().region()).unwrap();
    region.set_chunk(&Chunk::filled(at(0, 0).chunk(), color));
    region.into()
}

/// The versions in the manifest and in the log. The first release reads only 1.
fn formats(folder: &tempfile::TempDir) -> [u8; 2] {
    ["manifest", "log"].map(|extension| {
        let mut paths = folder.path().join("main").read_dir().unwrap().map(|it| it.unwrap().path());
        std::fs::read(paths.find(|path| path.extension().unwrap() == extension).unwrap()).unwrap()
            [8]
    })
}

#[test]
fn a_world_records_from_its_first_save_whoever_opens_it_until_it_is_cleared() {
    let folder = tempfile::tempdir().unwrap();
    open(&folder).history().unwrap().keep(None).unwrap();
    assert!(!folder.path().join("main").exists());
    let store = open(&folder);
    store.save(&[blot(&store, RED)]).unwrap();
    assert_eq!(formats(&folder), [1, 1]);
    let start = SystemTime::now() - Duration::from_millis(5);
    store.history().unwrap().keep(None).unwrap();
    store.save(&[blot(&store, BLUE).by("ann")]).unwrap();
    drop(store);

    let store = open(&folder);
    store.save(&[blot(&store, RED)]).unwrap();
    let found = entries(&store, &Selection::default().area(at(3, 4)));
    let found: Vec<_> = found.iter().map(|it| (&*it.author, it.before, it.time >= start)).collect();
    assert_eq!(found, [("ann", RED, true), ("", BLUE, true)]);
    let error = store.history().unwrap().timeline().unwrap().at(start).err().unwrap();
    assert!(error.to_string().contains("before the oldest history"), "{error}");
    assert_eq!(formats(&folder), [2, 3]);

    store.history().unwrap().clear().unwrap();
    assert_eq!((formats(&folder), color(&store, at(3, 4))), ([1, 1], RED));
    assert_eq!(store.history().unwrap().timeline().unwrap_err().kind(), StoreErrorKind::Invalid);
}

#[test]
fn times_never_go_backwards_across_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    for (millis, color) in [(5000, RED), (4000, BLUE)] {
        let store = open(&folder);
        store.history().unwrap().keep(None).unwrap();
        draw(&store, &[(time(millis), "ann", Edit::SetPixel(at(0, 0), color))]);
    }
    let found = entries(&open(&folder), &Selection::default());
    assert_eq!(
        Vec::from_iter(found.iter().map(|it| (it.time, it.color))),
        [(time(5000), RED), (time(5000), BLUE)]
    );
}

#[test]
fn a_store_drops_what_is_past_its_span_and_the_rest_still_works() {
    let (folder, now) = (tempfile::tempdir().unwrap(), SystemTime::now());
    let store = open(&folder);
    store.history().unwrap().keep(None).unwrap();
    let edit = |days, author, x, color| (now - DAY * days, author, Edit::SetPixel(at(x, 0), color));
    draw(&store, &[edit(9, "old", 0, RED), edit(8, "vandal", 1, RED), edit(2, "new", 0, BLUE)]);
    store.history().unwrap().rollback(&Selection::default().author("vandal"), |_| ()).unwrap();
    drop(store);

    let store = open(&folder);
    let history = store.history().unwrap();
    history.keep(Some(DAY * 5)).unwrap();
    let kept = entries(&store, &Selection::default());
    assert_eq!(Vec::from_iter(kept.iter().map(|it| &*it.author)), ["new", "rollback 1"]);
    let timeline = history.timeline().unwrap();
    assert_eq!(color(&timeline.at(now - DAY * 4).unwrap(), at(1, 0)), RED);
    assert!(timeline.at(now - DAY * 6).is_err());
    assert!(history.undo_rollback(1, |_| ()).unwrap_err().to_string().contains("cannot be undone"));
    history.rollback(&Selection::default().author("new"), |_| ()).unwrap();
    assert_eq!(color(&store, at(0, 0)), RED);
    history.undo_rollback(2, |_| ()).unwrap();
    assert_eq!(color(&store, at(0, 0)), BLUE);
}
