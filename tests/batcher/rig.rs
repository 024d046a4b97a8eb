//! A Batcher on a `MemoryStore` and a simulated clock, for tests of one scenario each.

use std::time::{Duration, Instant};

use bytes::Bytes;
use chunkwire::batcher::{BatcherConfig, CacheBudget, Event, Job, Protection};
use chunkwire::codec::{PixelUpdate, ServerPacket};
use chunkwire::store::{MemoryStore, StoreError, StoreErrorKind};
use chunkwire::{
    Batcher, Chunk, ChunkPos, ChunkRect, Edit, LodTile, Region, RegionPos, RegionRect, RegionStore,
    Rgb, ViewerId, pattern,
};

use crate::support::client::{chunks_in, decode};

pub const ANN: ViewerId = ViewerId(1);
pub const BOB: ViewerId = ViewerId(2);
pub const RED: Rgb = Rgb([255, 0, 0]);
pub const BLUE: Rgb = Rgb([0, 0, 255]);
pub const TICK: Duration = Duration::from_millis(67);
pub const SAVE_DELAY: Duration = Duration::from_millis(250);

pub fn at(x: i32, y: i32) -> ChunkPos {
    ChunkPos::new(x, y).unwrap()
}

pub fn square(side: u32) -> ChunkRect {
    ChunkRect::new(0, 0, side, side).unwrap()
}

pub fn no_cache() -> BatcherConfig {
    BatcherConfig::default().cache(CacheBudget::new(0))
}

pub fn io_error() -> StoreError {
    StoreError::new(StoreErrorKind::Io, "the disk is full")
}

/// What one viewer was sent.
#[derive(Default, Debug)]
pub struct Inbox(pub Vec<Bytes>);

impl Inbox {
    pub fn opcodes(&self) -> Vec<u8> {
        self.0.iter().map(|message| message[0]).collect()
    }

    pub fn chunks(&self) -> Vec<Chunk> {
        self.0.iter().flat_map(|message| chunks_in(message)).map(|chunk| chunk.decode()).collect()
    }

    /// The first pixel of each chunk.
    pub fn colors(&self) -> Vec<Rgb> {
        self.chunks().iter().map(|chunk| chunk.pixel(0)).collect()
    }

    pub fn pixels(&self) -> Vec<PixelUpdate> {
        let pixels = |message| {
            if let ServerPacket::WorldUpdate(update) = decode(message) {
                update.pixels
            } else {
                Default::default()
            }
        };
        self.0.iter().flat_map(|message| pixels(message).iter()).collect()
    }

    pub fn tiles(&self) -> Vec<(RegionPos, LodTile)> {
        let tiles = |message| {
            if let ServerPacket::LodTiles(tiles) = decode(message) {
                tiles
            } else {
                Default::default()
            }
        };
        self.0
            .iter()
            .flat_map(|message| tiles(message).iter())
            .map(|tile| (tile.pos, (*tile.colors).into()))
            .collect()
    }
}

pub struct Rig {
    pub batcher: Batcher,
    pub store: MemoryStore,
    pub now: Instant,
}

impl Rig {
    /// An empty white world in which Ann and Bob are viewers.
    pub fn new(config: BatcherConfig) -> Self {
        let mut batcher = Batcher::new("main".parse().unwrap(), Rgb::WHITE, config);
        batcher.add_viewer(ANN);
        batcher.add_viewer(BOB);
        Self { batcher, store: MemoryStore::new(Rgb::WHITE), now: Instant::now() }
    }

    pub fn plain() -> Self {
        Self::new(BatcherConfig::default())
    }

    pub fn with_noise(self, area: RegionRect) -> Self {
        for pos in area.iter() {
            let mut region = Region::new(pos, Rgb::WHITE);
            (0..=u8::MAX).for_each(|index| region.set_chunk(&pattern::noise(pos.chunk(index), 0)));
            self.store.save(&[region.into()]).unwrap();
        }
        self
    }

    pub fn ask(&mut self, viewer: ViewerId, area: impl Into<ChunkRect>) {
        self.batcher.handle_batch_request(viewer, area.into().iter()).unwrap();
    }

    pub fn ask_tiles(&mut self, viewer: ViewerId, area: impl Into<RegionRect>) {
        self.batcher.handle_lod_request(viewer, area.into()).unwrap();
    }

    pub fn edit(&mut self, author: ViewerId, edit: Edit<'_>) {
        self.batcher.handle_edit(author, edit, Protection::Override, self.now).unwrap();
    }

    pub fn job(&mut self) -> Job {
        self.batcher.poll_job().expect("there is no job")
    }

    pub fn run(&mut self, job: Job) {
        self.batcher.handle_completion(job.run(&self.store), self.now);
    }

    pub fn run_jobs(&mut self) {
        while let Some(job) = self.batcher.poll_job() {
            self.run(job);
        }
    }

    pub fn fail_job(&mut self, error: StoreError) {
        let job = self.job();
        self.batcher.handle_completion(job.failed(error), self.now);
    }

    pub fn advance(&mut self, time: Duration) {
        self.now += time;
        self.batcher.handle_timeout(self.now);
    }

    /// Ann's and Bob's messages. The sockets of `readers` take them at once.
    pub fn send(&mut self, readers: &[ViewerId]) -> [Inbox; 2] {
        let mut inboxes = <[Inbox; 2]>::default();
        while let Some(transmit) = self.batcher.poll_transmit(self.now) {
            let cap = if transmit.bytes[0] == 0x0C { 256 << 10 } else { 512 << 10 };
            assert!((4..=cap).contains(&transmit.bytes.len()));
            if readers.contains(&transmit.viewer) {
                self.batcher.handle_sent(transmit.viewer, transmit.bytes.len(), self.now);
            }
            inboxes[transmit.viewer.0 as usize - 1].0.push(transmit.bytes);
        }
        inboxes
    }

    /// Runs jobs and sends messages until there are none.
    pub fn settle(&mut self) -> [Inbox; 2] {
        let mut all = <[Inbox; 2]>::default();
        loop {
            self.run_jobs();
            let inboxes = self.send(&[ANN, BOB]);
            all.iter_mut().zip(inboxes).for_each(|(all, inbox)| all.0.extend(inbox.0));
            let Some(job) = self.batcher.poll_job() else { return all };
            self.run(job);
        }
    }

    /// Has Ann load an area.
    pub fn warm(&mut self, area: impl Into<ChunkRect>) {
        self.ask(ANN, area);
        self.settle();
    }

    pub fn events(&mut self) -> Vec<Event> {
        std::iter::from_fn(|| self.batcher.poll_event()).collect()
    }

    pub fn stored(&self, pos: ChunkPos) -> Chunk {
        self.store.region(pos.region()).unwrap().chunk(pos.index()).decode()
    }
}
