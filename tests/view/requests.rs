//! What is asked for, in which order and in which messages.

use std::collections::HashSet;

use chunkwire::view::{Detail, ViewConfig, ViewError, ViewLoader};
use chunkwire::{ChunkPos, ChunkRect, PixelRect};

use crate::model::{Asked, Link, area, ground};

fn ring_of(asked: Asked, (x, y): (i32, i32)) -> u32 {
    let Asked::Chunk(pos) = asked else { panic!("{asked:?} is not a chunk") };
    pos.x().abs_diff(x).max(pos.y().abs_diff(y))
}

#[test]
fn chunks_are_asked_for_once_each_in_rings_from_the_middle() {
    for (view, middle) in [
        (area(-50, -40, 101, 81), (0, 0)),
        (area(-9, -700, 1, 601), (-9, -400)),
        (area(10, 10, 2, 4), (10, 11)),
        (area(ChunkPos::MAX - 2, ChunkPos::MIN, 3, 3), (ChunkPos::MAX - 1, ChunkPos::MIN + 1)),
    ] {
        let history = Link::looking(ViewConfig::default(), view, Detail::Chunks).settle();
        assert!(history.iter().map(|&(_, asked)| ring_of(asked, middle)).is_sorted());
        assert_eq!(history.len() as u64, view.area());
        let asked: HashSet<_> = history.iter().map(|&(_, asked)| asked).collect();
        assert_eq!(asked, view.iter().map(Asked::Chunk).collect());
    }
}

#[test]
fn the_window_fills_with_the_largest_batches_and_is_refilled_once_a_quarter_is_free() {
    let mut link = Link::looking(ViewConfig::default(), area(0, 0, 100, 100), Detail::Chunks);
    assert_eq!(link.poll().iter().map(Vec::len).collect::<Vec<_>>(), [4095]);
    link.unanswered.split_off(4095 - 700).into_iter().for_each(|asked| link.answer(asked));
    assert_eq!(link.loader.missing(), 10_000 - 700);
    assert!(link.poll().is_empty());
    link.unanswered.split_off(4095 - 1100).into_iter().for_each(|asked| link.answer(asked));
    assert_eq!(link.poll().iter().map(Vec::len).collect::<Vec<_>>(), [1101]);
}

#[test]
fn a_moved_view_is_asked_for_around_its_new_middle() {
    let config = ViewConfig::default().max_in_flight(100);
    let mut link = Link::looking(config, area(0, 0, 51, 51), Detail::Chunks);
    link.poll();
    link.loader.set_area(area(20, 0, 51, 51), Detail::Chunks).unwrap();
    let history = link.settle();
    assert!(history.iter().map(|&(_, asked)| ring_of(asked, (45, 25))).is_sorted());
    assert_eq!(history.len(), 51 * 51 - 100);
}

#[test]
fn tiles_come_before_any_chunk() {
    let view = area(-40, -40, 80, 80);
    let mut link = Link::looking(ViewConfig::default(), view, Detail::TilesThenChunks);
    let messages = link.poll();
    assert_eq!(messages[0], view.regions().iter().map(Asked::Tile).collect::<Vec<_>>());
    assert!(messages[1..].concat().iter().all(|asked| matches!(asked, Asked::Chunk(_))));
}

#[test]
fn tiles_are_asked_for_in_few_rectangles() {
    let mut link = Link::looking(ViewConfig::default(), area(0, 0, 512, 512), Detail::Tiles);
    assert_eq!(link.poll().iter().map(Vec::len).collect::<Vec<_>>(), [1024]);
    link.loader.set_area(area(-32, 16, 512, 512), Detail::Tiles).unwrap();
    let strips = link.poll();
    assert_eq!((strips.len(), strips.concat().len()), (2, 1024 - 30 * 31));

    let wide = area(-1600, -800, 3200, 1600);
    link.loader.set_area(wide, Detail::Tiles).unwrap();
    link.settle();
    assert_eq!(link.loader.chunks().len(), 0);
    for pos in wide.regions().iter() {
        assert_eq!(link.loader.tile(pos).unwrap().get(17), ground(pos.chunk(17)));
    }
}

#[test]
fn the_zoom_and_the_memory_limit_choose_the_detail() {
    let mut loader = ViewLoader::default();
    let screen = PixelRect::new(-800, -600, 1600, 1200).unwrap();
    assert_eq!(loader.set_view(screen, 16.0), Ok(Detail::Chunks));
    assert_eq!(loader.set_view(screen, 1.0), Ok(Detail::Chunks));
    assert_eq!(loader.set_view(screen, 0.5), Ok(Detail::TilesThenChunks));
    assert_eq!(loader.set_view(screen, 0.125), Ok(Detail::Tiles));
    let wall = PixelRect::new(0, 0, 25_600, 25_600).unwrap();
    assert_eq!(loader.set_view(wall, 0.5), Ok(Detail::Tiles));
    assert!(matches!(loader.set_view(PixelRect::WORLD, 0.5), Err(ViewError::TooLarge { .. })));
    assert!(loader.set_area(ChunkRect::WORLD, Detail::TilesThenChunks).is_err());
    assert_eq!(loader.missing(), 100 * 100, "a refused view leaves the old one");
}

#[test]
fn without_batching_there_are_only_single_requests() {
    let mut link = Link::new(ViewConfig::default().batching(false));
    let refusal = link.loader.set_area(area(0, 0, 1, 1), Detail::Tiles);
    assert_eq!(refusal, Err(ViewError::TilesNeedBatching));
    link.loader.set_view(PixelRect::new(-80, -80, 160, 160).unwrap(), 0.01).unwrap();
    let requests = std::iter::from_fn(|| link.loader.poll_request(link.now));
    assert_eq!(requests.map(|message| message.len()).collect::<Vec<_>>(), [8; 100]);
}

#[test]
fn a_limit_of_zero_in_flight_means_one() {
    let mut link = Link::new(ViewConfig::default().max_in_flight(0));
    link.loader.set_area(area(0, 0, 3, 3), Detail::Chunks).unwrap();
    assert_eq!(link.poll().concat().len(), 1);
}
