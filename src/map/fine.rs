//! The zooms at which a region has at least 4 x 4 pixels, which come from its chunks or its tile.

use super::shown::Shown;
use crate::canvas::{Pixels, rle, shrink};
use crate::geometry::{RegionPos, Square};
use crate::store::StoreError;

const ROW_BYTES: usize = 3 * 256;
/// The zoom at which a pixel is a chunk.
const CHUNK_ZOOM: u32 = Square::REGION - 4;

pub(super) fn draw(shown: &mut Shown<'_>, tile: Square) -> Result<Vec<u8>, StoreError> {
    let background = shown.store.background();
    let mut pixels = background.fill().repeat(256);
    // A block is a chunk or a region's tile, at this column and row of the blocks in the map's tile.
    let mut put = |block: &Pixels, [x, y]: [i32; 2], halvings: u32| {
        let [x, y] = [x, y].map(|at| (at as usize * 16) >> halvings);
        shrink(block, halvings, &mut pixels[y * ROW_BYTES + 3 * x..], ROW_BYTES);
    };
    let positions = tile.numbers_at(Square::REGION).map(RegionPos::at_place);
    let corner = tile.regions().min();
    if let Some(halvings) = CHUNK_ZOOM.checked_sub(tile.depth) {
        shown.tiles(positions, |pos, averages| {
            put(averages.as_bytes(), [pos.x() - corner.x(), pos.y() - corner.y()], halvings);
        })?;
    } else {
        let (blank, corner) = (rle::uniform(background), corner.chunk(0));
        shown.regions(positions.collect(), |region| {
            let chunks = (0..=u8::MAX).map(|index| region.chunk(index));
            for chunk in chunks.filter(|chunk| chunk.rle() != blank) {
                let place = [chunk.pos().x() - corner.x(), chunk.pos().y() - corner.y()];
                put(chunk.decode().pixels(), place, Square::REGION - tile.depth);
            }
        })?;
    }
    Ok(pixels)
}
