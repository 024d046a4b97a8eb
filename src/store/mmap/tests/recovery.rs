//! Backups of every age and descent, and repairs that fail.

use std::path::Path;

use super::damage::{KEEP_LOG, overwrite, records, world};
use super::driver::{Driver, Editor, Picture, damage, positions, read};
use super::sim::{Fault, Operation, SimDisk};
use super::{BACKGROUND, TINY, directory, open, runs};
use crate::store::mmap::disk::Disk;
use crate::store::mmap::world::FolderWorld;
use crate::store::mmap::{CopySource, MmapStore, backup, repair};
use crate::store::{RegionStore, RepairReport, StoreError};

fn reader(disk: &SimDisk) -> CopySource {
    MmapStore(FolderWorld::open_read_only(directory(disk)).unwrap()).into()
}

fn copy_of(disk: &SimDisk) -> SimDisk {
    let copy = SimDisk::default();
    let target = open(&copy, TINY).unwrap();
    target.0.write(|writer| writer.commits.settle()).unwrap();
    let source = reader(disk);
    target.0.write(|writer| backup::copy(&source, &mut writer.commits, &mut |_| ())).unwrap();
    target.0.abandon();
    copy
}

pub(super) fn backup(disk: &SimDisk) -> CopySource {
    reader(&copy_of(disk))
}

pub(super) fn run_repair(
    disk: &SimDisk,
    backup: Option<&CopySource>,
) -> Result<RepairReport, StoreError> {
    repair::repair(directory(disk), TINY, backup, &mut |_| ())
}

/// Repair from a fresh backup gives back every chunk, or names it as uncertain.
pub(super) fn check_repair(disk: &SimDisk, backup: &CopySource, state: &Picture) {
    let report = run_repair(disk, Some(backup)).unwrap();
    assert!(report.set_aside.is_empty() && damage(disk).is_empty());
    let mended = read(&open(disk, TINY).unwrap()).unwrap();
    for (pos, (right, _)) in state.iter() {
        let doubted = report.uncertain_chunks.get(pos).copied().unwrap_or_default();
        assert!((!doubted).iter().all(|index| mended[pos].0.chunk(index) == right.chunk(index)));
    }
}

/// Draws chunks 0 to 3 of every region in one shade, and folds them into a segment.
fn paint(disk: &SimDisk, editor: &mut Editor, shade: u8) {
    let store = open(disk, KEEP_LOG).unwrap();
    for pos in positions() {
        (0..4).for_each(|index| editor.draw(pos, index, shade));
    }
    editor.save(&store).unwrap();
    store.0.write(|writer| writer.fold_log(None)).unwrap();
}

/// Each file lost, and each with a flipped bit at every `step`th byte.
pub(super) fn damaged_copies(sound: &SimDisk, step: usize, mut check: impl FnMut(SimDisk, &Path)) {
    for (path, bytes) in sound.files() {
        for offset in (0..bytes.len()).step_by(step).map(Some).chain([None]) {
            let disk = sound.copy();
            match offset {
                Some(offset) => disk.corrupt(&path, |bytes| bytes[offset] ^= 2),
                None => disk.remove(&path).unwrap(),
            }
            check(disk, &path);
        }
    }
}

#[test]
fn no_stale_copied_or_served_backup_replaces_what_survives() {
    let (sound, mut editor) = (SimDisk::default(), Editor::default());
    paint(&sound, &mut editor, 10);
    let stale = copy_of(&sound);
    let mut visitor = Editor::default();
    visitor.state = editor.state.clone();
    paint(&sound, &mut editor, 20);
    let (folded, current) = (editor.state.clone(), copy_of(&sound));
    let store = open(&sound, KEEP_LOG).unwrap();
    for pos in &positions()[..2] {
        editor.draw(*pos, 0, 30);
        editor.save(&store).unwrap();
    }
    store.close().unwrap();
    let segments = sound.files().into_keys().filter(|path| path.extension().unwrap() == "segment");
    let newest = segments.max().unwrap();

    // Each of these was written after the live world's files.
    let [served_stale, served_current] = [&stale, &current].map(|copy| {
        let served = copy_of(copy);
        paint(&served, &mut visitor, 99);
        served
    });
    let backups = [copy_of(&stale), stale, served_stale, served_current].map(|copy| reader(&copy));
    for (number, backup) in backups.iter().enumerate() {
        damaged_copies(&sound, 23, |disk, path| {
            let report = run_repair(&disk, Some(backup)).unwrap();
            let mended = read(&open(&disk, TINY).unwrap()).unwrap();
            for (pos, index) in positions().into_iter().flat_map(|pos| [(pos, 0), (pos, 1)]) {
                let holds =
                    |state: &Picture| mended[&pos].0.chunk(index) == state[&pos].0.chunk(index);
                let is_named =
                    report.uncertain_chunks.get(&pos).is_some_and(|all| all.contains(index));
                let context = format!("backup {number}, {}, {pos}, {index}", path.display());
                assert!(holds(&editor.state) || is_named, "{context}");
                assert!(
                    holds(&editor.state) || holds(&folded) || path == newest && number < 3,
                    "{context}"
                );
            }
        });
    }
}

#[test]
fn a_fresh_backup_or_a_copy_of_it_gives_back_any_damaged_segment_exactly() {
    let (sound, Editor { state, .. }) = world();
    let backup = backup(&copy_of(&sound));
    damaged_copies(&sound, 13, |disk, path| {
        if path.extension().unwrap() == "segment" {
            assert_eq!(run_repair(&disk, Some(&backup)).unwrap().uncertain, []);
            assert!(read(&open(&disk, TINY).unwrap()).unwrap() == state);
        }
    });
}

#[test]
fn a_backup_of_any_world_is_exact_sound_and_no_larger() {
    let bytes = |disk: &SimDisk| disk.files().values().map(Vec::len).sum::<usize>();
    let mut copies = 0;
    for seed in 0..runs(4) {
        let mut driver = Driver::new(seed);
        for _ in 0..60 {
            driver.step();
            let Ok(source) = FolderWorld::open_read_only(directory(&driver.disk)) else { continue };
            let (source, copy) = (MmapStore(source), copy_of(&driver.disk));
            assert!(bytes(&copy) <= bytes(&driver.disk), "seed {seed}");
            let store = open(&copy, TINY).unwrap();
            assert_eq!(store.background(), BACKGROUND);
            assert!(read(&store).unwrap() == read(&source).unwrap() && damage(&copy).is_empty());
            assert_eq!(store.metadata().unwrap(), source.metadata().unwrap());
            copies += 1;
        }
    }
    assert!(copies > 200, "{copies}");
}

#[test]
fn a_repair_that_fails_leaves_the_folder_as_it_was_or_repaired() {
    let (damaged, _) = world();
    let (path, record) = records(&damaged).remove(0);
    overwrite(&damaged, &path, &record, &[0xFF]);
    let names = |disk: &SimDisk| disk.list(&directory(disk).path).unwrap();
    let trial = damaged.copy();
    run_repair(&trial, None).unwrap();
    let (operations, mut undone) = (trial.0.lock().operations.clone(), 0);
    for (number, _) in operations.iter().enumerate().filter(|(_, kind)| **kind != Operation::Read) {
        for fault in [Fault::Full, Fault::Refused, Fault::Partial] {
            let disk = damaged.copy();
            disk.0.lock().fault = Some((number, fault));
            let failed = run_repair(&disk, None).is_err();
            if damage(&disk).is_empty() {
                assert!(disk.files().values().any(|bytes| *bytes == damaged.files()[&path]));
            } else {
                assert!(failed && disk.files() == damaged.files(), "{fault:?} at {number}");
                assert_eq!(names(&disk), names(&damaged));
                undone += 1;
            }
        }
    }
    assert!(undone > 30, "{undone}");
}

#[test]
fn what_a_killed_repair_wrote_is_not_kept_by_the_next() {
    let (disk, _) = world();
    let (path, record) = records(&disk).remove(0);
    overwrite(&disk, &path, &record, &[0xFF]);
    for extension in ["segment", "spool-tiles"] {
        directory(&disk).write(&directory(&disk).numbered(99, extension), b"partial").unwrap();
    }
    run_repair(&disk, None).unwrap();
    assert!(disk.files().values().all(|bytes| bytes != b"partial"));
}
