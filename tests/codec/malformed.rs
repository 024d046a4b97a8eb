//! Each error names its field and offset.

use chunkwire::ChunkPos;
use chunkwire::codec::{ClientPacket, Codec, DecodeError, Phase};

use crate::bytes;

fn assert_names<T>(result: Result<T, DecodeError>, field: &str, offset: usize) {
    let error = result.err().unwrap_or_else(|| panic!("a bad {field} was accepted"));
    assert_eq!((error.field(), error.offset()), (field, offset), "{error}");
    assert!(error.to_string().starts_with(&format!("{field} at byte {offset} ")));
}

#[test]
fn from_a_client() {
    let zeros = |count| "00".repeat(count);
    let cases = [
        (String::new(), "message length", 0),
        (zeros(7), "message length", 0),
        ("00001000 00000000".into(), "chunk x", 0),
        ("00000000 ffffefff".into(), "chunk y", 4),
        ("00000000 00000001 aabbcc".into(), "pixel y", 4),
        (zeros(8) + "02 00", "protection state", 8),
        (format!("0100 0100 0000 {}", zeros(8)), "batch guard", 0),
        ("dd63 0000 0000".into(), "batch count", 2),
        (format!("dd63 0200 0000 {}", zeros(8)), "batch count", 2),
        (format!("dd63 0010 0000 {}", zeros(8 * 4096)), "batch count", 2),
        (format!("dd63 0200 0000 {} 00001000", zeros(12)), "chunk y", 18),
        (format!("dd63 {} 0100 0100", zeros(10)), "LOD guard", 0),
        (format!("de63 {} 1900 2900", zeros(10)), "LOD area", 12),
        (format!("de63 {} ffff ffff", zeros(10)), "LOD area", 12),
    ];
    for (layout, field, offset) in cases {
        assert_names(Codec::default().decode_client(&bytes(&layout), Phase::Joined), field, offset);
    }
}

#[test]
fn a_batch_may_reach_each_edge_of_the_world_and_no_further() {
    let (min, max) = (ChunkPos::MIN, ChunkPos::MAX);
    // An odd number of positions, so that some are left over after any vector's worth.
    let edges: Vec<i32> = [min, max, -1].into_iter().cycle().take(2 * 37).collect();
    let message = |numbers: &[i32]| {
        let mut message = bytes("dd63 2500 0000");
        message.extend(numbers.iter().flat_map(|number| number.to_le_bytes()));
        message
    };
    let sound = message(&edges);
    let decoded = Codec::default().decode_client(&sound, Phase::Joined);
    let Ok(ClientPacket::ChunkBatchRequest(asked)) = decoded else { panic!("{decoded:?}") };
    assert_eq!(asked.iter().flat_map(|pos| [pos.x(), pos.y()]).collect::<Vec<_>>(), edges);

    for at in 0..edges.len() {
        for outside in [min - 1, max + 1, i32::MIN, i32::MAX] {
            let mut numbers = edges.clone();
            numbers[at] = outside;
            let (message, field) = (message(&numbers), ["chunk x", "chunk y"][at % 2]);
            assert_names(
                Codec::default().decode_client(&message, Phase::Joined),
                field,
                6 + 4 * at,
            );
        }
    }
}

#[test]
fn in_a_join() {
    let codec = Codec::default();
    for name in ["", ".", "..", "Main", "a/b", "é", &"a".repeat(25)] {
        assert_names(
            codec.decode_client(&[name.as_bytes(), b"\xdd\x63"].concat(), Phase::Joining),
            "world name",
            0,
        );
    }
    assert_names(codec.decode_client(b"main\xe1\x10", Phase::Joining), "join guard", 4);
    assert_names(codec.decode_client(b"m", Phase::Joining), "join guard", 0);
    assert_names(codec.decode_client_text("hello", Phase::Joined), "final newline", 5);
}

#[test]
fn from_a_server() {
    let chunk = |rle: &str| format!("02 00000000 00000000 00 {rle}");
    let cases = [
        (String::new(), "opcode", 0),
        ("0a".into(), "opcode", 0),
        ("00 0102".into(), "player id", 1),
        ("04 04".into(), "rank", 1),
        ("04 01 00".into(), "end of packet", 2),
        ("01 00 0100 01000000 00000000".into(), "pixel y", 12),
        (chunk("0003"), "RLE header", 10),
        (chunk("0103 0100 0000 0001 aabbcc"), "RLE size", 10),
        (chunk("0003 ffff 0000 0001 aabbcc"), "RLE run count", 12),
        (chunk("0003 0100 0300 0001 aabbcc"), "RLE run offset", 14),
        (chunk("0003 0100 0100 00 0001 aabbcc"), "RLE run offset", 14),
        (chunk("0003 0200 0000 0300 8000 aabbcc 8000 aabbcc"), "RLE run offset", 16),
        (chunk("0003 0100 0000 ff00 aabbcc"), "RLE body", 16),
        (chunk("0003 0100 0000 ffff aabbcc"), "RLE body", 16),
        ("0b 0100 1500 02".into(), "embedded packet", 5),
        ("0b 0100 0100 03".into(), "embedded opcode", 5),
        (format!("0b 0100 1500 {}", chunk("0003 0100 0000 0101 aabbcc")), "RLE body", 21),
        ("0c 0100 00000100 00000000".into(), "region x", 3),
    ];
    for (layout, field, offset) in cases {
        assert_names(Codec::default().decode_server(&bytes(&layout)), field, offset);
    }
}
