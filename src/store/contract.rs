//! Checks that a [`RegionStore`] keeps the trait's promises. Call [`check`] from a test.
//!
//! Needs the `testing` feature.
//!
//! ```
//! use chunkwire::store::{MmapStore, contract};
//!
//! let data = tempfile::tempdir()?;
//! contract::check(|world, background| {
//!     MmapStore::open(data.path().join(world.as_str()), background).unwrap()
//! });
//! # Ok::<(), std::io::Error>(())
//! ```

#[cfg(feature = "history")]
mod history;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{Metadata, RegionStore, RegionUpdate, StoreError, StoreErrorKind};
use crate::canvas::{Chunk, Region, Rgb, WorldName};
use crate::geometry::{ChunkMask, ChunkPos, RegionPos};
use crate::pattern;

const BACKGROUND: Rgb = Rgb([1, 2, 3]);

/// Runs every check, each on a world of its own.
///
/// `open` opens the named world for writing, and creates it with the given background if it is new.
/// All worlds must be new at first. A world is opened again only after its store has been closed
/// and dropped; a store that keeps nothing can hand out the same `Arc` again.
///
/// A store may answer [`StoreErrorKind::Unsupported`] to `is_new`, to `history`, and to both or
/// neither of `metadata` and `save_metadata`.
///
/// It cannot check that a save survives a crash, or that a second writer is kept out.
///
/// # Panics
/// If the store breaks a promise.
pub fn check<S: RegionStore>(mut open: impl FnMut(WorldName, Rgb) -> S) {
    let checks: &[(&str, Check)] = &[
        ("empty", a_new_world_is_empty_and_keeps_its_background),
        ("kinds", every_kind_of_chunk_is_kept),
        ("corners", regions_are_kept_apart_up_to_the_edge),
        ("changes", changes_are_laid_over_what_is_stored),
        ("erased", erased_chunks_stay_erased),
        ("large", a_large_save_is_kept),
        ("threads", loads_beside_saves_see_whole_saves),
        ("new", a_world_is_new_until_its_first_save),
        ("settings", saving_metadata_creates_a_world),
        ("metadata", metadata_is_replaced_whole_and_kept_beside_pixels),
        #[cfg(feature = "history")]
        ("history", history::every_change_is_recorded_until_history_is_cleared),
        #[cfg(feature = "history")]
        ("rollback", history::large_histories_are_read_rolled_back_and_pruned),
    ];
    for (name, check) in checks {
        let name = name.parse().expect("the checks have legal names");
        let mut open = |background| Box::new(open(name, background)) as Box<dyn RegionStore + '_>;
        let store = Some(open(BACKGROUND));
        check(&mut Subject { open: &mut open, store, model: BTreeMap::new() });
    }
}

type Check = fn(&mut Subject<'_, '_>);

/// A store, and the decoded chunks that it should hold.
struct Subject<'o, 's> {
    open: &'o mut dyn FnMut(Rgb) -> Box<dyn RegionStore + 's>,
    store: Option<Box<dyn RegionStore + 's>>,
    model: BTreeMap<RegionPos, Vec<Chunk>>,
}

impl Subject<'_, '_> {
    fn store(&self) -> &dyn RegionStore {
        self.store.as_deref().expect("the store is open")
    }

    /// Saves the chunks, and names either them or their whole regions as changed.
    fn draw(&mut self, chunks: impl IntoIterator<Item = Chunk>, whole: bool) {
        let mut masks = BTreeMap::<_, ChunkMask>::new();
        for chunk in chunks {
            let (pos, index) = (chunk.pos().region(), chunk.pos().index());
            masks.entry(pos).or_default().insert(index);
            self.model.entry(pos).or_insert_with(|| blank(pos))[usize::from(index)] = chunk;
        }
        let update = |(pos, mask)| {
            let mask = if whole { ChunkMask::FULL } else { mask };
            RegionUpdate::new(region_of(pos, &self.model[&pos]), mask)
        };
        let updates: Vec<_> = masks.into_iter().map(update).collect();
        self.store().save(&updates).expect("a save failed");
    }

    fn compare(&self) {
        let store = self.store();
        assert_eq!(store.background(), BACKGROUND, "the background changed");
        let mut listed = store.list_regions().expect("listing failed");
        listed.sort();
        assert!(listed.iter().eq(self.model.keys()), "wrong regions are listed: {listed:?}");

        // Out of order, with one that is absent and one that is asked for twice.
        let asked: Vec<_> =
            listed.iter().rev().chain([&at(77, -77)]).chain(listed.last()).copied().collect();
        let (regions, tiles) = (store.load_regions(&asked), store.load_tiles(&asked));
        assert_eq!([regions.len(), tiles.len()], [asked.len(); 2], "one result for each position");
        for ((&pos, region), tile) in asked.iter().zip(regions).zip(tiles) {
            let (region, tile) = (region.expect("a load failed"), tile.expect("a load failed"));
            let exists = self.model.contains_key(&pos);
            assert_eq!([region.is_some(), tile.is_some()], [exists; 2], "whether {pos} exists");
            let (Some(region), Some(tile)) = (region, tile) else { continue };
            assert_eq!((region.pos(), region.background()), (pos, BACKGROUND));
            for (index, chunk) in (0..=u8::MAX).zip(&self.model[&pos]) {
                assert!(region.chunk(index).decode() == *chunk, "chunk {} is wrong", chunk.pos());
                assert_eq!(tile.get(index), chunk.average(), "the tile at chunk {}", chunk.pos());
            }
        }
    }

    fn compare_across_reopening(&mut self) {
        self.compare();
        self.store().close().expect("closing failed");
        self.store = None;
        self.store = Some((self.open)(Rgb::WHITE));
        self.compare();
    }
}

fn at(x: i32, y: i32) -> RegionPos {
    RegionPos::new(x, y).expect("the checks stay within the world")
}

fn blank(pos: RegionPos) -> Vec<Chunk> {
    (0..=u8::MAX).map(|index| Chunk::filled(pos.chunk(index), BACKGROUND)).collect()
}

fn region_of(pos: RegionPos, chunks: &[Chunk]) -> Region {
    let mut region = Region::new(pos, BACKGROUND);
    chunks.iter().for_each(|chunk| region.set_chunk(chunk));
    region
}

/// Noise, art, one colour or blank, and protected or not, by `seed`.
fn varied(pos: ChunkPos, seed: u64) -> Chunk {
    let mut chunk = match seed % 4 {
        0 => pattern::noise(pos, seed),
        1 => pattern::art(pos, seed),
        2 => Chunk::filled(pos, Rgb([seed as u8, 0, 255])),
        _ => Chunk::filled(pos, BACKGROUND),
    };
    chunk.set_protected(seed.is_multiple_of(3));
    chunk
}

fn a_new_world_is_empty_and_keeps_its_background(subject: &mut Subject<'_, '_>) {
    subject.compare();
    let store = subject.store();
    assert!(store.load_regions(&[]).is_empty() && store.load_tiles(&[]).is_empty());
    assert_eq!(store.region(at(0, 0)).expect("a load failed"), Region::new(at(0, 0), BACKGROUND));
    assert_eq!(*store.tile(at(0, 0)).expect("a load failed").as_bytes(), BACKGROUND.fill());
    store.save(&[]).expect("a save of nothing failed");
    subject.compare_across_reopening();
}

fn every_kind_of_chunk_is_kept(subject: &mut Subject<'_, '_>) {
    let pos = at(-1, 2);
    subject.draw((0..=u8::MAX).map(|index| varied(pos.chunk(index), index.into())), true);
    subject.compare_across_reopening();
    let rle = subject.store().chunk_rle(pos.chunk(2)).expect("a load failed");
    assert_eq!(rle, [0, 3, 1, 0, 0, 0, 0, 1, 2, 0, 255], "the RLE of a chunk of one colour");
}

fn regions_are_kept_apart_up_to_the_edge(subject: &mut Subject<'_, '_>) {
    let values = [RegionPos::MIN, -256, -1, 0, 1, 256, RegionPos::MAX];
    let positions = values.iter().flat_map(|&x| values.map(|y| at(x, y)));
    subject.draw(positions.map(|pos| pattern::noise(pos.chunk(255), 0)), false);
    subject.compare_across_reopening();
}

fn changes_are_laid_over_what_is_stored(subject: &mut Subject<'_, '_>) {
    for round in 0..24 {
        let chunks = (0..=round % 5).map(|step| {
            let pos = at((round + step) % 3, 0).chunk((round * step % 7 * 40) as u8);
            varied(pos, (round + 5 * step) as u64)
        });
        subject.draw(chunks, round % 7 == 6);
        if round % 8 == 7 { subject.compare_across_reopening() } else { subject.compare() }
    }
}

fn erased_chunks_stay_erased(subject: &mut Subject<'_, '_>) {
    let chunks = [at(0, 0), at(1, 0)].map(|pos| pos.chunk(9));
    subject.draw(chunks.map(|pos| varied(pos, 0)), true);
    subject.compare_across_reopening();
    subject.draw([Chunk::filled(chunks[0], BACKGROUND)], false);
    subject.draw([Chunk::filled(chunks[1], BACKGROUND)], true);
    subject.compare_across_reopening();
}

fn a_large_save_is_kept(subject: &mut Subject<'_, '_>) {
    subject.draw([pattern::art(at(0, 0).chunk(0), 0), pattern::art(at(0, 9).chunk(0), 0)], false);
    let chunks = (0..32).flat_map(|x| (0..=u8::MAX).map(move |index| at(x, 0).chunk(index)));
    subject.draw(chunks.map(|pos| pattern::noise(pos, 1)), true);
    subject.draw([pattern::art(at(5, 0).chunk(5), 2)], false);
    subject.compare_across_reopening();
}

/// Each save gives two chunks of two regions its own number as their colour.
fn loads_beside_saves_see_whole_saves(subject: &mut Subject<'_, '_>) {
    let (store, positions, done) = (subject.store(), [at(0, 0), at(9, 9)], AtomicBool::new(false));
    let save = |number| {
        store.save(&positions.map(|pos| {
            let chunks = [0, 255].map(|index| Chunk::filled(pos.chunk(index), Rgb([number; 3])));
            RegionUpdate::new(region_of(pos, &chunks), [0, 255].into_iter().collect())
        }))
    };
    save(0).expect("a save failed");
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut seen = 0;
            while !done.load(Ordering::Relaxed) {
                for pos in positions {
                    let region = store.region(pos).expect("a load failed");
                    let [first, last] = [0, 255].map(|at| region.chunk(at).decode().pixels()[0]);
                    assert_eq!(first, last, "a region shows half of a save");
                    assert!(first >= seen, "save {first} is shown after save {seen}");
                    seen = first;
                }
            }
        });
        let saved = (1..=20).try_for_each(save);
        done.store(true, Ordering::Relaxed);
        saved.expect("a save failed");
    });
}

/// `None` if the store lacks the method.
fn if_supported<T>(result: Result<T, StoreError>) -> Option<T> {
    match result {
        Err(error) if error.kind() == StoreErrorKind::Unsupported => None,
        result => Some(result.expect("a call that is supported failed")),
    }
}

fn assert_new(store: &dyn RegionStore, expected: bool) {
    let is_new = if_supported(store.is_new());
    assert!(is_new.is_none_or(|is_new| is_new == expected), "`is_new` should be {expected}");
}

fn metadata_of(entries: &[(&str, &[u8])]) -> Metadata {
    Metadata::from_sorted(entries).expect("the checks have legal metadata")
}

fn a_world_is_new_until_its_first_save(subject: &mut Subject<'_, '_>) {
    subject.compare();
    assert_new(subject.store(), true);
    subject.store().save(&[]).expect("a save of nothing failed");
    assert_new(subject.store(), false);
    subject.compare_across_reopening();
    assert_new(subject.store(), false);
}

fn saving_metadata_creates_a_world(subject: &mut Subject<'_, '_>) {
    let (store, metadata) = (subject.store(), metadata_of(&[("pass", b"secret")]));
    let first = if_supported(store.metadata());
    assert!(first.as_ref().is_none_or(Metadata::is_empty), "a new world has metadata");
    assert_new(store, true);
    let saved = if_supported(store.save_metadata(&metadata));
    assert_eq!(
        first.is_some(),
        saved.is_some(),
        "metadata must be both read and saved, or neither"
    );
    if saved.is_some() {
        assert_new(store, false);
        subject.compare_across_reopening();
        assert_new(subject.store(), false);
        assert_eq!(if_supported(subject.store().metadata()), Some(metadata));
    }
}

fn metadata_is_replaced_whole_and_kept_beside_pixels(subject: &mut Subject<'_, '_>) {
    let (longest, bytes) = ("é".repeat(32), Vec::from_iter(0..=u8::MAX));
    let versions = [
        metadata_of(&[("\0", b""), ("A/../'", b"1"), ("a", &bytes), (&longest, b"2")]),
        metadata_of(&[("a", &vec![7; (4 << 20) - 1])]),
        metadata_of(&[]),
        metadata_of(&[("b", b"")]),
    ];
    for (index, metadata) in (0..).zip(versions) {
        subject.draw([pattern::art(at(0, 0).chunk(index), 0)], false);
        let Some(()) = if_supported(subject.store().save_metadata(&metadata)) else { return };
        let is_kept =
            |store: &dyn RegionStore| store.metadata().expect("a read failed") == metadata;
        assert!(is_kept(subject.store()), "metadata {index} is not shown");
        subject.draw([pattern::art(at(1, 0).chunk(index), 0)], false);
        subject.compare_across_reopening();
        assert!(is_kept(subject.store()), "metadata {index} is not kept");
    }
}
