//! Uses a history whose parts have been changed. Heads, recent parts and the runs' indexes get right
//! checksums again. Nothing may panic, and pixels must still be saved.

#![no_main]

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, UNIX_EPOCH};

use chunkwire::history::{Archive, History, Part, Recorder, Selection};
use chunkwire::store::{Loaded, MemoryStore, RegionUpdate, StoreError, StoreErrorKind};
use chunkwire::{Bytes, Chunk, LodTile, PixelPos, Region, RegionPos, RegionStore, Rgb};

type Parts = BTreeMap<Part, Vec<u8>>;

struct Store(MemoryStore, Mutex<Parts>, Recorder);

impl Store {
    fn new(parts: Parts) -> Self {
        Self(MemoryStore::new(Rgb::WHITE), parts.into(), Recorder::default())
    }

    fn draw(&self, author: &str, shade: u8) -> Result<(), StoreError> {
        let mut region = self.region(RegionPos::default())?;
        let mut chunk = Chunk::filled(region.pos().chunk(0), Rgb::WHITE);
        (0..3).for_each(|index| chunk.set_pixel(index, Rgb([shade; 3])));
        region.set_chunk(&chunk);
        self.save(&[RegionUpdate::from(region).by(author)])
    }
}

impl RegionStore for Store {
    fn background(&self) -> Rgb {
        Rgb::WHITE
    }
    fn load_regions(&self, positions: &[RegionPos]) -> Vec<Loaded<Region>> {
        self.0.load_regions(positions)
    }
    fn load_tiles(&self, positions: &[RegionPos]) -> Vec<Loaded<LodTile>> {
        self.0.load_tiles(positions)
    }
    fn save(&self, updates: &[RegionUpdate]) -> Result<(), StoreError> {
        self.2.save(self, updates)
    }
    fn list_regions(&self) -> Result<Vec<RegionPos>, StoreError> {
        self.0.list_regions()
    }
    fn history(&self) -> Result<History<'_>, StoreError> {
        Ok(self.2.history(self))
    }
}

impl Archive for Store {
    fn list_parts(&self) -> Result<Vec<Part>, StoreError> {
        Ok(self.1.lock().unwrap().keys().copied().collect())
    }
    fn read_parts(&self, ranges: &[(Part, Range<u64>)]) -> Vec<Result<Bytes, StoreError>> {
        let parts = self.1.lock().unwrap();
        let read = |(part, range): &(Part, Range<u64>)| {
            let bytes =
                parts.get(part).ok_or(StoreError::new(StoreErrorKind::Damaged, "absent"))?;
            Ok(bytes.iter().take(range.end as usize).skip(range.start as usize).copied().collect())
        };
        ranges.iter().map(read).collect()
    }
    fn save_parts(
        &self,
        updates: &[RegionUpdate],
        put: &[(Part, Bytes)],
        delete: &[Part],
    ) -> Result<(), StoreError> {
        let mut parts = self.1.lock().unwrap();
        parts.retain(|part, _| !delete.contains(part));
        parts.extend(put.iter().map(|(part, bytes)| (*part, bytes.to_vec())));
        self.0.save(updates)
    }
}

/// Two runs, a rollback, a recent part, and one copy of the head.
static SOUND: LazyLock<Parts> = LazyLock::new(|| {
    let store = Store::new(Parts::new());
    store.history().unwrap().keep(None).unwrap();
    store.draw("ann", 1).unwrap();
    store.history().unwrap().rollback(&selection(), |_| ()).unwrap();
    store.draw("bob", 2).unwrap();
    let mut parts = store.1.into_inner().unwrap();
    parts.remove(&parts.keys().copied().find(|part| is(part, ".history")).unwrap());
    parts
});

fn is(part: &Part, ending: &str) -> bool {
    part.to_string().ends_with(ending)
}

fn selection() -> Selection {
    Selection::default().author("ann").area(PixelPos::default()).since(UNIX_EPOCH)
}

/// Each change is `u8 part, u16 offset, u8 value`.
fn changed(changes: &[u8]) -> Parts {
    let mut parts = SOUND.clone();
    for &[choice, low, high, value] in changes.as_chunks().0 {
        let bytes = parts.values_mut().nth(usize::from(choice) % SOUND.len()).unwrap();
        let offset = usize::from(u16::from_le_bytes([low, high])) % bytes.len();
        bytes[offset] = value;
    }
    // The head gives each index as `u64 offset, u32 length, u32 checksum`.
    let (&head, sound_head) = SOUND.iter().find(|(part, _)| is(part, ".history")).unwrap();
    for (at, window) in sound_head.windows(16).enumerate() {
        let field = |at: usize| u32::from_le_bytes(*window[at..].first_chunk().unwrap());
        let range = field(0) as usize..field(0) as usize + field(8) as usize;
        for (part, sound) in SOUND.iter().filter(|_| range.start > 0 && !range.is_empty()) {
            if sound.get(range.clone()).is_some_and(|index| crc32fast::hash(index) == field(12)) {
                let checksum = crc32fast::hash(&parts[part][range.clone()]).to_le_bytes();
                parts.get_mut(&head).unwrap()[at + 12..][..4].copy_from_slice(&checksum);
            }
        }
    }
    // A CRC is linear, so this is right whatever prefix went into the old checksum.
    for (part, bytes) in parts.iter_mut().filter(|(part, _)| !is(part, ".parquet")) {
        let (sound, &checksum) = SOUND[part].split_last_chunk().unwrap();
        let (covered, end) = bytes.split_last_chunk_mut().unwrap();
        let change = crc32fast::hash(sound) ^ crc32fast::hash(covered);
        *end = (u32::from_le_bytes(checksum) ^ change).to_le_bytes();
    }
    parts
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let store = Store::new(changed(input));
    let history = store.history().unwrap();
    let Ok(timeline) = history.timeline() else { return };
    let _ = timeline.summary();
    for selection in [Selection::default(), selection()] {
        timeline.entries(&selection).for_each(drop);
        let _ = timeline.preview(&selection, |_| ());
    }
    drop(timeline);
    if let Err(error) = store.draw("cy", 3) {
        assert!(error.to_string().contains("numbers have run out"), "{error}");
    }
    if let Ok(past) = history.timeline().unwrap().at(UNIX_EPOCH) {
        let _ = past.region(RegionPos::default());
    }
    let _ = history.undo_rollback(1, |_| ());
    let _ = history.prune(UNIX_EPOCH + Duration::from_secs(1 << 33));
    history.clear().unwrap();
    assert_eq!(store.list_parts().unwrap(), []);
});
