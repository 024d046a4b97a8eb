//! Opens a world whose files have been changed and given right checksums again, or reads a record
//! made of the input. Nothing may panic, and whatever is read must survive being written again.

#![no_main]

use std::fs;
use std::ops::Range;

use chunkwire::store::{Metadata, Worlds};
use chunkwire::{LodTile, Region, RegionPos, RegionStore, Rgb};

macro_rules! fixture {
    ($folder:literal: $($name:literal),*) => {
        &[$(($name, include_bytes!(concat!("../../tests/fixtures/", $folder, "/main/", $name)))),*]
    };
}

/// The first four are changed.
type Files = &'static [(&'static str, &'static [u8])];

const FORMAT_1: Files = fixture!(
    "store-v1":
    "000000000005.segment",
    "000000000006.segment",
    "000000000007.log",
    "chunkwire.manifest"
);
const FORMAT_2: Files = fixture!(
    "store-v2":
    "000000000001.segment", "000000000004.metadata", "000000000005.log", "chunkwire.manifest"
);
const WITH_HISTORY: Files = fixture!(
    "store-history":
    "chunkwire.manifest",
    "000000000009.log",
    "000000000008.history",
    "000000000009.history",
    "000000000001.authors.parquet",
    "000000000001.edits.parquet",
    "000000000001.segment",
    "000000000005.segment",
    "000000000007.authors.parquet",
    "000000000007.edits.parquet",
    "000000000008.metadata"
);

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    match input {
        [mode @ 0..4, body @ ..] => read_record(*mode, body),
        [4, body @ ..] => read_metadata(body),
        [5..128, changes @ ..] => open_world(FORMAT_1, changes),
        [128..192, changes @ ..] => open_world(FORMAT_2, changes),
        [_, changes @ ..] => open_world(WITH_HISTORY, changes),
        [] => {}
    }
});

fn read_record(mode: u8, body: &[u8]) {
    let (kind, compression) = (if mode < 2 { b'R' } else { b'T' }, mode % 2);
    let mut record = vec![compression, 1];
    if mode == 1 {
        // The length, then a zstd frame of one uncompressed block.
        let length = body.len() as u32;
        record.extend(length.to_le_bytes());
        record.extend([0x28, 0xB5, 0x2F, 0xFD, 0, 0x38]);
        record.extend(&(length << 3 | 1).to_le_bytes()[..3]);
    }
    record.extend(body);
    record.extend(crc32fast::hash(&[&[kind][..], &[0; 8], &record].concat()).to_le_bytes());
    let pos = RegionPos::default();
    if let Ok(region) = Region::from_record(pos, Rgb::WHITE, &record) {
        check_round_trip(&region);
    }
    if let Ok(tile) = LodTile::from_record(pos, &record) {
        assert_eq!(LodTile::from_record(pos, &tile.to_record(pos)).unwrap(), tile);
    }
}

fn read_metadata(body: &[u8]) {
    let mut record = [&[0, 1], body].concat();
    record.extend(crc32fast::hash(&[&b"M"[..], &[0; 8], &record].concat()).to_le_bytes());
    if let Ok(metadata) = Metadata::from_record(&record) {
        assert_eq!(metadata.to_record(), record);
    }
}

fn check_round_trip(region: &Region) {
    let again =
        Region::from_record(region.pos(), region.background(), &region.to_record()).unwrap();
    for index in 0..=u8::MAX {
        assert!(region.chunk(index).rle().len() <= 772);
        assert_eq!(again.chunk(index).decode(), region.chunk(index).decode());
    }
}

/// Each change is `u8 file and action, u16 offset from the end, u8 value`.
fn open_world(files: Files, changes: &[u8]) {
    let data = tempfile::tempdir().unwrap();
    fs::create_dir(data.path().join("main")).unwrap();
    for (number, &(name, sound)) in (0..).zip(files) {
        let (mut bytes, mut length) = (sound.to_vec(), Some(sound.len()));
        for &[choice, low, high, value] in changes.as_chunks().0 {
            let offset =
                sound.len() - 1 - usize::from(u16::from_le_bytes([low, high])) % sound.len();
            match choice / 4 {
                _ if choice % 4 != number => {}
                63 => length = None,
                62 => length = Some(offset),
                _ => bytes[offset] = value,
            }
        }
        // A CRC is linear, so this is right whatever prefix and salt went into the old checksum.
        for range in checksummed(name, sound) {
            let (covered, end) = (range.start..range.end - 4, range.end - 4..range.end);
            let change =
                crc32fast::hash(&sound[covered.clone()]) ^ crc32fast::hash(&bytes[covered]);
            bytes[end]
                .copy_from_slice(&(field(sound, range.end - 4) as u32 ^ change).to_le_bytes());
        }
        if let Some(length) = length {
            fs::write(data.path().join("main").join(name), &bytes[..length]).unwrap();
        }
    }

    let (worlds, name) = (Worlds::open(data.path()).unwrap(), "main".parse().unwrap());
    let is_sound = worlds.verify(name, |_| ()).is_ok_and(|report| report.damage.is_empty());
    match worlds.writer(name, Rgb::WHITE) {
        Ok(store) => exercise(&*store, is_sound),
        Err(error) => assert!(!is_sound, "verify missed: {error}"),
    }
    let _ = worlds.compact(name, |_| ());
    if worlds.repair(name, None, |_| ()).is_ok() {
        let damage = worlds.verify(name, |_| ()).unwrap().damage;
        assert!(damage.is_empty(), "repair left: {damage:?}");
    }
}

fn exercise(store: &dyn RegionStore, is_sound: bool) {
    assert!(store.metadata().is_ok() || !is_sound, "verify missed damaged metadata");
    let listed = store.list_regions().unwrap_or_default();
    for (region, tile) in store.load_regions(&listed).into_iter().zip(store.load_tiles(&listed)) {
        assert!(!is_sound || region.is_ok() && tile.is_ok(), "verify missed: {region:?}");
        if let Ok(Some(region)) = region {
            check_round_trip(&region);
        }
    }
    let blank = Region::new(RegionPos::new(2, 2).unwrap(), store.background());
    if store.save(&[blank.clone().into()]).is_ok() {
        assert_eq!(store.region(blank.pos()).unwrap(), blank);
    }
}

/// Each stretch of a sound file that ends with its own checksum, as `docs/storage.md` lays them out.
fn checksummed(name: &str, file: &[u8]) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let mut add = |start: usize, length: usize| {
        ranges.push(start..start + length);
        start + length
    };
    if name.ends_with("log") {
        let mut at = add(0, 36);
        while at < file.len() {
            let (entries, count) = (at + 8, field(file, at + 4));
            at = add(at, 12 + 16 * count);
            for entry in (entries..).step_by(16).take(count) {
                let lengths = [field(file, entry + 8), field(file, entry + 12)];
                at = match file[entry + 7] & 0x40 {
                    0 => lengths.into_iter().fold(at, &mut add),
                    // A recent part of the history, and its checksum.
                    _ => add(at, lengths[0] + lengths[1]),
                };
            }
        }
    } else if name.ends_with("segment") {
        let footer = file.len() - 100;
        add(footer, 100);
        let [pixels, tiles, layers] = [72, 80, 88].map(|at| field(file, footer + at));
        for entry in (pixels + tiles..).step_by(36).take(layers) {
            add(entry, 36);
            add(field(file, entry + 8), field(file, entry + 16));
            add(pixels + field(file, entry + 20), field(file, entry + 28));
        }
    } else {
        add(0, file.len());
    }
    ranges
}

/// Four bytes, which is enough for any number in so small a world.
fn field(file: &[u8], at: usize) -> usize {
    u32::from_le_bytes(*file[at..].first_chunk().unwrap()) as usize
}
