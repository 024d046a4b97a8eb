//! Merging keeps the number of files, and the bytes written, logarithmic, and other work goes on
//! beside it.

use super::driver::{Editor, damage};
use super::sim::SimDisk;
use super::{BACKGROUND, TINY, open};
use crate::canvas::{Chunk, Region, Rgb};
use crate::geometry::RegionPos;
use crate::map::{Map, TilePos};
use crate::store::mmap::limits::Limits;
use crate::store::mmap::merge::Merge;
use crate::store::mmap::writer;
use crate::store::overview::MIN_STORED_REGIONS;
use crate::store::{RegionStore, RegionUpdate};

/// An update of a region that no other number gives.
fn update(number: i32) -> RegionUpdate {
    let (pos, mut editor) = (RegionPos::new(number % 50, number / 50).unwrap(), Editor::default());
    editor.draw(pos, 0, 1);
    RegionUpdate::new(editor.state[&pos].0.clone(), [0].into_iter().collect())
}

#[test]
fn a_thousand_folds_leave_few_segments_and_rewrite_each_byte_a_few_times() {
    let disk = SimDisk::default();
    let store = open(&disk, Limits { log_layers: 0, buffer_bytes: 1 << 20, ..TINY }).unwrap();
    let mut most_segments = 0;
    for fold in 0..1024 {
        store.save(&(0..16).map(|index| update(16 * fold + index)).collect::<Vec<_>>()).unwrap();
        most_segments = most_segments.max(store.0.files.snapshot().unwrap().segments.len());
    }
    let stored: usize = disk.files().values().map(Vec::len).sum();
    assert!(most_segments <= 13, "{most_segments} segments");
    assert!(disk.0.lock().bytes_written <= 11 * stored);
    assert_eq!(store.list_regions().unwrap().len(), 16 * 1024);
}

#[test]
fn a_world_that_is_only_open_briefly_is_merged_too() {
    let disk = SimDisk::default();
    let limits = Limits { closed_log_bytes: 0, ..Limits::default() };
    (0..64).for_each(|number| open(&disk, limits).unwrap().save(&[update(number)]).unwrap());
    assert!(disk.files().len() <= 12, "{:?}", disk.files().keys());
}

#[test]
fn compacting_waits_for_a_merge_that_is_running() {
    let disk = SimDisk::default();
    let store = open(&disk, Limits { log_layers: 0, ..TINY }).unwrap();
    for fold in 0..4 {
        let updates: Vec<_> = (0..100).map(|index| update(100 * fold + index)).collect();
        // This goes past the world, which would run the merge that is then due.
        store.0.write(|it| it.save(&writer::sort(&updates)?, Default::default())).unwrap();
    }
    let operations = || disk.0.lock().operations.len();
    let before = operations();
    std::thread::scope(|scope| {
        let merging = scope.spawn(|| store.0.merge(u64::MAX));
        while operations() == before && !merging.is_finished() {
            std::thread::yield_now();
        }
        assert!(store.0.compact(&mut |_| ()).unwrap().is_empty());
    });
    assert_eq!(store.0.files.snapshot().unwrap().segments.len(), 1);
    assert_eq!(store.list_regions().unwrap().len(), 400);
}

#[test]
fn the_map_forgets_what_was_erased_while_a_merge_took_in_its_drawing() {
    let (disk, far) = (SimDisk::default(), RegionPos::new(-900, -900).unwrap());
    let store = open(&disk, Limits { log_layers: 0, buffer_bytes: 1 << 20, ..TINY }).unwrap();
    let large: Vec<_> = (0..MIN_STORED_REGIONS as i32).map(update).collect();
    let mut region = Region::new(far, BACKGROUND);
    let erasure = region.clone().into();
    region.set_chunk(&Chunk::filled(far.chunk(0), Rgb::WHITE));
    let is_shown = || {
        let map = Map::new("main".parse().unwrap(), &store);
        map.tile(TilePos::of(far, 10).unwrap()).unwrap() != BACKGROUND.fill().repeat(256)
    };
    store.save(&large).unwrap();
    store.save(&[region.into()]).unwrap();
    assert!(is_shown());

    let inputs = store.0.files.snapshot().unwrap().segments.clone();
    let mut merge = store.0.write(|writer| Ok(Merge::begin(writer, inputs))).unwrap();
    store.save(&[large, vec![erasure]].concat()).unwrap();
    assert!(!is_shown());
    let output = merge.build(|builder, pos, layers| builder.add(pos.into(), layers));
    store.0.write(|writer| merge.end(writer, output)).unwrap();
    assert!(!is_shown());
    assert!(damage(&disk).is_empty());
}
