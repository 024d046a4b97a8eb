//! Chunks that the host sends unasked.

use chunkwire::batcher::BatcherConfig;
use chunkwire::{Chunk, ChunkRect, Edit, Rgb, ViewerId, pattern};

use crate::rig::*;

fn noise(side: u32) -> Vec<Chunk> {
    square(side).iter().map(|pos| pattern::noise(pos, 5)).collect()
}

#[test]
fn a_push_stays_inside_the_range_and_lasts_until_the_chunk_is_next_sent() {
    let mut rig = Rig::plain();
    rig.warm(at(0, 0));
    rig.batcher.set_range(ANN, square(2));
    let mut preview = rig.batcher.snapshot(at(0, 0)).unwrap();
    preview.set_pixel(0, RED);
    assert!(rig.batcher.send_chunk_update(ANN, &preview));
    assert!(!rig.batcher.send_chunk_update(ANN, &Chunk::filled(at(2, 0), RED)));
    assert!(!rig.batcher.send_chunk_update(ViewerId(9), &preview));
    rig.ask(ANN, at(0, 0));
    assert_eq!(rig.settle().map(|inbox| inbox.colors()), [vec![RED, Rgb::WHITE], vec![]]);
}

#[test]
fn a_push_is_not_overwritten_by_earlier_edits() {
    let mut rig = Rig::plain();
    rig.warm(at(0, 0));
    rig.edit(BOB, Edit::Erase(at(0, 0), BLUE));
    rig.edit(BOB, Edit::SetPixel(at(0, 0).pixel(0), Rgb::WHITE));
    rig.batcher.send_chunk_update(ANN, &Chunk::filled(at(0, 0), RED));
    rig.advance(TICK);
    let [ann, _] = rig.settle();
    assert_eq!((ann.opcodes(), ann.colors()), (vec![0x02, 0x01, 0x02], vec![BLUE, RED]));
}

#[test]
fn a_bulk_takes_as_few_messages_as_each_client_allows() {
    let mut rig = Rig::plain();
    rig.warm(at(0, 0));
    let chunks = noise(40);
    assert_eq!(
        [ANN, BOB].map(|viewer| rig.batcher.send_bulk_chunk_update(viewer, &chunks)),
        [1600; 2]
    );
    let [ann, bob] = rig.settle();
    assert_eq!((ann.opcodes(), bob.opcodes()), (vec![0x0B; 3], vec![0x02; 1600]));
    assert!(ann.chunks() == chunks && bob.chunks() == chunks);
}

#[test]
fn the_world_wide_forms_filter_by_each_range_and_pass_the_hooks() {
    let mut rig = Rig::plain();
    crate::hooks::hook(&mut rig, |event| event.set_cancelled(true));
    rig.batcher.set_range(ANN, square(1));
    rig.batcher.set_range(BOB, ChunkRect::new(1, 0, 9, 9).unwrap());
    let chunks = noise(2);
    assert_eq!(rig.batcher.broadcast_bulk_chunk_update(&chunks), 2);
    assert_eq!(rig.batcher.broadcast_chunk_update(&chunks[2]), 0);
    assert_eq!(rig.batcher.broadcast_chunk_update(&chunks[1]), 1);
    let [ann, bob] = rig.settle();
    assert_eq!(ann.chunks(), [Chunk::filled(at(0, 0), Rgb::WHITE)]);
    assert_eq!(bob.chunks(), [1, 3, 1].map(|index| chunks[index].clone()));
}

#[test]
fn pushes_to_a_viewer_that_does_not_read_are_bounded() {
    let mut rig = Rig::new(BatcherConfig::default().max_queued_bytes(10_000));
    let chunk = pattern::noise(at(0, 0), 0);
    assert!(
        (10..=13)
            .contains(&(0..100).filter(|_| rig.batcher.send_chunk_update(ANN, &chunk)).count())
    );
}
