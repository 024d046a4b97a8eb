//! Opens what is left of a damaged world, and notes what is missing from it.

use std::sync::Arc;

use super::directory::{Directory, LOG, METADATA, PARTS, SEGMENT};
use super::disk::At;
use super::format::{Format, Key};
use super::layer::RegionLayer;
use super::log::{self, SaveLog};
use super::manifest::Manifest;
use super::metadata::{self, MetadataEntry};
use super::parts::{PartEntry, PartFile};
use super::segment::{Segment, Summary};
use super::snapshot::Snapshot;
use crate::canvas::Rgb;
use crate::store::error::note;
use crate::store::part::require_feature;
use crate::store::{Metadata, StoreError};

pub(super) struct Salvage {
    pub(super) snapshot: Snapshot,
    /// Faults of whole files.
    pub(super) damage: Vec<StoreError>,
    holes: Vec<Hole>,
    /// No file that a manifest named has had this number or a higher one.
    pub(super) next_id: u64,
    /// The last fold of each segment, lost ones too.
    pub(super) folds: Vec<(u64, u64)>,
    /// Whether the manifest is lost, and had to be guessed.
    pub(super) is_guessed: bool,
    pub(super) metadata: Remains,
}

/// What is left of a world's metadata.
pub(super) enum Remains {
    Sound(Metadata),
    /// There was some, which the manifest may still describe.
    Lost(Option<MetadataEntry>),
    /// No file tells whether there was any.
    Unknown,
}

/// One step in a region's past.
pub(super) struct Level<'a> {
    pub(super) age: Age,
    /// `None` for lost saves, which may have changed the region.
    pub(super) layer: Option<RegionLayer<'a>>,
}

/// Saves that are lost, without it being known which regions they changed.
struct Hole {
    keys: [Key; 2],
    age: Age,
}

/// Later saves are greater.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Age {
    Fold(u64),
    LogOffset(u64),
}

const ALL_KEYS: [Key; 2] = [Key::MIN, Key::MAX];

impl Salvage {
    /// `fallback` is the background to assume if no file still tells it.
    pub(super) fn open(directory: &Directory, fallback: Rgb) -> Result<Self, StoreError> {
        let fresh = || Self {
            snapshot: Snapshot::empty(fallback),
            damage: Vec::new(),
            holes: Vec::new(),
            next_id: 1,
            folds: Vec::new(),
            is_guessed: false,
            metadata: Remains::Sound(Metadata::default()),
        };
        let mut salvage = fresh();
        let opened =
            Manifest::at_one_moment(directory, |manifest| fresh().with(directory, manifest));
        match note(opened, &mut salvage.damage)? {
            Some(opened) => Ok(opened),
            None => {
                salvage.is_guessed = true;
                let manifest = salvage.guess_manifest(directory)?;
                salvage.with(directory, &manifest)
            }
        }
    }

    fn with(mut self, directory: &Directory, manifest: &Manifest) -> Result<Self, StoreError> {
        let Self { snapshot, damage, holes, next_id, folds, metadata, .. } = &mut self;
        if let Some(entry) = manifest.metadata {
            *metadata = note(entry.load(directory), damage)?
                .map_or(Remains::Lost(Some(entry)), Remains::Sound);
        }
        snapshot.parts.extend(manifest.parts.iter().map(|&entry| PartFile::open(directory, entry)));
        folds.extend(manifest.segments.iter().map(Summary::last_fold));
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
        let log = SaveLog::open(directory, identity, manifest.log_bytes, false, |gap, end| {
            damage.push(gap);
            gaps.push(end);
            Ok(())
        });
        snapshot.log = note(log, damage)?;
        match &snapshot.log {
            Some(log) => {
                let header = SaveLog::header(directory, identity.id);
                let header = header.map(|(background, (_, identity))| (background, identity));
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
            metadata: None,
            parts: Vec::new(),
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
                // It may be a merge of any folds up to its own number.
                None => self
                    .holes
                    .extend([0, id].map(|fold| Hole { keys: ALL_KEYS, age: Age::Fold(fold) })),
            }
        }
        // A merge's inputs may not have been deleted yet. Its output covers their folds.
        found.sort_by_key(|summary| (summary.folds[0], !summary.folds[1], !summary.identity.id));
        found.dedup_by(|next, kept| next.folds[1] <= kept.folds[1]);
        manifest.segments = found;

        let header =
            ids(LOG).max().map(|id| note(SaveLog::header(directory, id), &mut self.damage));
        let header = header.transpose()?.flatten();
        // A commit's log is written after its metadata, so a later file was never committed.
        let log_id = header.map_or(u64::MAX, |(_, (_, identity))| identity.id);
        let newest = ids(METADATA).filter(|&id| id < log_id).max();
        self.metadata = match (header.map(|(_, (format, _))| format), newest) {
            (Some(Format::Plain | Format::History), _) => Remains::Sound(Metadata::default()),
            (_, Some(id)) => note(metadata::read_file(directory, id), &mut self.damage)?
                .map_or(Remains::Lost(None), |(_, metadata)| Remains::Sound(metadata)),
            (Some(_), None) => {
                let error = StoreError::damaged("the world's metadata is missing");
                self.damage.push(error.with_place(directory.path.display()));
                Remains::Lost(None)
            }
            (None, None) => Remains::Unknown,
        };
        // The history's own head tells which of these it needs.
        if !matches!(header, Some((_, (Format::Plain | Format::Sections, _)))) {
            for &(id, extension) in files.iter().filter(|file| PARTS.contains(&file.1)) {
                require_feature().at(&directory.path)?;
                let (_, bytes) = directory.open_live(&directory.numbered(id, extension), false)?;
                manifest
                    .parts
                    .push(PartEntry { part: format!("{id}.{extension}").parse()?, bytes });
            }
        }
        match header {
            Some((background, (_, identity))) => {
                let is_folded = manifest.segments.iter().any(|kept| kept.folds[1] > identity.id);
                (manifest.background, manifest.log) =
                    (background, (!is_folded).then_some(identity));
            }
            None => self.holes.push(Hole { keys: ALL_KEYS, age: Age::LogOffset(u64::MAX) }),
        }
        Ok(manifest)
    }

    /// A region's surviving layers, hidden ones too, and the gaps among them, newest first.
    pub(super) fn levels(&self, key: Key) -> Vec<Level<'_>> {
        let logged = self.snapshot.log.iter().flat_map(|log| log.layers(key));
        let mut levels: Vec<_> = logged
            .map(|layer| Level { age: Age::LogOffset(layer.spans[0].offset), layer: Some(layer) })
            .collect();
        for segment in self.snapshot.segments.iter().rev() {
            let (age, mut layers) = (Age::Fold(segment.summary.folds[1]), Vec::new());
            let gap = segment.layers(key, &mut layers).is_err().then_some(None);
            levels
                .extend(layers.into_iter().map(Some).chain(gap).map(|layer| Level { age, layer }));
        }
        for hole in self.holes.iter().filter(|hole| hole.keys[0] <= key && key <= hole.keys[1]) {
            let newer = levels.iter().take_while(|level| level.age > hole.age).count();
            levels.insert(newer, Level { age: hole.age, layer: None });
        }
        levels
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
