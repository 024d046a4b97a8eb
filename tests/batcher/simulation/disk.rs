//! A store that answers late, out of order, or with errors, and writes only what it is told changed.

use std::collections::BTreeMap;
use std::time::Instant;

use chunkwire::batcher::{Completion, Job, JobKind};
use chunkwire::store::{Loaded, StoreError, StoreErrorKind};
use chunkwire::{Chunk, ChunkPos, Region, RegionPos};
use fastrand::Rng;

use super::model::{self, BACKGROUND, Model};

pub struct Disk {
    regions: BTreeMap<RegionPos, Region>,
    /// The model's chunks as `regions` has them. They are looked at after every step.
    decoded: BTreeMap<ChunkPos, Chunk>,
    /// Each job, with the regions as they were when it started.
    pub jobs: Vec<(Job, BTreeMap<RegionPos, Region>)>,
    damaged: Option<RegionPos>,
    /// In percent.
    load_faults: u8,
    save_faults: u8,
    may_fence: bool,
    pub fenced: bool,
    pub saves_failing: bool,
    /// When the oldest edit was applied that no save has taken.
    pub dirty_since: Option<Instant>,
    pub ever_loaded: Vec<RegionPos>,
}

impl Disk {
    pub fn new(model: &Model, rng: &mut Rng) -> Self {
        let mut regions = BTreeMap::new();
        for chunk in model::chunks()
            .map(|pos| model.current(pos))
            .filter(|chunk| chunk.pixel(0) != BACKGROUND)
        {
            let pos = chunk.pos().region();
            regions.entry(pos).or_insert_with(|| Region::new(pos, BACKGROUND)).set_chunk(chunk);
        }
        Self {
            regions,
            decoded: model::chunks().map(|pos| (pos, model.current(pos).clone())).collect(),
            jobs: Vec::new(),
            damaged: model::regions().nth(rng.usize(..30)),
            load_faults: rng.choice([0, 10, 60]).unwrap(),
            save_faults: rng.choice([0, 10, 80]).unwrap(),
            may_fence: rng.u8(..10) == 0,
            fenced: false,
            saves_failing: false,
            dirty_since: None,
            ever_loaded: Vec::new(),
        }
    }

    pub fn heal(&mut self) {
        (self.load_faults, self.save_faults, self.may_fence) = (0, 0, false);
    }

    pub fn is_idle(&self) -> bool {
        self.jobs.is_empty()
    }

    pub fn is_saving(&self) -> bool {
        self.jobs.iter().any(|(job, _)| matches!(job.kind(), JobKind::Save(_)))
    }

    pub fn is_loading(&self, pos: RegionPos) -> bool {
        self.jobs.iter().any(|(job, _)| matches!(job.kind(), JobKind::LoadRegions(positions) if positions.contains(&pos)))
    }

    pub fn start(&mut self, job: Job) {
        self.jobs.push((job, self.regions.clone()));
    }

    /// Ends a random job. Also returns the regions that it loaded.
    pub fn finish(&mut self, rng: &mut Rng) -> Option<(Completion, Vec<RegionPos>)> {
        let (job, then) = self.jobs.swap_remove(rng.choice(0..self.jobs.len())?);
        let mut load = |pos: &RegionPos| -> Loaded<Region> {
            match (Some(*pos) == self.damaged, rng.u8(..100) < self.load_faults) {
                (true, _) => Err(StoreError::new(StoreErrorKind::Damaged, "bad checksum")),
                (_, true) => Err(StoreError::new(StoreErrorKind::Io, "timed out")),
                _ => Ok(then.get(pos).cloned()),
            }
        };
        let completion = match job.kind() {
            JobKind::LoadRegions(positions) => {
                let results: Vec<_> = positions.iter().map(load).collect();
                let loaded = positions
                    .iter()
                    .zip(&results)
                    .filter_map(|(&pos, result)| result.is_ok().then_some(pos))
                    .collect();
                return Some((job.regions_loaded(results), loaded));
            }
            JobKind::LoadTiles(positions) => {
                let results = positions
                    .iter()
                    .map(|pos| Ok(load(pos)?.map(|region| region.tile())))
                    .collect();
                job.tiles_loaded(results)
            }
            JobKind::Save(_) if self.may_fence && rng.u8(..10) == 0 => {
                self.fenced = true;
                job.failed(StoreError::new(StoreErrorKind::Fenced, "another writer"))
            }
            JobKind::Save(updates) => {
                self.saves_failing = rng.u8(..100) < self.save_faults;
                // A save that reports failure may have happened all the same.
                for update in updates.iter().take(if self.saves_failing && rng.bool() {
                    0
                } else {
                    usize::MAX
                }) {
                    let pos = update.region.pos();
                    let stored =
                        self.regions.entry(pos).or_insert_with(|| Region::new(pos, BACKGROUND));
                    for index in update.changed.iter() {
                        let chunk = update.region.chunk(index).decode();
                        stored.set_chunk(&chunk);
                        self.decoded.insert(chunk.pos(), chunk);
                    }
                }
                if self.saves_failing {
                    job.failed(StoreError::new(StoreErrorKind::Io, "disk full"))
                } else {
                    job.saved()
                }
            }
            other => panic!("unknown job {other:?}"),
        };
        Some((completion, Vec::new()))
    }

    /// Whether it has every applied edit of a chunk, up to `serial`.
    pub fn holds(&self, model: &Model, pos: ChunkPos, serial: u32) -> bool {
        let (stored, history) = (&self.decoded[&pos], &model.history[&pos]);
        let needed = history.iter().rposition(|&(made_by, _)| made_by <= serial).unwrap();
        history[needed..].iter().any(|(_, version)| version == stored)
    }

    pub fn assert_holds(&self, model: &Model, serial: u32) {
        model::chunks().for_each(|pos| {
            assert!(self.holds(model, pos, serial), "guarantee 7: the store lacks an edit of {pos}")
        });
    }
}
