//! What allocates nothing, or nothing for each chunk. One test, since the count is the process's.

use std::alloc::System;
use std::sync::Arc;
use std::time::Instant;

use chunkwire::batcher::BatcherConfig;
use chunkwire::codec::{ClientPacket, Phase, ServerPacket};
use chunkwire::hook::{SendEvent, SendHook};
use chunkwire::store::MemoryStore;
use chunkwire::{
    Batcher, Chunk, ChunkRect, Codec, Region, RegionPos, RegionStore, Rgb, ViewerId, pattern,
};
use stats_alloc::{INSTRUMENTED_SYSTEM, Stats, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

/// The least of a few tries, since the test runner's thread allocates now and then.
fn count(mut work: impl FnMut()) -> Stats {
    let tries = (0..3).map(|_| {
        let region = stats_alloc::Region::new(ALLOCATOR);
        work();
        region.change()
    });
    tries.min_by_key(|stats| stats.allocations + stats.reallocations).unwrap()
}

struct Idle;

impl SendHook<Chunk> for Idle {
    fn on_send(&self, event: &mut SendEvent<'_, Chunk>) {
        std::hint::black_box(event.pos());
    }
}

/// What serving `side` x `side` warm chunks of one region allocates, and the reply.
fn serve(side: u32, hook: Option<Idle>) -> (Stats, bytes::Bytes) {
    let (store, mut region) =
        (MemoryStore::new(Rgb::WHITE), Region::new(RegionPos::default(), Rgb::WHITE));
    let view = ChunkRect::new(0, 0, side, side).unwrap();
    view.iter().for_each(|pos| region.set_chunk(&pattern::noise(pos, 0)));
    store.save(&[region.into()]).unwrap();
    let mut batcher = Batcher::new("main".parse().unwrap(), Rgb::WHITE, BatcherConfig::default());
    let (viewer, now, mut reply) = (ViewerId(1), Instant::now(), bytes::Bytes::new());
    batcher.add_viewer(viewer);
    hook.into_iter().for_each(|hook| batcher.add_hook(Arc::new(hook)));
    let stats = count(|| {
        batcher.handle_batch_request(viewer, view.iter()).unwrap();
        if let Some(job) = batcher.poll_job() {
            batcher.handle_completion(job.run(&store), now);
        }
        reply = batcher.poll_transmit(now).unwrap().bytes;
        batcher.handle_sent(viewer, reply.len(), now);
    });
    (stats, reply)
}

#[test]
fn decoding_and_the_fast_path_allocate_nothing_for_each_chunk() {
    let (plain, reply) = serve(16, None);
    assert_eq!(reply.len(), 3 + 256 * 784);
    assert!(
        plain.bytes_allocated < reply.len() + 2048,
        "more than the reply was copied: {plain:?}"
    );
    assert_eq!((plain.allocations, plain.reallocations), (serve(1, None).0.allocations, 0));
    assert_eq!(serve(16, Some(Idle)), (plain, reply.clone()));

    let (codec, mut request) = (Codec::default(), Vec::new());
    let chunks: Vec<_> = ChunkRect::new(0, 0, 63, 65).unwrap().iter().collect();
    codec.encode_client(&ClientPacket::ChunkBatchRequest(chunks[..].into()), &mut request).unwrap();
    let stats = count(|| {
        let Ok(ClientPacket::ChunkBatchRequest(asked)) =
            codec.decode_client(&request, Phase::Joined)
        else {
            panic!()
        };
        let Ok(ServerPacket::ChunkBatch(sent)) = codec.decode_server(&reply) else { panic!() };
        assert_eq!(
            (
                asked.iter().count(),
                sent.iter().filter(|chunk| !chunk.decode().is_protected()).count()
            ),
            (4095, 256)
        );
        let untouched = Region::new(RegionPos::default(), Rgb::WHITE);
        assert_eq!(untouched.clone().chunk(9).decode().average(), untouched.tile().get(9));
    });
    assert_eq!(stats, Stats::default());
}
