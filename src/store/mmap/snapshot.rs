//! A world at one moment. Loads work on a snapshot, so that no save or merge holds them up.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::directory::Directory;
use super::disk::At;
use super::format::Key;
use super::layer::{LayerHalf, RegionLayer};
use super::log::SaveLog;
use super::manifest::Manifest;
use super::metadata::MetadataFile;
use super::parts::{PartFile, clip};
use super::segment::Segment;
use crate::canvas::Rgb;
use crate::geometry::RegionPos;
use crate::store::part::Part;
use crate::store::{Loaded, StoreError};

/// How many regions of a scan are asked of the kernel at once.
pub(super) const SCAN_BATCH: usize = 64;
/// Mapped pages count as the process's memory, so they are released after this much has been read.
const RESIDENT_BYTES: usize = 24 << 20;

#[derive(Clone)]
pub(super) struct Snapshot {
    pub(super) background: Rgb,
    pub(super) log: Option<SaveLog>,
    /// Oldest first.
    pub(super) segments: Vec<Arc<Segment>>,
    pub(super) metadata: Option<Arc<MetadataFile>>,
    /// The files of its history.
    pub(super) parts: Vec<Arc<PartFile>>,
}

impl Snapshot {
    pub(super) fn empty(background: Rgb) -> Self {
        Self { background, log: None, segments: Vec::new(), metadata: None, parts: Vec::new() }
    }

    /// These segments alone.
    pub(super) fn of_segments(background: Rgb, segments: &[Arc<Segment>]) -> Self {
        Self { segments: segments.to_vec(), ..Self::empty(background) }
    }

    pub(super) fn open(
        directory: &Directory,
        manifest: &Manifest,
        writable: bool,
    ) -> Result<Self, StoreError> {
        let open = |&summary| Segment::open(directory, summary).map(Arc::new);
        let segments = manifest.segments.iter().map(open).collect::<Result<_, _>>()?;
        let log = manifest.log.map(|identity| {
            SaveLog::open(directory, identity, manifest.log_bytes, writable, |gap, _| Err(gap))
        });
        let metadata = manifest.metadata.map(|entry| MetadataFile::open(directory, entry).into());
        let parts = manifest.parts.iter().map(|&entry| PartFile::open(directory, entry)).collect();
        Ok(Self {
            background: manifest.background,
            log: log.transpose()?,
            segments,
            metadata,
            parts,
        })
    }

    fn check_lengths(&self) -> Result<(), StoreError> {
        self.segments.iter().try_for_each(|segment| segment.check_length())
    }

    /// Appends a region's layers, newest first, down to the first that is whole.
    #[inline]
    pub(super) fn layers<'a>(
        &'a self,
        key: Key,
        layers: &mut Vec<RegionLayer<'a>>,
    ) -> Result<(), StoreError> {
        for layer in self.log.iter().flat_map(|log| log.layers(key)) {
            layers.push(layer);
            if layer.whole {
                return Ok(());
            }
        }
        let start = layers.len();
        for segment in self.segments.iter().rev() {
            segment.layers(key, layers)?;
            if layers[start..].last().is_some_and(|layer| layer.whole) {
                break;
            }
        }
        Ok(())
    }

    /// Finds the regions' layers, and asks the kernel for all of their `halves`. It gives all the
    /// layers, and which of them are each region's.
    pub(super) fn find(
        &self,
        positions: &[RegionPos],
        halves: &[LayerHalf],
    ) -> (Vec<RegionLayer<'_>>, Vec<Result<Range<usize>, StoreError>>) {
        if let Err(error) = self.check_lengths() {
            return (Vec::new(), vec![Err(error); positions.len()]);
        }
        if self.segments.iter().map(|segment| segment.resident_bytes()).sum::<usize>()
            > RESIDENT_BYTES
        {
            self.segments.iter().for_each(|segment| segment.release());
        }
        let mut layers = Vec::with_capacity(positions.len());
        let found: Vec<_> = positions
            .iter()
            .map(|&pos| {
                let start = layers.len();
                self.layers(pos.into(), &mut layers).map(|()| start..layers.len())
            })
            .collect();
        for segment in &self.segments {
            halves.iter().for_each(|&half| segment.will_read(half, &layers));
        }
        (layers, found)
    }

    /// Gives the layers of each region that exists to `decode`, which reads their `halves`.
    pub(super) fn load<T>(
        &self,
        positions: &[RegionPos],
        halves: &[LayerHalf],
        mut decode: impl FnMut(RegionPos, &[RegionLayer<'_>]) -> Result<T, StoreError>,
    ) -> Vec<Loaded<T>> {
        let (layers, found) = self.find(positions, halves);
        let results = positions.iter().zip(found).map(|(&pos, found)| {
            match found {
                Ok(range) if range.is_empty() => Ok(None),
                Ok(range) => decode(pos, &layers[range]).map(Some),
                Err(error) => Err(error),
            }
            .map_err(|error| error.with_region(pos))
        });
        results.collect()
    }

    /// Gives `visit` every region, in key order, a batch at a time. `on_lost_key` is told of each
    /// place in an index where a region may be missing, and decides whether to go on.
    pub(super) fn scan(
        &self,
        mut on_lost_key: impl FnMut(&Segment) -> Result<(), StoreError>,
        mut visit: impl FnMut(&[RegionPos]) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        let mut logged = self.log.iter().flat_map(SaveLog::keys).peekable();
        let mut walks: Vec<_> = self.segments.iter().map(|segment| KeyWalk::new(segment)).collect();
        let (mut batch, mut last) = (Vec::new(), None);
        loop {
            if batch.is_empty() {
                self.check_lengths()?;
            }
            while logged.next_if(|&key| Some(key) <= last).is_some() {}
            for walk in &mut walks {
                walk.pass(last, &mut on_lost_key)?;
            }
            last = walks.iter().filter_map(|walk| walk.key).chain(logged.peek().copied()).min();
            let Some(key) = last else { return visit(&batch) };
            batch.push(key.pos());
            if batch.len() == SCAN_BATCH {
                visit(&batch)?;
                batch.clear();
            }
        }
    }

    /// Every region, in key order.
    pub(super) fn regions(&self) -> Result<Vec<RegionPos>, StoreError> {
        self.list(|segment| Err(segment.index_damage()))
    }

    /// What [`Self::scan`] visits.
    pub(super) fn list(
        &self,
        on_lost_key: impl FnMut(&Segment) -> Result<(), StoreError>,
    ) -> Result<Vec<RegionPos>, StoreError> {
        let mut regions = Vec::new();
        self.scan(on_lost_key, |positions| {
            regions.extend_from_slice(positions);
            Ok(())
        })?;
        Ok(regions)
    }
}

#[cfg_attr(not(feature = "history"), allow(dead_code))]
impl Snapshot {
    pub(super) fn recent_parts(&self) -> &[(Part, Bytes)] {
        self.log.as_ref().map_or(&[], |log| &log.recent)
    }

    pub(super) fn list_parts(&self) -> Vec<Part> {
        let recent = self.recent_parts().iter().map(|&(part, _)| part);
        self.parts.iter().map(|file| file.entry.part).chain(recent).collect()
    }

    pub(super) fn read_part(
        &self,
        directory: &Directory,
        (part, range): &(Part, Range<u64>),
    ) -> Result<Bytes, StoreError> {
        if let Some(file) = self.parts.iter().find(|file| file.entry.part == *part) {
            return file.read(directory, range);
        }
        let found = self.recent_parts().iter().find(|(other, _)| other == part);
        let missing = || StoreError::damaged(format!("the history's {part} is missing"));
        found
            .map(|(_, bytes)| bytes.slice(clip(range, bytes.len())))
            .ok_or_else(missing)
            .at(&directory.path)
    }
}

/// Walks a segment's keys.
struct KeyWalk<'a> {
    segment: &'a Segment,
    next: usize,
    key: Option<Key>,
}

impl<'a> KeyWalk<'a> {
    const READ_AHEAD: usize = 4096;

    fn new(segment: &'a Segment) -> Self {
        Self { segment, next: 0, key: None }
    }

    /// Moves to the first key above `last`.
    fn pass(
        &mut self,
        last: Option<Key>,
        on_lost_key: &mut impl FnMut(&Segment) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        while self.key <= last {
            if self.next == self.segment.len() {
                self.key = None;
                break;
            }
            if self.next.is_multiple_of(Self::READ_AHEAD) {
                self.segment.will_scan(self.next..self.next + Self::READ_AHEAD);
            }
            self.key = self.segment.key(self.next);
            self.next += 1;
            if self.key.is_none() {
                on_lost_key(self.segment)?;
            }
        }
        Ok(())
    }
}
