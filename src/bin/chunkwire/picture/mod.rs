//! PNG files, read and written a strip at a time.

mod damage;
mod name;
mod read;
mod write;

use std::ops::Range;

use anyhow::{Result, ensure};
use chunkwire::PixelRect;

pub use name::{check as check_name, is_standard_output};
pub use read::{PngFile, Rgba};
pub use write::{Framing, PictureArgs, Strip, encoder};

/// The side of a block in a picture: a chunk's pixels, or a tile's averages.
const BLOCK_SIDE: i32 = 16;
/// The height of a strip, which is that of a region.
const STRIP_ROWS: i32 = 256;
/// A strip of this width takes 1 GiB.
const MAX_WIDTH: u32 = 1 << 20;
const MAX_PIXELS: u64 = 1 << 36;

fn check_size(width: u32, height: u32) -> Result<()> {
    ensure!(
        width <= MAX_WIDTH && u64::from(width) * u64::from(height) <= MAX_PIXELS,
        "a picture of {width} x {height} is too large: the limits are {MAX_WIDTH} pixels across \
         and {MAX_PIXELS} in all"
    );
    Ok(())
}

/// Cuts `area` into strips, top to bottom, at the edges of regions.
pub fn strips(area: PixelRect) -> impl Iterator<Item = PixelRect> {
    let rows = area.min().y().div_euclid(STRIP_ROWS)..=area.max().y().div_euclid(STRIP_ROWS);
    rows.filter_map(move |row| {
        PixelRect::clipped(area.min().x(), row * STRIP_ROWS, area.width(), STRIP_ROWS as u32)?
            .intersection(area)
    })
}

/// Each line that the block at `x`, `y` shares with `strip`: its pixels' numbers in the block, and
/// in the strip.
pub fn shared_lines(
    x: i32,
    y: i32,
    strip: PixelRect,
) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
    let block =
        PixelRect::clipped(x * BLOCK_SIDE, y * BLOCK_SIDE, BLOCK_SIDE as u32, BLOCK_SIDE as u32);
    block.into_iter().flat_map(move |block| shared_rows(block, strip))
}

/// The same for a block of any size.
fn shared_rows(
    block: PixelRect,
    strip: PixelRect,
) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
    block.intersection(strip).into_iter().flat_map(move |shared| {
        (shared.min().y()..=shared.max().y()).map(move |y| {
            let line = |within: PixelRect| {
                let start = (y - within.min().y()) as usize * within.width() as usize
                    + (shared.min().x() - within.min().x()) as usize;
                start..start + shared.width() as usize
            };
            (line(block), line(strip))
        })
    })
}
