//! The vector kernels. Everything is inlined into the dispatch, which enables the instructions.
//!
//! Short copies and fills are whole vectors that overshoot into padding, or into bytes that the
//! next step overwrites. That spares a branch on their length, which would be mispredicted.

use fearless_simd::prelude::*;
use fearless_simd::{u8x32, u16x16, u32x8};

const WIDE: usize = 32;

/// Bit `i` is set when pixel `i` equals pixel `i + 1`.
#[inline(always)]
fn equal_to_next<S: Simd>(simd: S, pixels: &[u8; 768]) -> [u64; 4] {
    // Eight pixels, loaded from four bytes before them, fall four into each 16-byte half.
    // This spreads each over a 32-bit lane.
    const SPREAD: [u8; 32] = [
        4, 5, 6, 6, 7, 8, 9, 9, 10, 11, 12, 12, 13, 14, 15, 15, //
        0, 1, 2, 2, 3, 4, 5, 5, 6, 7, 8, 8, 9, 10, 11, 11,
    ];
    let spread = u8x32::load_array(simd, SPREAD);
    let mut equal = [0; 4];
    for (word, bits) in equal.iter_mut().enumerate() {
        for group in 0..8 {
            let at = 24 * (8 * word + group);
            let differences = match at {
                // The first and last groups have no bytes around them to load.
                0 => (load(simd, pixels, 0) ^ load(simd, pixels, 3)).shift_elements_right::<4>(0),
                744 => {
                    (load(simd, pixels, 733) ^ load(simd, pixels, 736)).shift_elements_left::<7>(1)
                }
                _ => load(simd, pixels, at - 4) ^ load(simd, pixels, at - 1),
            };
            let lanes: u32x8<S> = differences.swizzle_dyn_within_blocks(spread).bitcast();
            *bits |= lanes.simd_eq(0).to_bitmask() << (8 * group);
        }
    }
    equal
}

#[inline(always)]
fn load<S: Simd>(simd: S, bytes: &[u8], at: usize) -> u8x32<S> {
    u8x32::from_slice(simd, &bytes[at..at + WIDE])
}

/// Copies `length` bytes, and may write up to a vector more.
#[inline(always)]
fn copy_wide<S: Simd>(
    simd: S,
    source: &[u8],
    from: usize,
    target: &mut [u8],
    to: usize,
    length: usize,
) {
    if length <= WIDE && from + WIDE <= source.len() {
        load(simd, source, from).store_slice(&mut target[to..to + WIDE]);
    } else {
        target[to..to + length].copy_from_slice(&source[from..from + length]);
    }
}

#[inline(always)]
pub(crate) fn encode<S: Simd>(simd: S, pixels: &[u8; 768], out: &mut Vec<u8>) {
    let equal = equal_to_next(simd, pixels);
    // The first and the last pixel of each run of three or more, which alternate.
    let mut edges = [0; 4];
    for word in 0..4 {
        let before = if word > 0 { equal[word - 1] } else { 0 };
        let after = if word < 3 { equal[word + 1] } else { 0 };
        let (this, next) = (equal[word], equal[word] >> 1 | after << 63);
        let (back_one, back_two) = (this << 1 | before >> 63, this << 2 | before >> 62);
        edges[word] = this & next & !back_one | back_one & back_two & !this;
    }
    if edges == [0; 4] {
        out.extend_from_slice(&[0, 3, 0, 0]);
        return out.extend_from_slice(pixels);
    }
    if equal == [u64::MAX, u64::MAX, u64::MAX, u64::MAX >> 1] {
        return out.extend_from_slice(&[0, 3, 1, 0, 0, 0, 0, 1, pixels[0], pixels[1], pixels[2]]);
    }

    let (mut places, mut count) = ([0u8; 256], 0);
    for (word, mut bits) in edges.into_iter().enumerate() {
        let (mut at, end) = (count, count + bits.count_ones() as usize);
        loop {
            for place in &mut places[at..at + 8] {
                *place = (64 * word as u32 + bits.trailing_zeros()) as u8;
                bits &= bits.wrapping_sub(1);
            }
            at += 8;
            if bits == 0 {
                break;
            }
        }
        count = end;
    }

    let runs = count / 2;
    let body = 4 + 2 * runs;
    let start = out.len();
    out.resize(start + 4 + 768 + WIDE, 0);
    let rle = &mut out[start..start + 4 + 768 + WIDE];
    rle[..4].copy_from_slice(&[0, 3, runs as u8, 0]);
    let (mut from, mut to) = (0, body);
    for (run, &[first, last]) in places[..count].as_chunks().0.iter().enumerate() {
        let (first, end) = (usize::from(first), usize::from(last) + 1);
        copy_wide(simd, pixels, from, rle, to, 3 * first - from);
        to += 3 * first - from;
        rle[4 + 2 * run..][..2].copy_from_slice(&((to - body) as u16).to_le_bytes());
        rle[to..to + 2].copy_from_slice(&((end - first) as u16).to_le_bytes());
        rle[to + 2..to + 6].copy_from_slice(&pixels[3 * first..3 * first + 4]);
        (from, to) = (3 * end, to + 5);
    }
    copy_wide(simd, pixels, from, rle, to, 768 - from);
    out.truncate(start + to + 768 - from);
}

#[inline(always)]
pub(crate) fn decode<S: Simd>(simd: S, rle: &[u8], pixels: &mut [u8; 768]) {
    // Repeats the last three bytes of a 32-bit lane across a vector.
    const REPEAT: [u8; 32] = [
        1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1, //
        2, 3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 2,
    ];
    let (offsets, body) = super::split(rle);
    if rle.len() == 4 + body.len() {
        return pixels.copy_from_slice(body);
    }
    let repeat = u8x32::load_array(simd, REPEAT);
    let mut padded = [0; 768 + 2 * WIDE];
    let (mut from, mut to) = (0, 0);
    for offset in offsets {
        copy_wide(simd, body, from, &mut padded, to, offset - from);
        to += offset - from;
        let run = &body[offset..offset + 5];
        let end = to + 3 * usize::from(u16::from_le_bytes([run[0], run[1]]));
        let lanes = u32x8::splat(simd, u32::from_ne_bytes([run[1], run[2], run[3], run[4]]));
        let color = lanes.bitcast::<u8x32<S>>().swizzle_dyn_within_blocks(repeat);
        loop {
            // A vector holds ten whole pixels.
            let twenty = &mut padded[to..to + 30 + WIDE];
            color.store_slice(&mut twenty[..WIDE]);
            color.store_slice(&mut twenty[30..]);
            to += 60;
            if to >= end {
                break;
            }
        }
        (from, to) = (offset + 5, end);
    }
    copy_wide(simd, body, from, &mut padded, to, 768 - to);
    pixels.copy_from_slice(&padded[..768]);
}

#[inline(always)]
pub(crate) fn average<S: Simd>(simd: S, pixels: &[u8; 768]) -> [u8; 3] {
    // The channels repeat every three vectors, so each of those has its own sums: one of its even
    // bytes and one of its odd bytes. No sum can pass 256 x 255, which fits in 16 bits.
    let mut channels = [u16x16::splat(simd, 0); 3];
    for column in 0..3 {
        let (mut whole, mut high) = (u16x16::splat(simd, 0), u16x16::splat(simd, 0));
        for row in 0..8 {
            let pairs: u16x16<S> = load(simd, pixels, 96 * row + WIDE * column).bitcast();
            whole += pairs;
            high += pairs >> 8;
        }
        let low = whole - (high << 8);
        let (even, odd) = if cfg!(target_endian = "little") { (low, high) } else { (high, low) };
        for (channel, sum) in channels.iter_mut().enumerate() {
            let lanes = |byte: usize| {
                u16x16::load_array(simd, CHANNEL_LANES[(WIDE * column + byte + 3 - channel) % 3])
            };
            *sum += (even & lanes(0)) + (odd & lanes(1));
        }
    }
    let [red, green, blue] = channels;
    [(red.reduce_sum() >> 8) as u8, (green.reduce_sum() >> 8) as u8, (blue.reduce_sum() >> 8) as u8]
}

/// Row `n` selects the lanes `i` for which `2 * i + n` is a multiple of three.
const CHANNEL_LANES: [[u16; 16]; 3] = {
    let mut masks = [[0; 16]; 3];
    let mut lane = 0;
    while lane < 16 {
        masks[lane % 3][lane] = u16::MAX;
        lane += 1;
    }
    masks
};
