//! `chunkwire import`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use chunkwire::store::RegionUpdate;
use chunkwire::{ChunkMask, PixelPos, PixelRect, Region, RegionStore, Rgb, WorldName};

use crate::console::{Progress, say};
use crate::data::{self, Data};
use crate::picture::{self, PngFile, Rgba};

/// A pixel with less alpha leaves the world as it is.
const MIN_ALPHA: u8 = 128;

#[derive(clap::Args)]
pub struct Import {
    #[command(flatten)]
    data: Data,
    /// The world's name
    world: WorldName,
    /// The picture. Pixels with an alpha below 128 are left out
    #[arg(value_name = "FILE.png")]
    file: PathBuf,
    /// The pixel on which the picture's top left corner lands
    #[arg(long, value_name = "X,Y", allow_hyphen_values = true)]
    at: PixelPos,
    /// The colour of what nobody has drawn, for a new world [default: ffffff]
    #[arg(long, value_name = "RRGGBB")]
    background: Option<Rgb>,
}

impl Import {
    pub fn run(&self) -> Result<()> {
        let (png, area) = self.check_file().with_context(|| self.file_name())?;
        let background = self.background.unwrap_or(Rgb::WHITE);
        data::using(self.data.open()?.writer(self.world, background)?, |store| {
            ensure!(
                self.background.is_none_or(|wanted| wanted == store.background()),
                "world {} has the background {}, not {background}; --background applies only to \
                 a new world",
                self.world,
                store.background(),
            );
            self.paint_world(store, &png, area).map(|()| data::store_map(store))
        })?;
        say(format_args!("{}: imported pixels {area}", self.world))
    }

    fn file_name(&self) -> String {
        self.file.display().to_string()
    }

    /// Finds any fault in the file before the world is touched.
    fn check_file(&self) -> Result<(PngFile, PixelRect)> {
        let mut png = PngFile::open(&self.file)?;
        let PngFile { width, height, .. } = png;
        let area = PixelRect::new(self.at.x(), self.at.y(), width, height)
            .with_context(|| format!("{width} x {height} pixels do not fit at {}", self.at))?;
        png.check()?;
        Ok((png, area))
    }

    fn paint_world(&self, store: &dyn RegionStore, png: &PngFile, area: PixelRect) -> Result<()> {
        let progress = Progress::new("importing", area.chunks().regions().area());
        let mut rows = png.rows().with_context(|| self.file_name())?;
        let mut pixels = Vec::new();
        for strip in picture::strips(area) {
            pixels.resize(strip.area() as usize, Rgba::default());
            for row in pixels.chunks_mut(strip.width() as usize) {
                rows.read(row).with_context(|| self.file_name())?;
            }
            for batch in data::batches(strip.chunks().regions()) {
                let mut updates = Vec::new();
                for (&pos, stored) in batch.iter().zip(store.load_regions(&batch)) {
                    let mut region =
                        stored?.unwrap_or_else(|| Region::new(pos, store.background()));
                    let painted = paint_region(&mut region, strip, &pixels);
                    updates.extend(
                        (!painted.is_empty())
                            .then(|| RegionUpdate::new(region, painted).by("import")),
                    );
                }
                // Even a save of nothing creates the world.
                store.save(&updates)?;
                progress.advance(batch.len() as u64);
            }
        }
        Ok(())
    }
}

/// Returns the chunks on which any of the strip's pixels landed.
fn paint_region(region: &mut Region, strip: PixelRect, pixels: &[Rgba]) -> ChunkMask {
    let mut painted = ChunkMask::EMPTY;
    let within = chunkwire::RegionRect::from(region.pos()).chunks().intersection(strip.chunks());
    for pos in within.into_iter().flat_map(|chunks| chunks.iter()) {
        let mut chunk = region.chunk(pos.index()).decode();
        let mut landed = false;
        for (in_chunk, in_strip) in picture::shared_lines(pos.x(), pos.y(), strip) {
            let line = &mut chunk.pixels_mut().as_chunks_mut().0[in_chunk];
            for (old, &[red, green, blue, alpha]) in line.iter_mut().zip(&pixels[in_strip]) {
                if alpha >= MIN_ALPHA {
                    (*old, landed) = ([red, green, blue], true);
                }
            }
        }
        if landed {
            painted.insert(pos.index());
            region.set_chunk(&chunk);
        }
    }
    painted
}
