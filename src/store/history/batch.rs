//! Entries in memory, and the order in which runs keep them.

use std::sync::Arc;

use super::fields::{Input, Output};
use super::pair::both;
use crate::canvas::Rgb;
use crate::geometry::{PixelPos, PixelRect, RegionPos};
use crate::store::origin::Millis;

/// From this many on, names are worth a thread of their own.
pub(super) const MANY_NAMES: usize = 4096;

/// An entry whose author is a place in some list of names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Row {
    pub(super) time: Millis,
    pub(super) pos: PixelPos,
    pub(super) color: Rgb,
    pub(super) before: Rgb,
    pub(super) author: u32,
    /// The rollback that made it, or 0.
    pub(super) rollback: u32,
}

/// A pixel's key has its region row by row, then its *cell* of 64 x 64 pixels, then the pixel.
#[inline]
pub(super) fn key(pos: PixelPos) -> u64 {
    let [x, y] = [pos.x(), pos.y()].map(|value| (value - PixelPos::MIN) as u64);
    (y >> 8) << 33
        | (x >> 8) << 16
        | (y >> 6 & 3) << 14
        | (x >> 6 & 3) << 12
        | (y & 63) << 6
        | x & 63
}

/// The bits of a key that tell the pixels of one cell apart.
pub(super) const WITHIN_CELL: u64 = (1 << 12) - 1;

/// The lowest and the highest key in a region.
pub(super) fn region_keys(pos: RegionPos) -> [u64; 2] {
    [0, u8::MAX].map(|index| key(pos.chunk(index).pixel(index)))
}

/// The bounds of some entries. The last of each pair is included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Extent {
    pub(super) rows: u32,
    pub(super) keys: [u64; 2],
    pub(super) times: [Millis; 2],
    pub(super) area: PixelRect,
}

impl Extent {
    /// There must be a row.
    pub(super) fn of(rows: &[Row]) -> Self {
        let Row { time, pos, .. } = rows[0];
        let (mut keys, mut times, mut area) = ([key(pos); 2], [time; 2], PixelRect::from(pos));
        for &Row { time, pos, .. } in rows {
            keys = [keys[0].min(key(pos)), keys[1].max(key(pos))];
            times = [times[0].min(time), times[1].max(time)];
            area = area.union(pos.into());
        }
        Self { rows: rows.len() as u32, keys, times, area }
    }

    pub(super) fn meets(&self, [low, high]: [u64; 2]) -> bool {
        self.keys[0] <= high && low <= self.keys[1]
    }

    pub(super) fn write(&self, out: &mut Output) {
        out.u32(self.rows).u64(self.keys[0]).u64(self.keys[1]);
        out.time(self.times[0]).time(self.times[1]).area(self.area);
    }

    pub(super) fn read(input: &mut Input<'_>) -> Option<Self> {
        let (rows, keys) = (input.u32()?, [input.u64()?, input.u64()?]);
        Some(Self { rows, keys, times: [input.time()?, input.time()?], area: input.area()? })
    }
}

/// Entries with their authors' names. Those of one pixel are oldest first.
#[derive(Clone, Debug, Default)]
pub(super) struct Batch {
    pub(super) names: Vec<Arc<str>>,
    pub(super) rows: Vec<Row>,
}

impl Batch {
    /// Adds later entries. A name may then be there twice.
    pub(super) fn append(&mut self, later: &Self) {
        let offset = self.names.len() as u32;
        self.rows.extend(later.rows.iter().map(|row| Row { author: offset + row.author, ..*row }));
        self.names.extend_from_slice(&later.names);
    }

    /// Puts the names in order, each once, and the rows in the order of their cells.
    pub(super) fn sort(&mut self) {
        let Self { names, rows } = self;
        let is_long = names.len() >= MANY_NAMES;
        let sort_rows = || rows.sort_by_cached_key(|row| key(row.pos) & !WITHIN_CELL);
        let ((), (sorted, places)) = both(is_long, sort_rows, || sorted(names));
        rows.iter_mut().for_each(|row| row.author = places[row.author as usize]);
        *names = sorted;
    }

    pub(super) fn write(&self, out: &mut Output) {
        out.list(&self.names, |out, name| _ = out.text(name));
        out.list(&self.rows, |out, row| {
            out.time(row.time).pos(row.pos).bytes(&row.color.0).bytes(&row.before.0);
            out.u32(row.author).u32(row.rollback);
        });
    }

    pub(super) fn read(input: &mut Input<'_>) -> Option<Self> {
        let names = input.list(Input::text)?;
        let rows = input.list(|input| {
            let (time, pos) = (input.time()?, input.pos()?);
            let (color, before) = (Rgb(input.bytes()?), Rgb(input.bytes()?));
            let author = input.u32().filter(|&author| (author as usize) < names.len())?;
            Some(Row { time, pos, color, before, author, rollback: input.u32()? })
        })?;
        (!rows.is_empty()).then_some(Self { names, rows })
    }
}

/// The names in order, each once, and the place that each of the old ones has there.
fn sorted(old: &[Arc<str>]) -> (Vec<Arc<str>>, Vec<u32>) {
    // The first bytes and the length settle most comparisons, without a visit to the heap.
    let start = |name: &str| {
        let (mut start, length) = ([0; 16], name.len().min(16));
        start[..length].copy_from_slice(&name.as_bytes()[..length]);
        (u128::from_be_bytes(start), name.len().min(17) as u8)
    };
    let mut order: Vec<_> = old.iter().map(|name| start(name)).zip(0..).collect();
    let compare = |&(a, first): &(_, usize), &(b, second): &(_, usize)| match (a, b) {
        ((a, 17), (b, 17)) if a == b => old[first].cmp(&old[second]),
        _ => Ord::cmp(&a, &b),
    };
    order.sort_unstable_by(compare);
    let (mut names, mut places) = (Vec::new(), vec![0; old.len()]);
    for same in order.chunk_by(|a, b| compare(a, b).is_eq()) {
        same.iter().for_each(|&(_, at)| places[at] = names.len() as u32);
        names.push(Arc::clone(&old[same[0].1]));
    }
    (names, places)
}

/// Builds a batch that has each name once.
#[derive(Default)]
pub(super) struct Collector {
    pub(super) batch: Batch,
    places: foldhash::HashMap<Arc<str>, u32>,
}

impl Collector {
    pub(super) fn reserve(&mut self, rows: usize) {
        self.batch.rows.reserve(rows);
        self.places.reserve(rows.min(1024));
    }

    #[inline]
    pub(super) fn place(&mut self, name: &Arc<str>) -> u32 {
        if let Some(&place) = self.places.get(name) {
            return place;
        }
        let place = self.batch.names.len() as u32;
        self.batch.names.push(Arc::clone(name));
        self.places.insert(Arc::clone(name), place);
        place
    }
}
