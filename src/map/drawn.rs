//! The rectangle around all that is drawn.

use super::shown::{REGIONS_A_LOAD, Shown};
use crate::canvas::rle;
use crate::geometry::{ChunkRect, PixelRect, RegionPos, RegionRect};
use crate::store::StoreError;

pub(super) fn find(shown: &mut Shown<'_>) -> Result<Option<PixelRect>, StoreError> {
    let mut regions = shown.store.list_regions()?;
    let Some(saved) = regions.iter().copied().map(RegionRect::from).reduce(RegionRect::union)
    else {
        return Ok(None);
    };
    // The outermost come first, since what they enclose need not be loaded.
    let (min, max) = (saved.min(), saved.max());
    regions.sort_unstable_by_key(|at| {
        (at.x() - min.x()).min(max.x() - at.x()).min(at.y() - min.y()).min(max.y() - at.y())
    });
    let encloses = |bounds: Option<PixelRect>, part: ChunkRect| {
        bounds.is_some_and(|all| all.union(part.pixels()) == all)
    };
    let (background, mut bounds) = (shown.store.background(), None);
    let blank = rle::uniform(background);
    for batch in regions.chunks(REGIONS_A_LOAD) {
        let is_outside = |&pos: &RegionPos| !encloses(bounds, RegionRect::from(pos).chunks());
        shown.regions(batch.iter().copied().filter(is_outside).collect(), |region| {
            for chunk in (0..=u8::MAX).map(|index| region.chunk(index)) {
                if chunk.rle() != blank && !encloses(bounds, chunk.pos().into()) {
                    let chunk = chunk.decode();
                    let marks = (0..=u8::MAX).filter(|&index| chunk.pixel(index) != background);
                    let marks = marks.map(|index| PixelRect::from(chunk.pos().pixel(index)));
                    bounds = marks.chain(bounds).reduce(PixelRect::union);
                }
            }
        })?;
    }
    Ok(bounds)
}
