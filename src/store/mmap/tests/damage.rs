//! Damage gives an error that names the file, never wrong pixels, and repair mends it.

use std::path::{Path, PathBuf};

use fastrand::Rng;

use super::driver::{Editor, Picture, damage, positions, read};
use super::recovery::{backup, check_repair};
use super::sim::SimDisk;
use super::{TINY, open, runs};
use crate::geometry::RegionPos;
use crate::store::mmap::MmapStore;
use crate::store::mmap::disk::Disk;
use crate::store::mmap::layer::LayerHalf;
use crate::store::mmap::limits::Limits;
use crate::store::{Loaded, RegionStore, StoreError, StoreErrorKind};

/// Closing leaves the log as it is.
pub(super) const KEEP_LOG: Limits = Limits { closed_log_bytes: u64::MAX, ..TINY };

/// A closed world with a packed segment, a segment of patches and whole records, and three saves
/// in its log. All patches have the same length.
pub(super) fn world() -> (SimDisk, Editor) {
    let (disk, mut editor, [a, b, c, d]) = (SimDisk::default(), Editor::default(), positions());
    let store = open(&disk, KEEP_LOG).unwrap();
    (0..12).for_each(|index| editor.draw([a, b, c][usize::from(index) % 3], index, 10 + index));
    (20..32).for_each(|index| editor.draw(a, index, 9));
    editor.save(&store).unwrap();
    store.0.compact(&mut |_| ()).unwrap();
    [a, b, c].into_iter().for_each(|pos| editor.draw(pos, 0, 50));
    editor.replace(c);
    editor.save(&store).unwrap();
    for (pos, shade) in [(a, 60), (a, 70), (d, 80)] {
        editor.draw(pos, 1, shade);
        editor.save(&store).unwrap();
    }
    let snapshot = store.0.files.snapshot().unwrap();
    assert_eq!((snapshot.segments.len(), snapshot.log.as_ref().unwrap().keys().len()), (2, 3));
    store.close().unwrap();
    (disk, editor)
}

fn assert_names(error: &StoreError, path: &Path) {
    assert_eq!((error.kind(), error.place()), (StoreErrorKind::Damaged, path.to_str()), "{error}");
}

/// Checks that each region and tile is right or an error, and gives the regions with an error.
fn unreadable(store: &MmapStore, state: &Picture, path: Option<&Path>) -> Vec<RegionPos> {
    fn fails<T: PartialEq>(
        loaded: Loaded<T>,
        right: &T,
        pos: RegionPos,
        path: Option<&Path>,
    ) -> bool {
        match &loaded {
            Ok(found) => assert!(found.as_ref() == Some(right), "{pos} is wrong, older or blank"),
            Err(error) => {
                assert_eq!((error.kind(), error.region()), (StoreErrorKind::Damaged, Some(pos)));
                path.inspect(|path| assert_names(error, path));
            }
        }
        loaded.is_err()
    }
    let failing = state.iter().filter(|&(&pos, (region, tile))| {
        fails(store.load_regions(&[pos]).remove(0), region, pos, path)
            | fails(store.load_tiles(&[pos]).remove(0), tile, pos, path)
    });
    failing.map(|(&pos, _)| pos).collect()
}

/// Checks a disk on which `path` is damaged. Gives the unreadable regions, if the world opens.
fn check(disk: &SimDisk, path: &Path, state: &Picture) -> Option<Vec<RegionPos>> {
    let found = damage(disk);
    assert!(!found.is_empty(), "verify misses damage to {}", path.display());
    found.iter().for_each(|error| assert_names(error, path));
    let store = open(disk, KEEP_LOG).inspect_err(|error| assert_names(error, path)).ok()?;
    match store.list_regions() {
        Ok(listed) => assert_eq!(listed.len(), state.len()),
        Err(error) => assert_names(&error, path),
    }
    Some(unreadable(&store, state, Some(path)))
}

#[test]
fn a_flipped_bit_anywhere_is_found_and_hits_at_most_one_region() {
    let ((sound, Editor { state, .. }), mut rng) = (world(), Rng::with_seed(0));
    let (backup, mut opened) = (backup(&sound), 0);
    for (path, bytes) in sound.files() {
        for offset in (0..runs(1)).flat_map(|_| 0..bytes.len()) {
            let disk = sound.copy();
            disk.corrupt(&path, |bytes| bytes[offset] ^= 1 << rng.u8(..8));
            if let Some(regions) = check(&disk, &path, &state) {
                assert!(regions.len() <= 1, "byte {offset} of {}", path.display());
                opened += 1;
            }
            check_repair(&disk, &backup, &state);
        }
    }
    assert!(opened > 1000, "only the manifest and the log's frame heads should stop opening");
}

#[test]
fn a_cut_or_missing_file_is_refused() {
    let (sound, Editor { state, .. }) = world();
    let backup = backup(&sound);
    for (path, bytes) in sound.files() {
        for length in (0..bytes.len()).map(Some).chain([None]) {
            let disk = sound.copy();
            match length {
                Some(length) => disk.corrupt(&path, |bytes| bytes.truncate(length)),
                None => disk.remove(&path).unwrap(),
            }
            assert_eq!(check(&disk, &path, &state), None, "{length:?} of {}", path.display());
            if length.is_none_or(|length| length % 16 == 0) {
                check_repair(&disk, &backup, &state);
            }
        }
    }
}

#[test]
fn a_wiped_stretch_gives_no_wrong_pixels() {
    let (sound, Editor { state, .. }) = world();
    let backup = backup(&sound);
    for (path, bytes) in sound.files() {
        for start in (0..bytes.len() - 8).step_by(8) {
            let disk = sound.copy();
            disk.corrupt(&path, |bytes| {
                bytes[start..].iter_mut().take(128).for_each(|byte| *byte = 0)
            });
            check(&disk, &path, &state);
            check_repair(&disk, &backup, &state);
        }
    }
}

/// Each record that is in use: its file, and its bytes.
pub(super) fn records(disk: &SimDisk) -> Vec<(PathBuf, Vec<u8>)> {
    let snapshot = open(disk, KEEP_LOG).unwrap().0.files.snapshot().unwrap();
    let (layers, _) = snapshot.find(&positions(), &[]);
    let records = layers.iter().flat_map(|layer| {
        let path = layer.holder.path().unwrap().to_owned();
        LayerHalf::BOTH.map(|half| (path.clone(), layer.read(half).unwrap().bytes.into_owned()))
    });
    records.collect()
}

pub(super) fn overwrite(disk: &SimDisk, path: &Path, old: &[u8], new: &[u8]) {
    disk.corrupt(path, |bytes| {
        let offset = bytes.windows(old.len()).position(|bytes| bytes == old).unwrap();
        bytes[offset..][..new.len()].copy_from_slice(new);
    });
}

#[test]
fn a_record_in_the_place_of_another_is_caught_even_if_it_is_of_the_same_region() {
    let ((sound, Editor { state, .. }), mut swaps) = (world(), 0);
    let records = records(&sound);
    for (path, old) in &records {
        for (_, new) in records.iter().filter(|(_, new)| new.len() == old.len() && new != old) {
            let disk = sound.copy();
            overwrite(&disk, path, old, new);
            assert_eq!(check(&disk, path, &state).unwrap().len(), 1);
            swaps += 1;
        }
    }
    assert!(swaps >= 40, "{swaps}");
}

#[test]
fn folding_merging_and_compacting_neither_hide_damage_nor_stall_on_it() {
    for index in 0..records(&world().0).len() {
        let (disk, mut editor) = world();
        let (path, record) = records(&disk).remove(index);
        overwrite(&disk, &path, &record, &[0xFF]);
        let store = open(&disk, TINY).unwrap();
        let damaged = unreadable(&store, &editor.state, Some(&path));
        for round in 0..40 {
            positions().into_iter().for_each(|pos| editor.draw(pos, 100 + round, round));
            editor.save(&store).unwrap();
        }
        assert!(!disk.files().contains_key(&path), "the damaged file was never merged");
        assert_eq!(unreadable(&store, &editor.state, None), damaged);
        let reported = store.0.compact(&mut |_| ()).unwrap();
        assert_eq!(
            reported.iter().map(|error| error.region().unwrap()).collect::<Vec<_>>(),
            damaged
        );
        assert_eq!(unreadable(&store, &editor.state, None), damaged);
    }
}

#[test]
fn merges_go_on_above_a_segment_whose_index_is_lost() {
    let (disk, mut editor) = world();
    let path =
        disk.files().into_keys().rfind(|path| path.extension().unwrap() == "segment").unwrap();
    disk.corrupt(&path, |bytes| {
        bytes.iter_mut().rev().skip(100).take(3 * 44).for_each(|byte| *byte = 0)
    });
    let store = open(&disk, TINY).unwrap();
    for round in 0..100 {
        positions().into_iter().for_each(|pos| editor.draw(pos, round, round));
        editor.save(&store).unwrap();
    }
    assert!(store.0.files.snapshot().unwrap().segments.len() < 12);
    assert_eq!(unreadable(&store, &editor.state, Some(&path)), positions()[..3]);
}

#[test]
fn after_a_crash_only_the_last_save_of_the_log_may_be_set_aside() {
    let (sound, mut editor) = world();
    let store = open(&sound, Limits { log_layers: 99, ..KEEP_LOG }).unwrap();
    let log = store.0.files.snapshot().unwrap().log.as_ref().unwrap().file.path.clone();
    let mut saves = vec![(sound.files()[&log].len(), editor.state.clone())];
    for shade in [1, 2] {
        editor.draw(positions()[1], 9, shade);
        editor.save(&store).unwrap();
        saves.push((sound.files()[&log].len(), editor.state.clone()));
    }
    store.0.abandon();
    for offset in saves[0].0..saves[2].0 {
        let disk = sound.copy();
        disk.corrupt(&log, |bytes| bytes[offset] ^= 1);
        if offset < saves[1].0 {
            check(&disk, &log, &saves[2].1);
            continue;
        }
        let tail = disk.files()[&log][saves[1].0..].to_vec();
        assert!(read(&open(&disk, TINY).unwrap()).unwrap() == saves[1].1);
        assert_eq!(disk.files()[&log.with_extension("set-aside")], tail);
    }
}

#[test]
fn a_repair_that_loses_power_can_be_run_again() {
    let ((disk, Editor { state, .. }), mut rng) = (world(), Rng::with_seed(0));
    let (backup, (path, record)) = (backup(&disk), records(&disk).remove(0));
    overwrite(&disk, &path, &record, &[0xFF]);
    let damaged = disk.files()[&path].clone();
    disk.0.lock().history = Some(Vec::new());
    check_repair(&disk, &backup, &state);
    let history = disk.0.lock().history.take().unwrap();
    for media in history.iter().cycle().take(history.len() * runs(4) as usize) {
        let disk = media.after_power_loss(&mut rng);
        unreadable(&open(&disk, KEEP_LOG).unwrap(), &state, Some(&path));
        check_repair(&disk, &backup, &state);
        assert!(disk.files().values().any(|bytes| *bytes == damaged), "an original was destroyed");
    }
}
