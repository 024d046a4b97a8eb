//! Random viewers, edits and faults against a simple model, with all ten guarantees checked at
//! every step. Every other run is `nearby`. A failure prints its seed; `CHUNKWIRE_SEED=N` runs that one alone.

mod actions;
mod browser;
mod disk;
mod gaze;
mod model;
mod monitor;
mod outputs;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use chunkwire::batcher::{BatcherConfig, CacheBudget, FlushId};
use chunkwire::{Batcher, ChunkPos, ViewerId};
use fastrand::Rng;

use crate::support::data;
use actions::Action;
use browser::Browser;
use disk::Disk;
use model::{BACKGROUND, Fog, Model};
use monitor::Monitor;

const SAVE_DELAY: Duration = Duration::from_millis(250);

struct Limits {
    message: usize,
    window: usize,
    cache: usize,
    queued_edits: usize,
    nearby: bool,
}

struct Viewer {
    monitor: Monitor,
    browser: Browser,
    /// Messages that its socket has not taken yet.
    pipe: VecDeque<Bytes>,
    /// The call that was `Busy`, and whether it has been told to resume.
    held: Option<(Action, bool)>,
    slow: bool,
}

impl Viewer {
    fn has_room(&self, limits: &Limits) -> bool {
        self.pipe.iter().map(Bytes::len).sum::<usize>() < limits.window
    }
}

struct Simulation {
    rng: Rng,
    now: Instant,
    limits: Limits,
    batcher: Batcher,
    model: Model,
    disk: Disk,
    fog: Arc<Fog>,
    viewers: BTreeMap<ViewerId, Viewer>,
    last_id: u32,
    /// Each flush, with the serial of the last edit before it.
    flushes: Vec<(FlushId, u32)>,
    /// How often each interesting thing has happened.
    coverage: BTreeMap<&'static str, u64>,
}

impl Simulation {
    fn new(seed: u64, coverage: BTreeMap<&'static str, u64>) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut pick = |choices: &[usize]| choices[rng.usize(..choices.len())];
        let limits = Limits {
            message: pick(&[1 << 10, 3 << 10, 512 << 10]),
            window: pick(&[1, 2 << 10, 16 << 10]),
            cache: pick(&[0, 30 << 10, 1 << 20]),
            queued_edits: pick(&[1, 4, 256]),
            nearby: seed % 2 == 1,
        };
        let config = BatcherConfig::default()
            .max_message_bytes(limits.message)
            .window_bytes(limits.window)
            .cache(CacheBudget::new(limits.cache))
            .max_queued_edits(limits.queued_edits)
            .max_wanted_regions(pick(&[1, 4, 4096]))
            .nearby(limits.nearby)
            .regions_per_job([16, 16, 8, 2, 1][seed as usize % 5])
            .max_held_regions(if seed % 16 < 2 { 3 } else { 3584 })
            .max_queued_bytes(pick(&[1, 1 << 20]))
            .max_stale_chunks(pick(&[6, 65_536, 65_536]))
            .max_log_bytes(pick(&[0, 3 << 10, 1 << 20]))
            .max_unsaved_bytes(pick(&[1, 40 << 10, 1 << 20]))
            .save_delay(SAVE_DELAY)
            .load_retry_timeout(Duration::from_millis(pick(&[300, 30_000]) as u64))
            .stall_timeout(Duration::from_millis(pick(&[300, 30_000, 30_000]) as u64));
        let mut batcher = Batcher::new("main".parse().unwrap(), BACKGROUND, config);
        let fog = Arc::new(Fog::default());
        batcher.add_hook(fog.clone());
        let model = Model::new(seed);
        let disk = Disk::new(&model, &mut rng);
        let ((viewers, flushes), now) = (Default::default(), Instant::now());
        Self { rng, now, limits, batcher, model, disk, fog, viewers, last_id: 0, flushes, coverage }
    }

    fn count(&mut self, what: &'static str) {
        *self.coverage.entry(what).or_default() += 1;
    }

    fn step(&mut self) {
        let viewer = self.rng.choice(self.viewers.keys().copied());
        match (self.rng.u8(..100), viewer) {
            (0..2, _) | (_, None) => self.join(),
            (2..3, Some(viewer)) => self.leave(viewer),
            (3..4, Some(viewer)) => self.toggle_fog(viewer),
            (4..5, _) => self.flushes.push((self.batcher.flush(), self.model.serial)),
            (5..9, Some(viewer)) => {
                let row = self.rng.choice([-18, -17, -1, 15, 31, 47, 48, 900]).unwrap();
                self.point(viewer, row);
            }
            (9..45, Some(viewer)) => self.act(viewer),
            (45..60, Some(viewer)) => {
                let count =
                    if self.viewers[&viewer].slow { self.rng.usize(..2) } else { usize::MAX };
                self.deliver(viewer, count);
            }
            (60..68, _) => _ = self.poll_transmit(),
            (68..72, _) => _ = self.poll_job(),
            (72..84, _) => self.complete_job(),
            (84..90, _) => {
                let millis = self.rng.u64(..300);
                self.advance(Duration::from_millis(millis));
            }
            _ => self.drain(),
        }
        self.poll_events();
        self.check_kept();
    }

    /// Ends the faults and the traffic, lets everything finish, and checks where it has ended.
    fn settle(&mut self) {
        self.disk.heal();
        let mut quiet_since = self.now;
        for round in 0.. {
            // A viewer past its limit may get each region again, two messages a chunk, one a round.
            assert!(round < 10_000, "guarantee 1: it never settles");
            self.drain();
            let ids: Vec<_> = self.viewers.keys().copied().collect();
            let idle = self.disk.is_idle()
                && self.viewers.values().all(|viewer| {
                    viewer.pipe.is_empty() && !matches!(viewer.held, Some((_, true)))
                });
            for viewer in ids {
                self.deliver(viewer, usize::MAX);
                self.retry(viewer);
            }
            self.complete_job();
            self.poll_events();
            // Only deadlines that the Batcher itself names are kept, so a forgotten one shows.
            match self.batcher.poll_deadline() {
                _ if !idle => quiet_since = self.now,
                Some(at) if self.now < quiet_since + Duration::from_secs(5) => {
                    self.advance(at.saturating_duration_since(self.now))
                }
                _ => break,
            }
        }
        assert!(self.model.queued.is_empty(), "guarantee 7: edits are still queued");
        assert!(self.flushes.is_empty(), "guarantee 7: a flush never ended");
        if !self.disk.fenced {
            assert!(self.batcher.is_saved());
            self.disk.assert_holds(&self.model, u32::MAX);
        }
        for (&id, viewer) in &self.viewers {
            assert!(viewer.held.is_none(), "guarantee 9: viewer {id} was never told to resume");
            viewer.monitor.assert_answered();
            let shown = |pos| self.fog.show(id, self.model.current(pos));
            let gaze = viewer.monitor.gaze.as_ref();
            let is_live = |pos: ChunkPos| gaze.is_none_or(|gaze| gaze.is_live(pos.region()));
            viewer.browser.assert_converged(is_live, shown);
        }
    }
}

#[test]
fn random_traffic_and_faults_keep_all_ten_guarantees() {
    struct Report(u64);
    impl Drop for Report {
        fn drop(&mut self) {
            if std::thread::panicking() {
                eprintln!("the simulation failed with seed {}", self.0);
            }
        }
    }

    let only = std::env::var("CHUNKWIRE_SEED").ok().map(|seed| seed.parse().unwrap());
    let mut coverage = BTreeMap::new();
    for seed in only.map_or(0..data::runs(2_000), |seed| seed..seed + 1) {
        let _report = Report(seed);
        let mut simulation = Simulation::new(seed, coverage);
        (0..400).for_each(|_| simulation.step());
        simulation.settle();
        if simulation.limits.nearby {
            // From the middle all is live, so whatever has been missed must now be made up for.
            let viewers: Vec<_> = simulation.viewers.keys().copied().collect();
            viewers.into_iter().for_each(|viewer| simulation.point(viewer, model::ROWS[1]));
            simulation.settle();
        }
        coverage = simulation.coverage;
    }
    println!("{coverage:#?}");
    let needed = [
        "batch",
        "tiles",
        "busy request",
        "busy edit",
        "edit before own answer",
        "reload",
        "stalled",
        "too stale",
        "load given up",
        "damaged",
        "protected",
        "saves failing",
        "halted",
        "flushed",
        "flush failed",
        "fog",
        "return",
    ];
    for what in needed.iter().filter(|_| only.is_none()) {
        assert!(
            coverage.get(what).is_some_and(|&count| count >= 20),
            "the runs hardly reach: {what}"
        );
    }
}
