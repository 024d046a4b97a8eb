//! Removing and renaming worlds in a folder.

use std::fs;

use chunkwire::WorldName;
use chunkwire::store::StoreErrorKind;

use crate::site::{BACKGROUND, Site, at, contents, main_world, noise, settings};

fn name(text: &str) -> WorldName {
    text.parse().unwrap()
}

fn drawn() -> Site {
    let mut site = Site::new();
    site.draw(noise(at(0, 0), 2, 0));
    site.writer().save_metadata(&settings()).unwrap();
    site
}

fn entries(site: &Site) -> usize {
    fs::read_dir(site.root.path()).unwrap().count()
}

#[test]
fn a_repaired_or_damaged_world_is_removed_without_a_trace() {
    let site = drawn();
    fs::remove_file(&site.files("manifest")[0]).unwrap();
    let kept = site.worlds.repair(main_world(), None, |_| ()).unwrap().originals.unwrap();
    fs::remove_file(&site.files("manifest")[0]).unwrap();
    let files = contents(&site.folder()).into_values().chain(contents(&kept).into_values());
    let bytes = files.map(|bytes| bytes.len() as u64).sum();
    let report = site.worlds.remove(main_world()).unwrap();
    assert_eq!((report.bytes, report.left, entries(&site)), (bytes, None, 0));
}

#[test]
fn others_files_stay_where_they_are_and_the_name_can_be_used_again() {
    let site = drawn();
    fs::write(site.folder().join("notes.txt"), "mine").unwrap();
    assert_eq!(site.worlds.remove(main_world()).unwrap().left, Some(site.folder()));
    assert_eq!(Vec::from_iter(contents(&site.folder()).keys()), ["chunkwire.lock", "notes.txt"]);
    assert_eq!(site.worlds.remove(main_world()).unwrap_err().kind(), StoreErrorKind::Invalid);
    assert!(site.writer().is_new().unwrap());
}

#[test]
fn a_removal_that_was_cut_off_is_finished_by_the_next() {
    let site = drawn();
    fs::rename(site.folder(), site.root.path().join("removed-1-main")).unwrap();
    assert_eq!(site.worlds.list().unwrap(), []);
    assert_eq!(site.worlds.remove(main_world()).unwrap_err().kind(), StoreErrorKind::Invalid);
    assert_eq!(entries(&site), 0);
}

#[cfg(unix)]
#[test]
fn no_link_is_followed() {
    use std::os::unix::fs::symlink;

    let (site, other) = (drawn(), drawn());
    symlink("main", site.root.path().join("alias")).unwrap();
    site.worlds.rename(name("alias"), name("link")).unwrap();
    let left = site.worlds.remove(name("link")).unwrap().left;
    assert_eq!((left, entries(&site)), (site.folder().canonicalize().ok(), 1));
    site.assert_sound();
    symlink(other.folder(), site.folder().join("set-aside-1")).unwrap();
    symlink(other.folder(), site.root.path().join("removed-1-main")).unwrap();
    site.worlds.remove(main_world()).unwrap();
    other.assert_sound();
}

#[test]
fn a_rename_keeps_everything_and_overwrites_nothing() {
    let (site, root) = (drawn(), |site: &Site, name| site.root.path().join(name));
    site.worlds.writer(name("taken"), BACKGROUND).unwrap().save(&[]).unwrap();
    fs::write(root(&site, "file"), "mine").unwrap();
    fs::create_dir(root(&site, "photos")).unwrap();
    fs::write(root(&site, "photos/a.png"), "mine").unwrap();
    for to in ["main", "taken", "file", "photos"] {
        let error = site.worlds.rename(main_world(), name(to)).unwrap_err();
        assert_eq!(error.kind(), StoreErrorKind::Invalid, "{error}");
    }
    let before = contents(&site.folder());
    site.worlds.rename(main_world(), name("nul")).unwrap();
    assert_eq!(site.worlds.list().unwrap(), [name("nul"), name("taken")]);
    assert_eq!(contents(&root(&site, "world-nul")), before);
}
