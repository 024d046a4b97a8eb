//! A world's metadata: its record, and the format that it gives a folder.

use chunkwire::store::{Metadata, StoreErrorKind};

use crate::site::{BACKGROUND, Site, at, contents, main_world, noise, settings};

/// A record as `docs/storage.md` lays it out.
fn record(body: &[u8]) -> Vec<u8> {
    let covered = [&[0, 1], body].concat();
    let checksum = crc32fast::hash(&[&b"M\0\0\0\0\0\0\0\0"[..], &covered].concat());
    [&covered[..], &checksum.to_le_bytes()].concat()
}

#[test]
fn a_record_has_the_documented_bytes_and_any_other_is_refused() {
    let sound = record(b"\x04bans\x02\0\0\0\0\xFF\x04pass\x06\0\0\0secret");
    assert_eq!(settings().to_record(), sound);
    assert_eq!(Metadata::from_record(&sound).unwrap(), settings());
    let cut = (0..sound.len()).map(|length| sound[..length].to_vec());
    let malformed = [
        &b"\0\0\0\0\0"[..],
        b"\x01\xFF\0\0\0\0",
        b"\x01a\xFF\xFF\xFF\xFF",
        b"\x01a\0\0\0\0\x01a\0\0\0\0",
        &[&b"\x01a\0\0\x40\0"[..], &vec![0; 4 << 20]].concat(),
    ];
    for bad in cut.chain(malformed.map(record)) {
        assert_eq!(Metadata::from_record(&bad).unwrap_err().kind(), StoreErrorKind::Damaged);
    }
}

/// The versions in the manifest and in the log's header. On Windows, a reader keeps older logs there.
fn formats(site: &Site) -> [u8; 2] {
    ["manifest", "log"].map(|extension| {
        let files = site.files(extension);
        let file = if cfg!(windows) { files.last() } else { files.first() };
        std::fs::read(file.unwrap()).unwrap()[8]
    })
}

#[test]
fn only_a_world_with_metadata_has_format_2_and_a_reader_keeps_its_moment() {
    let mut site = Site::new();
    site.draw(noise(at(0, 0), 1, 0));
    assert_eq!(formats(&site), [1, 1]);
    site.writer().save_metadata(&settings()).unwrap();
    site.draw(noise(at(1, 0), 40, 0));
    site.worlds.compact(main_world(), |_| ()).unwrap();
    assert_eq!([formats(&site), formats(&site.backed_up())], [[2, 2]; 2]);

    let (writer, reader) = (site.writer(), site.reader());
    writer.save_metadata(&Metadata::default()).unwrap();
    assert_eq!((formats(&site), site.files("metadata")), ([1, 1], vec![]));
    assert_eq!((reader.is_new().unwrap(), reader.metadata().unwrap()), (false, settings()));
    let before = contents(&site.folder());
    assert_eq!(reader.save_metadata(&settings()).unwrap_err().kind(), StoreErrorKind::Invalid);
    assert_eq!(contents(&site.folder()), before);
    site.assert_sound();
}

#[test]
fn a_created_world_appears_with_its_metadata() {
    let site = Site::new();
    let world = site.worlds.create(main_world(), BACKGROUND).unwrap();
    world.store().save_metadata(&settings()).unwrap();
    assert_eq!(site.worlds.list().unwrap(), []);
    world.publish().unwrap();
    assert_eq!(site.reader().metadata().unwrap(), settings());
}
