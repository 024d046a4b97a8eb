//! Minecraft frames: decoding never panics, and what decodes survives being encoded again.

#![no_main]

use std::io::Write;

use chunkwire::voxel::{Codec, Column, Packet};
use flate2::{Compression, write::ZlibEncoder};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    check(input);
    // Chance never makes a zlib stream that fits its masks, so one is built and then damaged.
    if let Some((recipe, filler)) = input.split_first_chunk() {
        check(&build(*recipe, filler));
    }
});

fn build(recipe: [u8; 10], filler: &[u8]) -> Vec<u8> {
    let [flags, m0, m1, a0, a1, count, slack, at0, at1, damage] = recipe;
    let [bulk, sky, continuous, misfit] = [1, 2, 4, 8].map(|bit| flags & bit != 0);
    let (masks, count) = ([m0, m1, a0 & m0, a1 & m1], if bulk { count % 4 } else { 1 });
    let bits = |at: usize| (masks[at].count_ones() + masks[at + 1].count_ones()) as usize;
    let column = bits(0) * if sky { 10_240 } else { 8_192 }
        + bits(2) * 2_048
        + usize::from(bulk || continuous) * 256;
    let mut data = filler.to_vec();
    let slack = if misfit { slack.cast_signed().into() } else { 0 };
    data.resize((column * usize::from(count)).saturating_add_signed(slack), 0);

    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(&data).unwrap();
    let stream = encoder.finish().unwrap();
    let (length, pos) = ((stream.len() as u32).to_be_bytes(), [slack as u8; 8]);
    let mut packet = if bulk {
        let headers = [&pos[..], &masks].concat().repeat(count.into());
        [&[0x26, 0, count][..], &length, &[sky.into()], &stream, &headers].concat()
    } else {
        [&[0x21][..], &pos, &[continuous.into()], &masks, &length, &stream].concat()
    };
    let n = packet.len();
    packet[usize::from(u16::from_be_bytes([at0, at1])) % n] ^= damage;
    [&[n as u8 | 0x80, (n >> 7) as u8 | 0x80, (n >> 14) as u8], &packet[..]].concat()
}

fn check(frame: &[u8]) {
    let codec = Codec::default().max_inflated_bytes(1 << 20);
    let Ok(Some((packet, length))) = codec.decode(frame) else { return };
    assert!(length <= frame.len());
    let mut out = Vec::new();
    match &packet {
        Packet::ChunkData(column) => codec.encode_chunk_data(column, &mut out),
        Packet::Unload(pos) => codec.encode_unload(*pos, &mut out),
        Packet::MapChunkBulk(columns) if !columns.is_empty() => {
            assert_eq!(codec.encode_bulk(columns, &mut out), Ok(1));
        }
        Packet::MultiBlockChange(pos, changes) => {
            codec.encode_multi_block_change(*pos, changes, &mut out).unwrap();
        }
        Packet::BlockChange(change) => codec.encode_block_change(*change, &mut out),
        _ => return,
    }
    let (again, length) = codec.decode(&out).unwrap().unwrap();
    assert_eq!(length, out.len());
    // This compares kinds, positions, masks and block changes.
    assert_eq!(format!("{packet:?}"), format!("{again:?}"));
    for (a, b) in columns(&packet).iter().zip(columns(&again)) {
        assert!(sample(a).eq(sample(b)));
    }
}

fn columns(packet: &Packet) -> &[Column] {
    match packet {
        Packet::ChunkData(column) => std::slice::from_ref(column),
        Packet::MapChunkBulk(columns) => columns,
        _ => &[],
    }
}

fn sample(column: &Column) -> impl Iterator<Item = impl PartialEq> {
    (0..65_536).step_by(257).map(|at| {
        let (x, y, z) = (at & 15, at >> 8, at >> 4 & 15);
        let light = (column.emitted_light(x, y, z), column.sky_light(x, y, z));
        (column.block_id(x, y, z), column.block_data(x, y, z), light, column.stored_biome(x, z))
    })
}
