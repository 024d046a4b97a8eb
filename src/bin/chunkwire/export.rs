//! `chunkwire export`.

use std::io::{self, Write};
use std::time::SystemTime;

use anyhow::{Context, Result};
use chunkwire::{
    Chunk, ChunkMask, LodTile, PixelRect, Region, RegionPos, RegionRect, RegionStore, WorldName,
};

use crate::console::{Progress, say};
use crate::data::{self, BATCH_REGIONS, Data};
use crate::picture::{self, Frame, Strip, Target};

#[derive(clap::Args)]
pub struct Export {
    #[command(flatten)]
    data: Data,
    /// The world's name
    world: WorldName,
    #[command(flatten)]
    target: Target,
    /// The top left pixel, the width and the height [default: around all that is drawn]
    #[arg(long, value_name = "X,Y,W,H", allow_hyphen_values = true)]
    pixels: Option<PixelRect>,
    /// The picture after every edit up to and including this time, from the world's history
    #[arg(long, value_name = "T", value_parser = crate::history::time)]
    at: Option<SystemTime>,
}

impl Export {
    pub fn run(&self) -> Result<()> {
        let frame = self.pixels.map(|pixels| self.target.frame(pixels)).transpose()?;
        let paint = if self.target.lod { paint_tiles } else { paint_chunks };
        let export = |store: &dyn RegionStore| {
            let frame = frame.map_or_else(|| self.frame_all(store), Ok)?;
            frame.write(&self.target.file, |strip, progress| paint(store, strip, progress))
        };
        data::using(self.data.open()?.reader(self.world)?, |store| match self.at {
            Some(time) => export(&crate::history::timeline(store, self.world)?.at(time)?),
            None => export(store),
        })
    }

    /// Frames all that is drawn, and says where that is.
    fn frame_all(&self, store: &dyn RegionStore) -> Result<Frame> {
        let world = self.world;
        let pixels = drawn(store)?.with_context(|| {
            format!(
                "world {world} is blank: nothing is drawn; to save a part anyway, give --pixels"
            )
        })?;
        let frame = self.target.frame(pixels).with_context(|| {
            format!("what is drawn in {world} spans pixels {pixels}; choose a part with --pixels")
        })?;
        let line = format!("{world}: exporting pixels {pixels}");
        match picture::is_standard_output(&self.target.file) {
            true => _ = writeln!(io::stderr(), "{line}"),
            false => say(line)?,
        }
        Ok(frame)
    }
}

/// The smallest rectangle around the pixels that differ from the background.
fn drawn(store: &dyn RegionStore) -> Result<Option<PixelRect>> {
    let mut regions = store.list_regions()?;
    let Some(saved) = regions.iter().copied().map(RegionRect::from).reduce(RegionRect::union)
    else {
        return Ok(None);
    };
    // The outermost come first, since what they enclose need not be loaded.
    let (min, max) = (saved.min(), saved.max());
    regions.sort_unstable_by_key(|at| {
        (at.x() - min.x()).min(max.x() - at.x()).min(at.y() - min.y()).min(max.y() - at.y())
    });
    let encloses =
        |bounds: Option<PixelRect>, part| bounds.is_some_and(|all| all.union(part) == all);
    let pixels_of = |pos: RegionPos| RegionRect::from(pos).chunks().pixels();

    let progress = Progress::new("measuring", regions.len() as u64);
    let (background, mut bounds) = (store.background(), None);
    for batch in regions.chunks(BATCH_REGIONS) {
        let outside: Vec<_> =
            batch.iter().copied().filter(|&pos| !encloses(bounds, pixels_of(pos))).collect();
        for stored in store.load_regions(&outside) {
            let Some(region) = stored? else { continue };
            for chunk in (0..=u8::MAX).map(|index| region.chunk(index).decode()) {
                if chunk.pixels() == Chunk::filled(chunk.pos(), background).pixels() {
                    continue;
                }
                let marks = (0..=u8::MAX).filter(|&index| chunk.pixel(index) != background);
                let marks = marks.map(|index| PixelRect::from(chunk.pos().pixel(index)));
                bounds = marks.chain(bounds).reduce(PixelRect::union);
            }
        }
        progress.advance(batch.len() as u64);
    }
    Ok(bounds)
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
