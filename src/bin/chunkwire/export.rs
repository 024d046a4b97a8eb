//! `chunkwire export`.

use anyhow::Result;
use chunkwire::{ChunkMask, LodTile, Region, RegionStore, WorldName};

use crate::console::Progress;
use crate::data::{self, Data};
use crate::picture::{Strip, Target};

#[derive(clap::Args)]
pub struct Export {
    #[command(flatten)]
    data: Data,
    /// The world's name
    world: WorldName,
    #[command(flatten)]
    target: Target,
}

impl Export {
    pub fn run(&self) -> Result<()> {
        let frame = self.target.frame()?;
        let paint = if self.target.lod { paint_tiles } else { paint_chunks };
        data::using(self.data.open()?.reader(self.world)?, |store| {
            frame.write(&self.target.file, |strip, progress| paint(store, strip, progress))
        })
    }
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
