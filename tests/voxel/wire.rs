//! Takes frames apart without the crate's decoder, and panics at any that a client would choke on.

use std::io::Read;

use byteorder::{BigEndian as Be, ReadBytesExt};
use chunkwire::voxel::ColumnPos;

/// One column of a 0x21 or 0x26.
#[derive(Debug, PartialEq)]
pub struct Entry {
    pub pos: ColumnPos,
    pub continuous: bool,
    pub mask: u16,
    pub add_mask: u16,
}

#[derive(Debug, Default, PartialEq)]
pub struct Frame {
    pub id: usize,
    pub entries: Vec<Entry>,
    pub sky_flag: Option<bool>,
    pub inflated: Vec<u8>,
    /// The place in the world, id and data of each block of a 0x22 or 0x23.
    pub blocks: Vec<([i32; 3], u16, u8)>,
}

fn varint(input: &mut &[u8]) -> usize {
    let byte = usize::from(input.read_u8().unwrap());
    if byte < 128 { byte } else { byte - 128 + 128 * varint(input) }
}

fn int(input: &mut &[u8]) -> i32 {
    input.read_i32::<Be>().unwrap()
}

fn short(input: &mut &[u8]) -> u16 {
    input.read_u16::<Be>().unwrap()
}

fn flag(input: &mut &[u8]) -> bool {
    [false, true][usize::from(input.read_u8().unwrap())]
}

fn inflate(input: &mut &[u8], length: i32) -> Vec<u8> {
    let mut decoder =
        flate2::bufread::ZlibDecoder::new(input.split_off(..length as usize).unwrap());
    let mut data = Vec::new();
    decoder.read_to_end(&mut data).unwrap();
    assert_eq!(decoder.total_in(), length as u64);
    data
}

pub fn frames(mut input: &[u8]) -> Vec<Frame> {
    std::iter::from_fn(|| (!input.is_empty()).then(|| frame(&mut input))).collect()
}

fn frame(input: &mut &[u8]) -> Frame {
    let length = varint(input);
    assert!(length <= 2_097_151, "a frame of {length} bytes");
    let body = &mut input.split_off(..length).unwrap();
    let mut frame = Frame { id: varint(body), ..Frame::default() };
    match frame.id {
        0x21 => {
            let (pos, continuous) = (ColumnPos::new(int(body), int(body)), flag(body));
            frame.entries.push(Entry { pos, continuous, mask: short(body), add_mask: short(body) });
            let length = int(body);
            frame.inflated = inflate(body, length);
        }
        0x26 => {
            let (count, length) = (short(body), int(body));
            assert!((1..=32767).contains(&count));
            frame.sky_flag = Some(flag(body));
            frame.inflated = inflate(body, length);
            frame.entries.extend((0..count).map(|_| Entry {
                pos: ColumnPos::new(int(body), int(body)),
                continuous: true,
                mask: short(body),
                add_mask: short(body),
            }));
        }
        0x22 => {
            let (x, z, count) = (int(body), int(body), short(body));
            assert_eq!(int(body), 4 * i32::from(count));
            frame.blocks.extend((0..count).map(|_| {
                let (at, block) = (i32::from(short(body)), short(body));
                let place = [x * 16 + (at >> 12), at & 255, z * 16 + (at >> 8 & 15)];
                (place, block >> 4, (block & 15) as u8)
            }));
        }
        0x23 => {
            let place = [int(body), body.read_u8().unwrap().into(), int(body)];
            frame.blocks.push((place, varint(body) as u16, body.read_u8().unwrap()));
        }
        id => panic!("packet {id:#x}"),
    }
    assert!(body.is_empty());
    frame
}
