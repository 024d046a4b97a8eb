//! The map: a tile of each zoom from a store that has just been opened, and what keeping it costs.

use chunkwire::map::{Map, TilePos};
use chunkwire::store::RegionUpdate;
use chunkwire::{Chunk, Region, RegionPos, RegionRect, RegionStore, Rgb};
use fastrand::Rng;

use super::Site;
use crate::table::{Target, percentile, race, time};
use crate::{Table, World};

pub fn run(worlds: &[World], table: &mut Table) {
    for side in [32, 1000] {
        let site = field(&worlds[2], side);
        let name = format!("{} regions", side * side);
        tiles(&site, &name, table);
        size(&site, &name, table);
        tiles(&site, &format!("{name}, compacted"), table);
    }
    worlds.iter().for_each(|world| size(&Site::with(world, 32), world.name, table));
    saves(&worlds[2], table);
}

/// Regions from the origin on. The first 8 x 8 are whole, and the others have one chunk each.
fn field(world: &World, side: u32) -> Site {
    let site = Site::empty();
    let store = site.writer();
    let update = |pos: RegionPos| match pos.x().max(pos.y()) {
        ..8 => world.region(pos).into(),
        _ => {
            let source = &world.chunks[(pos.y() % 128 * 128 + pos.x() % 128) as usize];
            let mut region = Region::new(pos, Rgb::WHITE);
            region.set_chunk(&Chunk::new(pos.chunk(0), *source.pixels()));
            RegionUpdate::new(region, [0].into_iter().collect())
        }
    };
    for top in (0..side as i32).step_by(8) {
        let strip = RegionRect::new(0, top, side, 8).unwrap();
        store.save(&strip.iter().map(update).collect::<Vec<_>>()).unwrap();
    }
    store.close().unwrap();
    site
}

/// As `echo_server` does it.
fn png(pixels: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, TilePos::SIDE, TilePos::SIDE);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_filter(png::Filter::NoFilter);
    encoder.set_deflate_compression(png::DeflateCompression::Level(4));
    encoder.write_header().unwrap().write_image_data(pixels).unwrap();
    bytes
}

fn tiles(site: &Site, world: &str, table: &mut Table) {
    let draw = |zoom| {
        let pos = TilePos::of(RegionPos::default(), zoom).unwrap();
        Map::new(site.name, &site.writer()).tile(pos).unwrap()
    };
    let first = time(|| draw(0)).as_secs_f64() * 1e3;
    let mut times = [(); 18].map(|()| Vec::new());
    for zoom in (0..18).cycle().take(18 * 21) {
        times[usize::from(zoom)].push(time(|| png(&draw(zoom))).as_secs_f64() * 1e3);
    }
    let times = times.map(|times| percentile(times, 50));
    let slowest = (0..17).max_by(|&a, &b| times[a].total_cmp(&times[b])).unwrap();
    let name = format!("the slowest tile (zoom {slowest}) / one of zoom 17");
    table.row(&name, world, [times[slowest], times[17]], "ms", Target::AtMost(10.0));
    table.row(
        "the first tile of zoom 0 / a later one",
        world,
        [first, times[0]],
        "ms",
        Target::Stated,
    );
}

fn size(site: &Site, world: &str, table: &mut Table) {
    let all = site.worlds.compact(site.name, |_| ()).unwrap().bytes_after;
    let files =
        site.folder.path().join("main").read_dir().unwrap().map(|file| file.unwrap().path());
    let maps = files.filter(|path| path.extension().is_some_and(|it| it == "map"));
    let map: u64 = maps.map(|path| path.metadata().unwrap().len()).sum();
    let sizes = [100.0 * map as f64, (all - map) as f64].map(|bytes| bytes / 1e6);
    table.row(
        "100 x the map's files / the compacted world",
        world,
        sizes,
        "MB",
        Target::AtMost(10.0),
    );
}

/// The tile is drawn between the saves, as a host's own threads would.
fn saves(world: &World, table: &mut Table) {
    let sites = [(); 2].map(|()| Site::with(world, 32));
    let [mut plain, mut mapped] = [false, true].map(|is_mapped| {
        let site = &sites[usize::from(is_mapped)];
        let store = std::sync::Arc::new(site.writer());
        let (mut save, mut rng) = (super::edits::ours(store.clone(), 32), Rng::with_seed(0));
        move |_| {
            if is_mapped {
                Map::new(site.name, &store).tile(TilePos::new(0, 0, 0).unwrap()).unwrap();
            }
            time(|| save(&mut super::edits::edits(1024, &mut rng).take(500)))
        }
    });
    let times = race(101, [&mut plain, &mut mapped]);
    let name = "500 edits and their save, without a map / with one";
    table.row(name, world.name, times, "µs", Target::AtLeast(0.9));
}
