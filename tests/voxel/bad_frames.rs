//! Damaged frames get an error that names the fault.

use std::io::Write;

use chunkwire::voxel::{Codec, DecodeError, Packet};

use crate::host::{ORIGIN, stone};
use crate::packets::encode;

fn frame(parts: &[&[u8]]) -> Vec<u8> {
    let packet = parts.concat();
    let n = packet.len();
    [&[n as u8 | 0x80, (n >> 7) as u8 | 0x80, (n >> 14) as u8], &packet[..]].concat()
}

fn zeros(length: usize) -> Vec<u8> {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(&vec![0; length]).unwrap();
    encoder.finish().unwrap()
}

fn chunk_data(continuous: u8, [mask, add_mask]: [u8; 2], stream: &[u8]) -> Vec<u8> {
    let length = (stream.len() as u32).to_be_bytes();
    frame(&[&[0x21], &[0; 8], &[continuous, 0, mask, 0, add_mask], &length, stream])
}

fn bulk(count: u16, masks: [u8; 4], stream: &[u8]) -> Vec<u8> {
    let headers = [&[0; 8][..], &masks].concat().repeat(count.into());
    let length = (stream.len() as u32).to_be_bytes();
    frame(&[&[0x26], &count.to_be_bytes(), &length, &[1], stream, &headers])
}

#[test]
fn each_fault_is_named() {
    let good = zeros(10_496);
    assert!(Codec::default().decode(&chunk_data(1, [1, 0], &good)).unwrap().is_some());
    let mut bad_checksum = good.clone();
    *bad_checksum.last_mut().unwrap() ^= 1;
    let far = i32::MAX.to_be_bytes();
    for (input, message) in [
        (vec![0x80; 3], "frame length takes too many bytes"),
        (vec![0], "packet id is cut short"),
        (chunk_data(2, [1, 0], &good), "continuous flag is 2"),
        (chunk_data(1, [1, 2], &good), "add mask names a section"),
        (chunk_data(1, [3, 0], &good), "does not fit its masks"),
        (chunk_data(1, [1, 0], &zeros(10_497)), "is longer than its masks"),
        (chunk_data(1, [0, 0], &zeros(1 << 24)), "is longer than its masks"),
        (chunk_data(1, [1, 0], &bad_checksum), "not a valid zlib stream"),
        (chunk_data(1, [1, 0], &good[..good.len() - 1]), "ends in the middle"),
        (chunk_data(1, [1, 0], &[&good[..], &[0]].concat()), "has bytes after its zlib"),
        (frame(&[&[0x21], &[0; 13], &[0xff; 4]]), "data length is negative"),
        (bulk(2, [0, 1, 0, 0], &good), "is shorter than its masks"),
        (bulk(0x8000, [0; 4], &good), "column count is -32768"),
        (frame(&[&[0x22], &[0; 8], &[0, 1], &[0; 4]]), "is not 4 times the block count"),
        (frame(&[&[0x22], &far, &[0; 10]]), "column lies beyond"),
        (frame(&[&[0x23], &[0; 9], &[0x81, 0x80, 0x04, 0]]), "block id is 65537"),
        (frame(&[&[0x23], &[0; 10], &[16]]), "block data is 16"),
        (frame(&[&[0x23], &[0; 12]]), "frame has bytes after its packet"),
    ] {
        let error = Codec::default().decode(&input).unwrap_err().to_string();
        assert!(error.contains(message), "{error:?} instead of {message:?}");
    }
}

#[test]
fn data_over_the_limit_is_refused_before_it_is_inflated() {
    let error = Codec::default().decode(&bulk(32_767, [0xff; 4], b"never read")).unwrap_err();
    assert!(matches!(error, DecodeError::TooLarge { bytes, .. } if bytes == 32_767 * 196_864));
    let small = Codec::default().max_inflated_bytes(10_495);
    let error = small.decode(&chunk_data(1, [1, 0], b"never read")).unwrap_err();
    assert!(matches!(error, DecodeError::TooLarge { limit: 10_495, .. }));
}

#[test]
fn a_stream_is_read_a_frame_at_a_time() {
    let column = encode(&Packet::ChunkData(stone(ORIGIN)));
    assert!(
        (0..column.len()).all(|end| Codec::default().decode(&column[..end]).unwrap().is_none())
    );
    let stream = [frame(&[&[0x02], b"chat"]), column].concat();
    assert!(matches!(Codec::default().decode(&stream), Ok(Some((Packet::Other(2), 8)))));
}
