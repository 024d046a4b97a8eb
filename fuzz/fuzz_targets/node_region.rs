//! The Node server's region records. The input is tried as a record, and as the inside of one.

#![no_main]

use std::io::Write;

use chunkwire::{RegionPos, Rgb};
use flate2::{Compression, write::DeflateEncoder};

#[path = "../../src/bin/chunkwire/node/region.rs"]
mod region;

fn deflate(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = DeflateEncoder::new(Vec::new(), Compression::none());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let decode = |record: &[u8]| region::decode(record, RegionPos::default(), Rgb::WHITE);
    let Ok(region) = decode(input).or_else(|_| decode(&deflate(input))) else { return };

    // The same region with every pixel spelled out, which is also the longest legal record.
    let mut plain = vec![0; 32];
    for index in 0..=u8::MAX {
        let chunk = region.chunk(index).decode();
        plain[usize::from(index / 8)] |= u8::from(chunk.is_protected()) << (7 - index % 8);
        for &[red, green, blue] in chunk.pixels().as_chunks().0 {
            plain.extend_from_slice(&[0xFF, red, green, blue]);
        }
    }
    assert_eq!(decode(&deflate(&plain)), Ok(region));
});
