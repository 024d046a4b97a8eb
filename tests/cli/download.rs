//! Downloads from the real server, and from servers that misbehave.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use chunkwire::codec::{ClientPacket, Codec, Phase, ServerPacket};
use chunkwire::{Chunk, ChunkPos, Rgb};
use tungstenite::{Message, WebSocket};

use crate::harness::{DEADLINE, Folder, Picture};
use crate::support::server::Server;

/// Runs `serve` on the first connection, and returns the URL.
fn mock(serve: impl FnOnce(TcpStream) + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("ws://{}", listener.local_addr().unwrap());
    thread::spawn(move || serve(listener.accept().unwrap().0));
    url
}

struct Peer(WebSocket<TcpStream>);

impl Peer {
    fn accept(stream: TcpStream) -> Self {
        stream.set_nodelay(true).unwrap();
        Self(tungstenite::accept(stream).unwrap())
    }

    /// Lets the client in without a rank, as a restricted world does.
    fn admit(stream: TcpStream) -> Self {
        let mut peer = Self::accept(stream);
        peer.send(&[5, 3]);
        assert_eq!(*peer.0.read().unwrap().into_data(), *b"main\xDD\x63");
        peer.send(&[0, 1, 0, 0, 0]);
        peer
    }

    fn send(&mut self, packet: &[u8]) -> bool {
        self.0.send(Message::binary(packet.to_vec())).is_ok()
    }

    /// Answers single requests in grey, until `allow` refuses one or anything else comes.
    fn answer(mut self, mut allow: impl FnMut(ChunkPos) -> bool) {
        while let Ok(Message::Binary(request)) = self.0.read()
            && let Ok(ClientPacket::ChunkRequest(pos)) =
                Codec::default().decode_client(&request, Phase::Joined)
            && allow(pos)
        {
            let (mut rle, mut packet) = (Vec::new(), Vec::new());
            let chunk = Chunk::filled(pos, Rgb([99; 3])).encode(&mut rle);
            Codec::default().encode_server(&ServerPacket::Chunk(chunk), &mut packet).unwrap();
            self.send(&packet);
        }
    }

    fn linger(mut self) {
        while self.0.read().is_ok() {}
    }
}

#[track_caller]
fn fails(url: &str, flags: &str, cause: &str) {
    let folder = Folder::new();
    folder
        .fails(&format!("download {url} main out.png --pixels 0,0,32,600 {flags}"), &[url, cause]);
    assert!(folder.files(".").is_empty());
}

#[test]
fn a_download_equals_an_export() {
    let folder = Folder::new();
    folder.ok("fill data main --regions -66,-1,68,2 --pattern art");
    let server = Server::start(folder.path("data"));
    for options in ["-16500,-9,16600,20", "-16500,-300,16600,700 --lod"] {
        let url = server.url().replace("ws:", "http:");
        folder.ok(&format!("download {url}/main main live.png --no-pace --pixels {options}"));
        assert_eq!(Picture::read(&folder.path("live.png")), folder.export("data main", options));
    }
}

#[test]
fn a_url_without_a_path_gets_the_worlds_name() {
    for (typed, asked) in [
        ("", "/main"),
        ("/", "/main"),
        ("?key=1", "/main?key=1"),
        ("/canvas/socket?key=1#3,4", "/canvas/socket?key=1"),
    ] {
        let (sender, request) = mpsc::channel();
        let url = mock(move |stream| {
            sender.send(BufReader::new(stream).lines().next().unwrap().unwrap()).unwrap();
        });
        Folder::new().fails(&format!("download {url}{typed} main out.png --pixels 0,0,1,1"), &[]);
        assert_eq!(request.recv_timeout(DEADLINE).unwrap(), format!("GET {asked} HTTP/1.1"));
    }
}

/// The server's period starts before the client's, so a slow machine cannot fail this.
#[test]
fn it_stays_under_the_node_servers_limit() {
    let limited = |stream| {
        let (mut loaded, start) = (HashSet::new(), Instant::now());
        Peer::admit(stream).answer(|pos| {
            loaded.insert(pos.region());
            loaded.len() <= 350 || start.elapsed() >= Duration::from_secs(5)
        });
    };
    let folder = Folder::new();
    folder.ok(&format!("download {} main out.png --pixels 0,0,102400,1 --no-batch", mock(limited)));
    assert!(Picture::read(&folder.path("out.png")).pixels == [[99; 3]; 102_400]);
}

#[test]
fn only_no_pace_asks_for_more_regions_at_once_than_the_node_server_allows() {
    let regions_asked_first = |flags: &str| {
        let (sender, first) = mpsc::channel();
        let url = mock(move |stream| {
            sender.send(Peer::admit(stream).0.read().unwrap().into_data()).unwrap();
        });
        let download = format!("download {url} main out.png --pixels 0,0,8192,4096 --lod {flags}");
        Folder::new().fails(&download, &["the connection"]);
        let message = first.recv_timeout(DEADLINE).unwrap();
        match Codec::default().decode_client(&message, Phase::Joined) {
            Ok(ClientPacket::LodRequest(request)) => request.regions().unwrap().area(),
            other => panic!("{other:?}"),
        }
    };
    assert!(regions_asked_first("") <= 300);
    assert!(regions_asked_first("--no-pace") > 350);
}

#[test]
fn a_server_that_turns_us_away_leaves_a_message_and_no_file() {
    let captcha = mock(|stream| {
        let mut peer = Peer::accept(stream);
        peer.send(&[5, 0]);
        peer.linger();
    });
    fails(&captcha, "", "captcha");

    let banned = mock(|stream| {
        let mut peer = Peer::accept(stream);
        peer.0.send(Message::text("You are banned.\x1b[2J")).unwrap();
        peer.0.close(None).unwrap();
        peer.linger();
    });
    fails(&banned, "", r"You are banned.\u{1b}[2J");

    let forbidden = mock(|mut stream| {
        assert_ne!(stream.read(&mut [0; 4096]).unwrap(), 0);
        stream.write_all(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n").unwrap();
        let _ = stream.read_to_end(&mut Vec::new());
    });
    fails(&forbidden, "", "403");

    let garbled = mock(|stream| {
        let mut peer = Peer::admit(stream);
        peer.send(&[2, 0, 0]);
        peer.linger();
    });
    fails(&garbled, "--no-batch", "malformed");

    fails(&mock(drop), "", "cannot connect");
    fails(&mock(drop).replace("ws:", "wss:"), "", "cannot connect");
    fails(&mock(|stream| Peer::admit(stream).answer(|_| true)), "", "try --no-batch");
    let dropped = mock(|stream| Peer::admit(stream).answer(|pos| pos.y() < 33));
    fails(&dropped, "--no-batch", "dropped the connection");
}
