//! The codec against reference packets, and at the format's limits.

use chunkwire::voxel::{BlockChange, Codec, Column, ColumnPos, EncodeError, Packet};
use serde_json::Value;

use crate::client::Client;
use crate::host::{ORIGIN, noise, number, real, stone};
use crate::support::data;
use crate::wire;

pub fn encode(packet: &Packet) -> Vec<u8> {
    let (codec, mut out) = (Codec::default(), Vec::new());
    match packet {
        Packet::ChunkData(column) => codec.encode_chunk_data(column, &mut out),
        Packet::Unload(pos) => codec.encode_unload(*pos, &mut out),
        Packet::MapChunkBulk(columns) => drop(codec.encode_bulk(columns, &mut out).unwrap()),
        Packet::BlockChange(change) => codec.encode_block_change(*change, &mut out),
        Packet::MultiBlockChange(pos, changes) => {
            codec.encode_multi_block_change(*pos, changes, &mut out).unwrap();
        }
        _ => panic!("{packet:?}"),
    }
    out
}

fn pos(value: &Value) -> ColumnPos {
    ColumnPos::new(number(&value["x"]), number(&value["z"]))
}

#[test]
fn real_columns_encode_to_the_expected_digests() {
    let Some((columns, expected)) = real() else { return };
    for (column, expected) in columns.into_iter().zip(expected["columns"].as_array().unwrap()) {
        let frame = wire::frames(&encode(&Packet::ChunkData(column))).remove(0);
        let entry = &frame.entries[0];
        assert_eq!((entry.pos, entry.continuous), (pos(expected), true));
        assert_eq!(entry.mask, expected["section_mask"]);
        assert_eq!(entry.add_mask, expected["add_mask"]);
        assert_eq!(data::sha256(&frame.inflated), expected["sha256"]);
    }
}

/// The packet that an entry of `expected.json` describes, made from the real columns.
fn build(fields: &Value, columns: &[Column]) -> Packet {
    let column = |at: &Value| {
        let mut column = columns.iter().find(|column| column.pos() == pos(at)).unwrap().clone();
        column.set_has_sky(fields["sky_light"] == true);
        column
    };
    let list = |name| fields[name].as_array().into_iter().flatten();
    let change = |block: &Value, origin: ColumnPos| {
        let [x, y, z]: [i32; 3] = ["x", "y", "z"].map(|name| number(&block[name]));
        let (id, data) = (number(&block["id"]), number(&block["data"]));
        BlockChange::new(origin.x * 16 + x, y, origin.z * 16 + z, id, data).unwrap()
    };
    match number(&fields["id"]) {
        0x21 if fields["section_mask"] == 0 => Packet::Unload(pos(fields)),
        0x21 => {
            let mut column = column(fields);
            for edit in list("edits").map(|edit| change(edit, ORIGIN)) {
                column.set_block_id(edit.x(), edit.y(), edit.z(), edit.id()).unwrap();
                column.set_block_data(edit.x(), edit.y(), edit.z(), edit.data()).unwrap();
            }
            if fields["continuous"] == false {
                column.set_continuous(false);
                [1, 3].into_iter().for_each(|at| column.set_section_sent(at, false).unwrap());
            }
            Packet::ChunkData(column)
        }
        0x22 => {
            let changes = list("records").map(|block| change(block, pos(fields)));
            Packet::MultiBlockChange(pos(fields), changes.collect())
        }
        0x23 => Packet::BlockChange(change(&fields["block"], ORIGIN)),
        _ => Packet::MapChunkBulk(list("columns").map(column).collect()),
    }
}

#[test]
fn reference_packets_decode_and_are_reproduced() {
    let Some((columns, expected)) = real() else { return };
    let packets = expected["packets"].as_array().unwrap();
    assert_eq!(packets.len(), 8);
    for fields in packets {
        let name = format!("minecraft/{}", fields["file"].as_str().unwrap());
        let reference = std::fs::read(data::find(&name).unwrap()).unwrap();
        let (decoded, length) = Codec::default().decode(&reference).unwrap().unwrap();
        assert_eq!(length, reference.len());
        for ours in [encode(&build(fields, &columns)), encode(&decoded)] {
            assert!(wire::frames(&ours) == wire::frames(&reference), "{name}");
            match fields["sha256"].as_str() {
                Some(digest) => assert_eq!(data::sha256(&wire::frames(&ours)[0].inflated), digest),
                None => assert_eq!(ours, reference),
            }
        }
    }
}

#[test]
fn a_chunk_datas_sky_is_told_from_its_length() {
    for (sky, bytes) in [(true, 2 * 10240 + 2048 + 256), (false, 2 * 8192 + 2048 + 256)] {
        let mut column = stone(ORIGIN);
        column.set_has_sky(sky);
        column.set_block_id(1, 17, 2, 4095).unwrap();
        column.set_biome(15, 15, 37).unwrap();
        let frame = encode(&Packet::ChunkData(column));
        assert_eq!(wire::frames(&frame)[0].inflated.len(), bytes);
        let Ok(Some((Packet::ChunkData(back), _))) = Codec::default().decode(&frame) else {
            panic!("not decoded");
        };
        let read = (back.has_sky(), back.block_id(1, 17, 2), back.biome(15, 15));
        assert_eq!(read, (sky, Ok(4095), Ok(37)));
    }
}

#[test]
fn an_empty_column_is_not_an_unload_and_cleared_high_ids_stay_cleared() {
    let (mut client, mut column) = (Client::new(true), Column::new(ORIGIN));
    for (id, continuous) in [(0, true), (0x301, true), (1, false), (0, false)] {
        column.set_block_id(0, 0, 0, id).unwrap();
        column.set_continuous(continuous);
        client.apply(&wire::frames(&encode(&Packet::ChunkData(column.clone())))[0]);
        assert_eq!(client.id([0, 0, 0]), Some(id));
    }
}

#[test]
fn a_bulk_is_split_at_each_limit() {
    let counts = |codec: Codec, columns: &[Column]| {
        let mut out = Vec::new();
        let made = codec.encode_bulk(columns, &mut out).unwrap();
        assert!(codec.decode(&out).is_ok());
        let counts: Vec<_> = wire::frames(&out).iter().map(|frame| frame.entries.len()).collect();
        assert_eq!(counts.len(), made);
        counts
    };
    let columns = noise(21);
    assert_eq!(counts(Codec::default(), &columns), [10, 10, 1]);
    assert_eq!(counts(Codec::default().max_inflated_bytes(2 * 196_864), &columns[..3]), [2, 1]);
    assert_eq!(counts(Codec::default(), &[]), [0; 0]);
}

#[test]
fn what_a_packet_cannot_hold_is_refused_whole() {
    let (codec, mut out, there) = (Codec::default(), Vec::new(), ColumnPos::new(-1, 0));
    let mut columns = [Column::new(ORIGIN), Column::new(there)];
    columns[1].set_has_sky(false);
    assert_eq!(codec.encode_bulk(&columns, &mut out), Err(EncodeError::MixedSky(there)));
    columns[1].set_continuous(false);
    assert_eq!(codec.encode_bulk(&columns, &mut out), Err(EncodeError::NotContinuous(there)));
    let changes = vec![BlockChange::new(-1, 0, 0, 1, 0).unwrap(); 65_536];
    let stray = codec.encode_multi_block_change(ORIGIN, &changes[..1], &mut out);
    assert_eq!(stray, Err(EncodeError::OtherColumn(there)));
    assert!(codec.encode_multi_block_change(there, &changes, &mut out).is_err());
    assert!(out.is_empty());
    codec.encode_multi_block_change(there, &changes[1..], &mut out).unwrap();
    assert_eq!(wire::frames(&out)[0].blocks.len(), 65_535);
}
