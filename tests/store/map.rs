//! The map against the true means of a model, through saves, crashes and damage.

use std::fs;

use chunkwire::map::{Map, MapError, TilePos};
use chunkwire::store::{Loaded, MemoryStore, RegionUpdate, StoreError, StoreErrorKind};
use chunkwire::{
    Chunk, LodTile, PixelRect, Region, RegionPos, RegionRect, RegionStore, Rgb, pattern,
};
use fastrand::Rng;

use crate::site::{BACKGROUND, Model, Site, at, change, contents, dot, main_world};

/// For each pixel of a tile with a drawn chunk under it, the sums of how far each channel of the
/// pixels under it is from the background.
fn true_sums(model: &Model, tile: TilePos) -> Vec<Option<[i64; 3]>> {
    let (steps, mut sums) = (17 - tile.zoom(), vec![None; 256 * 256]);
    let regions = model.0.iter().filter(|(pos, _)| tile.regions().contains(**pos));
    for chunk in regions.flat_map(|(_, chunks)| chunks.values()) {
        for index in 0..=u8::MAX {
            let (pos, color) = (chunk.pos().pixel(index), chunk.pixel(index));
            let place = |at: i32| ((at + (1 << 24)) >> steps) as usize % 256;
            let sum = sums[256 * place(pos.y()) + place(pos.x())].get_or_insert([0; 3]);
            for (channel, sum) in sum.iter_mut().enumerate() {
                *sum += i64::from(color.0[channel]) - i64::from(BACKGROUND.0[channel]);
            }
        }
    }
    sums
}

#[track_caller]
pub fn assert_shows(map: &Map<'_>, model: &Model, tile: TilePos) {
    assert_near(&map.tile(tile).unwrap(), &true_sums(model, tile), tile);
}

#[track_caller]
fn assert_near(pixels: &[u8], sums: &[Option<[i64; 3]>], tile: TilePos) {
    let under_a_pixel = 1_i64 << (2 * (17 - tile.zoom()));
    let limit = if tile.zoom() == 17 { 0 } else { 2 * under_a_pixel };
    assert_eq!(pixels.len(), 3 * sums.len());
    for (index, (pixel, sum)) in pixels.as_chunks::<3>().0.iter().zip(sums).enumerate() {
        let is_near = sum.map_or(*pixel == BACKGROUND.0, |sum| {
            let shown = |at: usize| i64::from(pixel[at]) - i64::from(BACKGROUND.0[at]);
            (0..3).all(|at| (shown(at) * under_a_pixel - sum[at]).abs() <= limit)
        });
        assert!(is_near, "tile {tile}, pixel {index}: {pixel:?} for sums of {sum:?}");
    }
}

pub fn column(region: RegionPos) -> impl Iterator<Item = TilePos> {
    (0..=17).map(move |zoom| TilePos::of(region, zoom).unwrap())
}

/// Enough regions for a file of the map, each with a bright chunk.
pub fn field(x: i32, y: i32, shade: u8) -> impl Iterator<Item = Chunk> {
    let color = move |pos: RegionPos| Rgb([shade, (8 * pos.x()) as u8, 255]);
    let regions = RegionRect::new(x, y, 32, 33).unwrap().iter();
    regions.map(move |pos| Chunk::filled(pos.chunk((pos.x() * 7 + pos.y()) as u8), color(pos)))
}

pub fn whole(pos: RegionPos, seed: u64) -> impl Iterator<Item = Chunk> {
    (0..=u8::MAX).map(move |index| pattern::art(pos.chunk(index), seed))
}

/// The tiles that come from the overview.
fn coarse_tiles(store: &dyn RegionStore, region: RegionPos) -> Vec<Vec<u8>> {
    let map = Map::new(main_world(), store);
    column(region).take(11).map(|tile| map.tile(tile).unwrap()).collect()
}

/// A store that keeps no overview, with the same pixels.
fn in_memory(model: &Model) -> MemoryStore {
    let store = MemoryStore::new(BACKGROUND);
    store.save(&model.0.keys().map(|&pos| model.region(pos).into()).collect::<Vec<_>>()).unwrap();
    store
}

#[test]
fn an_address_names_the_regions_that_the_manual_gives() {
    let tile = |zoom, x, y| TilePos::new(zoom, x, y).map(TilePos::regions);
    assert_eq!(tile(17, 65_536 + 3, 65_536 - 7), Some(at(3, -7).into()));
    assert_eq!(tile(0, 0, 0), Some(RegionRect::WORLD));
    assert_eq!(tile(13, 8_191, 0), RegionRect::new(65_520, -65_536, 16, 16).ok());
    assert_eq!([tile(18, 0, 0), tile(3, 8, 0), tile(0, 0, 1), tile(255, 0, 0)], [None; 4]);
}

#[test]
fn every_zoom_is_within_two_of_the_true_mean_at_the_origin_and_the_corners() {
    let mut site = Site::new();
    let spots = [at(0, 0), at(-1, -1), at(-65_536, 65_535), at(65_535, -65_536)];
    site.draw(field(-16, -16, 200));
    site.draw(spots.into_iter().flat_map(|pos| whole(pos, 1)));
    site.draw([dot(at(5, 5).chunk(3), 9), pattern::noise(at(0, 0).chunk(255), 2)]);
    let (reader, writer, memory) = (site.reader(), site.writer(), in_memory(&site.model));
    let maps = [&*reader, &*writer, &memory].map(|store| Map::new(main_world(), store));
    for tile in spots.into_iter().flat_map(column) {
        let sums = true_sums(&site.model, tile);
        maps.iter().for_each(|map| assert_near(&map.tile(tile).unwrap(), &sums, tile));
    }
    for map in maps {
        assert_eq!(map.drawn().unwrap().map(PixelRect::width), Some(1 << 25));
    }
}

/// On black, an area whose regions all have the same tile.
struct Tiled(RegionRect, LodTile);

impl RegionStore for Tiled {
    fn background(&self) -> Rgb {
        Rgb([0; 3])
    }

    fn load_regions(&self, _: &[RegionPos]) -> Vec<Loaded<Region>> {
        panic!("a coarse tile needs no pixels")
    }

    fn load_tiles(&self, positions: &[RegionPos]) -> Vec<Loaded<LodTile>> {
        positions.iter().map(|&pos| Ok(self.0.contains(pos).then(|| self.1.clone()))).collect()
    }

    fn save(&self, _: &[RegionUpdate]) -> Result<(), StoreError> {
        panic!("a map saves nothing")
    }

    fn list_regions(&self) -> Result<Vec<RegionPos>, StoreError> {
        Ok(self.0.iter().collect())
    }
}

/// Rounding down the chunks' averages and each level after them would add up to more than 2.
#[test]
fn a_large_area_keeps_its_colour_down_to_zoom_three() {
    let mut region = Region::new(at(0, 0), Rgb([0; 3]));
    for index in 0..100 {
        let mut chunk = Chunk::filled(at(0, 0).chunk(index), Rgb([255, 101, 2]));
        chunk.set_pixel(0, Rgb([254, 100, 1]));
        region.set_chunk(&chunk);
    }
    let store = Tiled(RegionRect::new(0, 0, 64, 64).unwrap(), region.tile());
    let pixels = Map::new(main_world(), &store).tile(TilePos::new(3, 4, 4).unwrap()).unwrap();
    for (shown, full) in pixels.iter().zip([255.0, 101.0, 2.0]) {
        assert!((f64::from(*shown) - (full - 1.0 / 256.0) * 100.0 / 256.0).abs() <= 2.0, "{shown}");
    }
}

#[test]
fn the_overview_follows_saves_folds_merges_reopenings_and_crashes() {
    let (mut site, mut rng) = (Site::new(), Rng::with_seed(1));
    let (mut store, memory, mut most_files) = (site.writer(), MemoryStore::new(BACKGROUND), 0);
    for step in 0..40 {
        let (spot, shade) = (at(rng.i32(0..40), rng.i32(0..40)), rng.u8(..));
        let chunks: Vec<_> = match rng.u8(..8) {
            0..3 => field(spot.x(), spot.y(), shade).collect(),
            3 => (0..=u8::MAX).map(|index| Chunk::filled(spot.chunk(index), BACKGROUND)).collect(),
            _ => whole(spot, step).take(rng.usize(1..256)).collect(),
        };
        let updates = site.model.draw(chunks);
        store.save(&updates).unwrap();
        memory.save(&updates).unwrap();
        if rng.u8(..3) == 0 {
            store.close().unwrap();
            store = site.writer();
        }
        // Saves that nobody looks at are all that release 0.1.0 makes.
        if rng.bool() {
            let right = coarse_tiles(&memory, spot);
            // A reader sees the files as a crash would leave them.
            assert!(coarse_tiles(&*site.reader(), spot) == right, "step {step}, reader");
            assert!(coarse_tiles(&*store, spot) == right, "step {step}, writer");
            most_files = most_files.max(site.files("map").len());
        }
    }
    store.close().unwrap();
    assert!(most_files > 1, "the runs hardly reach a chain of files");
    site.assert_sound();
    site.worlds.compact(main_world(), |_| ()).unwrap();
    assert_eq!(site.files("map"), [site.files("segment")[0].with_extension("map")]);
    assert_shows(
        &Map::new(main_world(), &*site.reader()),
        &site.model,
        TilePos::of(at(0, 0), 8).unwrap(),
    );
}

fn with_a_file() -> (Site, std::path::PathBuf) {
    let mut site = Site::new();
    site.draw(field(0, 0, 200));
    let before = contents(&site.folder());
    site.reader().overview().unwrap();
    assert!(contents(&site.folder()) == before, "a reader has written");
    site.writer().overview().unwrap();
    let file = site.files("map").remove(0);
    (site, file)
}

#[test]
fn a_damaged_file_is_reported_by_verify_never_shown_and_made_again() {
    let (site, file) = with_a_file();
    let (sound, right) = (fs::read(&file).unwrap(), coarse_tiles(&*site.reader(), at(0, 0)));
    let places = (0..sound.len())
        .rev()
        .enumerate()
        .filter(|(from_end, at)| at % 401 == 0 || from_end % 11 == 0 && *from_end < 250);
    for (from_end, place) in places {
        change(&file, |bytes| match from_end % 5 {
            0 => bytes.truncate(place),
            _ => bytes[place] ^= 1 << (place % 8),
        });
        let damage = site.worlds.verify(main_world(), |_| ()).unwrap().damage;
        assert_eq!(damage.iter().map(|error| error.place()).collect::<Vec<_>>(), [file.to_str()]);
        assert!(coarse_tiles(&*site.reader(), at(0, 0)) == right, "byte {place}");
        fs::write(&file, &sound).unwrap();
    }
    change(&file, |bytes| bytes[0] ^= 1);
    assert!(coarse_tiles(&*site.writer(), at(0, 0)) == right);
    assert!(fs::read(&file).unwrap() == sound);

    change(&file, |bytes| bytes[0] ^= 1);
    site.worlds.repair(main_world(), None, |_| ()).unwrap();
    site.assert_sound();
}

#[test]
fn the_file_of_another_world_is_not_believed() {
    let ((_first, file), mut site) = (with_a_file(), Site::new());
    site.draw(field(0, 0, 30));
    fs::copy(&file, site.files("segment")[0].with_extension("map")).unwrap();
    assert!(
        coarse_tiles(&*site.writer(), at(0, 0)) == coarse_tiles(&in_memory(&site.model), at(0, 0))
    );
}

#[test]
fn a_damaged_region_fails_the_tiles_that_show_it_until_it_is_drawn_over() {
    let mut site = Site::new();
    site.draw(field(0, 0, 200).chain(whole(at(-1, 0), 0)));
    let averages = *site.model.tile(at(-1, 0)).as_bytes();
    change(&site.files("segment")[0], |bytes| {
        let place = bytes.windows(768).position(|window| window == averages).unwrap();
        bytes[place] ^= 1;
    });
    for _ in ["making the file", "reading it"] {
        let store = site.writer();
        let map = Map::new(main_world(), &*store);
        for tile in column(at(-1, 0)).take(14) {
            let Err(MapError::Store(error)) = map.tile(tile) else { panic!("{tile} is shown") };
            assert_eq!((error.kind(), error.region()), (StoreErrorKind::Damaged, Some(at(-1, 0))));
        }
        assert_shows(&map, &site.model, TilePos::of(at(0, 0), 7).unwrap());
    }
    site.draw(whole(at(-1, 0), 5));
    assert_shows(
        &Map::new(main_world(), &*site.writer()),
        &site.model,
        TilePos::of(at(-1, 0), 7).unwrap(),
    );
}
