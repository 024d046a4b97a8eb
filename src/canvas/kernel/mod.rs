//! RLE encoding, RLE decoding and averaging, on the widest vectors that the processor has.
//!
//! This folder imports nothing from the crate, so that tests and benchmarks can include it
//! and reach the private scalar fallback.

pub(crate) mod scalar;
pub(crate) mod vector;

use fearless_simd::{Level, dispatch};

/// Appends the canonical RLE of `pixels`.
pub(crate) fn encode(pixels: &[u8; 768], out: &mut Vec<u8>) {
    match Level::new() {
        level if level.is_fallback() => scalar::encode(pixels, out),
        level => dispatch!(level, simd => vector::encode(simd, pixels, out)),
    }
}

/// Decodes RLE that is known to be well-formed.
pub(crate) fn decode(rle: &[u8], pixels: &mut [u8; 768]) {
    match Level::new() {
        level if level.is_fallback() => scalar::decode(rle, pixels),
        level => dispatch!(level, simd => vector::decode(simd, rle, pixels)),
    }
}

/// Each channel's mean, rounded down.
pub(crate) fn average(pixels: &[u8; 768]) -> [u8; 3] {
    match Level::new() {
        level if level.is_fallback() => scalar::average(pixels),
        level => dispatch!(level, simd => vector::average(simd, pixels)),
    }
}

/// The run offsets and the body of well-formed RLE.
#[inline(always)]
fn split(rle: &[u8]) -> (impl Iterator<Item = usize>, &[u8]) {
    let runs = usize::from(u16::from_le_bytes([rle[2], rle[3]]));
    let (offsets, body) = rle[4..].split_at(2 * runs);
    (offsets.as_chunks().0.iter().map(|&offset| u16::from_le_bytes(offset).into()), body)
}
