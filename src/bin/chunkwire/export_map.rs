//! `chunkwire export-map`.

use std::f64::consts::PI;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use chunkwire::map::{Map, TilePos};
use chunkwire::{RegionPos, RegionRect, RegionStore, WorldName};
use pmtiles::{PmTilesWriter, TileCoord, TileId, TileType};

use crate::console::{Progress, count, say};
use crate::data::{self, Data};
use crate::output::Output;
use crate::picture;

#[derive(clap::Args)]
pub struct ExportMap {
    #[command(flatten)]
    data: Data,
    /// The world's name
    world: WorldName,
    /// The archive to write. It appears, or replaces a file, only once it is complete
    #[arg(value_name = "OUT.pmtiles")]
    file: PathBuf,
}

impl ExportMap {
    pub fn run(&self) -> Result<()> {
        let extension = self.file.extension().unwrap_or_default();
        let other = ["mbtiles", "png"].into_iter().find(|it| extension.eq_ignore_ascii_case(it));
        ensure!(other.is_none(), "only PMTiles can be written: name it OUT.pmtiles");
        let written =
            data::using(self.data.open()?.reader(self.world)?, |store| self.write(store))?;
        say(format_args!("{}: exported {}", self.world, count(written, "tile")))
    }

    fn write(&self, store: &dyn RegionStore) -> Result<u64> {
        let blank = || format!("world {} is blank: nothing is drawn", self.world);
        let cannot_write = || format!("cannot write {}", self.file.display());
        let regions = store.list_regions()?;
        let bounds = regions.iter().copied().map(RegionRect::from).reduce(RegionRect::union);
        let header = header(self.world, bounds.with_context(blank)?);
        let output = Output::create(&self.file).with_context(cannot_write)?;
        // Only tiles of one colour are likely to repeat, so only they are remembered.
        let header = header.dedup_by_key::<[u8; 3]>();
        let mut archive = header.create(output.file()).with_context(cannot_write)?;

        let ids = tile_ids(regions);
        let (map, progress) =
            (Map::new(self.world, store), Progress::new("writing", ids.len() as u64));
        let (mut written, mut png) = (0, Vec::new());
        for coord in ids.into_iter().map(TileCoord::from) {
            let pos = TilePos::new(coord.z(), coord.x(), coord.y()).expect("it came from a region");
            let pixels = map.tile(pos)?;
            let color =
                pixels.first_chunk().copied().filter(|_| pixels[3..] == pixels[..pixels.len() - 3]);
            if color != Some(store.background().0) {
                png.clear();
                let mut encoder =
                    picture::encoder(&mut png, TilePos::SIDE, TilePos::SIDE).write_header()?;
                encoder.write_image_data(&pixels).and_then(|()| encoder.finish())?;
                archive.add_tile(coord, &png, color).with_context(cannot_write)?;
                written += 1;
            }
            progress.advance(1);
        }
        ensure!(written > 0, blank());
        archive.finalize().with_context(cannot_write)?;
        output.publish().with_context(cannot_write).map(|()| written)
    }
}

/// The tiles that show any of `regions`, in the archive's order.
fn tile_ids(mut regions: Vec<RegionPos>) -> Vec<TileId> {
    let mut ids = Vec::new();
    for zoom in (0..=TilePos::MAX_ZOOM).rev() {
        let id = |&region: &RegionPos| {
            let pos = TilePos::of(region, zoom).expect("the zoom is in range");
            TileId::from(TileCoord::new(zoom, pos.x(), pos.y()).expect("both are XYZ pyramids"))
        };
        regions.sort_by_cached_key(id);
        regions.dedup_by_key(|region| id(region));
        ids.extend(regions.iter().rev().map(id));
    }
    ids.reverse();
    ids
}

/// Viewers take the pyramid for the Earth in Web Mercator, and open it where the header says.
fn header(world: WorldName, bounds: RegionRect) -> PmTilesWriter {
    let longitude = |x: f64| x / 65536.0 * 180.0;
    let latitude = |y: f64| (-y / 65536.0 * PI).sinh().atan().to_degrees();
    let (left, top) = (f64::from(bounds.min().x()), f64::from(bounds.min().y()));
    let (right, bottom) = (left + f64::from(bounds.width()), top + f64::from(bounds.height()));
    let halvings = bounds.width().max(bounds.height()).ilog2().saturating_sub(1);
    PmTilesWriter::new(TileType::Png)
        .min_zoom(0)
        .max_zoom(TilePos::MAX_ZOOM)
        .bounds(longitude(left), latitude(bottom), longitude(right), latitude(top))
        .center(longitude(left.midpoint(right)), latitude(top.midpoint(bottom)))
        .center_zoom(TilePos::MAX_ZOOM - halvings as u8)
        .metadata(serde_json::json!({ "name": world.as_str() }).to_string())
}
