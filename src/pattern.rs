//! Generated pixels, for demos, tests and benchmarks.
//!
//! A position and a seed always give the same chunk within a release. The pictures may change
//! between releases.

mod map;
mod sprites;
mod terrain;

use crate::canvas::Chunk;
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

/// A part of an endless map of islands, forests and towns. It compresses about as well as pixel
/// art does.
pub fn art(pos: ChunkPos, seed: u64) -> Chunk {
    // Seed 0 is what newcomers see, and this gives it a town by the sea at the origin.
    map::draw(pos, seed ^ 4)
}

#[inline]
fn hash(x: i32, y: i32, seed: u64) -> u64 {
    let mix = |value: u64| (value ^ value >> 31).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let mixed = mix(mix(mix(seed.wrapping_add(1))
        ^ (u64::from(x.cast_unsigned()) << 32 | u64::from(y.cast_unsigned()))));
    mix(mixed) ^ mixed >> 29
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::geometry::ChunkRect;

    #[test]
    fn art_has_variety_and_runs_up_to_the_edges_of_the_world() {
        for corner in [ChunkPos::MIN, -32, ChunkPos::MAX - 63] {
            let area = ChunkRect::new(corner, corner, 64, 64).unwrap();
            let chunks: Vec<_> = area.iter().map(|pos| art(pos, 0)).collect();
            let distinct: HashSet<_> = chunks.iter().map(Chunk::pixels).collect();
            assert!(distinct.len() > chunks.len() / 4);
            let bytes: usize =
                chunks.iter().map(|chunk| chunk.encode(&mut Vec::new()).rle().len()).sum();
            assert!(bytes < chunks.len() * 768 * 2 / 3);
            assert!(area.iter().zip(&chunks).any(|(pos, chunk)| art(pos, 1) != *chunk));
        }
    }
}
