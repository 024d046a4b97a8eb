//! Edits are kept until they are durable.

use std::time::Duration;

use chunkwire::batcher::{BatcherConfig, Event, Protection, Refusal, RequestError};
use chunkwire::store::{StoreError, StoreErrorKind};
use chunkwire::{Chunk, Edit, Rgb};

use crate::rig::*;

#[test]
fn a_queued_edit_survives_its_authors_leaving_and_a_flush_waits_for_it() {
    let mut rig = Rig::plain();
    rig.edit(ANN, Edit::Erase(at(0, 0), RED));
    rig.batcher.remove_viewer(ANN);
    let flush = rig.batcher.flush();
    let load = rig.job();
    rig.run(load);
    assert!(rig.events().is_empty() && !rig.batcher.is_saved());
    rig.run_jobs();
    assert!(matches!(rig.events()[..], [Event::Flushed { id, result: Ok(()), .. }] if id == flush));
    assert_eq!(rig.stored(at(0, 0)).pixel(0), RED);
}

#[test]
fn a_region_that_is_never_idle_is_still_saved() {
    let mut rig = Rig::plain();
    for step in 0..100 {
        rig.edit(ANN, Edit::SetPixel(at(0, 0).pixel(step), RED));
        rig.run_jobs();
        rig.advance(Duration::from_millis(10));
        rig.run_jobs();
        assert!(step < 25 || rig.stored(at(0, 0)).pixel(step - 25) == RED);
    }
    assert_eq!(rig.batcher.stats().saves, 4);
}

#[test]
fn on_a_full_disk_edits_are_kept_then_refused_and_reads_go_on() {
    let mut rig = Rig::new(BatcherConfig::default().max_unsaved_bytes(1));
    rig.edit(ANN, Edit::Erase(at(0, 0), RED));
    let load = rig.job();
    rig.run(load);
    let more = |rig: &mut Rig| {
        rig.batcher.handle_edit(ANN, Edit::Erase(at(1, 0), BLUE), Protection::Override, rig.now)
    };
    assert_eq!(more(&mut rig), Err(RequestError::Busy));

    rig.fail_job(io_error());
    assert!(matches!(
        rig.events()[..],
        [Event::SavesFailing { .. }, Event::Resume { viewer: ANN, .. }]
    ));
    assert_eq!(more(&mut rig), Ok(()));
    assert!(matches!(rig.events()[..], [Event::EditRefused { reason: Refusal::SavesFailing, .. }]));
    rig.settle();
    rig.batcher.handle_batch_request(BOB, [at(0, 0), at(1, 0), at(99, 0)]).unwrap();
    assert_eq!(rig.settle()[1].colors(), [RED, Rgb::WHITE, Rgb::WHITE]);

    rig.advance(Duration::from_secs(2));
    rig.run_jobs();
    assert!(matches!(rig.events()[..], [Event::SavesResumed { .. }]));
    assert_eq!((rig.stored(at(0, 0)).pixel(0), more(&mut rig)), (RED, Ok(())));
}

#[test]
fn being_fenced_ends_the_retries_and_reports_what_was_not_saved() {
    let mut rig = Rig::plain();
    rig.edit(ANN, Edit::Erase(at(-1, 0), RED));
    rig.run_jobs();
    rig.batcher.flush();
    rig.fail_job(StoreError::new(StoreErrorKind::Fenced, "another writer"));
    rig.edit(ANN, Edit::Erase(at(-1, 0), BLUE));
    assert!(matches!(&rig.events()[..], [
        Event::Halted { unsaved, .. },
        Event::Flushed { result: Err(_), .. },
        Event::EditRefused { reason: Refusal::Halted, .. },
    ] if *unsaved == [at(-1, 0).region()]));
    rig.advance(Duration::from_secs(60));
    assert!(rig.batcher.poll_job().is_none());
}

#[test]
fn heavy_drawing_keeps_every_save_a_snapshot_and_the_cache_small() {
    let (mut rig, mut rng) = (Rig::plain(), fastrand::Rng::with_seed(3));
    let mut model: Vec<_> = square(16).iter().map(|pos| Chunk::filled(pos, Rgb::WHITE)).collect();
    rig.warm(at(0, 0));
    let mut draw = |rig: &mut Rig, model: &mut [Chunk]| {
        for _ in 0..rng.usize(1..600) {
            let (chunk, index, color) =
                (&mut model[rng.usize(..256)], rng.u8(..), Rgb([rng.u8(..2); 3]));
            chunk.set_pixel(index, color);
            rig.edit(ANN, Edit::SetPixel(chunk.pos().pixel(index), color));
        }
    };
    for _ in 0..30 {
        draw(&mut rig, &mut model);
        rig.batcher.flush();
        let (save, saved) = (rig.job(), model.clone());
        draw(&mut rig, &mut model);
        rig.run(save);
        assert!(square(16).iter().map(|pos| rig.stored(pos)).eq(saved));
        rig.ask(BOB, square(16));
        rig.ask_tiles(BOB, at(0, 0).region());
        let [_, bob] = rig.settle();
        let (mut chunks, tile) = (bob.chunks(), &bob.tiles()[0].1);
        chunks.sort_by_key(Chunk::pos);
        assert!(
            chunks == model
                && model.iter().all(|chunk| tile.get(chunk.pos().index()) == chunk.average())
        );
        assert!(rig.batcher.stats().cache_bytes < 2 * 256 * 784 + 4096);
    }
}
