//! Every packet, in both directions, against its layout.

use chunkwire::codec::*;
use chunkwire::{Chunk, ChunkPos, Edit, PixelPos, RegionPos, RegionRect, Rgb};

use crate::{bytes, round_trip};

const COLOR: Rgb = Rgb([0xAA, 0xBB, 0xCC]);
const CURSOR: Cursor = Cursor { x: -2, y: 3, color: COLOR, tool: 7 };
/// -2 and 3.
const XY: &str = "feffffff 03000000";

/// Also checks that no small change to a message makes the codec panic or disagree with itself.
fn shake(message: &[u8], check: fn(&[u8])) {
    (0..message.len()).for_each(|end| check(&message[..end]));
    for (at, value) in
        (0..message.len().min(64)).flat_map(|at| [0, 1, 2, 3, 0x7F, 0xFF].map(|value| (at, value)))
    {
        let mut changed = message.to_vec();
        changed[at] = value;
        check(&changed);
    }
}

#[test]
fn client_packets() {
    let (chunk, pixel) = (ChunkPos::new(-2, 3).unwrap(), PixelPos::new(-2, 3).unwrap());
    let (batch, pixels) = ([chunk; 2], COLOR.fill());
    let cases = [
        (ClientPacket::Join("a_1.".parse().unwrap()), "615f312e dd63".to_owned()),
        (ClientPacket::RankCheck(2), "02".into()),
        (ClientPacket::ChunkRequest(chunk), XY.into()),
        (ClientPacket::Edit(Edit::Protect(chunk, true)), format!("{XY} 01 00")),
        (ClientPacket::Edit(Edit::SetPixel(pixel, COLOR)), format!("{XY} aabbcc")),
        (ClientPacket::Move(CURSOR), format!("{XY} aabbcc 07")),
        (ClientPacket::Edit(Edit::Erase(chunk, COLOR)), format!("{XY} aabbcc 0000")),
        (
            ClientPacket::LodRequest(LodRequest { x: -2, y: 3, width: 4, height: 256 }),
            format!("de63 0000 {XY} 0400 0001"),
        ),
        (ClientPacket::Edit(Edit::Paste(chunk, &pixels)), format!("{XY} {}", "aabbcc".repeat(256))),
        (ClientPacket::ChunkBatchRequest(batch[..].into()), format!("dd63 0200 0000 {XY} {XY}")),
    ];
    for (packet, layout) in cases {
        let (expected, mut encoded) = (bytes(&layout), vec![9]);
        Codec::default().encode_client(&packet, &mut encoded).unwrap();
        assert_eq!(encoded, [&[9], &expected[..]].concat(), "{packet:?}");
        let phase =
            if matches!(packet, ClientPacket::Join(_)) { Phase::Joining } else { Phase::Joined };
        assert_eq!(Codec::default().decode_client(&expected, phase), Ok(packet));
        shake(&expected, round_trip::client);
    }
}

#[test]
fn server_packets() {
    let pos = ChunkPos::new(-2, 3).unwrap();
    let mut buffer = Vec::new();
    let chunks = [Chunk::filled(pos, COLOR).encode(&mut buffer); 2];
    let tiles = [TileRef { pos: RegionPos::new(-2, 3).unwrap(), colors: &COLOR.fill() }];
    let cursors = [CursorUpdate { player: 5, cursor: CURSOR }];
    let pixels = [PixelUpdate { player: 6, pos: PixelPos::new(-2, 3).unwrap(), color: COLOR }];
    let update = WorldUpdate {
        cursors: cursors[..].into(),
        pixels: pixels[..].into(),
        left: [8, 9][..].into(),
    };
    let quota = |multiplier_tenths| {
        ServerPacket::PixelQuota(PixelQuota { amount: 48, seconds: 4, multiplier_tenths })
    };
    let lone = format!("02 {XY} 00 0003 0100 0000 0001 aabbcc");
    let cases = [
        (ServerPacket::YourId(0x0102_0304), "00 04030201".to_owned()),
        (
            ServerPacket::WorldUpdate(update),
            format!("01 01 05000000 {XY} aabbcc 07 0100 06000000 {XY} aabbcc 02 08000000 09000000"),
        ),
        (ServerPacket::Chunk(chunks[0]), lone.clone()),
        (ServerPacket::Teleport(-2, 3), format!("03 {XY}")),
        (ServerPacket::Rank(Rank::Moderator), "04 02".into()),
        (ServerPacket::Captcha(CaptchaState::Invalid), "05 04".into()),
        (quota(None), "06 3000 0400".into()),
        (quota(Some(15)), "06 3000 0400 0f".into()),
        (ServerPacket::Protection(pos, true), format!("07 {XY} 01")),
        (ServerPacket::PlayerLimit(300), "08 2c01".into()),
        (ServerPacket::DonationUntil(-2), "09 feffffffffffffff".into()),
        (ServerPacket::ChunkBatch(chunks[..].into()), format!("0b 0200 1500 {lone} 1500 {lone}")),
        (
            ServerPacket::LodTiles(tiles[..].into()),
            format!("0c 0100 {XY} {}", "aabbcc".repeat(256)),
        ),
    ];
    for (packet, layout) in cases {
        let (expected, mut encoded) = (bytes(&layout), vec![9]);
        Codec::default().encode_server(&packet, &mut encoded).unwrap();
        assert_eq!(encoded, [&[9], &expected[..]].concat(), "{packet:?}");
        assert_eq!(Codec::default().decode_server(&expected), Ok(packet));
        shake(&expected, round_trip::server);
    }
    shake(&bytes("0003 0200 0300 0800 010203 fe00 aabbcc 0100 040506"), round_trip::rle);
}

#[test]
fn reserved_bytes_are_not_checked_and_the_join_guard_is_a_setting() {
    for layout in [
        format!("dd63 0100 ffff {XY}"),
        format!("de63 ffff {XY} 0100 0100"),
        format!("{XY} 01 ff"),
        format!("{XY} aabbcc ffff"),
    ] {
        assert!(Codec::default().decode_client(&bytes(&layout), Phase::Joined).is_ok(), "{layout}");
    }
    assert!(
        Codec::default().join_guard(4321).decode_client(b"main\xe1\x10", Phase::Joining).is_ok()
    );
}

#[test]
fn an_lod_request_is_clipped_to_the_world() {
    let regions = |x, y, width, height| LodRequest { x, y, width, height }.regions();
    assert_eq!(regions(0xFFFF, -0x10001, 2, 2), RegionRect::new(0xFFFF, -0x10000, 1, 1).ok());
    assert_eq!(
        [regions(i32::MAX, 0, 9, 9), regions(i32::MIN, 0, 9, 9), regions(0, 0, 0, 9)],
        [None; 3]
    );
}

#[test]
fn the_node_servers_oversized_tile_message_is_read_but_never_written() {
    let message = |count: u16| {
        [&[0x0C], &count.to_le_bytes()[..], &vec![0; 776 * usize::from(count)]].concat()
    };
    let (codec, oversized, mut out) = (Codec::default(), message(338), vec![9]);
    assert_eq!(oversized.len(), 262_291);
    let error =
        codec.encode_server(&codec.decode_server(&oversized).unwrap(), &mut out).unwrap_err();
    assert_eq!(
        (error.to_string().as_str(), out),
        ("message length is 262291, but must be 0 to 262144", vec![9])
    );
    assert_eq!(codec.decode_server(&message(339)).unwrap_err().field(), "message length");
}

#[test]
fn packets_past_their_limits_are_not_encoded() {
    let (codec, mut out, chunks) = (Codec::default(), Vec::new(), [ChunkPos::default(); 4096]);
    let lod = ClientPacket::LodRequest(LodRequest { x: 0, y: 0, width: 25, height: 41 });
    for packet in [
        ClientPacket::ChunkBatchRequest(chunks[..].into()),
        ClientPacket::ChunkBatchRequest(List::default()),
        lod,
    ] {
        assert!(codec.encode_client(&packet, &mut out).is_err());
    }
    let update = WorldUpdate { left: [0; 256][..].into(), ..WorldUpdate::default() };
    assert!(
        codec.encode_server(&ServerPacket::WorldUpdate(update), &mut out).is_err()
            && out.is_empty()
    );
}

#[test]
fn text_in_both_formats() {
    let codec = Codec::default();
    for (text, phase, expected) in [
        (ClientText::Captcha("xyz"), Phase::Joining, "CaptchAxyz"),
        (ClientText::Chat("/hi"), Phase::Joined, "/hi\n"),
    ] {
        let mut encoded = String::new();
        codec.encode_client_text(&text, &mut encoded).unwrap();
        assert_eq!(
            (encoded.as_str(), codec.decode_client_text(expected, phase)),
            (expected, Ok(text))
        );
    }
    let chat = ServerText::Chat {
        player: 7,
        nick: "Ann".into(),
        rank: Rank::User,
        message: "a \"b\" <c>".into(),
    };
    let cases = [
        (
            ServerText::Info("hi".into()),
            "hi",
            r#"{"sender":"server","type":"info","data":{"message":"hi"}}"#,
        ),
        (
            chat,
            "Ann: a \"b\" <c>",
            r#"{"sender":"player","type":"message","data":{"senderID":7,"nick":"Ann","rank":1,"message":"a \"b\" <c>"}}"#,
        ),
    ];
    for (text, plain, json) in cases {
        let [ours_plain, ours_json] = [ChatFormat::Plain, ChatFormat::Json].map(|format| {
            let mut out = String::new();
            codec.encode_server_text(&text, format, &mut out);
            out
        });
        assert_eq!(ours_plain, plain);
        assert_eq!(
            ours_json.parse::<serde_json::Value>().unwrap(),
            json.parse::<serde_json::Value>().unwrap()
        );
        assert_eq!(codec.decode_server_text(json, ChatFormat::Json), Ok(text));
    }
}
