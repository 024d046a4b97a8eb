//! `chunkwire export`.

use std::io::{self, Write};
use std::time::SystemTime;

use anyhow::{Context, Result};
use chunkwire::map::{Map, TilePos};
use chunkwire::{ChunkMask, LodTile, PixelRect, Region, RegionStore, WorldName};

use crate::console::{Progress, say};
use crate::data::{self, Data};
use crate::picture::{self, Framing, PictureArgs, Strip};

#[derive(clap::Args)]
pub struct Export {
    #[command(flatten)]
    data: Data,
    /// The world's name
    world: WorldName,
    #[command(flatten)]
    picture: PictureArgs,
    /// The top left pixel, the width and the height [default: around all that is drawn]
    #[arg(long, value_name = "X,Y,W,H", allow_hyphen_values = true)]
    pixels: Option<PixelRect>,
    /// The map's zoom: 17 is the pixels themselves, and each step below halves the picture's sides
    #[arg(long, value_name = "Z", value_parser = clap::value_parser!(u8).range(..=17), conflicts_with = "lod")]
    zoom: Option<u8>,
    /// The picture after every edit up to and including this time, from the world's history
    #[arg(long, value_name = "T", value_parser = crate::history::time)]
    at: Option<SystemTime>,
}

impl Export {
    pub fn run(&self) -> Result<()> {
        let frame = self.pixels.map(|pixels| self.frame(pixels)).transpose()?;
        let paint = if self.picture.lod { paint_tiles } else { paint_chunks };
        let export = |store: &dyn RegionStore| {
            let map = Map::new(self.world, store);
            let frame = frame.map_or_else(|| self.frame_all(&map), Ok)?;
            frame.write(&self.picture.file, |strip, progress| match self.zoom {
                Some(zoom) => paint_zoomed(&map, zoom, strip, progress),
                None => paint(store, strip, progress),
            })
        };
        data::using(self.data.open()?.reader(self.world)?, |store| match self.at {
            Some(time) => export(&crate::history::timeline(store, self.world)?.at(time)?),
            None => export(store),
        })
    }

    fn frame(&self, pixels: PixelRect) -> Result<Framing> {
        let halvings = self.zoom.map_or(0, |zoom| TilePos::MAX_ZOOM - zoom);
        let [min, max] = [pixels.min(), pixels.max()]
            .map(|corner| PixelRect::new(corner.x() >> halvings, corner.y() >> halvings, 1, 1));
        self.picture.frame(min?.union(max?))
    }

    /// Frames all that is drawn, and says where that is.
    fn frame_all(&self, map: &Map<'_>) -> Result<Framing> {
        let world = self.world;
        let pixels = map.drawn()?.with_context(|| {
            format!(
                "world {world} is blank: nothing is drawn; to save a part anyway, give --pixels"
            )
        })?;
        let frame = self.frame(pixels).with_context(|| {
            format!("what is drawn in {world} spans pixels {pixels}; choose a part with --pixels, or a lower --zoom")
        })?;
        let line = format!("{world}: exporting pixels {pixels}");
        match picture::is_standard_output(&self.picture.file) {
            true => _ = writeln!(io::stderr(), "{line}"),
            false => say(line)?,
        }
        Ok(frame)
    }
}

fn paint_zoomed(map: &Map<'_>, zoom: u8, strip: &mut Strip, progress: &Progress) -> Result<()> {
    // The pyramid's pixels are counted from the world's corner, and a strip's from its middle.
    let (area, middle) = (strip.area(), 128 << zoom);
    let tiles = |min: i32, max: i32| (min + middle) / 256..=(max + middle) / 256;
    for y in tiles(area.min().y(), area.max().y()) {
        for x in tiles(area.min().x(), area.max().x()) {
            let pos = TilePos::new(zoom, x as u32, y as u32).context("it is outside the world")?;
            let place = PixelRect::new(256 * x - middle, 256 * y - middle, 256, 256)?;
            strip.put_rows(place, &map.tile(pos)?);
            progress.advance(place.intersection(area).map_or(0, |part| part.chunks().area()));
        }
    }
    Ok(())
}

fn paint_chunks(store: &dyn RegionStore, strip: &mut Strip, progress: &Progress) -> Result<()> {
    let wanted = strip.chunks();
    for batch in data::batches(wanted.regions()) {
        for (&pos, stored) in batch.iter().zip(store.load_regions(&batch)) {
            let region = stored?.unwrap_or_else(|| Region::new(pos, store.background()));
            let shown = (0..=u8::MAX).filter(|&index| wanted.contains(pos.chunk(index)));
            let shown: ChunkMask = shown.collect();
            shown.iter().for_each(|index| strip.put_chunk(&region.chunk(index).decode()));
            progress.advance(shown.len() as u64);
        }
    }
    Ok(())
}

fn paint_tiles(store: &dyn RegionStore, strip: &mut Strip, progress: &Progress) -> Result<()> {
    let blank = LodTile::filled(store.background());
    for batch in data::batches(strip.chunks().regions()) {
        for (&pos, stored) in batch.iter().zip(store.load_tiles(&batch)) {
            strip.put_tile(pos, stored?.as_ref().unwrap_or(&blank));
        }
        progress.advance(batch.len() as u64);
    }
    Ok(())
}
