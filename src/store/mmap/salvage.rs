//! Opens what is left of a damaged world, and notes what is missing from it.

use std::sync::Arc;

use super::directory::{Directory, LOG, SEGMENT};
use super::disk::At;
use super::format::Key;
use super::layer::{Layer, Source};
use super::log::{self, Log};
use super::manifest::Manifest;
use super::segment::{Segment, Summary};
use super::snapshot::Snapshot;
use super::world::World;
use crate::canvas::Rgb;
use crate::store::{StoreError, StoreErrorKind};

pub(super) struct Salvage {
    pub(super) snapshot: Snapshot,
    /// Faults of whole files.
    pub(super) damage: Vec<StoreError>,
    holes: Vec<Hole>,
    /// No file that a manifest named has had this number or a higher one.
    pub(super) next_id: u64,
}

/// Saves that are lost, without it being known which regions they changed.
struct Hole {
    keys: [Key; 2],
    age: Age,
}

/// Later saves are greater.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Age {
    Fold(u64),
    LogOffset(u64),
}

const ALL_KEYS: [Key; 2] = [Key::MIN, Key::MAX];

/// Moves damage to the list, and passes other errors on.
pub(super) fn note<T>(
    result: Result<T, StoreError>,
    damage: &mut Vec<StoreError>,
) -> Result<Option<T>, StoreError> {
    match result {
        Err(error) if error.kind() == StoreErrorKind::Damaged => {
            damage.push(error);
            Ok(None)
        }
        result => result.map(Some),
    }
}

impl Salvage {
    /// `fallback` is the background to assume if no file still tells it.
    pub(super) fn open(directory: &Directory, fallback: Rgb) -> Result<Self, StoreError> {
        let fresh = || Self {
            snapshot: Snapshot::empty(fallback),
            damage: Vec::new(),
            holes: Vec::new(),
            next_id: 1,
        };
        let mut salvage = fresh();
        let opened = World::at_one_moment(directory, |manifest| fresh().with(directory, manifest));
        match note(opened, &mut salvage.damage)? {
            Some(opened) => Ok(opened),
            None => {
                let manifest = salvage.guess_manifest(directory)?;
                salvage.with(directory, &manifest)
            }
        }
    }

    fn with(mut self, directory: &Directory, manifest: &Manifest) -> Result<Self, StoreError> {
        let Self { snapshot, damage, holes, next_id } = &mut self;
        let background = manifest.background;
        (snapshot.background, *next_id) = (background, manifest.next_id);
        for &summary in &manifest.segments {
            let Some(segment) = note(Segment::open(directory, summary), damage)? else {
                holes.push(Hole { keys: summary.keys, age: Age::Fold(summary.folds[1]) });
                continue;
            };
            let footer = Segment::footer(directory, summary.identity.id);
            note(expect(footer, (background, summary)).at(&segment.path), damage)?;
            snapshot.segments.push(Arc::new(segment));
        }
        let Some(identity) = manifest.log else { return Ok(self) };
        let mut gaps = Vec::new();
        let log = Log::open(directory, identity, manifest.log_bytes, false, |gap, end| {
            damage.push(gap);
            gaps.push(end);
            Ok(())
        });
        snapshot.log = note(log, damage)?;
        match &snapshot.log {
            Some(log) => {
                let header = Log::header(directory, identity.id);
                note(expect(header, (background, identity)).at(&log.file.path), damage)?;
            }
            None => gaps.push(u64::MAX),
        }
        holes.extend(gaps.into_iter().map(|end| Hole { keys: ALL_KEYS, age: Age::LogOffset(end) }));
        Ok(self)
    }

    /// Works out from the files' own headers and footers what the manifest said.
    fn guess_manifest(&mut self, directory: &Directory) -> Result<Manifest, StoreError> {
        let mut manifest = Manifest {
            background: self.snapshot.background,
            next_id: 1,
            log: None,
            log_bytes: log::HEADER_BYTES,
            segments: Vec::new(),
        };
        let files = directory.numbered_files()?;
        let ids = |wanted| files.iter().filter(move |file| file.1 == wanted).map(|file| file.0);
        let mut found = Vec::<Summary>::new();
        for id in ids(SEGMENT) {
            match note(Segment::footer(directory, id), &mut self.damage)? {
                Some((background, summary)) => {
                    manifest.background = background;
                    found.push(summary);
                }
                None => self.holes.push(Hole { keys: ALL_KEYS, age: Age::Fold(id) }),
            }
        }
        // A merge's inputs may not have been deleted yet. Its output covers their folds.
        found.sort_by_key(|summary| (summary.folds[0], !summary.folds[1], !summary.identity.id));
        found.dedup_by(|next, kept| next.folds[1] <= kept.folds[1]);
        manifest.segments = found;

        let header = ids(LOG).max().map(|id| note(Log::header(directory, id), &mut self.damage));
        match header.transpose()?.flatten() {
            Some((background, identity)) => {
                let is_folded = manifest.segments.iter().any(|kept| kept.folds[1] > identity.id);
                (manifest.background, manifest.log) =
                    (background, (!is_folded).then_some(identity));
            }
            None => self.holes.push(Hole { keys: ALL_KEYS, age: Age::LogOffset(u64::MAX) }),
        }
        Ok(manifest)
    }

    /// A region's surviving layers, newest first, down to the first that is whole. If saves may be
    /// missing among them, it also gives the number of layers that are newer than those saves.
    pub(super) fn layers(&self, key: Key) -> (Vec<Layer<'_>>, Option<usize>) {
        let (mut layers, unreadable) = self.all_layers(key);
        let whole = layers.iter().position(|layer| layer.whole);
        layers.truncate(whole.map_or(layers.len(), |whole| whole + 1));
        let age = |layer: &Layer<'_>| match layer.source {
            Source::Segment(segment) => Age::Fold(segment.summary.folds[1]),
            _ => Age::LogOffset(layer.spans[0].offset),
        };
        let holes = self.holes.iter().filter(|hole| hole.keys[0] <= key && key <= hole.keys[1]);
        let newer =
            holes.map(|hole| layers.iter().take_while(|layer| age(layer) > hole.age).count());
        let depth = newer.chain(unreadable).min();
        (layers, depth.filter(|&depth| whole.is_none_or(|whole| depth <= whole)))
    }

    /// A region's layers, hidden ones too, and how many came before the first unreadable index.
    pub(super) fn all_layers(&self, key: Key) -> (Vec<Layer<'_>>, Option<usize>) {
        let mut layers: Vec<_> = self.snapshot.log.iter().flat_map(|log| log.layers(key)).collect();
        let mut unreadable = None;
        for segment in self.snapshot.segments.iter().rev() {
            if segment.layers(key, &mut layers).is_err() {
                unreadable.get_or_insert(layers.len());
            }
        }
        (layers, unreadable)
    }

    /// The regions that can still be named, in key order.
    pub(super) fn keys(&self) -> Result<Vec<Key>, StoreError> {
        Ok(self.snapshot.list(|_| Ok(()))?.into_iter().map(Key::from).collect())
    }
}

fn expect<T: PartialEq>(found: Result<T, StoreError>, expected: T) -> Result<(), StoreError> {
    let is_ours = found? == expected;
    is_ours.then_some(()).ok_or_else(|| StoreError::damaged("the manifest describes another file"))
}
