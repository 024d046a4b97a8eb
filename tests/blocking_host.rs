//! The `blocking_host` example, over real sockets.

#[path = "support/mod.rs"]
mod support;

use std::process::Command;

use chunkwire::codec::ServerPacket;
use chunkwire::{Chunk, ChunkPos, ChunkRect, Edit, Rgb, pattern};
use support::client::{Client, chunks_in, decode};
use support::server::{PASSWORD, Server, example};
use tempfile::TempDir;
use tungstenite::Message;

fn start() -> (Server, TempDir) {
    let data = tempfile::tempdir().unwrap();
    let mut command = Command::new(example("blocking_host"));
    command.arg("127.0.0.1:0").arg(data.path()).env("CHUNKWIRE_ADMIN_PASSWORD", PASSWORD);
    (Server::spawn(&mut command), data)
}

#[test]
fn edits_chat_and_departures_reach_another_player() {
    let (server, _data) = start();
    let mut watcher = Client::connect(server.port, "/main?chat=v2").unwrap().enter("main");
    let mut admin = Client::admin(server.port, "main");
    let (pos, color) = (ChunkPos::new(-3, 70).unwrap(), Rgb([1, 2, 3]));

    admin.edit(Edit::Erase(pos, color));
    let announced = watcher.wait_for(|message| message[0] == 0x02);
    assert_eq!(chunks_in(&announced)[0].decode(), Chunk::filled(pos, color));
    assert_eq!(watcher.chunk(pos), Chunk::filled(pos, color));

    admin.say("hello");
    let line: serde_json::Value = serde_json::from_str(&watcher.hear()).unwrap();
    assert_eq!(line["data"]["message"], "hello");

    drop(admin);
    watcher.wait_for(
        |message| matches!(decode(message), ServerPacket::WorldUpdate(update) if !update.left.is_empty()),
    );
}

#[test]
fn pongs_do_not_cut_into_messages() {
    let (server, _data) = start();
    let mut client = Client::admin(server.port, "main");
    let noisy: Vec<_> = ChunkRect::new(0, 0, 32, 16).unwrap().iter().collect();
    for &pos in &noisy {
        client.edit(Edit::Paste(pos, pattern::noise(pos, 1).pixels()));
    }
    client.take(&noisy);

    // Each answer is large, and the pings arrive while it is being written.
    for _ in 0..20 {
        client.ask(&noisy);
        (0..50).for_each(|n| client.socket.send(Message::Ping(vec![n].into())).unwrap());
        let (mut chunks, mut last_pong) = (0, false);
        while chunks < noisy.len() || !last_pong {
            match client.socket.read().unwrap() {
                Message::Binary(message) => {
                    for chunk in chunks_in(&message) {
                        assert_eq!(chunk.decode(), pattern::noise(chunk.pos(), 1));
                        chunks += 1;
                    }
                }
                Message::Pong(payload) => last_pong = payload[..] == [49],
                other => panic!("unexpected {other:?}"),
            }
        }
    }
}

#[test]
fn a_bad_message_is_told_why_and_ends_only_its_connection() {
    let (server, _data) = start();
    let [mut good, mut bad, mut long] = [(); 3].map(|()| Client::join(server.port, "main"));

    bad.socket.send(Message::binary(vec![0; 3])).unwrap();
    let reason = loop {
        if let Message::Close(frame) = bad.socket.read().unwrap() {
            break frame.unwrap().reason;
        }
    };
    assert!(reason.starts_with("bad message"), "{reason}");

    // The hub would only drop a long line of chat, so this shows the socket's own limit.
    let _ = long.socket.send(Message::text("a".repeat(32_769)));
    while long.next().is_some() {}

    let origin = ChunkPos::default();
    assert_eq!(good.chunk(origin), Chunk::filled(origin, Rgb::WHITE));
}
