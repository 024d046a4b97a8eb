//! The send event on the canvas. The simulation checks that nothing hidden leaks.

use std::sync::Arc;

use chunkwire::batcher::BatcherConfig;
use chunkwire::hook::{Route, SendEvent, SendHook};
use chunkwire::{Chunk, ChunkPos, ChunkRect, Edit, RegionPos, Rgb, ViewerId, pattern};
use parking_lot::Mutex;

use crate::rig::*;

/// Covers Ann, everywhere.
pub struct ForAnn<F>(pub F);

impl<F: Fn(&mut SendEvent<'_, Chunk>) + Send + Sync> SendHook<Chunk> for ForAnn<F> {
    fn covers(&self, viewer: ViewerId, _: RegionPos) -> bool {
        viewer == ANN
    }

    fn on_send(&self, event: &mut SendEvent<'_, Chunk>) {
        self.0(event);
    }
}

pub fn hook(rig: &mut Rig, on_send: impl Fn(&mut SendEvent<'_, Chunk>) + Send + Sync + 'static) {
    rig.batcher.add_hook(Arc::new(ForAnn(on_send)));
}

fn record(rig: &mut Rig) -> impl Fn() -> Vec<(ChunkPos, Route)> + use<> {
    let events = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&events);
    hook(rig, move |event| {
        assert_eq!((event.viewer(), event.world()), (ANN, "main"));
        log.lock().push((event.pos(), event.route()));
    });
    move || std::mem::take(&mut events.lock())
}

#[test]
fn the_event_fires_once_for_each_chunk_on_every_route() {
    let mut rig = Rig::plain().with_noise(square(48).regions());
    let events = record(&mut rig);
    let mut after = |act: &dyn Fn(&mut Rig)| {
        act(&mut rig);
        rig.settle();
        events()
    };
    assert_eq!(
        after(&|rig| rig.batcher.handle_chunk_request(ANN, at(1, 2)).unwrap()),
        [(at(1, 2), Route::Single)]
    );
    assert_eq!(
        after(&|rig| rig.batcher.resend(ANN, ChunkRect::WORLD)),
        [(at(1, 2), Route::Resent)]
    );
    assert_eq!(
        after(&|rig| rig.edit(BOB, Edit::Erase(at(3, 3), RED))),
        [(at(3, 3), Route::Resent)]
    );
    let push =
        |rig: &mut Rig| assert!(rig.batcher.send_chunk_update(ANN, &Chunk::filled(at(4, 4), RED)));
    assert_eq!(after(&push), [(at(4, 4), Route::Pushed)]);
    assert!(
        after(&|rig| rig.ask_tiles(ANN, at(0, 0).region()))
            .into_iter()
            .eq(square(16).iter().map(|pos| (pos, Route::Tile)))
    );
    assert_eq!(after(&|rig| rig.ask(BOB, square(48))), []);

    // This takes several messages, so some chunks do not fit in the one being built.
    let mut batched = after(&|rig| rig.ask(ANN, square(48)));
    batched.sort_by_key(|&(pos, _)| pos);
    assert!(batched.into_iter().eq(square(48).iter().map(|pos| (pos, Route::Batched))));
}

#[test]
fn a_hook_changes_neither_the_world_nor_what_another_viewer_gets() {
    let mut rig = Rig::plain();
    hook(&mut rig, |event| *event.snapshot_mut() = Chunk::filled(at(77, 77), RED));
    rig.ask(ANN, at(0, 0));
    rig.ask(BOB, at(0, 0));
    assert_eq!(
        rig.settle().map(|inbox| inbox.chunks()),
        [RED, Rgb::WHITE].map(|color| vec![Chunk::filled(at(0, 0), color)])
    );
    assert_eq!(rig.batcher.snapshot(at(0, 0)), Some(Chunk::filled(at(0, 0), Rgb::WHITE)));
    assert!(rig.batcher.is_saved());
}

#[test]
fn a_later_hook_sees_changes_and_cancels_and_can_undo_a_cancel() {
    let mut rig = Rig::plain().with_noise(square(1).regions());
    hook(&mut rig, |event| {
        event.snapshot_mut().set_pixel(0, RED);
        event.set_cancelled(true);
    });
    hook(&mut rig, |event| {
        assert!(event.is_cancelled() && event.snapshot().pixel(0) == RED);
        event.set_cancelled(event.pos().x() == 0);
    });
    rig.ask(ANN, ChunkRect::new(0, 0, 2, 1).unwrap());
    let mut shown = rig.stored(at(1, 0));
    shown.set_pixel(0, RED);
    assert_eq!(rig.settle()[0].chunks(), [Chunk::filled(at(0, 0), Rgb::WHITE), shown]);
}

#[test]
fn a_hooked_viewers_pixel_is_confirmed_only_if_it_is_visible() {
    let mut rig = Rig::plain();
    hook(&mut rig, |event| event.snapshot_mut().set_pixel(0, Rgb::WHITE));
    rig.warm(at(0, 0));
    for (author, index) in [(ANN, 0), (ANN, 1), (BOB, 2)] {
        rig.edit(author, Edit::SetPixel(at(0, 0).pixel(index), RED));
    }
    rig.advance(TICK);
    let [ann, bob] = rig.settle();
    assert_eq!([0, 1, 2].map(|index| ann.chunks()[0].pixel(index)), [Rgb::WHITE, RED, RED]);
    assert!(ann.pixels().iter().map(|pixel| pixel.pos.index()).eq([1]));
    assert_eq!((bob.opcodes(), bob.pixels().len()), (vec![0x01], 3));
}

#[test]
fn a_resend_covers_what_the_viewer_has_had_however_large_the_area() {
    let mut rig = Rig::plain();
    rig.warm(square(300));
    rig.ask_tiles(ANN, at(-99, 0).region());
    rig.settle();
    rig.batcher.resend(ANN, ChunkRect::new(-1_000_000, 1, 2_000_000, 1_000_000).unwrap());
    let [ann, bob] = rig.settle();
    assert_eq!((ann.chunks().len(), ann.tiles().len(), bob.0.len()), (300 * 299, 1, 0));
    assert!(
        rig.events().is_empty(),
        "marks that the host asks for must not count against the viewer"
    );
}

#[test]
fn a_resend_covers_a_chunk_that_was_only_announced() {
    let mut rig = Rig::plain();
    hook(&mut rig, |_| {});
    rig.edit(ANN, Edit::Erase(at(0, 0), RED));
    rig.settle();
    rig.batcher.resend(BOB, ChunkRect::WORLD);
    assert_eq!(rig.settle()[1].opcodes(), [0x02, 0x07]);
}

#[test]
fn a_batch_stays_under_its_cap_when_a_hook_enlarges_a_region_before_one_that_it_leaves_alone() {
    struct NoiseAtOrigin;
    impl SendHook<Chunk> for NoiseAtOrigin {
        fn covers(&self, _: ViewerId, region: RegionPos) -> bool {
            region == RegionPos::default()
        }

        fn on_send(&self, event: &mut SendEvent<'_, Chunk>) {
            *event.snapshot_mut() = pattern::noise(event.pos(), 0);
        }
    }

    // All 31 chunks would fit in one message while they are blank.
    let mut rig = Rig::new(BatcherConfig::default().max_message_bytes(1 << 10));
    rig.batcher.add_hook(Arc::new(NoiseAtOrigin));
    rig.ask(ANN, at(0, 0));
    rig.ask(ANN, ChunkRect::new(16, 0, 15, 2).unwrap());
    let [ann, _] = rig.settle();
    assert_eq!((ann.0.len(), ann.chunks().len()), (2, 31));
    assert!(ann.0.iter().all(|message| message.len() <= 1 << 10));
}
