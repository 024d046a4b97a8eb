//! Loads: shared, fair, retried, and never mistaken for blank.

use std::time::Duration;

use chunkwire::batcher::{BatcherConfig, CloseReason, Event, Job, JobKind, Refusal};
use chunkwire::store::{StoreError, StoreErrorKind};
use chunkwire::{ChunkRect, Edit, Region, Rgb};

use crate::rig::*;

#[test]
fn any_number_of_viewers_cause_one_load() {
    let mut rig = Rig::plain();
    rig.ask(ANN, at(0, 0));
    let load = rig.job();
    rig.ask(BOB, at(1, 0));
    assert!(rig.batcher.poll_job().is_none());
    rig.run(load);
    assert_eq!(rig.settle().map(|inbox| inbox.chunks().len()), [1, 1]);
    assert_eq!(rig.batcher.stats().region_loads, 1);
}

#[test]
fn a_bot_that_sweeps_the_world_does_not_hold_up_a_person() {
    let mut rig = Rig::plain();
    rig.batcher.handle_batch_request(ANN, (1..4096).map(|x| at(16 * x, 0))).unwrap();
    let bots_jobs: Vec<_> = std::iter::from_fn(|| rig.batcher.poll_job()).collect();
    assert!(bots_jobs.len() <= 2);
    rig.ask(BOB, at(0, 0));
    let job = rig.job();
    assert!(
        matches!(job.kind(), JobKind::LoadRegions(positions) if *positions == [at(0, 0).region()])
    );
    rig.run(job);
    assert_eq!(rig.send(&[])[1].chunks().len(), 1);
}

#[test]
fn nothing_is_loaded_for_a_viewer_whose_window_is_full() {
    let mut rig = Rig::plain().with_noise(square(32).regions());
    rig.ask(ANN, square(32));
    rig.run_jobs();
    assert_eq!(rig.send(&[])[0].0.len(), 1);
    rig.ask(ANN, ChunkRect::new(900, 0, 60, 60).unwrap());
    assert!(rig.batcher.poll_job().is_none());
}

#[test]
fn a_failing_load_is_retried_for_thirty_seconds_and_then_closes_its_viewers() {
    let mut rig = Rig::plain();
    let start = rig.now;
    rig.ask(ANN, at(0, 0));
    rig.edit(BOB, Edit::Erase(at(1, 0), RED));
    let mut attempts = 0;
    let events = loop {
        if let Some(job) = rig.batcher.poll_job() {
            attempts += 1;
            rig.batcher.handle_completion(job.failed(io_error()), rig.now);
        }
        match rig.events() {
            events if events.is_empty() => {
                rig.advance(rig.batcher.poll_deadline().unwrap() - rig.now)
            }
            events => break events,
        }
    };
    assert!((30..33).contains(&(rig.now - start).as_secs()) && (10..30).contains(&attempts));
    assert!(matches!(
        events[..],
        [
            Event::LoadFailed { .. },
            Event::Close { viewer: ANN, reason: CloseReason::LoadFailed, .. },
            Event::EditRefused { viewer: BOB, reason: Refusal::LoadFailed, .. },
        ]
    ));
}

#[test]
fn a_damaged_region_is_reported_and_neither_served_nor_saved_over() {
    let mut rig = Rig::plain();
    rig.ask(ANN, at(0, 0));
    rig.edit(BOB, Edit::Erase(at(1, 0), RED));
    rig.fail_job(StoreError::new(StoreErrorKind::Damaged, "bad checksum"));
    assert!(matches!(
        rig.events()[..],
        [Event::LoadFailed { .. }, Event::EditRefused { reason: Refusal::LoadFailed, .. }]
    ));
    rig.advance(Duration::from_secs(60));
    assert!(rig.batcher.poll_job().is_none() && rig.batcher.poll_transmit(rig.now).is_none());
}

#[test]
fn results_that_do_not_match_their_job_are_never_served() {
    let elsewhere = Region::new(at(99, 99).region(), Rgb::WHITE);
    for results in [vec![], vec![Ok(None), Ok(None)], vec![Ok(Some(elsewhere))]] {
        let mut rig = Rig::plain();
        rig.ask(ANN, at(0, 0));
        let completion = rig.job().regions_loaded(results);
        rig.batcher.handle_completion(completion, rig.now);
        assert!(matches!(rig.events()[..], [Event::LoadFailed { .. }, Event::Close { .. }]));
        assert!(rig.batcher.poll_transmit(rig.now).is_none());
    }
}

#[test]
fn a_view_is_loaded_in_jobs_of_the_chosen_size() {
    for (chosen, sizes) in [(0, &[1, 1][..]), (8, &[8, 8]), (16, &[16]), (99, &[16])] {
        let mut rig = Rig::new(BatcherConfig::default().regions_per_job(chosen));
        rig.ask(ANN, ChunkRect::new(0, 0, 64, 64).unwrap());
        let jobs: Vec<_> = std::iter::from_fn(|| rig.batcher.poll_job()).collect();
        let size = |job: &Job| match job.kind() {
            JobKind::LoadRegions(regions) => regions.len(),
            other => panic!("{other:?}"),
        };
        assert_eq!(jobs.iter().map(size).collect::<Vec<_>>(), sizes);
        jobs.into_iter().for_each(|job| rig.run(job));
        assert_eq!(rig.settle()[0].chunks().len(), 4096);
    }
}
