//! What travels together, and in what.

use chunkwire::{ChunkRect, Edit, RegionRect, pattern};

use crate::rig::*;

#[test]
fn a_view_arrives_whole_in_as_few_messages_as_the_cap_allows() {
    let mut rig = Rig::plain().with_noise(square(64).regions());
    let view = ChunkRect::new(3, 5, 59, 57).unwrap();
    for _cold_then_warm in 0..2 {
        rig.ask(ANN, view);
        let [ann, _] = rig.settle();
        assert_eq!(ann.opcodes(), vec![0x0B; (59 * 57usize).div_ceil((512 * 1024 - 3) / 784)]);
        let mut chunks = ann.chunks();
        chunks.sort_by_key(|chunk| chunk.pos());
        assert!(chunks.into_iter().eq(view.iter().map(|pos| pattern::noise(pos, 0))));
    }
}

#[test]
fn warm_chunks_do_not_wait_for_cold_ones() {
    let mut rig = Rig::plain();
    rig.warm(at(16, 0));
    rig.ask(ANN, ChunkRect::new(15, 0, 2, 1).unwrap());
    assert_eq!(rig.send(&[ANN])[0].chunks()[0].pos(), at(16, 0));
    assert_eq!(rig.settle()[0].chunks()[0].pos(), at(15, 0));
}

#[test]
fn a_viewer_that_sent_no_batch_gets_only_lone_chunks() {
    let mut rig = Rig::plain();
    square(20).iter().for_each(|pos| rig.batcher.handle_chunk_request(ANN, pos).unwrap());
    assert_eq!(rig.settle()[0].opcodes(), [0x02; 400]);
}

#[test]
fn regions_are_answered_in_the_order_asked() {
    let mut rig = Rig::plain();
    let asked = [at(500, 0), at(-500, 7), at(0, 0), at(128, 128), at(0, -900)];
    rig.batcher.handle_batch_request(ANN, asked).unwrap();
    assert!(rig.settle()[0].chunks().iter().map(|chunk| chunk.pos()).eq(asked));
}

#[test]
fn a_request_that_hops_between_distant_regions_names_each_once() {
    let mut rig = Rig::plain();
    let regions = [0, 8, -8].map(|x| at(16 * x, 0).region());
    let asked = (0..4).flat_map(|index| regions.map(|region| region.chunk(index)));
    rig.batcher.handle_batch_request(ANN, asked).unwrap();
    assert_eq!(rig.batcher.stats().cache_misses, 3);
    let expected = regions.into_iter().flat_map(|pos| (0..4).map(move |index| pos.chunk(index)));
    assert!(rig.settle()[0].chunks().iter().map(|chunk| chunk.pos()).eq(expected));
}

#[test]
fn tiles_fill_their_messages_and_load_no_region() {
    let mut rig = Rig::plain();
    rig.ask_tiles(ANN, RegionRect::new(-16, -16, 32, 32).unwrap());
    let [ann, _] = rig.settle();
    assert_eq!((ann.opcodes(), ann.tiles().len()), (vec![0x0C; 4], 1024));
    let stats = rig.batcher.stats();
    assert_eq!((stats.region_loads, stats.tile_loads), (0, 1024));
}

#[test]
fn a_tick_is_encoded_once_and_leaves_out_edits_that_change_nothing() {
    let mut rig = Rig::plain();
    rig.warm(at(0, 0));
    for index in [1, 2, 2, 1, 3] {
        rig.edit(ANN, Edit::SetPixel(at(0, 0).pixel(index), RED));
    }
    rig.edit(ANN, Edit::Protect(at(0, 0), false));
    rig.advance(TICK);
    let [ann, bob] = rig.settle();
    assert!(ann.pixels().iter().map(|pixel| pixel.pos.index()).eq([1, 2, 3]));
    assert_eq!((ann.0.len(), ann.0[0].as_ptr()), (1, bob.0[0].as_ptr()));
}

#[test]
fn a_flood_of_pixels_is_split_under_the_cap() {
    let mut rig = Rig::plain();
    rig.warm(square(17));
    square(17).pixels().iter().for_each(|pos| rig.edit(ANN, Edit::SetPixel(pos, RED)));
    rig.advance(TICK);
    let [_, bob] = rig.settle();
    assert_eq!(bob.opcodes(), [0x01; 3]);
    assert!(bob.pixels().iter().map(|pixel| pixel.pos).eq(square(17).pixels().iter()));
}
