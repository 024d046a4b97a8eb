//! The vector kernels. Everything is inlined into the dispatch, which enables the instructions.
//!
//! Short copies and fills are whole vectors that overshoot into padding, or into bytes that the
//! next step overwrites. That spares a branch on their length, which would be mispredicted.

#![expect(unsafe_code, reason = "the encoder writes into spare capacity")]

use std::hint::select_unpredictable;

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
    if edges[0] | edges[1] | edges[2] | edges[3] == 0 {
        out.extend_from_slice(&[0, 3, 0, 0]);
        return out.extend_from_slice(pixels);
    }
    if equal[0] & equal[1] & equal[2] & (equal[3] | 1 << 63) == u64::MAX {
        return out.extend_from_slice(&[0, 3, 1, 0, 0, 0, 0, 1, pixels[0], pixels[1], pixels[2]]);
    }

    let (mut places, mut count) = ([0; 256 + 8], 0u8);
    for (byte, bits) in (0..).zip(edges.map(u64::to_le_bytes).as_flattened()) {
        let found = SET_BITS[usize::from(*bits)] + byte * 0x0808_0808_0808_0808;
        places[count.into()..][..8].copy_from_slice(&found.to_le_bytes());
        count += bits.count_ones() as u8;
    }
    // SAFETY: `places` holds the edges in ascending order, and they alternate between the first
    // and the last pixel of runs of three or more.
    unsafe { write_runs(pixels, places[..count.into()].as_chunks().0, out) }
}

/// Appends RLE. Without its bounds checks and its zeroed output this is a fifth faster on real
/// canvases.
///
/// # Safety
/// Each run is a first and a last pixel at least two apart, and starts after the one before ends.
#[inline(always)]
unsafe fn write_runs(pixels: &[u8; 768], runs: &[[u8; 2]], out: &mut Vec<u8>) {
    const BLOCK: usize = 2 * WIDE;
    const TAIL: usize = 768 - BLOCK;
    // A block that would pass the end of the pixels is read from this padded copy.
    let mut tail = [0; 2 * BLOCK];
    tail[..BLOCK].copy_from_slice(&pixels[TAIL..]);
    let sources = (pixels.as_ptr(), tail.as_ptr().wrapping_sub(TAIL));
    out.reserve(4 + 768 + BLOCK);
    // SAFETY: a run turns at least 9 bytes into 7, its offset included, so `to` never passes 772,
    // and no write ends more than a block after that. `from` never passes 768. A block is read
    // from `pixels` only below `TAIL`, where any longer stretch starts too, and otherwise from
    // `tail`. A run's first pixel has another after it, so four bytes can be read there. The
    // header, each offset and each byte of the body are written before the length covers them.
    unsafe {
        let rle = out.as_mut_ptr().add(out.len());
        let put = |at: usize, word: usize| {
            rle.add(at).cast::<[u8; 2]>().write((word as u16).to_le_bytes())
        };
        let copy = |from: usize, to: usize, length: usize| {
            let source = select_unpredictable(from < TAIL, sources.0, sources.1).wrapping_add(from);
            rle.add(to).copy_from_nonoverlapping(source, BLOCK);
            if length > BLOCK {
                rle.add(to).copy_from_nonoverlapping(source, length);
            }
        };
        put(0, 768);
        put(2, runs.len());
        let body = 4 + 2 * runs.len();
        let (mut from, mut to) = (0, body);
        for (run, &[first, last]) in runs.iter().enumerate() {
            let (first, end) = (usize::from(first), usize::from(last) + 1);
            copy(from, to, 3 * first - from);
            to += 3 * first - from;
            put(4 + 2 * run, to - body);
            put(to, end - first);
            rle.add(to + 2).copy_from_nonoverlapping(pixels.as_ptr().add(3 * first), 4);
            (from, to) = (3 * end, to + 5);
        }
        copy(from, to, 768 - from);
        out.set_len(out.len() + to + 768 - from);
    }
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

/// For each byte, the places of its set bits, one in each byte of a word.
static SET_BITS: [u64; 256] = {
    let mut table = [0; 256];
    let mut byte = 1usize;
    while byte < 256 {
        table[byte] = table[byte & (byte - 1)] << 8 | byte.trailing_zeros() as u64;
        byte += 1;
    }
    table
};
