//! Damage never unlocks a world: its metadata is right, an error, or marked as lost.

use std::path::PathBuf;

use fastrand::Rng;

use super::damage::{KEEP_LOG, world};
use super::driver::{Editor, damage, positions, read, settings};
use super::recovery::{backup, damaged_copies, run_repair};
use super::sim::SimDisk;
use super::{TINY, open};
use crate::store::mmap::disk::Disk;
use crate::store::{Metadata, RegionStore, StoreErrorKind};

/// A closed world with segments, a log, and `settings(number)`.
fn locked(number: u8) -> (SimDisk, Editor) {
    let (disk, mut editor) = world();
    let store = open(&disk, KEEP_LOG).unwrap();
    store.save_metadata(&settings(number)).unwrap();
    editor.draw(positions()[0], 7, 7);
    editor.save(&store).unwrap();
    (disk, editor)
}

fn file(disk: &SimDisk, extension: &str) -> PathBuf {
    disk.files().into_keys().find(|path| path.extension().unwrap() == extension).unwrap()
}

fn lost(mut metadata: Metadata) -> Metadata {
    metadata.set(Metadata::LOST, "").unwrap();
    metadata
}

fn shown(disk: &SimDisk) -> Metadata {
    assert!(damage(disk).is_empty());
    open(disk, TINY).unwrap().metadata().unwrap()
}

#[test]
fn damaged_metadata_is_an_error_that_outlasts_saves_and_spares_the_pixels() {
    let (sound, Editor { state, .. }) = locked(1);
    let (own, mut cases) = (file(&sound, "metadata"), 0);
    let mut check = |disk: SimDisk| {
        assert_eq!(damage(&disk)[0].place(), own.to_str());
        let store = open(&disk, TINY).unwrap();
        assert!(read(&store).unwrap() == state);
        assert_eq!(store.0.compact(&mut |_| ()).unwrap().len(), 1);
        drop(store);
        let store = open(&disk, TINY).unwrap();
        let error = store.metadata().unwrap_err();
        assert_eq!((error.kind(), error.place()), (StoreErrorKind::Damaged, own.to_str()));
        store.save_metadata(&settings(3)).unwrap();
        drop(store);
        assert_eq!(shown(&disk), settings(3));
        cases += 1;
    };
    damaged_copies(&sound, 1, |disk, path| {
        if path == own {
            check(disk)
        }
    });
    for other in [Vec::new(), settings(2).to_record(), settings(0).to_record()] {
        let disk = sound.copy();
        disk.corrupt(&own, |bytes| *bytes = other);
        check(disk);
    }
    assert!(cases > 50, "{cases}");
}

#[test]
fn repair_keeps_the_metadata_or_takes_only_the_same_or_marks_it_as_lost() {
    let sound = locked(1).0;
    let own = file(&sound, "metadata");
    for number in [None, Some(0), Some(1), Some(2)] {
        let backup = number.map(|number| backup(&locked(number).0));
        damaged_copies(&sound, 29, |disk, path| {
            let report = run_repair(&disk, backup.as_ref()).unwrap();
            let (is_hit, is_same) = (path == own, number == Some(1));
            assert_eq!(report.metadata_restored, is_hit && is_same);
            assert_eq!(report.metadata_lost, is_hit && !is_same);
            let expected =
                if is_hit && !is_same { lost(settings(number.unwrap_or(0))) } else { settings(1) };
            assert_eq!(shown(&disk), expected, "{}", path.display());
        });
    }
}

#[test]
fn a_lost_manifest_does_not_unlock_a_world_or_lock_one() {
    let copy = backup(&locked(1).0);
    for (number, also_lost, backup, expected) in [
        (1, &["log"][..], None, settings(1)),
        (1, &["metadata"], None, lost(settings(0))),
        (1, &["metadata"], Some(&copy), lost(settings(1))),
        (1, &["metadata", "log"], Some(&copy), lost(settings(1))),
        (0, &[], Some(&copy), settings(0)),
        (0, &["log"], None, settings(0)),
    ] {
        let disk = locked(number).0;
        also_lost.iter().chain(&["manifest"]).for_each(|it| disk.remove(&file(&disk, it)).unwrap());
        let report = run_repair(&disk, backup).unwrap();
        assert_eq!(report.metadata_lost, expected.get(Metadata::LOST).is_some());
        assert_eq!(shown(&disk), expected, "{also_lost:?}");
    }
}

#[test]
fn a_manifest_that_is_lost_during_a_save_or_a_repair_leaves_the_old_metadata_or_the_new() {
    let mut rng = Rng::with_seed(0);
    for next in [Some(0), Some(2), None] {
        let disk = locked(1).0;
        let manifest = file(&disk, "manifest");
        if next.is_none() {
            disk.corrupt(&manifest, Vec::clear);
        }
        disk.0.lock().history = Some(Vec::new());
        match next {
            Some(number) => open(&disk, TINY).unwrap().save_metadata(&settings(number)).unwrap(),
            None => drop(run_repair(&disk, None).unwrap()),
        }
        let history = disk.0.lock().history.take().unwrap();
        for media in history.iter().cycle().take(history.len() * 4) {
            let disk = media.after_power_loss(&mut rng);
            disk.corrupt(&manifest, Vec::clear);
            run_repair(&disk, None).unwrap();
            let found = shown(&disk);
            assert!([settings(1), settings(next.unwrap_or(1))].contains(&found), "{found:?}");
        }
    }
}
