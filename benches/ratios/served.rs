//! A warm Batcher with one viewer, driven from request bytes in to message bytes out.

use std::time::Instant;

use bytes::Bytes;
use chunkwire::batcher::BatcherConfig;
use chunkwire::codec::{ClientPacket, Codec, MAX_BATCH_REQUEST_CHUNKS, Phase};
use chunkwire::store::{MemoryStore, RegionUpdate};
use chunkwire::{Batcher, ChunkRect, RegionRect, RegionStore, Rgb, ViewerId};

use crate::worlds::World;

pub const VIEWER: ViewerId = ViewerId(1);
pub const VIEW_CHUNKS: usize = 64 * 64;

/// The 64 regions in which all views lie.
pub fn canvas() -> RegionRect {
    RegionRect::new(-4, -4, 8, 8).unwrap()
}

/// The requests for a 64 x 64 view, in rings from its middle. Each round's view lies elsewhere.
pub fn requests(round: usize) -> Vec<Vec<u8>> {
    let [x, y] = [7, 11].map(|step| (round * step % 33) as i32 - 16);
    let mut chunks: Vec<_> = ChunkRect::new(x - 32, y - 32, 64, 64).unwrap().iter().collect();
    chunks.sort_by_key(|pos| (pos.x() - x).abs().max((pos.y() - y).abs()));
    let encode = |part: &[_]| {
        let mut request = Vec::new();
        Codec::default()
            .encode_client(&ClientPacket::ChunkBatchRequest(part.into()), &mut request)
            .unwrap();
        request
    };
    chunks.chunks(MAX_BATCH_REQUEST_CHUNKS).map(encode).collect()
}

pub struct Served {
    pub batcher: Batcher,
    pub store: MemoryStore,
    pub now: Instant,
}

impl Served {
    pub fn new(world: &World) -> Self {
        let store = MemoryStore::new(Rgb::WHITE);
        store
            .save(
                &canvas().iter().map(|pos| world.region(pos).into()).collect::<Vec<RegionUpdate>>(),
            )
            .unwrap();
        let mut batcher =
            Batcher::new("main".parse().unwrap(), Rgb::WHITE, BatcherConfig::default());
        batcher.add_viewer(VIEWER);
        batcher.handle_batch_request(VIEWER, canvas().chunks().iter()).unwrap();
        let mut served = Self { batcher, store, now: Instant::now() };
        while served.run_jobs() {
            served.send(drop);
        }
        served
    }

    /// Returns whether there were any.
    pub fn run_jobs(&mut self) -> bool {
        let jobs: Vec<_> = std::iter::from_fn(|| self.batcher.poll_job()).collect();
        let any = !jobs.is_empty();
        jobs.into_iter()
            .for_each(|job| self.batcher.handle_completion(job.run(&self.store), self.now));
        any
    }

    pub fn send(&mut self, mut socket: impl FnMut(Bytes)) {
        while let Some(transmit) = self.batcher.poll_transmit(self.now) {
            self.batcher.handle_sent(transmit.viewer, transmit.bytes.len(), self.now);
            socket(std::hint::black_box(transmit.bytes));
        }
    }

    pub fn answer(&mut self, requests: &[Vec<u8>], socket: impl FnMut(Bytes)) {
        for request in requests {
            let Ok(ClientPacket::ChunkBatchRequest(chunks)) =
                Codec::default().decode_client(request, Phase::Joined)
            else {
                unreachable!()
            };
            self.batcher.handle_batch_request(VIEWER, chunks.iter()).unwrap();
        }
        self.send(socket);
    }

    /// All bytes of the answer.
    pub fn reply(&mut self, requests: &[Vec<u8>]) -> Vec<u8> {
        let mut reply = Vec::new();
        self.answer(requests, |message| reply.extend_from_slice(&message));
        reply
    }
}
