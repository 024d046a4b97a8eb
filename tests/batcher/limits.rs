//! Everything that a peer can make grow has a limit.

use std::time::Duration;

use chunkwire::batcher::{
    BatcherConfig, CacheBudget, CloseReason, Event, Protection, RequestError,
};
use chunkwire::{Edit, RegionRect, ViewerId};

use crate::rig::*;

#[test]
fn the_largest_request_is_always_taken_and_the_next_waits_its_turn() {
    let mut rig = Rig::plain();
    let row = |y| (0..4095).map(move |x| at(16 * x, y));
    assert_eq!(rig.batcher.handle_batch_request(ANN, row(0)), Ok(()));
    assert_eq!(rig.batcher.handle_batch_request(ANN, row(16)), Err(RequestError::Busy));
    assert_eq!(rig.settle()[0].chunks().len(), 4095);
    assert!(matches!(rig.events()[..], [Event::Resume { viewer: ANN, .. }]));
    assert_eq!(rig.batcher.handle_batch_request(ANN, row(16)), Ok(()));
}

#[test]
fn impossible_requests_are_errors() {
    let mut rig = Rig::plain();
    assert_eq!(rig.batcher.handle_lod_request(ANN, RegionRect::WORLD), Err(RequestError::TooLarge));
    assert_eq!(
        rig.batcher.handle_chunk_request(ViewerId(9), at(0, 0)),
        Err(RequestError::UnknownViewer)
    );
}

#[test]
fn one_author_who_edits_everywhere_leaves_room_for_another() {
    let mut rig = Rig::plain();
    let mut erase = |author, x| {
        rig.batcher.handle_edit(
            author,
            Edit::Erase(at(16 * x, 0), RED),
            Protection::Override,
            rig.now,
        )
    };
    assert_eq!((0..1000).take_while(|&x| erase(ANN, x).is_ok()).count(), 64);
    assert_eq!(erase(BOB, -1), Ok(()));
}

#[test]
fn a_viewer_that_falls_out_of_the_log_gets_chunks_and_their_protection_again() {
    let mut rig = Rig::new(BatcherConfig::default().max_log_bytes(0));
    rig.warm(at(0, 0));
    rig.edit(ANN, Edit::SetPixel(at(0, 0).pixel(0), RED));
    rig.edit(ANN, Edit::Protect(at(0, 0), true));
    rig.ask(BOB, at(0, 0));
    let [ann, bob] = rig.settle();
    assert_eq!(
        (ann.opcodes(), ann.colors(), ann.pixels().len()),
        (vec![0x02, 0x07, 0x01], vec![RED], 1)
    );
    assert_eq!((bob.opcodes(), bob.0[1][9]), (vec![0x02, 0x07, 0x0B], 1));
}

#[test]
fn a_viewer_with_too_many_stale_marks_is_closed() {
    let mut rig =
        Rig::new(BatcherConfig::default().max_log_bytes(0).max_stale_chunks(10).window_bytes(1));
    rig.warm(square(4));
    for (count, pos) in square(4).iter().take(12).enumerate() {
        assert!(rig.events().is_empty(), "closed after {count} edits");
        rig.edit(ANN, Edit::Erase(pos, RED));
        rig.send(&[ANN]);
    }
    assert!(matches!(
        rig.events()[..],
        [Event::Close { viewer: BOB, reason: CloseReason::TooStale, .. }]
    ));
}

#[test]
fn a_window_that_creeps_is_kept_and_one_that_stands_for_thirty_seconds_is_closed() {
    let mut rig = Rig::plain();
    rig.ask(ANN, square(8));
    rig.ask(BOB, square(8));
    rig.run_jobs();
    rig.send(&[]);
    for second in 1..=100 {
        rig.batcher.handle_sent(ANN, 1, rig.now);
        rig.advance(Duration::from_secs(1));
        match rig.events()[..] {
            [Event::Close { viewer: BOB, reason: CloseReason::Stalled, .. }] => {
                assert_eq!(second, 30)
            }
            ref events => assert!(events.is_empty() && second != 30),
        }
    }
}

#[test]
fn worlds_share_a_budget_and_the_idle_hog_gives_way() {
    let config = BatcherConfig::default().cache(CacheBudget::new(4 << 20));
    let [mut hog, mut active] =
        [(); 2].map(|()| Rig::new(config.clone()).with_noise(square(80).regions()));
    hog.warm(square(80));
    assert!((3 << 20..=4 << 20).contains(&hog.batcher.stats().cache_bytes));
    active.warm(square(32));
    hog.advance(hog.batcher.poll_deadline().unwrap() - hog.now);
    assert!(hog.batcher.stats().cache_bytes + active.batcher.stats().cache_bytes <= 4 << 20);
    active.warm(square(32));
    assert_eq!(active.batcher.stats().region_loads, 4);
}
