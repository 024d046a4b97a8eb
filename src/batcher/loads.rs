//! The loads that are under way or wait for another try, and which of them brings each thing.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::config::MAX_REGIONS_PER_JOB;
use super::job::JobId;
use super::{Job, JobKind, Map, backoff};
use crate::geometry::RegionPos;
use crate::hook::ViewerId;
use crate::store::{Loaded, StoreError};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum LoadKind {
    Pixels,
    Tile,
}

impl LoadKind {
    pub(super) fn most_per_job(self) -> usize {
        match self {
            Self::Pixels => MAX_REGIONS_PER_JOB,
            Self::Tile => 1024,
        }
    }
}

pub(super) struct Load {
    kind: LoadKind,
    positions: Vec<RegionPos>,
    limit: usize,
    /// Stays the same over retries.
    ticket: u64,
    /// The viewer whose turn it took.
    sponsor: Option<ViewerId>,
    failures: u32,
    failing_since: Option<Instant>,
}

impl Load {
    pub(super) fn kind(&self) -> LoadKind {
        self.kind
    }

    pub(super) fn len(&self) -> usize {
        self.positions.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.positions.is_empty()
    }

    pub(super) fn has_room(&self) -> bool {
        self.len() < self.limit
    }
}

/// What a load has come to. What is in neither list will be tried again, or is out of date.
pub(super) struct Landing<T> {
    pub(super) kind: LoadKind,
    pub(super) sponsor: Option<ViewerId>,
    pub(super) arrived: Vec<(RegionPos, Option<T>)>,
    pub(super) failed: Vec<(RegionPos, StoreError)>,
    /// All errors, those that will be tried again too.
    pub(super) errors: u64,
}

#[derive(Default)]
pub(super) struct Loads {
    regions_per_job: usize,
    /// The ticket of the load that is to bring each thing. A result without it is out of date.
    tickets: Map<(LoadKind, RegionPos), u64>,
    next_ticket: u64,
    in_flight: Vec<(JobId, Load)>,
    backing_off: Vec<(Instant, Load)>,
    retries: VecDeque<Load>,
}

impl Loads {
    pub(super) fn new(regions_per_job: usize) -> Self {
        Self { regions_per_job, ..Self::default() }
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.backing_off.iter().map(|&(at, _)| at).min()
    }

    pub(super) fn handle_timeout(&mut self, now: Instant) {
        self.retries
            .extend(self.backing_off.extract_if(.., |(at, _)| *at <= now).map(|(_, load)| load));
    }

    pub(super) fn jobs(&self) -> usize {
        self.in_flight.len()
    }

    pub(super) fn jobs_of(&self, sponsor: ViewerId) -> usize {
        self.in_flight.iter().filter(|(_, load)| load.sponsor == Some(sponsor)).count()
    }

    pub(super) fn begin(&mut self, kind: LoadKind, sponsor: Option<ViewerId>) -> Load {
        self.next_ticket += 1;
        let (positions, ticket) = (Vec::new(), self.next_ticket);
        let limit =
            if kind == LoadKind::Pixels { self.regions_per_job } else { kind.most_per_job() };
        Load { kind, positions, limit, ticket, sponsor, failures: 0, failing_since: None }
    }

    /// Adds `pos` to `load`, unless another load is bringing it.
    pub(super) fn claim(&mut self, load: &mut Load, pos: RegionPos) {
        self.tickets.entry((load.kind, pos)).or_insert_with(|| {
            load.positions.push(pos);
            load.ticket
        });
    }

    fn holds(&self, load: &Load, pos: RegionPos) -> bool {
        self.tickets.get(&(load.kind, pos)) == Some(&load.ticket)
    }

    /// A failed load whose time has come again, less what nobody `awaits` any more.
    pub(super) fn next_retry(
        &mut self,
        awaits: impl Fn(LoadKind, RegionPos) -> bool,
    ) -> Option<Load> {
        while let Some(mut load) = self.retries.pop_front() {
            for pos in std::mem::take(&mut load.positions) {
                match self.holds(&load, pos) {
                    true if awaits(load.kind, pos) => load.positions.push(pos),
                    true => _ = self.tickets.remove(&(load.kind, pos)),
                    false => {}
                }
            }
            if !load.is_empty() {
                return Some(load);
            }
        }
        None
    }

    pub(super) fn launch(&mut self, load: Load) -> Job {
        let job = Job::new(match load.kind {
            LoadKind::Pixels => JobKind::LoadRegions(load.positions.clone()),
            LoadKind::Tile => JobKind::LoadTiles(load.positions.clone()),
        });
        self.in_flight.push((job.id, load));
        job
    }

    /// Sorts a job's results. Faults that may pass are tried again until `patience` is spent.
    pub(super) fn land<T>(
        &mut self,
        id: JobId,
        results: Vec<Loaded<T>>,
        patience: Duration,
        now: Instant,
    ) -> Option<Landing<T>> {
        let (_, mut load) = self.in_flight.extract_if(.., |(job, _)| *job == id).next()?;
        let failing_for = now.saturating_duration_since(*load.failing_since.get_or_insert(now));
        let (kind, sponsor, arrived) = (load.kind, load.sponsor, Vec::with_capacity(results.len()));
        let mut landing = Landing { kind, sponsor, arrived, failed: Vec::new(), errors: 0 };
        for (pos, result) in std::mem::take(&mut load.positions).into_iter().zip(results) {
            if !self.holds(&load, pos) {
                continue;
            }
            landing.errors += u64::from(result.is_err());
            match result {
                Ok(value) => {
                    // The region may be edited, saved and evicted before a load of its tile ends.
                    self.tickets.remove(&(LoadKind::Tile, pos));
                    landing.arrived.push((pos, value));
                }
                Err(error) if error.is_transient() && failing_for < patience => {
                    load.positions.push(pos);
                    continue;
                }
                Err(error) => landing.failed.push((pos, error)),
            }
            self.tickets.remove(&(kind, pos));
        }
        if !load.is_empty() {
            (load.sponsor, load.failures) = (None, load.failures.saturating_add(1));
            self.backing_off.push((now + backoff(load.failures), load));
        }
        if self.tickets.is_empty() {
            self.tickets.shrink_to(64);
        }
        Some(landing)
    }
}
