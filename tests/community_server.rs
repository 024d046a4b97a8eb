//! The `community_server` example, through its sockets and routes.

#![cfg(all(unix, feature = "moderation", feature = "websocket"))]

#[path = "support/mod.rs"]
mod support;

use std::io::{Cursor, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use chunkwire::codec::ServerPacket;
use chunkwire::{Edit, PixelPos, Rgb};
use png::ColorType;
use support::client::{Client, decode};
use support::server::{PASSWORD, Server, example};
use tungstenite::Message;

fn start(folder: &Path, secret: &str) -> Server {
    let members = "\u{feff}sesame Alice\r\n\r\n# token name\r\nother  Bob B\r\n";
    std::fs::write(folder.join("members"), members).unwrap();
    let mut command = Command::new(example("community_server"));
    command.current_dir(folder).args(["members", "--listen", "127.0.0.1:0"]);
    command.env("CHUNKWIRE_ADMIN_PASSWORD", PASSWORD).env("CHUNKWIRE_STAMP_SECRET", secret);
    Server::spawn(&mut command)
}

fn with_token(server: &Server, token: &str) -> Client {
    let mut client = Client::connect(server.port, "/main").unwrap();
    client.wait_for(|message| message == [5, 0]);
    client.socket.send(Message::text(format!("CaptchA{token}"))).unwrap();
    client
}

/// The status and the body.
fn request(server: &Server, line: &str, secret: &str, body: &[u8]) -> (u16, Vec<u8>) {
    let mut stream = TcpStream::connect(("127.0.0.1", server.port)).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let head = format!(
        "{line} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\
         Authorization: Bearer {secret}\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    // A refusal may come, and the socket close, before all is sent.
    _ = stream.write_all(&[head.as_bytes(), body].concat());
    let mut response = Vec::new();
    _ = stream.read_to_end(&mut response);
    let end = response.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap();
    (str::from_utf8(&response[9..12]).unwrap().parse().unwrap(), response.split_off(end + 4))
}

fn area(server: &Server, place: &str) -> Vec<u8> {
    let (status, file) = request(server, &format!("GET /area/{place}"), "", &[]);
    assert_eq!(status, 200);
    let mut reader = png::Decoder::new(Cursor::new(file)).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    reader.next_frame(&mut pixels).unwrap();
    pixels
}

fn picture(width: u32, color: ColorType, samples: &[u8]) -> Vec<u8> {
    let (mut file, height) = (Vec::new(), (samples.len() / color.samples()) as u32 / width);
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(color);
    encoder.write_header().unwrap().write_image_data(samples).unwrap();
    file
}

#[test]
fn a_token_admits_and_names_a_member_who_can_be_moderated() {
    let folder = tempfile::tempdir().unwrap();
    let server = start(folder.path(), "secret");
    for token in ["sesam", "Alice", "#"] {
        let mut stranger = with_token(&server, token);
        assert_eq!(stranger.hear(), "Unknown token.");
        assert!(stranger.next().is_none());
    }
    let [mut alice, mut bob] =
        ["sesame", "other"].map(|token| with_token(&server, token).enter("main"));
    bob.say("hello");
    assert_eq!([alice.hear(), bob.hear()], ["[5] Bob B: hello"; 2]);
    alice.log_in();
    alice.say("/banid 5 5");
    assert_eq!(bob.hear(), "You are banned from this server for 5 minutes.");
    assert!(Client::connect(server.port, "/").unwrap().hear().contains("banned"));
}

#[test]
fn stamps_and_edits_show_live_and_outlast_a_shutdown() {
    let folder = tempfile::tempdir().unwrap();
    let server = start(folder.path(), "secret");
    let mut admin = with_token(&server, "sesame").enter("main");
    let mut hears_of = |color: Rgb, edit| {
        if let Some(edit) = edit {
            admin.log_in();
            admin.edit(edit);
        }
        admin.wait_for(|message| {
            matches!(decode(message), ServerPacket::WorldUpdate(update)
                if update.pixels.iter().any(|pixel| pixel.color == color))
        });
    };
    let see_through = picture(2, ColorType::Rgba, &[1, 2, 3, 255, 4, 5, 6, 0]);
    assert_eq!(request(&server, "PUT /stamp/main/-1/-1", "secret", &see_through).0, 204);
    hears_of(Rgb([1, 2, 3]), None);
    let grey: Vec<u8> = (0..300 * 20).map(|index| (index % 251) as u8).collect();
    let wide = picture(300, ColorType::Grayscale, &grey);
    assert_eq!(request(&server, "PUT /stamp/empty/-20/250", "secret", &wide).0, 204);
    hears_of(Rgb([9; 3]), Some(Edit::SetPixel(PixelPos::new(1, -1).unwrap(), Rgb([9; 3]))));

    let check = |server: &Server| {
        assert_eq!(area(server, "main/-1/-1/3/1"), [1, 2, 3, 255, 255, 255, 9, 9, 9]);
        let expected = grey.iter().flat_map(|&grey| [grey; 3]);
        assert!(area(server, "empty/-20/250/300/20").into_iter().eq(expected));
    };
    check(&server);
    assert!(server.stop().success());
    let frame = loop {
        if let Message::Close(frame) = admin.socket.read().unwrap() {
            break frame.unwrap();
        }
    };
    assert_eq!(u16::from(frame.code), 1001);
    check(&start(folder.path(), "secret"));
}

#[test]
fn bad_requests_are_refused_and_make_no_world() {
    let folder = tempfile::tempdir().unwrap();
    let server = start(folder.path(), "secret");
    let small = picture(2, ColorType::Rgb, &[0; 6]);
    let wide = picture(1025, ColorType::Grayscale, &[0; 1025]);
    for (line, secret, body, status, words) in [
        ("PUT /stamp/a/0/0", "secre", &small[..], 403, "Bearer"),
        ("PUT /stamp/a/0/0", "secret", b"no picture", 400, "signature"),
        ("PUT /stamp/a/0/0", "secret", &wide, 400, "1024"),
        ("PUT /stamp/a/0/0", "secret", &vec![0; (5 << 20) + 1], 400, "5 MiB"),
        ("PUT /stamp/a/16777215/0", "secret", &small, 400, "world"),
        ("PUT /stamp/%2E%2E/0/0", "secret", &small, 400, "name"),
        ("GET /area/a/0/0/1/1025", "", &[], 400, "1024"),
        ("GET /area/a/0/0/one/1", "", &[], 400, "one"),
    ] {
        let (got, answer) = request(&server, line, secret, body);
        let answer = String::from_utf8(answer).unwrap();
        assert!(got == status && answer.contains(words), "{line}: {got} {answer}");
    }
    assert_eq!(area(&server, "a/0/0/1/1"), [255; 3]);
    assert!(server.stop().success());
    let without_secret = start(folder.path(), "");
    assert_eq!(request(&without_secret, "PUT /stamp/a/0/0", "", &small).0, 403);
    assert!(!folder.path().join("chunkwire-data/a").exists());
}
