//! Faults that similar servers have. Two more are tested on the host: a world that closes while a
//! viewer joins it, and a tile that is stale after a crash.

use chunkwire::batcher::JobKind;
use chunkwire::{Edit, Rgb};

use crate::rig::*;

#[test]
fn an_update_does_not_overtake_the_chunk_it_belongs_to() {
    let mut rig = Rig::plain();
    rig.ask(ANN, at(0, 0));
    rig.edit(ANN, Edit::SetPixel(at(0, 0).pixel(0), RED));
    rig.run_jobs();
    rig.advance(TICK);
    let [ann, _] = rig.settle();
    assert_eq!((ann.opcodes(), ann.colors()), (vec![0x02, 0x01], vec![Rgb::WHITE]));
}

#[test]
fn an_edit_that_lands_while_its_chunk_is_queued_is_in_the_answer() {
    let mut rig = Rig::plain();
    rig.ask(ANN, at(0, 0));
    rig.run_jobs();
    rig.edit(BOB, Edit::SetPixel(at(0, 0).pixel(0), RED));
    rig.advance(TICK);
    // Ann's client drops the 0x01, since it lacks the chunk.
    let [ann, _] = rig.settle();
    assert_eq!((ann.opcodes(), ann.colors()), (vec![0x01, 0x0B], vec![RED]));
}

#[test]
fn a_pixel_and_then_an_erase_do_not_arrive_reversed() {
    let mut rig = Rig::plain();
    rig.warm(at(0, 0));
    rig.edit(ANN, Edit::SetPixel(at(0, 0).pixel(0), RED));
    rig.edit(ANN, Edit::Erase(at(0, 0), BLUE));
    rig.edit(ANN, Edit::SetPixel(at(0, 0).pixel(0), RED));
    rig.edit(ANN, Edit::Protect(at(0, 0), true));
    rig.advance(TICK);
    rig.settle().iter().for_each(|inbox| assert_eq!(inbox.opcodes(), [0x01, 0x02, 0x01, 0x07]));
}

#[test]
fn an_empty_chunk_does_not_miss_later_updates() {
    let mut rig = Rig::new(no_cache());
    rig.warm(at(-9, -9));
    assert_eq!(rig.batcher.snapshot(at(-9, -9)), None, "the region should be gone");
    rig.edit(BOB, Edit::SetPixel(at(-9, -9).pixel(7), RED));
    rig.run_jobs();
    rig.advance(TICK);
    let [ann, _] = rig.settle();
    assert_eq!(
        ann.pixels().iter().map(|pixel| (pixel.player, pixel.pos, pixel.color)).collect::<Vec<_>>(),
        [(2, at(-9, -9).pixel(7), RED)]
    );
}

#[test]
fn a_region_is_not_evicted_while_dirty_or_while_being_saved() {
    let mut rig = Rig::new(no_cache());
    let cached = |rig: &mut Rig| {
        rig.send(&[ANN, BOB]);
        rig.batcher.snapshot(at(0, 0)).map(|chunk| chunk.pixel(0))
    };
    rig.edit(ANN, Edit::Erase(at(0, 0), RED));
    rig.settle();
    assert_eq!(cached(&mut rig), Some(RED));
    rig.advance(SAVE_DELAY);
    let save = rig.job();
    assert_eq!(cached(&mut rig), Some(RED));
    rig.edit(ANN, Edit::Erase(at(0, 0), BLUE));
    rig.run(save);
    assert_eq!((cached(&mut rig), rig.stored(at(0, 0)).pixel(0)), (Some(BLUE), RED));
    rig.advance(SAVE_DELAY);
    rig.run_jobs();
    assert_eq!((cached(&mut rig), rig.stored(at(0, 0)).pixel(0)), (None, BLUE));
}

#[test]
fn an_old_completion_that_arrives_after_a_reload_is_ignored() {
    let mut rig = Rig::plain();
    rig.ask(ANN, at(0, 0));
    let old = rig.job().run(&rig.store);

    // The world is closed and opened again, and drawn in, while that load is still on its way.
    let mut rig = Rig::plain();
    rig.edit(ANN, Edit::Erase(at(0, 0), RED));
    rig.settle();
    rig.batcher.handle_completion(old, rig.now);
    rig.ask(BOB, at(0, 0));
    assert_eq!(rig.settle()[1].colors(), [RED]);
}

#[test]
fn a_tile_that_was_read_before_an_edit_is_not_served_after_it() {
    let mut rig = Rig::new(no_cache().window_bytes(1));
    rig.ask_tiles(BOB, at(0, 0).region());
    let load = rig.job();
    assert!(matches!(load.kind(), JobKind::LoadTiles(_)));
    let old = load.run(&rig.store);

    // Bob's window fills with the announcement. The region is saved and evicted meanwhile.
    rig.edit(ANN, Edit::Erase(at(0, 0), RED));
    rig.run_jobs();
    let [_, unread] = rig.send(&[ANN]);
    rig.advance(SAVE_DELAY);
    rig.run_jobs();
    rig.send(&[ANN]);
    assert_eq!(rig.batcher.snapshot(at(0, 0)), None);

    rig.batcher.handle_sent(BOB, unread.0[0].len(), rig.now);
    rig.batcher.handle_completion(old, rig.now);
    assert_eq!(rig.settle()[1].tiles()[0].1.get(0), RED);
}
