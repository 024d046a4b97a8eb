use chunkwire::codec::ServerPacket;
use chunkwire::{Chunk, ChunkPos, Codec, Region, Rgb};

use crate::{bytes, support::data};

#[test]
fn the_node_servers_chunks_match_in_both_directions() {
    let Some(path) = data::find("chunk-vectors.jsonl") else { return };
    let text = std::fs::read_to_string(path).unwrap();
    assert_eq!(text.lines().count(), 16);
    for line in text.lines() {
        let vector: serde_json::Value = serde_json::from_str(line).unwrap();
        let [pixels, packet, average] =
            ["pixels", "packet", "average"].map(|key| bytes(vector[key].as_str().unwrap()));
        let [x, y] = ["x", "y"].map(|key| vector[key].as_i64().unwrap() as i32);
        let mut chunk = Chunk::new(ChunkPos::new(x, y).unwrap(), pixels.try_into().unwrap());
        chunk.set_protected(vector["protected"].as_bool().unwrap());

        let mut region = Region::new(chunk.pos().region(), Rgb::WHITE);
        region.set_chunk(&chunk);
        for encoded in [region.chunk(chunk.pos().index()), chunk.encode(&mut Vec::new())] {
            let mut ours = Vec::new();
            Codec::default().encode_server(&ServerPacket::Chunk(encoded), &mut ours).unwrap();
            assert_eq!(ours, packet, "{}", vector["name"]);
        }
        let Ok(ServerPacket::Chunk(decoded)) = Codec::default().decode_server(&packet) else {
            panic!("{}", vector["name"])
        };
        assert_eq!(decoded.decode(), chunk);
        assert_eq!(region.tile().get(chunk.pos().index()).0[..], average);
    }
}
