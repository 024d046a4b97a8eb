//! A warm view in process: beside `memcpy`, beside LMDB, and with hooks.

use std::hint::black_box;
use std::sync::Arc;

use chunkwire::codec::ServerPacket;
use chunkwire::hook::{SendEvent, SendHook};
use chunkwire::{Chunk, Codec, RegionPos, ViewerId};

use crate::lmdb::Lmdb;
use crate::served::{Served, VIEW_CHUNKS, requests};
use crate::table::{Table, Target, race, time};
use crate::worlds::World;

const ROUNDS: usize = 401;

pub fn run(worlds: &[World], table: &mut Table) {
    let views: Vec<_> = (0..33).map(requests).collect();
    let view = |round: usize| &views[round % views.len()][..];
    for (world, limit) in worlds.iter().zip([2.0, 8.0, 4.0]) {
        let (mut served, mut source, lmdb) =
            (Served::new(world), Served::new(world), Lmdb::new(world));
        let expected = chunks_of(|socket| served.answer(view(1), |message| socket(&message)));
        assert_eq!(expected.len(), VIEW_CHUNKS);
        assert!(expected == chunks_of(|socket| lmdb.by_chunk(view(1), socket)));
        assert!(expected == chunks_of(|socket| lmdb.by_region(view(1), socket)));

        let mut target = vec![1; 4 << 20];
        let [ours, memcpy, by_chunk, by_region] = race(
            ROUNDS,
            [
                &mut |round| time(|| served.answer(view(round), drop)),
                &mut |round| {
                    let reply = source.reply(view(round));
                    time(|| {
                        black_box(&mut target)[..reply.len()].copy_from_slice(black_box(&reply))
                    })
                },
                &mut |round| {
                    time(|| lmdb.by_chunk(view(round), &mut |message| _ = black_box(message)))
                },
                &mut |round| {
                    time(|| lmdb.by_region(view(round), &mut |message| _ = black_box(message)))
                },
            ],
        );
        table.row(
            "warm view / memcpy of the reply",
            world.name,
            [ours, memcpy],
            "µs",
            Target::AtMost(limit),
        );
        table.row(
            "LMDB, a value a chunk / warm view",
            world.name,
            [by_chunk, ours],
            "µs",
            Target::AtLeast(5.0),
        );
        table.row(
            "warm view / LMDB, a value a region",
            world.name,
            [ours, by_region],
            "µs",
            Target::AtMost(1.5),
        );
    }
}

type Socket<'a> = &'a mut dyn FnMut(&[u8]);

fn chunks_of(answer: impl FnOnce(Socket<'_>)) -> Vec<Chunk> {
    let mut chunks = Vec::new();
    answer(&mut |message| match Codec::default().decode_server(message).unwrap() {
        ServerPacket::ChunkBatch(batch) => chunks.extend(batch.iter().map(|chunk| chunk.decode())),
        other => panic!("{other:?}"),
    });
    chunks.sort_by_key(Chunk::pos);
    chunks
}

struct Idle {
    covers: bool,
}

impl SendHook<Chunk> for Idle {
    fn covers(&self, _: ViewerId, _: RegionPos) -> bool {
        self.covers
    }

    fn on_send(&self, event: &mut SendEvent<'_, Chunk>) {
        black_box(event.pos());
    }
}

pub fn run_hooks(worlds: &[World], table: &mut Table) {
    let views: Vec<_> = (0..33).map(requests).collect();
    for world in worlds {
        let [mut plain, mut aside, mut watching] = [None, Some(false), Some(true)].map(|covers| {
            let (mut served, views) = (Served::new(world), &views);
            covers
                .into_iter()
                .for_each(|covers| served.batcher.add_hook(Arc::new(Idle { covers })));
            move |round: usize| time(|| served.answer(&views[round % views.len()], drop))
        });
        let [plain, aside, watching] =
            race(4 * ROUNDS + 1, [&mut plain, &mut aside, &mut watching]);
        table.row(
            "view with a hook that covers nothing / without",
            world.name,
            [aside, plain],
            "µs",
            Target::AtMost(1.05),
        );
        let added = (watching - plain) * 1e3 / VIEW_CHUNKS as f64;
        table.row(
            "added to a chunk by a hook that only looks / 15 ns",
            world.name,
            [added, 15.0],
            "ns",
            Target::AtMost(1.0),
        );
    }
}
