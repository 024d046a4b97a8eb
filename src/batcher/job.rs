use std::sync::atomic::{AtomicU64, Ordering};

use crate::canvas::{LodTile, Region};
use crate::geometry::RegionPos;
use crate::store::{Loaded, RegionStore, RegionUpdate, StoreError, StoreErrorKind};

/// Unique in the process, so that no `Batcher` takes another's completion for its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct JobId(u64);

/// Work for a store. [`run`](Self::run) it, or look at its [`kind`](Self::kind), do the work in
/// any other way, and build the completion from the result.
#[derive(Debug)]
#[must_use = "a job that is never completed leaves viewers waiting, or edits unsaved"]
pub struct Job {
    pub(super) id: JobId,
    kind: JobKind,
}

/// What a [`Job`] asks for. A kind that is added later will only come to hosts that turn it on.
#[derive(Debug)]
#[non_exhaustive]
pub enum JobKind {
    /// As [`RegionStore::load_regions`]. Complete it with [`Job::regions_loaded`].
    LoadRegions(Vec<RegionPos>),
    /// As [`RegionStore::load_tiles`]. Complete it with [`Job::tiles_loaded`].
    LoadTiles(Vec<RegionPos>),
    /// As [`RegionStore::save`]. Complete it with [`Job::saved`].
    Save(Vec<RegionUpdate>),
}

/// A job's result, for [`Batcher::handle_completion`](super::Batcher::handle_completion).
#[derive(Debug)]
#[must_use = "the Batcher waits for it"]
pub struct Completion {
    pub(super) id: JobId,
    pub(super) outcome: JobResult,
    /// Whether the store is known to keep history.
    pub(super) has_history: bool,
}

#[derive(Debug)]
pub(super) enum JobResult {
    Regions(Vec<Loaded<Region>>),
    Tiles(Vec<Loaded<LodTile>>),
    Saved(Result<(), StoreError>),
}

impl Job {
    pub(super) fn new(kind: JobKind) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self { id: JobId(NEXT.fetch_add(1, Ordering::Relaxed)), kind }
    }

    /// What it asks for.
    pub fn kind(&self) -> &JobKind {
        &self.kind
    }

    /// Does the work. This blocks for as long as the store does.
    pub fn run(self, store: &dyn RegionStore) -> Completion {
        self.run_by_ref(store)
    }

    pub(crate) fn run_by_ref(&self, store: &dyn RegionStore) -> Completion {
        let completion = self.complete(match &self.kind {
            JobKind::LoadRegions(positions) => JobResult::Regions(store.load_regions(positions)),
            JobKind::LoadTiles(positions) => JobResult::Tiles(store.load_tiles(positions)),
            JobKind::Save(updates) => JobResult::Saved(store.save(updates)),
        });
        // No region is edited before one has been loaded.
        Completion {
            has_history: matches!(self.kind, JobKind::LoadRegions(_)) && has_history(store),
            ..completion
        }
    }

    /// Completes a load of regions, with one result for each position, in order.
    pub fn regions_loaded(self, results: Vec<Loaded<Region>>) -> Completion {
        self.complete(JobResult::Regions(results))
    }

    /// Completes a load of tiles, with one result for each position, in order.
    pub fn tiles_loaded(self, results: Vec<Loaded<LodTile>>) -> Completion {
        self.complete(JobResult::Tiles(results))
    }

    /// Completes a save that is now durable.
    pub fn saved(self) -> Completion {
        self.complete(JobResult::Saved(Ok(())))
    }

    /// Completes a job of any kind that failed as a whole.
    pub fn failed(self, error: StoreError) -> Completion {
        Completion { id: self.id, outcome: self.failure(error), has_history: false }
    }

    fn failure(&self, error: StoreError) -> JobResult {
        match &self.kind {
            JobKind::LoadRegions(positions) => {
                JobResult::Regions(vec![Err(error); positions.len()])
            }
            JobKind::LoadTiles(positions) => JobResult::Tiles(vec![Err(error); positions.len()]),
            JobKind::Save(_) => JobResult::Saved(Err(error)),
        }
    }

    /// Results that do not answer the job become errors, so that they are never served or saved.
    fn complete(&self, outcome: JobResult) -> Completion {
        let fits = match (&self.kind, &outcome) {
            (JobKind::LoadRegions(positions), JobResult::Regions(results)) => {
                let misplaced = |(pos, result): (&_, &_)| matches!(result, &Ok(Some(ref region)) if Region::pos(region) != *pos);
                positions.len() == results.len() && !positions.iter().zip(results).any(misplaced)
            }
            (JobKind::LoadTiles(positions), JobResult::Tiles(results)) => {
                positions.len() == results.len()
            }
            (JobKind::Save(_), JobResult::Saved(_)) => true,
            _ => false,
        };
        let misfit = || {
            StoreError::new(
                StoreErrorKind::Invalid,
                "the results do not match the job in kind, number or order",
            )
        };
        let outcome = if fits { outcome } else { self.failure(misfit()) };
        Completion { id: self.id, outcome, has_history: false }
    }
}

#[cfg(feature = "history")]
fn has_history(store: &dyn RegionStore) -> bool {
    store.history().and_then(|history| history.is_on()).unwrap_or(false)
}

#[cfg(not(feature = "history"))]
fn has_history(_: &dyn RegionStore) -> bool {
    false
}
