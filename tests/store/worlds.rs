//! Finding, creating and locking worlds, among files that are not ours.

use std::collections::BTreeSet;
use std::error::Error;
use std::{fs, io};

use chunkwire::store::{MmapStore, StoreError, StoreErrorKind, Worlds};
use chunkwire::{RegionStore, Rgb, WorldName};

use crate::site::{BACKGROUND, Site, at, change, contents, dot, main_world, noise};

#[test]
fn every_legal_name_gets_a_safe_folder_of_its_own() {
    let site = Site::new();
    let names = "... .... .a a. a a.b a_b 1 com1 com10 con con. lpt9.a.b main nul.x world";
    let mut names: Vec<WorldName> = names.split(' ').map(|name| name.parse().unwrap()).collect();
    names.sort();
    for (shade, &name) in (0..).zip(&names) {
        site.worlds.writer(name, Rgb([shade; 3])).unwrap().save(&[]).unwrap();
    }
    assert_eq!(site.worlds.list().unwrap(), names);
    for (shade, &name) in (0..).zip(&names) {
        assert_eq!(site.worlds.reader(name).unwrap().background(), Rgb([shade; 3]));
    }
    let folders = fs::read_dir(site.root.path()).unwrap().map(|entry| entry.unwrap().file_name());
    let expected = "world---- world----- world--a world-a- a a.b a_b 1 world-com1 com10 world-con \
                    world-con- world-lpt9-a-b main world-nul-x world";
    assert_eq!(folders.collect::<BTreeSet<_>>(), expected.split(' ').map(Into::into).collect());
}

#[test]
fn visiting_creates_no_files() {
    let root = tempfile::tempdir().unwrap();
    let worlds = Worlds::open(root.path().join("data")).unwrap();
    let store = worlds.writer(main_world(), BACKGROUND).unwrap();
    assert!(matches!(store.load_regions(&[at(0, 0)])[..], [Ok(None)]));
    store.close().unwrap();
    assert!(worlds.list().unwrap().is_empty() && !worlds.contains(main_world()).unwrap());
    let error = worlds.reader(main_world()).err().unwrap();
    assert!(error.to_string().contains("there is no world `main`"), "{error}");
    assert_eq!(fs::read_dir(root.path()).unwrap().count(), 0);
}

#[test]
fn a_location_that_cannot_hold_worlds_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    assert!(Worlds::open(file.path()).unwrap_err().to_string().contains("not a folder"));
    assert_eq!(Worlds::open("").unwrap_err().kind(), StoreErrorKind::Invalid);
    for typo in ["s3:/bucket/a", "S3:bucket", "s3//bucket", "s3a://bucket", "gs://bucket"] {
        assert!(Worlds::open(typo).unwrap_err().to_string().contains("s3://BUCKET"), "{typo}");
    }
    #[cfg(not(feature = "s3"))]
    assert!(Worlds::open("s3://bucket/a").unwrap_err().to_string().contains("`s3` feature"));
}

#[test]
#[cfg(unix)]
fn what_lies_behind_a_dangling_link_is_an_error_and_never_absent() {
    for link in ["disk/data/main", "disk/data", "disk"] {
        let (site, other, name) = (Site::new(), Site::new(), main_world());
        let (data, link) = (site.root.path().join("disk/data"), site.root.path().join(link));
        let worlds = Worlds::open(&data).unwrap();
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(site.root.path().join("unmounted"), &link).unwrap();
        let errors = [
            Worlds::open(data.join("")).and_then(|worlds| worlds.list()).err(),
            worlds.list().err(),
            worlds.contains(name).err(),
            worlds.writer(name, BACKGROUND).err(),
            worlds.reader(name).err(),
            worlds.create(name, BACKGROUND).err(),
            worlds.verify(name, |_| ()).err(),
            worlds.backup(name, &other.worlds, |_| ()).err(),
            worlds.compact(name, |_| ()).err(),
            worlds.repair(name, None, |_| ()).err(),
            other.worlds.repair(name, Some(&worlds), |_| ()).err(),
            MmapStore::open(data.join("main"), BACKGROUND).err(),
        ];
        for error in errors.map(|error| error.unwrap().to_string()) {
            assert!(
                error.contains(link.to_str().unwrap()) && error.contains("unmounted"),
                "{error}"
            );
        }
    }
}

#[test]
fn the_source_of_an_error_is_its_cause_unless_that_is_only_a_message() {
    let error = StoreError::from(io::Error::from(io::ErrorKind::StorageFull)).with_place("here");
    let source: &io::Error = error.source().unwrap().downcast_ref().unwrap();
    assert_eq!(source.kind(), io::ErrorKind::StorageFull);
    assert!(StoreError::new(StoreErrorKind::Io, "a \"message\"").source().is_none());
}

#[test]
fn a_second_writer_is_told_that_the_world_is_in_use() {
    let mut site = Site::new();
    let (first, late) = (site.writer(), site.writer());
    first.save(&site.model.draw([dot(at(0, 0).chunk(0), 1)])).unwrap();
    let error = MmapStore::open(site.folder(), BACKGROUND).unwrap_err();
    assert!(error.kind() == StoreErrorKind::InUse && error.to_string().contains("in use"));
    assert_eq!(late.save(&[]).unwrap_err().kind(), StoreErrorKind::InUse);
    first.close().unwrap();
    assert_eq!(late.save(&[]).unwrap_err().kind(), StoreErrorKind::InUse, "it saw an empty world");
    site.draw([dot(at(0, 0).chunk(1), 2)]);
    site.assert_sound();
}

#[test]
fn wrong_calls_are_refused() {
    let mut site = Site::new();
    let updates = site.model.draw([dot(at(0, 0).chunk(0), 1)]);
    let store = site.writer();
    let twice = store.save(&[updates[0].clone(), updates[0].clone()]).unwrap_err();
    assert_eq!((twice.kind(), twice.region()), (StoreErrorKind::Invalid, Some(at(0, 0))));
    store.save(&updates).unwrap();
    assert_eq!(site.reader().save(&updates).unwrap_err().kind(), StoreErrorKind::Invalid);
    store.close().unwrap();
    assert_eq!(store.save(&updates).unwrap_err().kind(), StoreErrorKind::Invalid);
    assert!(store.load_regions(&[at(0, 0)])[0].is_err(), "a closed store is not an empty one");
}

#[test]
fn foreign_files_are_ignored_and_left_alone() {
    let mut site = Site::new();
    site.draw(noise(at(0, 0), 40, 0));
    let names = [".DS_Store", "Thumbs.db", "chunkwire.manifest~", "000000000001.segment.bak"];
    let names = names.into_iter().chain(["._000000000002.log", "7.log", "lost+found/1", "notes/a"]);
    let folders = [site.root.path().to_owned(), site.folder()];
    let paths: Vec<_> = names.flat_map(|name| folders.each_ref().map(|at| at.join(name))).collect();
    for path in &paths {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "mine").unwrap();
    }
    (1..9).for_each(|seed| site.draw(noise(at(0, 0), 40, seed)));
    site.worlds.compact(main_world(), |_| ()).unwrap();
    assert_eq!(site.worlds.list().unwrap(), [main_world()]);
    site.assert_sound();
    for name in ["notes", "7.log"].map(|name| name.parse().unwrap()) {
        assert!(!site.worlds.contains(name).unwrap());
        assert_eq!(
            site.worlds.writer(name, BACKGROUND).err().unwrap().kind(),
            StoreErrorKind::Invalid
        );
        assert_eq!(
            site.worlds.create(name, BACKGROUND).unwrap_err().kind(),
            StoreErrorKind::Invalid
        );
    }
    assert_eq!(contents(&site.root.path().join("notes")).len(), 1);
    assert!(paths.iter().all(|path| fs::read(path).unwrap() == b"mine"));
}

#[test]
fn a_world_without_its_manifest_is_damaged_even_if_it_is_empty() {
    let mut site = Site::new();
    site.draw([]);
    fs::remove_file(site.folder().join("chunkwire.manifest")).unwrap();
    assert_eq!(site.worlds.list().unwrap(), [main_world()]);
    for opened in [site.worlds.writer(main_world(), BACKGROUND), site.worlds.reader(main_world())] {
        let error = opened.err().unwrap();
        assert_eq!(error.kind(), StoreErrorKind::Damaged);
        assert!(error.place().unwrap().ends_with("chunkwire.manifest"));
    }
}

#[test]
fn a_newer_format_is_refused_untouched() {
    // As format 2, the first segment's number is the tag of an unknown section.
    [2, 3].into_iter().for_each(assert_refused);
}

fn assert_refused(format: u8) {
    let mut site = Site::new();
    site.draw(noise(at(0, 0), 1, 0));
    fs::remove_file(site.folder().join("chunkwire.lock")).unwrap();
    change(&site.folder().join("chunkwire.manifest"), |bytes| {
        bytes[8] = format;
        let (covered, checksum) = bytes.split_last_chunk_mut().unwrap();
        *checksum = crc32fast::hash(covered).to_le_bytes();
    });
    let (before, worlds, name) = (contents(&site.folder()), &site.worlds, main_world());
    let errors = [
        worlds.writer(name, BACKGROUND).err(),
        worlds.reader(name).err(),
        worlds.verify(name, |_| ()).err(),
        worlds.compact(name, |_| ()).err(),
        worlds.repair(name, None, |_| ()).err(),
        worlds.remove(name).err(),
        worlds.rename(name, "other".parse().unwrap()).err(),
    ];
    assert_eq!(errors.map(|error| error.unwrap().kind()), [StoreErrorKind::NewerFormat; 7]);
    assert_eq!(contents(&site.folder()), before);
}
