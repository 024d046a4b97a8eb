//! Reads the real columns, which are stored with one value for each block.

use std::io::Read;
use std::path::Path;

use byteorder::{BigEndian, ReadBytesExt};
use chunkwire::voxel::{Column, ColumnPos};

pub const COLUMNS: &str = "minecraft/columns.bin";

pub fn read(path: &Path) -> Vec<Column> {
    let mut bytes = Vec::new();
    flate2::read::ZlibDecoder::new(std::fs::File::open(path).unwrap())
        .read_to_end(&mut bytes)
        .unwrap();
    let mut input = bytes.strip_prefix(b"MCC1").unwrap();
    (0..input.read_u32::<BigEndian>().unwrap()).map(|_| column(&mut input)).collect()
}

fn column(input: &mut &[u8]) -> Column {
    let [x, z] = [(); 2].map(|()| input.read_i32::<BigEndian>().unwrap());
    let mask = input.read_u16::<BigEndian>().unwrap();
    let mut column = Column::new(ColumnPos::new(x, z));
    for (at, &biome) in (0..).zip(input.split_off(..256).unwrap()) {
        column.set_biome(at & 15, at >> 4, biome).unwrap();
    }
    for section in (0..16).filter(|section| mask >> section & 1 == 1) {
        let [ids, data, emitted, sky] = [2, 1, 1, 1].map(|n| input.split_off(..n * 4096).unwrap());
        for (at, i) in (0..4096).zip(0..) {
            let (x, y, z) = (at & 15, section * 16 + (at >> 8), at >> 4 & 15);
            column.set_block_id(x, y, z, u16::from_be_bytes([ids[2 * i], ids[2 * i + 1]])).unwrap();
            column.set_block_data(x, y, z, data[i]).unwrap();
            column.set_emitted_light(x, y, z, emitted[i]).unwrap();
            column.set_sky_light(x, y, z, sky[i]).unwrap();
        }
    }
    column
}
