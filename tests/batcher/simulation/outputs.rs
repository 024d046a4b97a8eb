//! Polling the Batcher, and checking what comes out.

use std::time::Duration;

use chunkwire::batcher::{CloseReason, Event, JobKind, Refusal};
use chunkwire::store::StoreErrorKind;
use chunkwire::{Batcher, ViewerId};

use super::{Limits, SAVE_DELAY, Simulation, Viewer, model};

const LONGEST_ENTRY: usize = 784;

fn awaits_warm_chunk(viewer: &Viewer, batcher: &Batcher) -> bool {
    viewer.monitor.awaited().any(|pos| batcher.snapshot(pos).is_some())
}

fn is_due(viewer: &Viewer, batcher: &Batcher, limits: &Limits) -> bool {
    viewer.has_room(limits) && awaits_warm_chunk(viewer, batcher)
}

impl Simulation {
    pub fn poll_transmit(&mut self) -> bool {
        let Some(transmit) = self.batcher.poll_transmit(self.now) else { return false };
        let (id, message) = (transmit.viewer, transmit.bytes);
        self.poll_events();
        let viewer = self.viewers.get_mut(&id).expect("a message for nobody");
        assert!(message.len() <= self.limits.message, "guarantee 3: {} bytes", message.len());
        assert!(viewer.has_room(&self.limits), "guarantee 9: a message for a full window");
        viewer.monitor.observe(&message, &self.model, &self.fog);
        viewer.monitor.passed_by.clear();
        if message[0] == 0x0B && message.len() + LONGEST_ENTRY <= self.limits.message {
            assert!(
                !awaits_warm_chunk(viewer, &self.batcher),
                "guarantee 2: a ready chunk was left out of a batch"
            );
        }
        viewer.pipe.push_back(message.clone());
        for (&other, viewer) in self.viewers.iter_mut().filter(|(other, _)| **other != id) {
            if is_due(viewer, &self.batcher, &self.limits) {
                assert!(
                    viewer.monitor.passed_by.insert(id),
                    "guarantee 10: {id} had two turns while {other} waited"
                );
            } else {
                viewer.monitor.passed_by.clear();
            }
        }
        self.count(match message[0] {
            0x0B => "batch",
            0x0C => "tiles",
            _ => "other message",
        });
        true
    }

    pub fn poll_job(&mut self) -> bool {
        let Some(job) = self.batcher.poll_job() else {
            let overdue = self.disk.dirty_since.is_some_and(|since| since + SAVE_DELAY < self.now);
            let excused = self.disk.is_saving() || self.disk.saves_failing || self.disk.fenced;
            assert!(!overdue || excused, "guarantee 7: a save is overdue");
            return false;
        };
        match job.kind() {
            JobKind::Save(_) => {
                assert!(
                    !self.disk.is_saving() && !self.disk.fenced,
                    "guarantee 7: a save too many"
                );
                self.disk.dirty_since = None;
            }
            JobKind::LoadRegions(positions) => {
                for &pos in positions {
                    let needless =
                        self.disk.is_loading(pos) || self.batcher.snapshot(pos.chunk(0)).is_some();
                    assert!(!needless, "guarantee 6: region {pos} is loaded twice");
                    if self.disk.ever_loaded.contains(&pos) {
                        self.count("reload");
                    }
                }
            }
            _ => {}
        }
        self.disk.start(job);
        true
    }

    pub fn complete_job(&mut self) {
        // A viewer whose region was evicted before its turn lines up anew when that has loaded.
        for viewer in self.viewers.values_mut() {
            if !is_due(viewer, &self.batcher, &self.limits) {
                viewer.monitor.passed_by.clear();
            }
        }
        let Some((completion, loaded)) = self.disk.finish(&mut self.rng) else { return };
        self.batcher.handle_completion(completion, self.now);
        let ops: Vec<_> =
            self.model.queued.extract_if(.., |op| loaded.contains(&op.chunk.region())).collect();
        let refused = ops.into_iter().filter(|&op| !self.apply(op)).count();
        self.disk.ever_loaded.extend(loaded);
        let events = std::iter::from_fn(|| self.batcher.poll_event()).collect();
        self.handle_events(events, refused);
    }

    pub fn poll_events(&mut self) {
        let events = std::iter::from_fn(|| self.batcher.poll_event()).collect();
        self.handle_events(events, 0);
    }

    /// `refused` is the number of edits that the model could not apply.
    pub fn handle_events(&mut self, events: Vec<Event>, mut refused: usize) {
        for event in events {
            match event {
                Event::Resume { viewer, .. } => {
                    self.viewers
                        .get_mut(&viewer)
                        .into_iter()
                        .flat_map(|viewer| &mut viewer.held)
                        .for_each(|(_, told)| *told = true);
                }
                Event::Close { viewer, reason, .. } => {
                    let gone = self.viewers.remove(&viewer).expect("closed twice");
                    assert!(
                        reason != CloseReason::Stalled || !gone.pipe.is_empty(),
                        "closed with nothing to send"
                    );
                    self.count(match reason {
                        CloseReason::Stalled => "stalled",
                        CloseReason::TooStale => "too stale",
                        _ => "load given up",
                    });
                }
                Event::EditRefused { viewer, chunk, reason: Refusal::LoadFailed, .. } => {
                    let place = self
                        .model
                        .queued
                        .iter()
                        .position(|op| (op.author, op.chunk) == (viewer, chunk));
                    self.model.queued.remove(place.expect("guarantee 8: the edit was not queued"));
                }
                Event::EditRefused { .. } => {
                    refused = refused.checked_sub(1).expect("a good edit was refused")
                }
                // After any other failure the viewers must be closed, or else answered after all.
                Event::LoadFailed { region, error, .. }
                    if error.kind() == StoreErrorKind::Damaged =>
                {
                    self.viewers
                        .values_mut()
                        .for_each(|viewer| viewer.monitor.region_failed(region));
                    self.count("damaged");
                }
                Event::Halted { unsaved, .. } => {
                    let reported = |pos: chunkwire::ChunkPos| {
                        unsaved.contains(&pos.region())
                            || self.disk.holds(&self.model, pos, u32::MAX)
                    };
                    assert!(
                        self.disk.fenced && model::chunks().all(reported),
                        "guarantee 7: a loss was not reported"
                    );
                    self.count("halted");
                }
                Event::Flushed { id, result, .. } => {
                    let (_, serial) = self
                        .flushes
                        .extract_if(.., |(flush, _)| *flush == id)
                        .next()
                        .expect("flushed twice");
                    if result.is_ok() {
                        assert!(
                            self.model.queued.iter().all(|op| op.serial > serial),
                            "guarantee 7: flushed too early"
                        );
                        self.disk.assert_holds(&self.model, serial);
                    }
                    self.count(if result.is_ok() { "flushed" } else { "flush failed" });
                }
                _ => {}
            }
        }
        assert_eq!(refused, 0, "a refusal had no event");
    }

    /// Lets a viewer's socket take up to `count` messages.
    pub fn deliver(&mut self, id: ViewerId, count: usize) {
        let Some(viewer) = self.viewers.get_mut(&id) else { return };
        for message in viewer.pipe.drain(..count.min(viewer.pipe.len())) {
            viewer.browser.receive(&message);
            self.batcher.handle_sent(id, message.len(), self.now);
        }
    }

    pub fn advance(&mut self, time: Duration) {
        self.now += time;
        if self.batcher.poll_deadline().is_some_and(|at| at <= self.now) {
            self.batcher.handle_timeout(self.now);
            self.poll_events();
        }
    }

    pub fn drain(&mut self) {
        while self.poll_transmit() || self.poll_job() {}
        self.poll_events();
        for (id, viewer) in &self.viewers {
            assert!(
                !is_due(viewer, &self.batcher, &self.limits),
                "guarantee 2: viewer {id} waits for a warm chunk"
            );
        }
        let stats = self.batcher.stats();
        let all_saved = stats.unsaved_edits == self.model.queued.len() as u64;
        assert!(
            !all_saved || stats.cache_bytes <= self.limits.cache as u64,
            "guarantee 9: the cache holds {}",
            stats.cache_bytes
        );
    }

    /// Every chunk is right where it is cached, and otherwise right in the store.
    pub fn check_kept(&self) {
        for pos in model::chunks() {
            match self.batcher.snapshot(pos) {
                Some(cached) => {
                    assert!(cached == *self.model.current(pos), "the cache is wrong about {pos}")
                }
                None => assert!(
                    self.disk.holds(&self.model, pos, u32::MAX),
                    "guarantee 7: {pos} was evicted unsaved"
                ),
            }
        }
    }
}
