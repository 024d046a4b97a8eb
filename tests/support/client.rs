//! A blocking OWOP client for tests.

use std::collections::{HashMap, HashSet};
use std::net::TcpStream;
use std::time::Duration;

use chunkwire::codec::{ClientPacket, Codec, LodRequest, Rank, ServerPacket};
use chunkwire::{Chunk, ChunkPos, ChunkRef, Edit, RegionPos, RegionRect};
use tungstenite::{Message, WebSocket};

pub struct Client {
    pub socket: WebSocket<TcpStream>,
}

/// What came in answer to a request, and the messages that carried it.
pub struct Answers<K> {
    /// Each chunk's 0x02 packet, or each region's tile.
    pub items: HashMap<K, Vec<u8>>,
    pub messages: Vec<Vec<u8>>,
}

pub fn decode(message: &[u8]) -> ServerPacket<'_> {
    Codec::default().decode_server(message).unwrap()
}

/// The chunks that a message carries, if any.
pub fn chunks_in(message: &[u8]) -> Vec<ChunkRef<'_>> {
    match decode(message) {
        ServerPacket::Chunk(chunk) => vec![chunk],
        ServerPacket::ChunkBatch(chunks) => chunks.iter().collect(),
        _ => Vec::new(),
    }
}

impl Client {
    /// Opens a WebSocket on `path`, and does not join.
    pub fn connect(port: u16, path: &str) -> Result<Self, String> {
        let stream = TcpStream::connect(("127.0.0.1", port)).map_err(|error| error.to_string())?;
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let opened = tungstenite::client(format!("ws://127.0.0.1:{port}{path}"), stream);
        opened.map(|(socket, _)| Self { socket }).map_err(|error| error.to_string())
    }

    pub fn join(port: u16, world: &str) -> Self {
        Self::connect(port, "/").unwrap().enter(world)
    }

    pub fn enter(mut self, world: &str) -> Self {
        self.wait_for(|message| message == [5, 3]);
        self.send(ClientPacket::Join(world.parse().unwrap()));
        self.wait_for(|message| message == [4, 1]);
        self
    }

    pub fn admin(port: u16, world: &str) -> Self {
        let mut client = Self::join(port, world);
        client.log_in();
        client
    }

    pub fn log_in(&mut self) {
        self.say(&format!("/adminlogin {}", super::server::PASSWORD));
        self.wait_for(|message| decode(message) == ServerPacket::Rank(Rank::Admin));
    }

    pub fn try_send(&mut self, packet: ClientPacket<'_>) -> tungstenite::Result<()> {
        let mut bytes = Vec::new();
        Codec::default().encode_client(&packet, &mut bytes).unwrap();
        self.socket.send(Message::binary(bytes))
    }

    pub fn send(&mut self, packet: ClientPacket<'_>) {
        self.try_send(packet).unwrap();
    }

    pub fn edit(&mut self, edit: Edit<'_>) {
        self.send(ClientPacket::Edit(edit));
    }

    pub fn say(&mut self, line: &str) {
        self.socket.send(Message::text(format!("{line}\n"))).unwrap();
    }

    /// The next binary or text message, or `None` once the server has closed the connection.
    pub fn next(&mut self) -> Option<Message> {
        loop {
            match self.socket.read() {
                Ok(message @ (Message::Binary(_) | Message::Text(_))) => return Some(message),
                Ok(_) => {}
                Err(tungstenite::Error::Io(error))
                    if error.kind() == std::io::ErrorKind::WouldBlock =>
                {
                    panic!("the server went quiet")
                }
                Err(_) => return None,
            }
        }
    }

    /// Skips to the next binary message that `wanted` accepts.
    pub fn wait_for(&mut self, mut wanted: impl FnMut(&[u8]) -> bool) -> Vec<u8> {
        loop {
            if let Message::Binary(message) = self.next().expect("the server closed the connection")
                && wanted(&message)
            {
                return message.into();
            }
        }
    }

    /// Skips to the next text message.
    pub fn hear(&mut self) -> String {
        loop {
            if let Message::Text(text) = self.next().expect("the server closed the connection") {
                return text.to_string();
            }
        }
    }

    pub fn ask(&mut self, chunks: &[ChunkPos]) {
        chunks
            .chunks(4095)
            .for_each(|part| self.send(ClientPacket::ChunkBatchRequest(part.into())));
    }

    /// Reads until each of `chunks` has come.
    pub fn take(&mut self, chunks: &[ChunkPos]) -> Answers<ChunkPos> {
        let mut missing: HashSet<_> = chunks.iter().copied().collect();
        let mut answers = Answers { items: HashMap::new(), messages: Vec::new() };
        while !missing.is_empty() {
            let message = self.wait_for(|message| matches!(message[0], 0x02 | 0x0B));
            for chunk in chunks_in(&message) {
                missing.remove(&chunk.pos());
                let mut packet = Vec::new();
                Codec::default().encode_server(&ServerPacket::Chunk(chunk), &mut packet).unwrap();
                answers.items.insert(chunk.pos(), packet);
            }
            answers.messages.push(message);
        }
        answers
    }

    /// Asks in batches and waits. Keep to about 4,000 regions, or the server stops reading.
    pub fn fetch(&mut self, chunks: &[ChunkPos]) -> Answers<ChunkPos> {
        self.ask(chunks);
        self.take(chunks)
    }

    pub fn chunk(&mut self, pos: ChunkPos) -> Chunk {
        chunks_in(&self.fetch(&[pos]).items[&pos])[0].decode()
    }

    pub fn fetch_tiles(&mut self, area: RegionRect) -> Answers<RegionPos> {
        let (x, y) = (area.min().x(), area.min().y());
        let (width, height) = (area.width() as u16, area.height() as u16);
        self.send(ClientPacket::LodRequest(LodRequest { x, y, width, height }));
        let mut answers = Answers { items: HashMap::new(), messages: Vec::new() };
        while !area.iter().all(|pos| answers.items.contains_key(&pos)) {
            let message = self.wait_for(|message| message[0] == 0x0C);
            let ServerPacket::LodTiles(tiles) = decode(&message) else { unreachable!() };
            answers.items.extend(tiles.iter().map(|tile| (tile.pos, tile.colors.to_vec())));
            answers.messages.push(message);
        }
        answers
    }
}
