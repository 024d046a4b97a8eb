//! What must hold of the codec for any bytes: no panic, and whatever decodes comes back the same
//! after encoding and decoding again. The fuzz targets use this too.

#![allow(dead_code, reason = "each fuzz target uses one")]

use chunkwire::codec::{ChatFormat, Codec, MAX_LOD_MESSAGE_BYTES, Phase, ServerPacket};

pub fn client(message: &[u8]) {
    let codec = Codec::default();
    for phase in [Phase::Joining, Phase::Joined] {
        match codec.decode_client(message, phase) {
            Ok(packet) => {
                let mut again = Vec::new();
                codec.encode_client(&packet, &mut again).unwrap();
                assert_eq!(codec.decode_client(&again, phase), Ok(packet));
            }
            Err(error) => assert!(error.offset() <= message.len()),
        }
        if let Ok(Ok(text)) =
            str::from_utf8(message).map(|text| codec.decode_client_text(text, phase))
        {
            let mut again = String::new();
            codec.encode_client_text(&text, &mut again).unwrap();
            assert_eq!(again.as_bytes(), message);
        }
    }
}

pub fn server(message: &[u8]) {
    let codec = Codec::default();
    match codec.decode_server(message) {
        // The Node server's tile messages are read, but are too long to be written.
        Ok(ServerPacket::LodTiles(_)) if message.len() > MAX_LOD_MESSAGE_BYTES => {}
        Ok(packet) => {
            let mut again = Vec::new();
            codec.encode_server(&packet, &mut again).unwrap();
            assert_eq!(again, message);
        }
        Err(error) => assert!(error.offset() <= message.len()),
    }
    if let Ok(Ok(text)) =
        str::from_utf8(message).map(|text| codec.decode_server_text(text, ChatFormat::Json))
    {
        let mut again = String::new();
        codec.encode_server_text(&text, ChatFormat::Json, &mut again);
        assert_eq!(codec.decode_server_text(&again, ChatFormat::Json), Ok(text));
    }
}

/// Decodes RLE, and compares the pixels with those of the plainest possible decoder.
pub fn rle(rle: &[u8]) {
    let message = [&[2, 0, 0, 0, 0, 0, 0, 0, 0, 0], rle].concat();
    let Ok(ServerPacket::Chunk(encoded)) = Codec::default().decode_server(&message) else { return };
    let word = |at: usize| usize::from(u16::from_le_bytes([rle[at], rle[at + 1]]));
    let body = 4 + 2 * word(2);
    let (mut pixels, mut at) = (Vec::new(), body);
    for run in (4..body).step_by(2).map(|offset| body + word(offset)) {
        pixels.extend(&rle[at..run]);
        pixels.extend(rle[run + 2..run + 5].repeat(word(run)));
        at = run + 5;
    }
    pixels.extend(&rle[at..]);

    let (chunk, mut buffer) = (encoded.decode(), Vec::new());
    assert_eq!(chunk.pixels()[..], pixels);
    let canonical = chunk.encode(&mut buffer);
    assert!(canonical.rle().len() <= 772);
    assert_eq!(canonical.decode(), chunk);
}
