//! The world as it was, worked out backwards from the present.

use std::time::SystemTime;

use super::batch::{Extent, region_keys};
use super::recorder::History;
use super::selection::{Matcher, Selection};
use super::state::show;
use super::timeline::Timeline;
use crate::canvas::{Chunk, LodTile, Region, Rgb};
use crate::geometry::{ChunkPos, RegionPos};
use crate::store::origin::{Millis, millis, system_time};
use crate::store::{Loaded, RegionStore, RegionUpdate, StoreError};

/// These take up to 200 KB each while they are worked on.
const REGIONS_AT_ONCE: usize = 32;

impl<'a> Timeline<'a> {
    /// The world after every edit up to and including `time`, as a store that can only be read.
    /// Protection is as it is now. Each read works backwards from the store's present pixels, so
    /// read many regions in [one call](RegionStore::load_regions).
    ///
    /// # Errors
    /// If history does not reach back that far. A read fails too if that has been pruned since.
    pub fn at(&self, time: SystemTime) -> Result<impl RegionStore + use<'a>, StoreError> {
        self.check_reach(millis(time))?;
        Ok(Past { history: self.history, time: millis(time) })
    }

    fn check_reach(&self, time: Millis) -> Result<(), StoreError> {
        self.state.check_whole_since(time + 1)?;
        match self.state.head.since.filter(|&since| time + 1 < since) {
            None => Ok(()),
            Some(since) => Err(StoreError::invalid(format!(
                "{} is before the oldest history that is kept, which starts at {}",
                show(time),
                show(since)
            ))),
        }
    }
}

struct Past<'a> {
    history: History<'a>,
    time: Millis,
}

impl Past<'_> {
    fn rewind(&self, regions: &mut [Loaded<Region>]) -> Result<(), StoreError> {
        // It is taken after the pixels, so that it has every edit that they show.
        let timeline = self.history.timeline()?;
        timeline.check_reach(self.time)?;
        let mut present: foldhash::HashMap<_, _> = Default::default();
        present.extend(regions.iter().flatten().flatten().map(|it| (it.pos(), it.clone())));
        let keys: Vec<_> = present.keys().map(|&pos| region_keys(pos)).collect();
        let is_wanted = |extent: &Extent| keys.iter().any(|&keys| extent.meets(keys));
        let later = Matcher::new(&Selection::default().since(system_time(self.time + 1)));

        let mut chunks = foldhash::HashMap::<ChunkPos, Chunk>::default();
        let sources = timeline.sources().rev();
        for source in sources.filter(|it| later.may_match(it.extent()) && is_wanted(it.extent())) {
            for (block, extent) in source.blocks()?.into_iter().enumerate().rev() {
                if !later.may_match(extent) || !is_wanted(extent) {
                    continue;
                }
                for row in source.rows(block, &later)?.iter().rev() {
                    let at = row.pos.chunk();
                    let Some(region) = present.get(&at.region()) else { continue };
                    let chunk = chunks.entry(at).or_insert_with(|| region.decode(at.index()));
                    chunk.set_pixel(row.pos.index(), row.before);
                }
            }
        }
        for chunk in chunks.values() {
            present.entry(chunk.pos().region()).and_modify(|region| region.set_chunk(chunk));
        }
        for region in regions.iter_mut().flatten().flatten() {
            region.clone_from(&present[&region.pos()]);
        }
        Ok(())
    }
}

impl RegionStore for Past<'_> {
    fn background(&self) -> Rgb {
        self.history.archive.background()
    }

    fn load_regions(&self, positions: &[RegionPos]) -> Vec<Loaded<Region>> {
        let mut regions = self.history.archive.load_regions(positions);
        for regions in regions.chunks_mut(REGIONS_AT_ONCE) {
            if let Err(error) = self.rewind(regions) {
                regions.fill(Err(error));
            }
        }
        regions
    }

    fn load_tiles(&self, positions: &[RegionPos]) -> Vec<Loaded<LodTile>> {
        let regions = positions.chunks(REGIONS_AT_ONCE).flat_map(|some| self.load_regions(some));
        regions.map(|loaded| Ok(loaded?.map(|region| region.tile()))).collect()
    }

    fn save(&self, _: &[RegionUpdate]) -> Result<(), StoreError> {
        Err(StoreError::invalid("the past cannot be changed"))
    }

    fn list_regions(&self) -> Result<Vec<RegionPos>, StoreError> {
        self.history.archive.list_regions()
    }
}
