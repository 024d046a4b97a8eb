//! The vector kernels beside the scalar fallback, and a pixel edit beside the kernels.

#[path = "../../src/canvas/kernel/mod.rs"]
#[allow(dead_code, reason = "only the fallback is private")]
mod kernel;

use std::hint::black_box;
use std::time::Duration;

use chunkwire::batcher::{JobKind, Protection};
use chunkwire::codec::{ClientPacket, Codec, Phase};
use chunkwire::{Chunk, Edit, Rgb};

use crate::served::{Served, VIEWER};
use crate::table::{Table, Target, race, time};
use crate::worlds::World;

/// A round's chunks fit in the processor's cache, and are too many for it to learn their branches.
const ROUND_CHUNKS: usize = 512;
/// One tick's share of 2,000 edits a second.
const TICK_EDITS: usize = 133;

type Work<'a> = &'a mut dyn FnMut(&[Chunk]);

/// Times `work` on each part of the world in turn, in nanoseconds a chunk over the whole world.
fn compare<const N: usize>(world: &World, mut works: [Work<'_>; N]) -> [f64; N] {
    let mut sweeps = works.each_mut().map(|work| {
        move |_| {
            let parts = world.chunks.chunks(ROUND_CHUNKS).map(|part| {
                let part = part.to_vec();
                time(|| work(&part))
            });
            parts.sum()
        }
    });
    race(31, sweeps.each_mut().map(|sweep| sweep as _))
        .map(|micros| micros * 1e3 / world.chunks.len() as f64)
}

pub fn run(worlds: &[World], table: &mut Table) {
    for world in worlds {
        let (mut one, mut other) = (Vec::new(), Vec::new());
        let times = compare(
            world,
            [
                &mut |chunks| {
                    chunks.iter().for_each(|chunk| {
                        one.clear();
                        kernel::scalar::encode(chunk.pixels(), black_box(&mut one));
                    })
                },
                &mut |chunks| {
                    chunks.iter().for_each(|chunk| _ = black_box(chunk.encode(&mut other)))
                },
            ],
        );
        table.row("RLE encode, scalar / vector", world.name, times, "ns", Target::AtLeast(4.0));
        let times = compare(
            world,
            [
                &mut |chunks| {
                    chunks
                        .iter()
                        .for_each(|chunk| _ = black_box(kernel::scalar::average(chunk.pixels())))
                },
                &mut |chunks| chunks.iter().for_each(|chunk| _ = black_box(chunk.average())),
            ],
        );
        table.row("average, scalar / vector", world.name, times, "ns", Target::AtLeast(4.0));
    }
}

/// Pixels all over 64 warm regions. Both sides get the same chunks, and find them equally cold.
pub fn run_edits(worlds: &[World], table: &mut Table) {
    for world in worlds {
        let pixels = |round: usize| {
            let mut rng = fastrand::Rng::with_seed(round as u64);
            let mut pixel = || {
                (
                    world.chunks[rng.usize(..world.chunks.len())].pos().pixel(rng.u8(..)),
                    Rgb([rng.u8(..), rng.u8(..), 1]),
                )
            };
            (0..4 * TICK_EDITS).map(|_| pixel()).collect::<Vec<_>>()
        };
        let (mut served, copy) = (Served::new(world), Served::new(world));
        let regions: Vec<_> = crate::served::canvas()
            .iter()
            .map(|pos| chunkwire::RegionStore::region(&copy.store, pos).unwrap())
            .collect();
        let (codec, mut buffer) = (Codec::default(), Vec::new());
        // A round is four ticks and a save's snapshot. The mean counts the rounds that rebuild.
        let (mut edits, mut kernels, rounds) = (Duration::ZERO, Duration::ZERO, 400);
        for pixels in (0..rounds).map(pixels) {
            let encode = |&(pos, color): &_| {
                let mut message = Vec::new();
                codec
                    .encode_client(&ClientPacket::Edit(Edit::SetPixel(pos, color)), &mut message)
                    .unwrap();
                message
            };
            let messages: Vec<_> = pixels.iter().map(encode).collect();
            edits += time(|| {
                for tick in messages.chunks(TICK_EDITS) {
                    for message in tick {
                        let Ok(ClientPacket::Edit(edit)) =
                            codec.decode_client(message, Phase::Joined)
                        else {
                            unreachable!()
                        };
                        served
                            .batcher
                            .handle_edit(VIEWER, edit, Protection::Respect, served.now)
                            .unwrap();
                    }
                    served.now += Duration::from_millis(67);
                    served.batcher.handle_timeout(served.now);
                    served.send(drop);
                }
                // A store would have the changed chunks encoded, so that is counted too.
                let save = served.batcher.poll_job().expect("a save is due");
                let JobKind::Save(updates) = save.kind() else { unreachable!() };
                for update in updates {
                    update
                        .changed
                        .iter()
                        .for_each(|index| _ = black_box(update.region.chunk(index)));
                }
                served.batcher.handle_completion(save.saved(), served.now);
            });
            kernels += time(|| {
                for chunk in pixels.iter().map(|(pos, _)| pos.chunk()) {
                    let region =
                        &regions[((chunk.region().y() + 4) * 8 + chunk.region().x() + 4) as usize];
                    black_box(region.chunk(chunk.index()).decode().encode(&mut buffer));
                }
            });
        }
        let each = [edits, kernels]
            .map(|total| total.as_secs_f64() * 1e9 / (rounds * 4 * TICK_EDITS) as f64);
        table.row(
            "pixel edit and announcement / decode and encode",
            world.name,
            each,
            "ns",
            Target::AtMost(3.0),
        );
    }
}
