//! The lie of the land: smooth noise, and the ground that each height stands for.
//!
//! Only sums and products of floats are used, which are the same on every machine.

use super::hash;

/// For each octave, the bits of its wavelength and its weights for height, woods and rivers.
const OCTAVES: [(u32, [f32; 3]); 6] = [
    (9, [0.62, 0.30, 0.60]),
    (8, [0.50, 0.45, 0.45]),
    (7, [0.28, 0.45, 0.20]),
    (6, [0.15, 0.30, 0.10]),
    (5, [0.08, 0.18, 0.05]),
    (4, [0.04, 0.10, 0.02]),
];

pub(super) const SHORE: f32 = 0.02;
pub(super) const LOWLAND: f32 = 0.07;
pub(super) const HILLS: f32 = 0.33;
pub(super) const MOUNTAINS: f32 = 0.53;
pub(super) const SNOW: f32 = 0.70;
pub(super) const RIVER: f32 = 0.011;

/// From the sea's floor up: the height at which a ground ends, its colour, and that of its cliff.
pub(super) const GROUNDS: [(f32, u32, Option<u32>); 14] = [
    (-0.42, 0x1B4079, None),
    (-0.24, 0x204F8F, None),
    (-0.12, 0x2866A8, None),
    (-0.04, 0x3486C0, None),
    (0.012, 0x55B4D4, None),
    (SHORE, 0xD5F2F0, None),
    (LOWLAND, 0xEEDCA0, Some(0xC9AE72)),
    (0.20, 0x8FC75B, Some(0x6A9E45)),
    (HILLS, 0x78B850, Some(0x568F3F)),
    (0.44, 0x62A34C, Some(0x7A6644)),
    (MOUNTAINS, 0x8A9D5C, Some(0x6F5C40)),
    (0.62, 0x9C9483, Some(0x665E56)),
    (SNOW, 0xB4B0A8, Some(0x77736F)),
    (f32::INFINITY, 0xF3F6FA, Some(0xA9B9D0)),
];

/// The land at one point. Each value lies around zero.
#[derive(Clone, Copy)]
pub(super) struct Land {
    pub(super) height: f32,
    pub(super) woods: f32,
    /// A river runs where this crosses zero.
    pub(super) river: f32,
}

impl Land {
    pub(super) fn at(x: i32, y: i32, seed: u64) -> Self {
        let mut sums = [0.0; 3];
        for (bits, weights) in OCTAVES {
            // Each octave has a lattice of its own, so that no grid shows.
            let (x, y) = (x + 112 * bits.cast_signed(), y + 208 * bits.cast_signed());
            let [across, down] = [x, y].map(|value| {
                let part = (value & ((1 << bits) - 1)) as f32 / (1 << bits) as f32;
                part * part * (3.0 - 2.0 * part)
            });
            let corners = [(0, 0), (1, 0), (0, 1), (1, 1)].map(|(right, below)| {
                hash((x >> bits) + right, (y >> bits) + below, seed ^ u64::from(bits) << 56)
            });
            for (channel, sum) in sums.iter_mut().enumerate() {
                let values = corners.map(|corner| signed(corner >> (16 * channel)));
                *sum += weights[channel] * blend(values, across, down);
            }
        }
        let [height, woods, river] = sums;
        Self { height, woods, river }
    }
}

/// The low 16 bits, as a number from -1 to 1.
#[inline]
pub(super) fn signed(bits: u64) -> f32 {
    f32::from(bits as i16) / 32768.0
}

/// The value at a point of a square, from those at its corners, row by row.
#[inline]
pub(super) fn blend(corners: [f32; 4], across: f32, down: f32) -> f32 {
    let mix = |from: f32, to: f32, part: f32| from + (to - from) * part;
    mix(mix(corners[0], corners[2], down), mix(corners[1], corners[3], down), across)
}

/// The index in [`GROUNDS`] for a height, searched from a nearby one.
#[inline]
pub(super) fn ground(height: f32, mut near: usize) -> usize {
    while height >= GROUNDS[near].0 {
        near += 1;
    }
    while near > 0 && height < GROUNDS[near - 1].0 {
        near -= 1;
    }
    near
}
