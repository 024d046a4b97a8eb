//! Generated pixels, for demos, tests and benchmarks.
//!
//! A position and a seed always give the same chunk within a release. The pictures may change
//! between releases.

use crate::canvas::{Chunk, Rgb};
use crate::geometry::ChunkPos;

/// Random pixels: the worst case for every encoding.
pub fn noise(pos: ChunkPos, seed: u64) -> Chunk {
    let mut pixels = [0; 768];
    let start = hash(pos.x(), pos.y(), seed);
    for (word, bytes) in (0..).zip(pixels.as_chunks_mut().0) {
        *bytes = hash(word, 0, start).to_le_bytes();
    }
    Chunk::new(pos, pixels)
}

/// A part of an endless picture that compresses about as well as pixel art does.
pub fn art(pos: ChunkPos, seed: u64) -> Chunk {
    let mut chunk = Chunk::filled(pos, Rgb::WHITE);
    for index in 0..=u8::MAX {
        let pixel = pos.pixel(index);
        let [red, green, blue, ..] =
            (hash(pixel.x() / 7, pixel.y() / 5, seed) & 0xC0_C0C0).to_le_bytes();
        chunk.set_pixel(index, Rgb([red, green, blue]));
    }
    chunk
}

fn hash(x: i32, y: i32, seed: u64) -> u64 {
    let mix = |value: u64| (value ^ value >> 31).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let mixed = mix(mix(mix(seed.wrapping_add(1))
        ^ (u64::from(x.cast_unsigned()) << 32 | u64::from(y.cast_unsigned()))));
    mix(mixed) ^ mixed >> 29
}
