//! `chunkwire fill`.

use anyhow::{Result, ensure};
use chunkwire::store::RegionUpdate;
use chunkwire::{Region, RegionPos, RegionRect, Rgb, WorldName, pattern};

use crate::console::{Progress, count, say};
use crate::data::{self, Data};

/// As noise, this many take over 3 TB.
const MAX_REGIONS: u64 = 1 << 24;

#[derive(clap::Args)]
pub struct Fill {
    #[command(flatten)]
    data: Data,
    /// The world's name
    world: WorldName,
    /// The top left region, the width and the height. A region is 256 x 256 pixels
    #[arg(long, value_name = "X,Y,W,H", allow_hyphen_values = true)]
    regions: RegionRect,
    /// What to draw
    #[arg(long)]
    pattern: Pattern,
    /// The same seed gives the same pixels
    #[arg(long, value_name = "N", default_value_t = 0, allow_negative_numbers = true)]
    seed: i128,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Pattern {
    /// Random pixels, which do not compress
    Noise,
    /// A picture that compresses as pixel art does
    Art,
}

impl Fill {
    pub fn run(&self) -> Result<()> {
        let total = self.regions.area();
        ensure!(total <= MAX_REGIONS, "{total} regions are too many: the limit is {MAX_REGIONS}");
        data::using(self.data.open()?.writer(self.world, Rgb::WHITE)?, |store| {
            let progress = Progress::new("filling", total);
            for batch in data::batches(self.regions) {
                let draw = |&pos: &RegionPos| self.draw(pos, store.background());
                store.save(&batch.iter().map(draw).collect::<Vec<_>>())?;
                progress.advance(batch.len() as u64);
            }
            data::store_map(store);
            Ok(())
        })?;
        say(format_args!("{}: filled {}", self.world, count(total, "region")))
    }

    fn draw(&self, pos: RegionPos, background: Rgb) -> RegionUpdate {
        let draw = match self.pattern {
            Pattern::Noise => pattern::noise,
            Pattern::Art => pattern::art,
        };
        let mut region = Region::new(pos, background);
        (0..=u8::MAX).for_each(|index| region.set_chunk(&draw(pos.chunk(index), self.seed as u64)));
        RegionUpdate::from(region).by("fill")
    }
}
