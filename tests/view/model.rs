//! A loader joined to a model server, which checks the standing rules on every request.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use chunkwire::codec::{
    ClientPacket, Codec, Phase, PixelUpdate, ServerPacket, TileRef, WorldUpdate,
};
use chunkwire::view::{Detail, ViewConfig, ViewLoader};
use chunkwire::{Chunk, ChunkPos, ChunkRect, PixelPos, RegionPos, Rgb};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Asked {
    Chunk(ChunkPos),
    Tile(RegionPos),
}

impl Asked {
    pub fn region(self) -> RegionPos {
        match self {
            Self::Chunk(pos) => pos.region(),
            Self::Tile(pos) => pos,
        }
    }
}

pub struct Link {
    pub loader: ViewLoader,
    pub now: Instant,
    /// Requests that the server has yet to answer, oldest first.
    pub unanswered: Vec<Asked>,
    /// What the loader must still be waiting for.
    awaited: HashSet<Asked>,
    edited: HashMap<ChunkPos, Chunk>,
    /// Whether the last chunk request was a batch.
    pub batched: bool,
}

pub fn area(x: i32, y: i32, width: u32, height: u32) -> ChunkRect {
    ChunkRect::new(x, y, width, height).unwrap()
}

/// The colour of a chunk that nobody has edited.
pub fn ground(pos: ChunkPos) -> Rgb {
    Rgb([pos.x() as u8, pos.y() as u8, (pos.x() >> 8) as u8])
}

pub fn average(chunk: &Chunk) -> [u8; 3] {
    [0, 1, 2].map(|channel| {
        let values = chunk.pixels().iter().skip(channel).step_by(3);
        (values.map(|&value| u32::from(value)).sum::<u32>() / 256) as u8
    })
}

impl Link {
    pub fn new(config: ViewConfig) -> Self {
        Self {
            loader: ViewLoader::new(config),
            now: Instant::now(),
            unanswered: Vec::new(),
            awaited: HashSet::new(),
            edited: HashMap::new(),
            batched: false,
        }
    }

    pub fn looking(config: ViewConfig, area: ChunkRect, detail: Detail) -> Self {
        let mut link = Self::new(config);
        link.loader.set_area(area, detail).unwrap();
        link
    }

    /// The server's chunk.
    pub fn truth(&self, pos: ChunkPos) -> Chunk {
        self.edited.get(&pos).cloned().unwrap_or_else(|| Chunk::filled(pos, ground(pos)))
    }

    /// Takes the loader's requests, and returns what each message asked for.
    pub fn poll(&mut self) -> Vec<Vec<Asked>> {
        let mut messages = Vec::new();
        while let Some(message) = self.loader.poll_request(self.now) {
            assert!(message.len() <= 32_768);
            let asked: Vec<_> = match Codec::default().decode_client(&message, Phase::Joined) {
                Ok(ClientPacket::ChunkRequest(pos)) => {
                    self.batched = false;
                    vec![Asked::Chunk(pos)]
                }
                Ok(ClientPacket::ChunkBatchRequest(chunks)) => {
                    self.batched = true;
                    chunks.iter().map(Asked::Chunk).collect()
                }
                Ok(ClientPacket::LodRequest(request)) => {
                    request.regions().unwrap().iter().map(Asked::Tile).collect()
                }
                other => panic!("not a request: {other:?}"),
            };
            for &item in &asked {
                assert!(self.awaited.insert(item), "{item:?} is awaited already");
                let held = match item {
                    Asked::Chunk(pos) => self.loader.chunk(pos).is_some(),
                    Asked::Tile(pos) => self.loader.tile(pos).is_some(),
                };
                assert!(!held, "{item:?} is held already");
            }
            self.unanswered.extend(&asked);
            messages.push(asked);
        }
        assert!(self.awaited.len() <= 4096);
        assert_eq!(self.loader.in_flight(), self.awaited.len());
        messages
    }

    pub fn send(&mut self, packet: ServerPacket<'_>) {
        let mut message = Vec::new();
        Codec::default().encode_server(&packet, &mut message).unwrap();
        self.loader.handle_packet(&Codec::default().decode_server(&message).unwrap());
    }

    pub fn send_chunk(&mut self, chunk: &Chunk, in_batch: bool) {
        self.awaited.remove(&Asked::Chunk(chunk.pos()));
        let mut rle = Vec::new();
        let encoded = [chunk.encode(&mut rle)];
        self.send(match in_batch {
            true => ServerPacket::ChunkBatch(encoded[..].into()),
            false => ServerPacket::Chunk(encoded[0]),
        });
    }

    pub fn answer(&mut self, asked: Asked) {
        match asked {
            Asked::Chunk(pos) => self.send_chunk(&self.truth(pos), self.batched),
            Asked::Tile(pos) => {
                self.awaited.remove(&asked);
                let colors: [[u8; 3]; 256] = std::array::from_fn(|index| {
                    let chunk = pos.chunk(index as u8);
                    self.edited.get(&chunk).map_or(ground(chunk).0, average)
                });
                let colors = colors.as_flattened().try_into().unwrap();
                self.send(ServerPacket::LodTiles([TileRef { pos, colors }][..].into()));
            }
        }
    }

    pub fn answer_all(&mut self) {
        std::mem::take(&mut self.unanswered).into_iter().for_each(|asked| self.answer(asked));
    }

    /// Answers and waits until the view is complete. Returns what was asked for, and when.
    pub fn settle(&mut self) -> Vec<(Instant, Asked)> {
        let mut history = Vec::new();
        loop {
            let asked = self.poll().concat();
            history.extend(asked.into_iter().map(|asked| (self.now, asked)));
            if !self.unanswered.is_empty() {
                self.answer_all();
            } else if let Some(time) = self.loader.poll_deadline() {
                assert!(time > self.now, "a timeout that has passed makes the caller spin");
                self.now = time;
            } else {
                assert!(self.loader.is_complete(), "stuck: {:?}", self.loader);
                return history;
            }
        }
    }

    fn edit(&mut self, pos: ChunkPos, change: impl FnOnce(&mut Chunk)) -> Chunk {
        let mut chunk = self.truth(pos);
        change(&mut chunk);
        self.edited.insert(pos, chunk.clone());
        chunk
    }

    pub fn draw(&mut self, pos: PixelPos, color: Rgb) {
        self.edit(pos.chunk(), |chunk| chunk.set_pixel(pos.index(), color));
        let pixels = [PixelUpdate { player: 1, pos, color }];
        self.send(ServerPacket::WorldUpdate(WorldUpdate {
            pixels: pixels[..].into(),
            ..WorldUpdate::default()
        }));
    }

    pub fn erase(&mut self, pos: ChunkPos, color: Rgb) {
        let chunk = self.edit(pos, |chunk| *chunk.pixels_mut() = color.fill());
        self.send_chunk(&chunk, false);
    }

    pub fn protect(&mut self, pos: ChunkPos, protected: bool) {
        self.edit(pos, |chunk| chunk.set_protected(protected));
        self.send(ServerPacket::Protection(pos, protected));
    }
}
