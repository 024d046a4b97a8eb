//! One world's traffic: requests and edits in, size-capped messages and store jobs out.

mod announcements;
mod announcing;
mod applied;
mod audience;
mod budget;
mod cache;
mod config;
mod edit_queue;
mod edits;
mod event;
pub(crate) mod hooks;
mod job;
mod jobs;
mod journal;
mod loads;
mod nearby;
mod post;
mod push;
mod reads;
mod recording;
mod requests;
mod saves;
mod scheduler;
mod stamps;
mod stats;
mod tick;
mod transmit;
mod viewer;
mod viewers;

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

pub use applied::{AppliedEdit, Change};
pub use budget::CacheBudget;
pub use config::BatcherConfig;
pub use edit_queue::Protection;
pub use event::{CloseReason, Event, FlushId, ReadId, Refusal, RequestError};
pub use job::{Completion, Job, JobKind};
pub use stats::Stats;
pub use transmit::Transmit;

pub(crate) use config::LONGEST;

use crate::canvas::{Chunk, Rgb, WorldName};
use crate::geometry::ChunkPos;
use crate::hook::{SendHook, ViewerId};

/// Peers choose the keys, so the hash is seeded at random. Nothing may depend on its order.
type Map<K, V> = foldhash::HashMap<K, V>;

/// How often stalled viewers are looked for, and memory that nobody needs is given back.
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

/// A state machine that serves one world to its viewers. It opens no file or socket, starts no
/// thread and reads no clock.
///
/// Give it input with `add_viewer` and the `handle_*` methods, then poll until each returns `None`:
///
/// 1. [`poll_job`](Self::poll_job): run the job on any thread, and return its result to
///    [`handle_completion`](Self::handle_completion).
/// 2. [`poll_transmit`](Self::poll_transmit): send the message, and report it to
///    [`handle_sent`](Self::handle_sent) once the socket has taken it.
/// 3. [`poll_event`](Self::poll_event): act on it.
///
/// Polling for messages can make more jobs, so repeat that until nothing comes. Call
/// [`handle_timeout`](Self::handle_timeout) at [`poll_deadline`](Self::poll_deadline). Any other
/// order of calls is safe too: output waits until it is polled.
///
/// A host can also [`read`](Self::read) any region, hear of each edit with its author and the old
/// value ([`BatcherConfig::report_edits`]), and tell each viewer only of what is
/// [near it](BatcherConfig::nearby).
///
/// The [architecture guide](crate::guide::architecture) lists what it guarantees.
pub struct Batcher {
    config: BatcherConfig,
    background: Rgb,
    viewers: viewers::Viewers,
    cache: cache::Cache,
    loads: loads::Loads,
    scheduler: scheduler::Scheduler,
    queued: edit_queue::EditQueue,
    reads: reads::Reads,
    clock: applied::Clock,
    /// Set during a rollback.
    watch: Option<recording::Watch>,
    log: announcements::AnnouncementLog,
    tick: tick::Tick,
    audience: audience::Audience,
    stamps: stamps::Stamps,
    saves: saves::Saves,
    hooks: hooks::ChunkHooks,
    events: VecDeque<Event>,
    counters: Stats,
    sweep_at: Option<Instant>,
}

impl Batcher {
    /// A world with no viewers. `background` must be that of the world's store. Nothing else may
    /// change that store's pixels while the Batcher lives, since it saves from its cache.
    pub fn new(world: WorldName, background: Rgb, config: BatcherConfig) -> Self {
        Self {
            background,
            viewers: viewers::Viewers::default(),
            cache: cache::Cache::new(config.cache.clone()),
            loads: loads::Loads::new(config.regions_per_job),
            scheduler: scheduler::Scheduler::default(),
            queued: edit_queue::EditQueue::default(),
            reads: reads::Reads::default(),
            clock: applied::Clock::default(),
            watch: None,
            log: announcements::AnnouncementLog::default(),
            tick: tick::Tick::default(),
            audience: audience::Audience::default(),
            stamps: stamps::Stamps::default(),
            saves: saves::Saves::default(),
            hooks: hooks::ChunkHooks::new(world, background),
            events: VecDeque::new(),
            counters: Stats::default(),
            sweep_at: None,
            config,
        }
    }

    /// The world's name.
    pub fn world(&self) -> WorldName {
        self.hooks.world()
    }

    /// The colour of what nobody has drawn.
    pub fn background(&self) -> Rgb {
        self.background
    }

    /// Adds a hook, which runs after those added earlier. If it panics, that send is cancelled.
    pub fn add_hook(&mut self, hook: Arc<dyn SendHook<Chunk>>) {
        self.hooks.add(hook);
    }

    pub(crate) fn hooks(&self) -> &hooks::ChunkHooks {
        &self.hooks
    }

    /// Says what the wall clock shows at `now`, for the times of [applied edits](AppliedEdit). Call
    /// it again now and then, since the two clocks drift. Until the first call it is 1970.
    pub fn set_clock(&mut self, now: Instant, time: SystemTime) {
        self.clock.set(now, time);
    }

    /// Whether edits go to the host or to a history, with their authors and times.
    #[inline]
    pub(crate) fn reports_edits(&self) -> bool {
        self.config.report_edits || self.cache.has_journal()
    }

    /// Whether any edit has changed the world since this was made.
    pub(crate) fn has_changed(&self) -> bool {
        self.counters.edits > 0
    }

    /// Admits a viewer, who hears of every edit from now on, or of those [nearby](BatcherConfig::nearby).
    /// Does nothing if it is there already.
    pub fn add_viewer(&mut self, viewer: ViewerId) {
        self.viewers.add(viewer::Viewer::new(viewer, self.log.end(), &self.config));
    }

    /// Forgets a viewer and its requests. Its edits are still applied and saved.
    pub fn remove_viewer(&mut self, viewer: ViewerId) {
        self.viewers.remove(viewer);
        self.audience.remove(viewer);
        self.queued.unblock(viewer);
    }

    /// A copy of a chunk as it is now, if its region is cached. [`read`](Self::read) gets any.
    pub fn snapshot(&self, pos: ChunkPos) -> Option<Chunk> {
        Some(self.cache.region(pos.region())?.decode(pos.index()))
    }

    /// The next thing that the host should know.
    pub fn poll_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    /// When to call [`handle_timeout`](Self::handle_timeout) and poll again. Any call can change it.
    pub fn poll_deadline(&self) -> Option<Instant> {
        let deadlines =
            [self.tick.deadline(), self.saves.deadline(), self.loads.deadline(), self.sweep_at];
        deadlines.into_iter().flatten().min()
    }

    /// Does what is due at `now`. Calling it early does no harm.
    pub fn handle_timeout(&mut self, now: Instant) {
        if self.tick.strike(now) {
            self.announce_pixels();
        }
        self.saves.handle_timeout(now);
        self.loads.handle_timeout(now);
        if self.sweep_at.take_if(|at| *at <= now).is_some() {
            self.sweep(now);
        }
        self.trim_cache();
    }

    fn sweep(&mut self, now: Instant) {
        let timeout = self.config.stall_timeout;
        self.close_viewers(CloseReason::Stalled, |viewer| viewer.window().is_stalled(now, timeout));
        self.forget_announcements();
        // Another world may need this one to give back its part of a shared budget.
        if self.cache.bytes() > 0 || self.viewers.iter().any(|viewer| !viewer.window().is_empty()) {
            self.plan_sweep(now);
        }
    }

    #[inline]
    fn plan_sweep(&mut self, now: Instant) {
        self.sweep_at.get_or_insert_with(|| now + SWEEP_INTERVAL);
    }

    #[inline]
    fn trim_cache(&mut self) {
        if self.scheduler.may_evict(&self.viewers) {
            self.cache.trim();
        }
    }

    fn close_viewer(&mut self, viewer: ViewerId, reason: CloseReason) {
        self.remove_viewer(viewer);
        self.counters.slow_viewers_closed += u64::from(reason != CloseReason::LoadFailed);
        self.events.push_back(Event::Close { viewer, reason });
    }

    fn close_viewers(&mut self, reason: CloseReason, doomed: impl Fn(&viewer::Viewer) -> bool) {
        let ids: Vec<_> =
            self.viewers.iter().filter(|viewer| doomed(viewer)).map(|viewer| viewer.id()).collect();
        ids.into_iter().for_each(|viewer| self.close_viewer(viewer, reason));
    }

    /// Whether every accepted edit is durable, or was refused. If so, the world can be dropped.
    pub fn is_saved(&self) -> bool {
        self.queued.is_empty() && self.cache.unsaved_bytes() == 0
    }

    /// Counters and gauges, for monitoring.
    pub fn stats(&self) -> Stats {
        Stats {
            viewers: self.viewers.len() as u64,
            slow_viewers: self.viewers.iter().filter(|viewer| !viewer.window().has_room()).count()
                as u64,
            cache_bytes: self.cache.bytes() as u64,
            unsaved_edits: self.saves.unsaved_edits() + self.queued.len() as u64,
            ..self.counters.clone()
        }
    }
}

impl fmt::Debug for Batcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batcher")
            .field("world", &self.world())
            .field("stats", &self.stats())
            .finish_non_exhaustive()
    }
}

/// The pause before attempt number `failures + 1` at a load or save.
fn backoff(failures: u32) -> Duration {
    (Duration::from_millis(50) * (1 << failures.min(6))).min(Duration::from_secs(2))
}
