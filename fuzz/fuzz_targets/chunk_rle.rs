//! The RLE decoder on any bytes, and the encoder on any pixels.

#![no_main]

#[path = "../../tests/codec/round_trip.rs"]
mod round_trip;

use chunkwire::{Chunk, ChunkPos};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    round_trip::rle(data);

    // Random bytes are rarely well-formed, so also read them as runs: a length and a colour.
    let runs = data
        .as_chunks()
        .0
        .iter()
        .flat_map(|&[length, red]| [red, red >> 4, 0].repeat((length & 31).into()));
    let pixels: Vec<_> = runs.chain(std::iter::repeat(7)).take(768).collect();
    let (chunk, mut buffer) =
        (Chunk::new(ChunkPos::default(), pixels.try_into().unwrap()), Vec::new());
    let encoded = chunk.encode(&mut buffer);
    assert_eq!(encoded.decode(), chunk);
    round_trip::rle(encoded.rle());
});
