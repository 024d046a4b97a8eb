//! A node: the mean colours of 256 squares, in Z-order. `docs/map.md` has the layout.

use std::ops::Range;

use crate::canvas::{LodTile, Rgb, shrink};
use crate::geometry::Square;

/// A mean colour, in 256ths, so that rounding does not add up from level to level.
pub(crate) type Mean = [u16; 3];

/// The depth of the squares of each level. Those of the first are a quarter of a region, and are
/// rounded to whole numbers.
pub(crate) const DEPTHS: [u32; 6] = [18, 16, 14, 12, 10, 8];
const NUMBER_BITS: u32 = 28;
/// The ids of all nodes.
pub(crate) const IDS: Range<u32> = 0..(DEPTHS.len() as u32) << NUMBER_BITS;

/// The node of `level` that has square `number`.
pub(super) fn id(level: usize, number: u64) -> u32 {
    (level as u32) << NUMBER_BITS | (number >> 8) as u32
}

pub(super) fn first_square(id: u32) -> Square {
    let depth = DEPTHS[(id >> NUMBER_BITS) as usize];
    Square { depth, number: u64::from(id % (1 << NUMBER_BITS)) << 8 }
}

pub(crate) fn mean_of(Rgb(color): Rgb) -> Mean {
    color.map(|value| u16::from(value) << 8)
}

/// A region's four squares of the first level.
pub(crate) fn quarters(tile: &LodTile) -> [Mean; 4] {
    let mut quarters = [[0; 3]; 4];
    shrink(tile.as_bytes(), 3, quarters.as_flattened_mut(), 6);
    quarters.map(|color| mean_of(Rgb(color)))
}

/// A node's sixteen squares of the next level.
pub(super) fn sixteenths(means: &[Mean; 256]) -> [Mean; 16] {
    std::array::from_fn(|square| {
        std::array::from_fn(|channel| {
            let parts = means[16 * square..][..16].iter();
            ((parts.map(|mean| u32::from(mean[channel])).sum::<u32>() + 8) / 16) as u16
        })
    })
}

/// Each run of equal means that are not `blank`.
pub(super) fn encode(level: usize, means: &[Mean; 256], blank: Mean) -> Vec<u8> {
    let (mut bytes, mut first) = (Vec::new(), 0);
    for run in means.chunk_by(|a, b| a == b) {
        if run[0] != blank {
            bytes.extend([first as u8, (first + run.len() - 1) as u8]);
            bytes.extend(run[0].map(|value| (value >> 8) as u8));
            bytes.extend(run[0].map(|value| value as u8).iter().filter(|_| level > 0));
        }
        first += run.len();
    }
    bytes
}

/// The places in the node of each run, and its mean. Any bytes give places below 256.
#[inline]
pub(super) fn runs(level: usize, bytes: &[u8]) -> impl Iterator<Item = (Range<usize>, Mean)> {
    bytes.chunks_exact(if level == 0 { 5 } else { 8 }).map(|run| {
        let value = |channel: usize| {
            u16::from_be_bytes([run[2 + channel], run.get(5 + channel).copied().unwrap_or(0)])
        };
        (run[0].min(run[1]).into()..usize::from(run[1]) + 1, std::array::from_fn(value))
    })
}
