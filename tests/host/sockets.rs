//! WebSockets as RFC 6455 has them: handshakes, pings and close codes.

use std::io::{BufRead, BufReader, Read, Write};

use tungstenite::Message;
use tungstenite::protocol::frame::coding::CloseCode;

use crate::connect;
use crate::support::client::Client;
use crate::support::server::Server;

const UPGRADE: &str =
    "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n";

/// The head of the response, in lower case.
fn respond(port: u16, method: &str, headers: &str) -> String {
    let mut stream = connect(port);
    write!(stream, "{method} / HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n").unwrap();
    let lines = BufReader::new(stream).lines().map(Result::unwrap);
    lines.take_while(|line| !line.is_empty()).map(|line| line.to_lowercase() + "\n").collect()
}

#[test]
fn handshakes_and_refusals_have_the_headers_that_clients_need() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let current = format!("{UPGRADE}Sec-WebSocket-Version: 13\r\n");
    let offering = format!("{current}Sec-WebSocket-Protocol: owop, other\r\n");
    let old = format!("{UPGRADE}Sec-WebSocket-Version: 8\r\n");
    for (method, headers, status, header) in [
        ("GET", &*offering, " 101 ", "sec-websocket-protocol: owop\n"),
        ("GET", &old, " 400 ", "sec-websocket-version: 13\n"),
        ("POST", &current, " 405 ", "allow: get\n"),
        ("POST", "", " 405 ", "allow: get, head\n"),
    ] {
        let head = respond(server.port, method, headers);
        assert!(head.contains(status) && head.contains(header), "{head}");
    }
    assert!(!respond(server.port, "GET", &current).contains("sec-websocket-protocol"));
}

#[test]
fn a_message_that_is_too_long_is_closed_with_1009_whole_or_in_parts() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let frame = |first: u8, length: u16| {
        [&[first, 0x80 | 126][..], &length.to_be_bytes(), &vec![0; 4 + usize::from(length)]]
            .concat()
    };
    for bytes in [frame(0x82, 40_000), [frame(0x02, 20_000), frame(0x80, 20_000)].concat()] {
        let mut client = Client::join(server.port, "main");
        client.socket.get_mut().write_all(&bytes).unwrap();
        let close =
            std::iter::repeat_with(|| client.socket.read().unwrap()).find(Message::is_close);
        let Some(Message::Close(Some(close))) = close else { panic!("no reason was given") };
        assert_eq!(close.code, CloseCode::Size);
    }
}

#[test]
fn a_peer_that_answers_no_ping_is_dropped_and_one_that_does_stays() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::spawn(Server::command(data.path()).args(["--ping-seconds", "1"]));
    let (mut dead, mut quiet) = (Client::join(server.port, "a"), Client::join(server.port, "b"));
    let pings = std::iter::repeat_with(|| quiet.socket.read().unwrap()).filter(Message::is_ping);
    assert_eq!(pings.take(3).count(), 3);

    let mut sent = Vec::new();
    dead.socket.get_mut().read_to_end(&mut sent).unwrap();
    assert!(sent.ends_with(b"a ping was not answered"), "{sent:?}");
}
