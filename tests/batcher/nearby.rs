//! Worlds in which a viewer hears only of what is near it.

use chunkwire::batcher::BatcherConfig;
use chunkwire::{ChunkPos, ChunkRect, Edit, RegionPos, RegionRect, Rgb, ViewerId};

use crate::rig::*;

fn rig(config: BatcherConfig) -> Rig {
    Rig::new(config.nearby(true))
}

fn region(x: i32, y: i32) -> RegionPos {
    RegionPos::new(x, y).unwrap()
}

impl Rig {
    /// Bob draws in each chunk. Returns the chunks of which Ann and he hear.
    fn heard_of(&mut self, chunks: &[ChunkPos], color: Rgb) -> [Vec<ChunkPos>; 2] {
        chunks.iter().for_each(|pos| self.edit(BOB, Edit::SetPixel(pos.pixel(0), color)));
        self.run_jobs();
        self.advance(TICK);
        self.settle().map(|inbox| {
            let mut heard: Vec<_> = inbox.pixels().iter().map(|pixel| pixel.pos.chunk()).collect();
            assert!(inbox.0.len() <= 1, "a tick is one message");
            heard.sort();
            heard
        })
    }

    /// Takes a viewer's cursor and its latest request there.
    fn go(&mut self, viewer: ViewerId, to: RegionPos) -> Inbox {
        self.batcher.set_cursor(viewer, to);
        self.ask_tiles(viewer, to);
        let [ann, _] = self.settle();
        ann
    }
}

#[test]
fn a_viewer_hears_of_its_own_edits_and_of_chunks_that_it_holds_within_sixteen_regions() {
    let mut rig = rig(BatcherConfig::default());
    let [near, edge, far] = [0, 16, 17].map(|x| at(16 * x, 0));
    [far, edge, near].into_iter().for_each(|pos| rig.warm(pos));
    let all = [near, at(1, 0), edge, far, at(-5, 90)];
    assert_eq!(rig.heard_of(&all, RED), [vec![near, edge, far], all.to_vec()]);
    rig.go(ANN, region(0, 0));
    assert_eq!(rig.heard_of(&all, BLUE)[0], [near, edge]);

    rig.edit(BOB, Edit::Erase(far, RED));
    rig.edit(BOB, Edit::Protect(edge, true));
    assert_eq!(rig.settle().map(|inbox| inbox.opcodes()), [vec![0x07], vec![0x02, 0x07]]);
}

#[test]
fn a_viewer_that_comes_back_is_sent_what_has_changed_and_nothing_else() {
    let mut rig = rig(BatcherConfig::default());
    rig.warm(square(20));
    rig.edit(BOB, Edit::Erase(at(5, 5), RED));
    rig.go(ANN, region(100, 0));
    assert_eq!(rig.heard_of(&[at(1, 1), at(19, 19), at(20, 19)], BLUE)[0], []);
    let back = rig.go(ANN, region(0, 0));
    assert_eq!(back.chunks(), [at(1, 1), at(19, 19)].map(|pos| rig.batcher.snapshot(pos).unwrap()));
    rig.go(ANN, region(100, 0));
    assert_eq!(rig.go(ANN, region(0, 0)).chunks(), []);
}

#[test]
fn a_pixel_that_waits_for_the_tick_as_a_viewer_leaves_is_not_lost() {
    let mut rig = rig(BatcherConfig::default());
    rig.warm(at(0, 0));
    rig.edit(BOB, Edit::SetPixel(at(0, 0).pixel(0), RED));
    rig.go(ANN, region(100, 0));
    rig.advance(TICK);
    assert_eq!(rig.go(ANN, region(0, 0)).colors(), [RED]);
}

#[test]
fn viewers_that_hold_many_regions_or_more_than_are_listed_still_hear_of_them() {
    for (limit, step) in [(3584, 1), (3584, 3), (3584, 40), (50, 1), (50, 40)] {
        let mut rig = rig(BatcherConfig::default().max_held_regions(limit));
        let grid = ChunkRect::new(-10, -10, 20, 20).unwrap();
        let held: Vec<_> =
            grid.iter().map(|pos| at(16 * step * pos.x(), 16 * step * pos.y())).collect();
        rig.batcher.handle_batch_request(ANN, held.iter().copied()).unwrap();
        rig.settle();
        assert_eq!(rig.heard_of(&held, RED)[0], held, "{limit} regions, {step} apart");

        rig.go(ANN, region(9000, 0));
        assert_eq!(rig.heard_of(&held, BLUE)[0], []);
        let back = rig.go(ANN, held[0].region()).chunks();
        assert!(back.iter().any(|chunk| chunk.pos() == held[0] && chunk.pixel(0) == BLUE));
    }
}

#[test]
fn a_viewer_that_holds_more_than_is_listed_may_still_ask_widely() {
    let mut rig = rig(BatcherConfig::default().max_held_regions(50));
    rig.go(ANN, region(0, 0));
    let held: Vec<_> = (0..200).map(|x| at(80 * x, 0)).collect();
    held.iter().for_each(|&pos| rig.warm(pos));
    rig.go(ANN, region(0, 9000));
    assert_eq!(rig.heard_of(&held, BLUE)[0], []);

    let corners = [at(-90_000, -90_000), at(0, 16)];
    rig.batcher.handle_batch_request(ANN, corners).unwrap();
    let [inbox, _] = rig.settle();
    let sent = |inbox: &Inbox, pos| {
        inbox.chunks().iter().rfind(|chunk| chunk.pos() == pos).map(|chunk| chunk.pixel(0))
    };
    assert_eq!(corners.map(|pos| sent(&inbox, pos)), [Some(Rgb::WHITE); 2]);
    assert_eq!([held[3], held[4]].map(|pos| sent(&inbox, pos)), [Some(BLUE), None]);

    rig.ask_tiles(ANN, RegionRect::new(0, 0, 1024, 1).unwrap());
    let [inbox, _] = rig.settle();
    assert_eq!(inbox.tiles().len(), 1024);
    assert!(held[4..].iter().all(|&pos| sent(&inbox, pos) == Some(BLUE)));
    assert!(rig.events().is_empty());
}

/// The first pixel of a chunk, for a client that applies all that it is sent.
fn first_pixel(inbox: Inbox, pos: ChunkPos) -> Option<Rgb> {
    inbox.0.into_iter().fold(None, |color, message| {
        let one = Inbox(vec![message]);
        let chunk = one.chunks().into_iter().find(|chunk| chunk.pos() == pos);
        let pixel = one.pixels().into_iter().find(|pixel| pixel.pos == pos.pixel(0));
        chunk.map(|chunk| chunk.pixel(0)).or(pixel.map(|pixel| pixel.color)).or(color)
    })
}

#[test]
fn a_slow_viewer_is_not_left_with_a_pixel_that_was_drawn_over_out_of_its_sight() {
    for is_held in [true, false] {
        let mut rig = rig(BatcherConfig::default().max_message_bytes(1 << 10))
            .with_noise(region(0, 0).into());
        let (busy, spot) = (at(0, 0), at(1, 0));
        rig.warm(if is_held { square(2) } else { square(1) });
        // Ann's queue has several messages' worth, and then her own pixel.
        for seed in 1..6 {
            rig.edit(BOB, Edit::Paste(busy, chunkwire::pattern::noise(busy, seed).pixels()));
        }
        rig.edit(ANN, Edit::SetPixel(spot.pixel(0), RED));
        rig.advance(TICK);
        rig.batcher.set_cursor(ANN, region(100, 0));
        rig.ask_tiles(ANN, region(100, 0));
        rig.edit(BOB, Edit::SetPixel(spot.pixel(0), BLUE));
        rig.advance(TICK);
        rig.batcher.set_cursor(ANN, region(0, 0));
        rig.ask(ANN, if is_held { at(2, 2) } else { spot });
        let [ann, _] = rig.settle();
        assert_eq!(first_pixel(ann, spot), Some(BLUE), "held: {is_held}");
    }
}
