//! Creating, verifying, backing up and compacting worlds.

use std::fs;
use std::sync::atomic::{AtomicU64, Ordering};

use chunkwire::store::StoreErrorKind;
use chunkwire::{Chunk, RegionStore, Rgb, pattern};

use crate::site::{BACKGROUND, Model, Site, at, contents, dot, main_world, noise};

#[test]
fn a_new_world_appears_only_when_it_is_published() {
    let mut site = Site::new();
    let new = site.worlds.create(main_world(), BACKGROUND).unwrap();
    new.store().save(&site.model.draw(noise(at(1, 1), 3, 0))).unwrap();
    assert!(site.worlds.list().unwrap().is_empty());
    let rival = site.worlds.create(main_world(), BACKGROUND).unwrap_err();
    assert_eq!(rival.kind(), StoreErrorKind::InUse);
    new.publish().unwrap();
    site.assert_sound();
    assert_eq!(fs::read_dir(site.root.path()).unwrap().count(), 1);
    let again = site.worlds.create(main_world(), BACKGROUND).unwrap_err();
    assert!(again.to_string().contains("exists already"), "{again}");
}

#[test]
fn an_interrupted_creation_can_be_run_again() {
    let mut site = Site::new();
    let temporary = site.root.path().join("incomplete-main");
    let first = site.worlds.create(main_world(), Rgb::WHITE).unwrap();
    first.store().save(&Model::default().draw(noise(at(5, 5), 3, 0))).unwrap();
    let left_by_a_kill = contents(&temporary);
    drop(first);
    assert!(!temporary.exists());
    fs::create_dir(&temporary).unwrap();
    left_by_a_kill.iter().for_each(|(name, bytes)| fs::write(temporary.join(name), bytes).unwrap());
    fs::create_dir(site.folder()).unwrap();

    let second = site.worlds.create(main_world(), BACKGROUND).unwrap();
    second.store().save(&site.model.draw(noise(at(1, 1), 3, 0))).unwrap();
    second.publish().unwrap();
    site.assert_sound();
}

#[test]
fn publishing_does_not_replace_a_world_that_appeared_meanwhile() {
    let mut site = Site::new();
    let new = site.worlds.create(main_world(), Rgb::WHITE).unwrap();
    site.draw(noise(at(0, 0), 1, 0));
    assert_eq!(new.publish().unwrap_err().kind(), StoreErrorKind::Invalid);
    site.assert_sound();
    assert_eq!(fs::read_dir(site.root.path()).unwrap().count(), 1);
}

#[test]
fn a_damaged_world_is_reported_and_not_backed_up() {
    let (mut site, backup) = (Site::new(), Site::new());
    site.draw(noise(at(0, 0), 2, 0).chain(noise(at(1, 0), 2, 0)));
    let file = site.damage(&pattern::noise(at(1, 0).chunk(1), 0));
    let damage = site.worlds.verify(main_world(), |_| ()).unwrap().damage;
    let refusal = site.worlds.backup(main_world(), &backup.worlds, |_| ()).unwrap_err();
    assert_eq!(damage.len(), 1);
    for error in [&damage[0], &refusal] {
        assert_eq!((error.place(), error.region()), (file.to_str(), Some(at(1, 0))));
    }
    assert_eq!(fs::read_dir(backup.root.path()).unwrap().count(), 0);
}

#[test]
fn compacting_shrinks_a_world_and_keeps_it_editable() {
    let mut site = Site::new();
    site.draw((0..=u8::MAX).map(|index| pattern::art(at(0, 0).chunk(index), 0)));
    site.draw(noise(at(1, 0), 40, 0));
    site.draw([dot(at(0, 0).chunk(3), 1), dot(at(2, 0).chunk(3), 1)]);
    let mut last = None;
    let report = site.worlds.compact(main_world(), |progress| last = Some(progress)).unwrap();
    assert_eq!(last.map(|progress| (progress.done, progress.total)), Some((3, 3)));
    assert!(report.damage.is_empty() && report.bytes_after < report.bytes_before, "{report:?}");
    let on_disk: usize = contents(&site.folder()).values().map(Vec::len).sum();
    assert_eq!((report.bytes_after, site.files("segment").len()), (on_disk as u64, 1));
    site.assert_sound();
    assert_eq!(site.worlds.compact(main_world(), |_| ()).unwrap().bytes_after, report.bytes_after);
    site.draw([dot(at(0, 0).chunk(4), 2)]);
    site.assert_sound();
    site.backed_up().assert_sound();
}

#[test]
fn a_backup_is_no_larger_than_its_source() {
    let check = |site: &Site| {
        let bytes = |site: &Site| site.worlds.stored_bytes(main_world()).unwrap();
        let backup = site.backed_up();
        assert!(bytes(&backup) <= bytes(site), "{} from {}", bytes(&backup), bytes(site));
        backup.assert_sound();
    };
    let mut site = Site::new();
    site.draw([]);
    check(&site);
    site.draw((0..=u8::MAX).map(|index| pattern::art(at(0, 0).chunk(index), 0)));
    check(&site);
    site.worlds.compact(main_world(), |_| ()).unwrap();
    check(&site);
    site.draw(noise(at(1, 0), 40, 0).chain([dot(at(0, 0).chunk(3), 1)]));
    check(&site);
    let server = site.writer();
    server.save(&site.model.draw((0..900).map(|x| dot(at(x, 0).chunk(4), 2)))).unwrap();
    check(&site);
}

#[test]
fn a_survey_tells_a_world_that_is_being_written_from_one_that_was_left() {
    let (site, name) = (Site::new(), main_world());
    let lists = || {
        let survey = site.worlds.survey().unwrap();
        [survey.incomplete.len(), survey.in_progress.len(), survey.worlds.len()]
    };
    site.worlds.mark_incomplete(name).unwrap();
    assert_eq!(lists(), [1, 0, 0]);
    let error = site.worlds.verify(name, |_| ()).unwrap_err();
    assert!(error.to_string().contains("incomplete-main"), "{error}");
    let new = site.worlds.create(name, BACKGROUND).unwrap();
    assert_eq!(lists(), [0, 1, 0]);
    new.publish().unwrap();
    site.worlds.mark_incomplete(name).unwrap();
    assert_eq!(lists(), [0, 0, 1]);
}

#[test]
fn compacting_leaves_noise_in_the_form_that_loads_quickly() {
    let mut site = Site::new();
    site.draw(noise(at(0, 0), 255, 0));
    site.worlds.compact(main_world(), |_| ()).unwrap();
    let first_compression = fs::read(&site.files("segment")[0]).unwrap()[0];
    assert_eq!(first_compression, 0);
}

#[test]
fn compacting_and_repairing_need_the_world_to_themselves() {
    let mut site = Site::new();
    site.draw([]);
    let _server = site.writer();
    assert_eq!(
        site.worlds.compact(main_world(), |_| ()).unwrap_err().kind(),
        StoreErrorKind::InUse
    );
    let error = site.worlds.repair(main_world(), None, |_| ()).unwrap_err();
    assert_eq!(error.kind(), StoreErrorKind::InUse);
}

#[test]
fn verify_and_backup_see_one_moment_of_a_world_that_is_folding_and_merging() {
    // Each save stamps 700 regions, so every third one folds the log.
    let stamp =
        |number: u8| (0..700).map(move |x| Chunk::filled(at(x, 0).chunk(0), Rgb([number; 3])));
    let (site, copies) = (Site::new(), AtomicU64::new(0));
    let store = site.writer();
    store.save(&Model::default().draw(stamp(0))).unwrap();
    std::thread::scope(|scope| {
        let operator = scope.spawn(|| {
            while copies.fetch_add(1, Ordering::Relaxed) < 8 {
                let report = site.worlds.verify(main_world(), |_| ()).unwrap();
                assert!(report.damage.is_empty(), "{:?}", report.damage);
                let mut backup = site.backed_up();
                let number = backup.reader().tile(at(0, 0)).unwrap().get(0).0[0];
                backup.model.draw(stamp(number));
                backup.model.assert_held_by(&backup.reader());
            }
        });
        for number in (1..=u8::MAX).cycle().take_while(|_| !operator.is_finished()) {
            store.save(&Model::default().draw(stamp(number))).unwrap();
        }
    });
}
