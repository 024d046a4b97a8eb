//! Which regions and tiles to load next, and what to do with the results.

use std::collections::VecDeque;
use std::time::Instant;

use super::cache::Content;
use super::job::JobId;
use super::viewer::Viewer;
use super::wants::{Stage, Wants};
use super::{Batcher, CloseReason, Event, Job, JobKind, Map, backoff};
use crate::canvas::{LodTile, Region};
use crate::geometry::{ChunkMask, RegionPos};
use crate::hook::ViewerId;
use crate::store::{Loaded, StoreError, StoreErrorKind};

const REGIONS_PER_JOB: usize = 16;
const TILES_PER_JOB: usize = 1024;
const JOBS_PER_VIEWER: usize = 2;
const JOBS_PER_WORLD: usize = 8;
/// Loading further ahead of a viewer's socket than this many jobs would only churn the cache.
const JOBS_AHEAD: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Layer {
    Pixels,
    Tile,
}

struct Load {
    layer: Layer,
    positions: Vec<RegionPos>,
    /// Stays the same over retries.
    ticket: u64,
    /// The viewer whose turn it took.
    sponsor: Option<ViewerId>,
    failures: u32,
    failing_since: Option<Instant>,
}

#[derive(Default)]
pub(super) struct Loads {
    /// The ticket of the load that is to bring each thing. A result without it is out of date.
    tickets: Map<(Layer, RegionPos), u64>,
    next_ticket: u64,
    in_flight: Vec<(JobId, Load)>,
    backing_off: Vec<(Instant, Load)>,
    retries: VecDeque<Load>,
    /// Edits, retries and viewers take turns. This is whose turn it is.
    turn: usize,
    /// Whether something has loaded since the viewers last took all that they had room for.
    pub(super) unoffered: bool,
}

impl Loads {
    pub(super) fn deadline(&self) -> Option<Instant> {
        self.backing_off.iter().map(|&(at, _)| at).min()
    }

    pub(super) fn handle_timeout(&mut self, now: Instant) {
        self.retries
            .extend(self.backing_off.extract_if(.., |(at, _)| *at <= now).map(|(_, load)| load));
    }

    fn begin(&mut self, layer: Layer, sponsor: Option<ViewerId>) -> Load {
        self.next_ticket += 1;
        Load {
            layer,
            positions: Vec::new(),
            ticket: self.next_ticket,
            sponsor,
            failures: 0,
            failing_since: None,
        }
    }

    /// Adds `pos` to `load`, unless another load is bringing it.
    fn claim(&mut self, load: &mut Load, pos: RegionPos) {
        self.tickets.entry((load.layer, pos)).or_insert_with(|| {
            load.positions.push(pos);
            load.ticket
        });
    }

    /// Moves cold wants into `load` until it has `limit`, for as long as they `belong` there.
    fn fill(
        &mut self,
        load: &mut Load,
        wants: &mut Wants,
        limit: usize,
        belong: impl Fn(RegionPos) -> bool,
    ) {
        while load.positions.len() < limit
            && wants.ready_regions() < JOBS_AHEAD * limit
            && let Some((pos, _)) = wants.first(Stage::Cold).filter(|&(pos, _)| belong(pos))
        {
            wants.set_stage(pos, Stage::Loading);
            self.claim(load, pos);
        }
    }

    fn holds(&self, load: &Load, pos: RegionPos) -> bool {
        self.tickets.get(&(load.layer, pos)) == Some(&load.ticket)
    }
}

impl Batcher {
    pub(super) fn start_load(&mut self) -> Option<Job> {
        if self.loads.in_flight.len() >= JOBS_PER_WORLD
            || self.loads.unoffered && self.cache.is_over_budget()
        {
            return None;
        }
        let sources = [Self::load_for_host, Self::load_for_viewer, Self::load_again];
        let load = sources.iter().find_map(|_| {
            self.loads.turn = (self.loads.turn + 1) % sources.len();
            sources[self.loads.turn](self)
        })?;
        let (counter, kind): (_, fn(_) -> _) = match load.layer {
            Layer::Pixels => (&mut self.counters.region_loads, JobKind::LoadRegions),
            Layer::Tile => (&mut self.counters.tile_loads, JobKind::LoadTiles),
        };
        *counter += load.positions.len() as u64;
        let job = Job::new(kind(load.positions.clone()));
        self.loads.in_flight.push((job.id, load));
        Some(job)
    }

    /// For edits, and for the host's reads.
    fn load_for_host(&mut self) -> Option<Load> {
        let mut load = self.loads.begin(Layer::Pixels, None);
        while load.positions.len() < REGIONS_PER_JOB
            && let Some(pos) = self.queued.to_load.pop_front().or_else(|| self.reads.next_to_load())
        {
            self.loads.claim(&mut load, pos);
        }
        (!load.positions.is_empty()).then_some(load)
    }

    fn load_for_viewer(&mut self) -> Option<Load> {
        loop {
            let viewer = self.viewers.next_to_load()?;
            let (id, loads) = (viewer.id, &mut self.loads);
            let jobs = loads.in_flight.iter().filter(|(_, load)| load.sponsor == Some(id)).count();
            if !viewer.window.has_room() || jobs >= JOBS_PER_VIEWER {
                continue;
            }
            // A tile that a hook covers, or that edits wait to change, is made from the pixels.
            let needs_pixels = |pos| self.queued.awaits(pos) || self.hooks.covers(id, pos);
            let mut warmed = false;
            let load = loop {
                let cold_tiles = viewer.tiles.first(Stage::Cold);
                // A hook may have stopped covering a tile that was cached all along.
                if let Some((pos, _)) = cold_tiles
                    .filter(|&(pos, _)| !needs_pixels(pos) && self.cache.get(pos).is_some())
                {
                    warmed |= viewer.tiles.set_stage(pos, Stage::Ready);
                    continue;
                }
                let mut load = loads.begin(Layer::Tile, Some(id));
                loads.fill(&mut load, &mut viewer.tiles, TILES_PER_JOB, |pos| {
                    !needs_pixels(pos) && self.cache.get(pos).is_none()
                });
                if load.positions.is_empty() {
                    load.layer = Layer::Pixels;
                    loads.fill(&mut load, &mut viewer.tiles, REGIONS_PER_JOB, needs_pixels);
                    loads.fill(&mut load, &mut viewer.chunks, REGIONS_PER_JOB, |_| true);
                    loads.fill(&mut load, &mut viewer.stale, REGIONS_PER_JOB, |_| true);
                }
                if !load.positions.is_empty() || viewer.tiles.first(Stage::Cold) == cold_tiles {
                    break load;
                }
            };
            if warmed {
                self.viewers.wake(id);
            }
            if !load.positions.is_empty() {
                self.viewers.wake_to_load(id);
                return Some(load);
            }
        }
    }

    fn load_again(&mut self) -> Option<Load> {
        while let Some(mut load) = self.loads.retries.pop_front() {
            for pos in std::mem::take(&mut load.positions) {
                if !self.loads.holds(&load, pos) {
                    continue;
                }
                if self.queued.awaits(pos)
                    || self.reads.awaits(pos)
                    || self.viewers.iter().any(|viewer| awaits(viewer, load.layer, pos))
                {
                    load.positions.push(pos);
                } else {
                    self.loads.tickets.remove(&(load.layer, pos));
                }
            }
            if !load.positions.is_empty() {
                return Some(load);
            }
        }
        None
    }

    pub(super) fn regions_loaded(&mut self, id: JobId, results: Vec<Loaded<Region>>, now: Instant) {
        let background = self.background;
        self.loaded(id, results, now, |pos, region| {
            Content::Region(region.unwrap_or_else(|| Region::new(pos, background)))
        });
    }

    pub(super) fn tiles_loaded(&mut self, id: JobId, results: Vec<Loaded<LodTile>>, now: Instant) {
        let blank = LodTile::filled(self.background);
        self.loaded(id, results, now, |_, tile| {
            Content::Tile(Box::new(tile.unwrap_or_else(|| blank.clone())))
        });
    }

    fn loaded<T>(
        &mut self,
        id: JobId,
        results: Vec<Loaded<T>>,
        now: Instant,
        content: impl Fn(RegionPos, Option<T>) -> Content,
    ) {
        let Some((_, mut load)) = self.loads.in_flight.extract_if(.., |(job, _)| *job == id).next()
        else {
            return;
        };
        let layer = load.layer;
        let failing_for = now.saturating_duration_since(*load.failing_since.get_or_insert(now));
        let (mut arrived, mut failed) = (Vec::with_capacity(results.len()), Vec::new());
        for (pos, result) in std::mem::take(&mut load.positions).into_iter().zip(results) {
            if !self.loads.holds(&load, pos) {
                continue;
            }
            self.counters.load_failures += u64::from(result.is_err());
            match result {
                Ok(value) => {
                    // The region may be edited, saved and evicted before a load of its tile ends.
                    self.loads.tickets.remove(&(Layer::Tile, pos));
                    self.cache.insert(pos, content(pos, value));
                    arrived.push(pos);
                }
                Err(error)
                    if error.is_transient() && failing_for < self.config.load_retry_timeout =>
                {
                    load.positions.push(pos);
                    continue;
                }
                Err(error) => failed.push((pos, error)),
            }
            self.loads.tickets.remove(&(layer, pos));
        }
        self.loads.unoffered = true;
        self.viewers.wake_where(|viewer| {
            let Viewer { tiles, chunks, stale, .. } = viewer;
            let mut woken = load.sponsor == Some(viewer.id);
            let concerned = if layer == Layer::Tile { 1 } else { 3 };
            for wants in [tiles, chunks, stale].into_iter().take(concerned) {
                if wants.regions() > wants.ready_regions() {
                    arrived.iter().for_each(|&pos| woken |= wants.set_stage(pos, Stage::Ready));
                }
            }
            woken
        });
        if layer == Layer::Pixels {
            for pos in arrived {
                self.apply_queued(pos, now);
                self.answer_reads(pos, None);
            }
        }
        failed.into_iter().for_each(|(pos, error)| self.give_up(layer, pos, error));
        if !load.positions.is_empty() {
            (load.sponsor, load.failures) = (None, load.failures.saturating_add(1));
            self.loads.backing_off.push((now + backoff(load.failures), load));
        }
        if self.loads.tickets.is_empty() {
            self.loads.tickets.shrink_to(64);
        }
    }

    fn give_up(&mut self, layer: Layer, pos: RegionPos, error: StoreError) {
        self.events.push_back(Event::LoadFailed { region: pos, error: error.clone() });
        let pixels = layer == Layer::Pixels;
        let mut let_down = if pixels { self.queued.readers(pos) } else { Vec::new() };
        self.viewers.wake_where(|viewer| {
            if !awaits(viewer, layer, pos) {
                return false;
            }
            let mut lost = pixels && viewer.give_up_pixels(pos);
            // A tile may still be had from the other layer, unless the hooks decide otherwise.
            if viewer.tiles.set_stage(pos, Stage::Ready)
                && pixels == self.hooks.covers(viewer.id, pos)
            {
                viewer.tiles.remove(pos, ChunkMask::FULL);
                lost = true;
            }
            let_down.extend(lost.then_some(viewer.id));
            true
        });
        // Connecting again would not help with damage, so those viewers stay, with a hole.
        if error.kind() != StoreErrorKind::Damaged {
            self.close_viewers(CloseReason::LoadFailed, |viewer| let_down.contains(&viewer.id));
        }
        if pixels {
            self.fail_flushes_of(pos, &error);
            self.refuse_queued(pos);
            self.answer_reads(pos, Some(&error));
        }
        if error.kind() == StoreErrorKind::Fenced {
            self.halt(error);
        }
    }
}

fn awaits(viewer: &Viewer, layer: Layer, pos: RegionPos) -> bool {
    match layer {
        Layer::Pixels => viewer.all_wants().iter().any(|wants| !wants.mask(pos).is_empty()),
        Layer::Tile => !viewer.tiles.mask(pos).is_empty(),
    }
}
