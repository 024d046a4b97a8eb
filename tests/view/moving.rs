//! A view that moves, under a memory limit.

use chunkwire::view::{Detail, ViewConfig};
use chunkwire::{ChunkPos, Rgb};

use crate::model::{Link, area};
use crate::support::data::runs;

#[test]
fn strips_of_a_large_area_pass_through_the_memory_of_one() {
    let mut link = Link::new(ViewConfig::default().max_memory_bytes(256 << 10));
    for row in -20..20 {
        let strip = area(-64, row * 2, 128, 2);
        link.loader.set_area(strip, Detail::Chunks).unwrap();
        assert_eq!(link.settle().len(), 256);
        assert_eq!(link.loader.chunks().len(), 256);
        assert!(strip.iter().all(|pos| link.loader.chunk(pos) == Some(&link.truth(pos))));
    }
}

#[test]
fn the_farthest_chunks_are_forgotten_first() {
    let mut link = Link::new(ViewConfig::default().max_memory_bytes(400 << 10));
    for x in [-1000, 30, 0, -30, 15] {
        link.loader.set_area(area(x, 0, 10, 10), Detail::Chunks).unwrap();
        link.settle();
    }
    let held = |x| area(x, 0, 10, 10).iter().filter_map(|pos| link.loader.chunk(pos)).count();
    assert_eq!([-1000, 30, 0, -30, 15].map(held), [0, 100, 100, 100, 100]);
}

#[test]
fn any_mix_of_moves_edits_and_answers_ends_with_the_servers_chunks() {
    for seed in 0..runs(60) {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (batching, capacity) = (rng.bool(), rng.usize(150..600));
        let config = ViewConfig::default()
            .batching(batching)
            .max_in_flight(rng.usize(1..300))
            .max_memory_bytes(capacity << 10);
        let mut view = area(0, 0, 1, 1);
        let mut link = Link::looking(config, view, Detail::Chunks);
        for _ in 0..1500 {
            let pos = ChunkPos::new(rng.i32(-20..20), rng.i32(-20..20)).unwrap();
            let color = Rgb([rng.u8(..), rng.u8(..), rng.u8(..)]);
            match rng.u8(..20) {
                0 => {
                    view = area(pos.x(), pos.y(), rng.u32(1..=12), rng.u32(1..=12));
                    let tiles = batching && rng.bool();
                    let detail = if tiles { Detail::TilesThenChunks } else { Detail::Chunks };
                    link.loader.set_area(view, detail).unwrap();
                }
                1..=3 => drop(link.poll()),
                4..=6 => link.erase(pos, color),
                7..=9 => link.protect(pos, rng.bool()),
                10..=14 => link.draw(pos.pixel(rng.u8(..)), color),
                _ => {
                    for _ in 0..link.unanswered.len().min(20) {
                        let asked = link.unanswered.swap_remove(rng.usize(..link.unanswered.len()));
                        link.answer(asked);
                    }
                }
            }
            assert!(link.loader.chunks().len() <= capacity, "seed {seed}");
            let whole = view.iter().all(|pos| link.loader.chunk(pos).is_some());
            assert!(whole || !link.loader.is_complete(), "seed {seed}");
        }
        link.settle();
        assert!(view.iter().all(|pos| link.loader.chunk(pos).is_some()), "seed {seed}");
        for chunk in link.loader.chunks() {
            assert_eq!(*chunk, link.truth(chunk.pos()), "seed {seed}");
        }
    }
}
