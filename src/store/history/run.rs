//! The entries of one span of time, as a table of edits and a table of their authors.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use parquet::errors::Result as Written;

use super::archive::{self, Archive, damaged};
use super::batch::{Batch, Extent, MANY_NAMES, Row};
use super::fields::{Input, Output, malformed};
use super::group::Group;
use super::pair::both;
use super::selection::Matcher;
use super::table::{GroupPlace, Stretch, TableWriter};
use crate::store::part::{Part, PartKind};
use crate::store::{StoreError, StoreErrorKind};

/// A query decodes whole groups, so smaller ones are quicker, and larger ones take less room.
const MAX_GROUP_ROWS: usize = 8192;
const GROUP_NAMES: usize = 512;
const MAX_NAME_STEP: usize = 16;
/// An author's id is the run's number, and below that its place in the run. So ids differ from run
/// to run, and one join covers all the files.
const PLACE_BITS: u32 = 20;
pub(super) const MAX_ROWS: usize = 1 << PLACE_BITS;

pub(super) struct Run {
    pub(super) number: u64,
    pub(super) extent: Extent,
    /// All of each table: the edits, and the authors.
    pub(super) tables: [Stretch; 2],
    /// Whether it is compressed as far as it will go.
    pub(super) is_packed: bool,
    /// It lies among the edits.
    index_at: Stretch,
    index: OnceLock<Index>,
    /// Set once a merge has found damage in it.
    pub(super) is_unmergeable: AtomicBool,
}

struct Index {
    groups: Vec<(Extent, GroupPlace)>,
    name_count: u32,
    /// Each with its first name.
    name_groups: Vec<(Arc<str>, GroupPlace)>,
}

impl Run {
    /// The batch has from 1 to [`MAX_ROWS`] rows, and no name that they do not use.
    pub(super) fn build(
        number: u64,
        mut batch: Batch,
        group_rows: usize,
        is_packed: bool,
    ) -> Result<(Self, [(Part, Bytes); 2]), StoreError> {
        batch.sort();
        let (level, first_id) = (if is_packed { 9 } else { 1 }, (number << PLACE_BITS) as i64);
        let Batch { names, rows } = &batch;
        let write_edits = || -> Written<_> {
            let (mut table, mut index) = (TableWriter::of_edits(level)?, Output::default());
            let groups = rows.chunks(group_rows.min(MAX_GROUP_ROWS));
            index.u32(groups.len() as u32);
            for rows in groups {
                Extent::of(rows).write(&mut index);
                table.add_rows(rows, first_id)?.write(&mut index);
            }
            Ok((table, index))
        };
        let write_authors = || -> Written<_> {
            let (mut table, mut index) = (TableWriter::of_authors(level)?, Output::default());
            index.u32(names.len() as u32).u32(names.len().div_ceil(GROUP_NAMES) as u32);
            for (names, id) in names.chunks(GROUP_NAMES).zip((first_id..).step_by(GROUP_NAMES)) {
                table.add_names(names, id)?.write(index.text(&names[0]));
            }
            Ok((table.finish()?, index))
        };
        let write = || -> Written<(Stretch, [Bytes; 2])> {
            let (edits, authors) = both(names.len() >= MANY_NAMES, write_edits, write_authors);
            let ((mut edits, mut index), (authors, rest)) = (edits?, authors?);
            let index_at = edits.add_bytes(&index.bytes(&rest.0).0)?;
            Ok((index_at, [edits.finish()?, authors]))
        };
        let (index_at, bytes) =
            write().map_err(|error| StoreError::new(StoreErrorKind::Io, error))?;
        let tables = bytes.each_ref().map(|bytes| Stretch::of(0, bytes));
        let run = Self::new(number, Extent::of(&batch.rows), tables, is_packed, index_at);
        let ([edits, authors], parts) = (bytes, run.parts());
        Ok((run, [(parts[0], edits), (parts[1], authors)]))
    }

    fn new(
        number: u64,
        extent: Extent,
        tables: [Stretch; 2],
        is_packed: bool,
        index_at: Stretch,
    ) -> Self {
        let (index, is_unmergeable) = Default::default();
        Self { number, extent, tables, is_packed, index_at, index, is_unmergeable }
    }

    pub(super) fn parts(&self) -> [Part; 2] {
        [PartKind::Edits, PartKind::Authors].map(|kind| kind.part(self.number))
    }

    pub(super) fn rows(&self) -> usize {
        self.extent.rows as usize
    }

    pub(super) fn write(&self, out: &mut Output) {
        self.extent.write(out.u64(self.number).flag(self.is_packed));
        self.tables.iter().chain([&self.index_at]).for_each(|stretch| stretch.write(out));
    }

    pub(super) fn read(input: &mut Input<'_>) -> Option<Self> {
        let number = input.u64().filter(|&number| number <= Part::MAX_NUMBER)?;
        let (is_packed, extent) = (input.flag()?, Extent::read(input)?);
        let tables = [Stretch::read(input)?, Stretch::read(input)?];
        let run = Self::new(number, extent, tables, is_packed, Stretch::read(input)?);
        (1..=MAX_ROWS).contains(&run.rows()).then_some(run)
    }

    /// Both tables, checked to the last byte.
    pub(super) fn copy(&self, archive: &dyn Archive) -> Result<[(Part, Bytes); 2], StoreError> {
        let read = |at: usize| checked(archive, self.parts()[at], self.tables[at]);
        Ok([(self.parts()[0], read(0)?), (self.parts()[1], read(1)?)])
    }

    pub(super) fn open<'a>(&'a self, archive: &'a dyn Archive) -> Result<OpenRun<'a>, StoreError> {
        let index = match self.index.get() {
            Some(index) => index,
            None => {
                let bytes = checked(archive, self.parts()[0], self.index_at)?;
                let index = Index::read(&mut Input(&bytes), self.rows());
                let index = index.ok_or_else(|| malformed(self.parts()[0]))?;
                self.index.get_or_init(|| index)
            }
        };
        Ok(OpenRun { archive, run: self, index })
    }
}

impl Index {
    fn read(input: &mut Input<'_>, rows: usize) -> Option<Self> {
        let groups = input.list(|input| Extent::read(input).zip(GroupPlace::read(input)))?;
        let name_count = input.u32()?;
        let name_groups = input.list(|input| input.text().zip(GroupPlace::read(input)))?;
        let sizes = || groups.iter().map(|(extent, _)| extent.rows as usize);
        let adds_up = sizes().all(|size| size <= MAX_GROUP_ROWS)
            && sizes().sum::<usize>() == rows
            && name_count as usize <= rows
            && name_groups.len() == (name_count as usize).div_ceil(GROUP_NAMES);
        adds_up.then_some(Self { groups, name_count, name_groups })
    }
}

fn checked(archive: &dyn Archive, part: Part, stretch: Stretch) -> Result<Bytes, StoreError> {
    check(part, stretch, archive::read(archive, part, stretch.range())?)
}

fn check(part: Part, stretch: Stretch, bytes: Bytes) -> Result<Bytes, StoreError> {
    match Stretch::of(stretch.offset as usize, &bytes) == stretch {
        true => Ok(bytes),
        false => Err(damaged(part, "it is cut short, or a checksum is wrong")),
    }
}

/// A run whose index has been read.
#[derive(Clone, Copy)]
pub(super) struct OpenRun<'a> {
    archive: &'a dyn Archive,
    run: &'a Run,
    index: &'a Index,
}

impl<'a> OpenRun<'a> {
    /// In the order of their cells.
    pub(super) fn groups(self) -> impl ExactSizeIterator<Item = &'a Extent> {
        self.index.groups.iter().map(|(extent, _)| extent)
    }

    /// The matching rows of one group.
    pub(super) fn rows(self, group: usize, matcher: &Matcher) -> Result<Vec<Row>, StoreError> {
        let (part, (extent, place)) = (self.run.parts()[0], &self.index.groups[group]);
        let first_id = (self.run.number << PLACE_BITS) as i64;
        let bytes = checked(self.archive, part, place.stretch)?;
        Group { bytes, place, rows: extent.rows as usize }
            .rows(matcher, first_id..first_id + i64::from(self.index.name_count))
            .map_err(|error| damaged(part, error))
    }

    /// The place of an author, if the run has any of its entries.
    pub(super) fn find(self, name: &str) -> Result<Option<u32>, StoreError> {
        let after = self.index.name_groups.partition_point(|(first, _)| **first <= *name);
        let Some(group) = after.checked_sub(1) else { return Ok(None) };
        let first = (group * GROUP_NAMES) as u32;
        let places = Vec::from_iter((first..self.index.name_count).take(GROUP_NAMES));
        let mut found = None;
        self.read_names(&places, |place, other| {
            found = found.or((other == name).then_some(place))
        })?;
        Ok(found)
    }

    /// Gives `visit` the names at these places, which are in order.
    pub(super) fn read_names(
        self,
        places: &[u32],
        mut visit: impl FnMut(u32, &str),
    ) -> Result<(), StoreError> {
        let (part, group_of) = (self.run.parts()[1], |place: u32| place as usize / GROUP_NAMES);
        let place_of = |places: &[u32]| &self.index.name_groups[group_of(places[0])].1;
        let groups: Vec<_> = places.chunk_by(|&a, &b| group_of(a) == group_of(b)).collect();
        // Groups are small, so reading past some costs less than another read.
        for near in groups.chunk_by(|a, b| group_of(b[0]) - group_of(a[0]) <= MAX_NAME_STEP) {
            let start = place_of(near[0]).stretch.offset;
            let end = place_of(near[near.len() - 1]).stretch.range().end.max(start);
            let all = archive::read(self.archive, part, start..end)?;
            for &places in near {
                let place = place_of(places);
                let own = all
                    .get(place.stretch.offset.wrapping_sub(start) as usize..)
                    .and_then(|rest| rest.get(..place.stretch.length as usize));
                let bytes = check(part, place.stretch, all.slice_ref(own.unwrap_or_default()))?;
                let rows = places.iter().map(|&place| place as usize % GROUP_NAMES);
                let names = Group { bytes, place, rows: GROUP_NAMES }.names(rows);
                for (&place, name) in
                    places.iter().zip(names.map_err(|error| damaged(part, error))?)
                {
                    visit(place, name.as_utf8().map_err(|error| damaged(part, error))?);
                }
            }
        }
        Ok(())
    }
}
