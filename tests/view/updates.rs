//! Announcements, before and after a chunk's answer.

use chunkwire::view::{Detail, ViewConfig};
use chunkwire::{Chunk, ChunkPos, Rgb};

use crate::model::{Link, area, average};

const RED: Rgb = Rgb([255, 0, 0]);

fn awaiting(detail: Detail) -> (Link, ChunkPos) {
    let mut link = Link::looking(ViewConfig::default(), area(-1, -1, 1, 1), detail);
    link.poll();
    (link, ChunkPos::new(-1, -1).unwrap())
}

#[test]
fn updates_and_chunks_that_nobody_asked_for_are_not_held() {
    let (mut link, pos) = awaiting(Detail::Chunks);
    link.draw(pos.pixel(3), RED);
    link.protect(pos, true);
    link.erase(ChunkPos::new(5, 5).unwrap(), RED);
    assert_eq!(link.loader.chunks().len(), 0);
    link.settle();
    assert_eq!(link.loader.chunk(pos), Some(&link.truth(pos)));
}

#[test]
fn an_answer_replaces_the_announcement_that_overtook_it() {
    let (mut link, pos) = awaiting(Detail::Chunks);
    link.send_chunk(&Chunk::filled(pos, RED), false);
    assert_eq!((link.loader.in_flight(), link.loader.pixel(pos.pixel(0))), (0, Some(RED)));
    let mut answer = Chunk::filled(pos, Rgb::WHITE);
    answer.set_protected(true);
    link.send_chunk(&answer, true);
    assert_eq!(link.loader.chunk(pos), Some(&answer));
    assert!(link.loader.is_complete() && link.poll().is_empty());
}

#[test]
fn an_announced_chunk_leaves_protection_as_it_was() {
    let (mut link, pos) = awaiting(Detail::Chunks);
    link.settle();
    link.protect(pos, true);
    link.send_chunk(&Chunk::filled(pos, RED), false);
    let held = link.loader.chunk(pos).unwrap();
    assert_eq!((held.is_protected(), held.pixel(9)), (true, RED));
}

#[test]
fn a_tile_follows_held_chunks_and_announced_ones() {
    let (mut link, pos) = awaiting(Detail::TilesThenChunks);
    link.settle();
    (0..100).for_each(|index| link.draw(pos.pixel(index), RED));
    link.erase(pos.region().chunk(0), RED);
    let tile = link.loader.tile(pos.region()).unwrap();
    assert_eq!((tile.get(pos.index()).0, tile.get(0)), (average(&link.truth(pos)), RED));
}
