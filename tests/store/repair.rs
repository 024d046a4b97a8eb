//! Repairing worlds, with and without a backup.

use std::fs;

use chunkwire::store::{RepairReport, StoreErrorKind};
use chunkwire::{RegionPos, Rgb, pattern};

use crate::site::{Site, at, change, contents, dot, main_world, noise};

/// Regions 0 and 1 in one segment, 1 and 2 in a second, and a change to region 1 in the log.
fn layered() -> Site {
    let mut site = Site::new();
    site.draw(noise(at(0, 0), 40, 0).chain(noise(at(1, 0), 40, 0)));
    site.draw(noise(at(1, 0), 5, 1).chain(noise(at(2, 0), 40, 1)));
    site.draw([dot(at(1, 0).chunk(200), 1)]);
    assert_eq!(site.files("segment").len(), 2);
    site
}

/// Repairs, and checks that the old files are kept and that the world then matches its model.
#[track_caller]
fn repair(site: &Site, backup: Option<&Site>) -> RepairReport {
    let mut before = contents(&site.folder());
    before.remove("chunkwire.lock");
    let report = site.worlds.repair(main_world(), backup.map(|site| &site.worlds), |_| ()).unwrap();
    assert!(contents(report.originals.as_ref().unwrap()) == before, "the originals changed");
    site.assert_sound();
    report
}

/// The x of each region that was restored, set aside, and left uncertain.
fn outcome(report: &RepairReport) -> [Vec<i32>; 3] {
    [&report.restored, &report.set_aside, &report.uncertain]
        .map(|regions| regions.iter().copied().map(RegionPos::x).collect())
}

#[test]
fn a_sound_world_is_left_as_it_is() {
    let site = layered();
    let (before, backup) = (contents(&site.folder()), site.backed_up());
    let report = site.worlds.repair(main_world(), Some(&backup.worlds), |_| ()).unwrap();
    assert!(report.damage.is_empty() && report.originals.is_none());
    assert_eq!(contents(&site.folder()), before);
}

#[test]
fn a_damaged_region_is_restored_under_its_later_changes() {
    let mut site = layered();
    let backup = site.backed_up();
    site.draw([dot(at(0, 0).chunk(1), 5), dot(at(2, 0).chunk(1), 5)]);
    site.damage(&pattern::noise(at(0, 0).chunk(9), 0));
    assert_eq!(outcome(&repair(&site, Some(&backup))), [vec![0], vec![], vec![]]);
}

#[test]
fn a_region_that_was_set_aside_can_be_restored_later() {
    let mut site = layered();
    let backup = site.backed_up();
    site.damage(&pattern::noise(at(2, 0).chunk(2), 1));
    site.model.0.remove(&at(2, 0));
    assert_eq!(outcome(&repair(&site, None)), [vec![], vec![2], vec![]]);
    site.model = backup.model.clone();
    assert_eq!(outcome(&repair(&site, Some(&backup))), [vec![2], vec![], vec![]]);
}

#[test]
fn a_replaced_layer_is_preferred_to_blank_and_to_a_backup_from_before_it() {
    for has_backup in [true, false] {
        let fill =
            |seed| (0..=u8::MAX).map(move |index| pattern::noise(at(0, 0).chunk(index), seed));
        let mut site = Site::new();
        site.draw(fill(0));
        let backup = has_backup.then(|| site.backed_up());
        (1..3).for_each(|seed| site.draw(fill(seed)));
        site.damage(&pattern::noise(at(0, 0).chunk(9), 2));
        site.model.draw(fill(1));
        assert_eq!(outcome(&repair(&site, backup.as_ref())), [vec![], vec![], vec![0]]);
    }
}

#[test]
fn a_damaged_patch_costs_only_its_own_chunks_that_nothing_later_replaced() {
    let mut site = layered();
    site.draw(noise(at(1, 0), 1, 2));
    site.damage(&pattern::noise(at(1, 0).chunk(2), 1));
    site.model.draw(noise(at(1, 0), 5, 0).skip(1));
    let report = repair(&site, None);
    assert_eq!(outcome(&report), [vec![], vec![], vec![1]]);
    assert_eq!(report.uncertain_chunks[&at(1, 0)], (1..5).collect());
}

#[test]
fn a_damaged_patch_is_taken_from_a_backup_only_if_that_holds_it() {
    for is_fresh in [true, false] {
        let mut site = layered();
        // One pixel apart, so that their averages are the same.
        let [stale, folded, lost] = [1, 2, 3].map(|shade| {
            let mut chunk = pattern::noise(at(0, 0).chunk(0), 0);
            chunk.set_pixel(0, Rgb([shade; 3]));
            chunk
        });
        assert_eq!([stale.average(), folded.average()], [lost.average(); 2]);
        site.draw([stale]);
        let old_backup = site.backed_up();
        site.draw([folded.clone()]);
        site.draw([lost.clone()]);
        let backup = if is_fresh { site.backed_up() } else { old_backup };
        site.damage(&lost);
        site.model.draw((!is_fresh).then_some(folded));
        let [restored, _, uncertain] = outcome(&repair(&site, Some(&backup)));
        assert_eq!([restored.len(), uncertain.len()], if is_fresh { [1, 0] } else { [0, 1] });
    }
}

#[test]
fn damage_in_the_backup_is_not_restored() {
    let mut site = layered();
    let backup = site.backed_up();
    for site in [&site, &backup] {
        site.damage(&pattern::noise(at(0, 0).chunk(9), 0));
    }
    site.model.0.remove(&at(0, 0));
    let report = repair(&site, Some(&backup));
    assert_eq!((outcome(&report), report.damage.len()), ([vec![], vec![0], vec![]], 2));
}

#[test]
fn a_damaged_tile_is_made_again() {
    let site = layered();
    let average = pattern::noise(at(0, 0).chunk(0), 0).average().0;
    change(&site.files("segment")[0], |bytes| {
        let offset = bytes.windows(4).rposition(|bytes| bytes[0] == 0 && bytes[1..] == average);
        bytes[offset.unwrap() + 1] ^= 1;
    });
    let report = repair(&site, None);
    assert_eq!((outcome(&report), report.retiled), (Default::default(), vec![at(0, 0)]));
}

#[test]
fn a_lost_manifest_is_made_again_from_the_other_files() {
    for is_missing in [true, false] {
        let mut site = layered();
        // Enough to merge, with a segment left over that the merge had replaced.
        let stale = contents(&site.folder()).into_iter().find(|file| file.0.ends_with("segment"));
        (2..7).for_each(|seed| site.draw(noise(at(0, 0), 60, seed)));
        site.draw([dot(at(0, 0).chunk(0), 9)]);
        let (stale, bytes) = stale.map(|(name, bytes)| (site.folder().join(name), bytes)).unwrap();
        assert!(!stale.exists());
        fs::write(stale, bytes).unwrap();
        let manifest = site.folder().join("chunkwire.manifest");
        match is_missing {
            true => fs::remove_file(&manifest).unwrap(),
            false => change(&manifest, |bytes| bytes[30] ^= 4),
        }
        let report = repair(&site, None);
        assert_eq!(outcome(&report), <[Vec<i32>; 3]>::default());
        assert_eq!(report.damage[0].place(), manifest.to_str());
    }
}

#[test]
fn a_lost_segment_is_restored_from_a_later_backup() {
    for (index, restored) in [(0, vec![0, 1]), (1, vec![1, 2])] {
        for is_missing in [true, false] {
            let site = layered();
            let (backup, file) = (site.backed_up(), &site.files("segment")[index]);
            match is_missing {
                true => fs::remove_file(file).unwrap(),
                false => change(file, |bytes| bytes.truncate(bytes.len() - 9)),
            }
            assert_eq!(outcome(&repair(&site, Some(&backup))), [restored.clone(), vec![], vec![]]);
        }
    }
}

#[test]
fn without_a_backup_what_survives_a_lost_segment_is_kept_and_named() {
    let mut site = layered();
    fs::remove_file(&site.files("segment")[1]).unwrap();
    site.model.0.remove(&at(2, 0));
    site.model.draw(noise(at(1, 0), 5, 0));
    assert_eq!(outcome(&repair(&site, None)), [vec![], vec![], vec![1]]);
}

#[test]
fn a_lost_log_does_not_take_the_world_back_to_a_new_copy_of_an_old_backup() {
    let mut site = layered();
    let backup = site.backed_up();
    site.draw(noise(at(0, 0), 40, 7));
    let folded = site.model.clone();
    site.draw([dot(at(0, 0).chunk(0), 3)]);
    fs::remove_file(&site.files("log")[0]).unwrap();
    site.model = folded;
    let [restored, set_aside, uncertain] = outcome(&repair(&site, Some(&backup.backed_up())));
    assert!(restored.is_empty() && set_aside.is_empty() && uncertain.contains(&0));
}

#[test]
fn the_backup_of_another_world_is_refused() {
    let (site, other) = (layered(), Site::new());
    other.worlds.writer(main_world(), Rgb::WHITE).unwrap().save(&[]).unwrap();
    let error = site.worlds.repair(main_world(), Some(&other.worlds), |_| ()).unwrap_err();
    assert_eq!(error.kind(), StoreErrorKind::Invalid);
}
