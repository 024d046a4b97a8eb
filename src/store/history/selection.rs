use std::sync::Arc;
use std::time::SystemTime;

use super::batch::{Extent, Row, key};
use super::fields::{Input, Output};
use crate::geometry::{PixelPos, PixelRect};
use crate::store::origin::{Millis, millis, system_time};

/// The entries that meet every condition that is given. The default has none, so it takes all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Selection {
    /// By any of these, or by anybody if there are none.
    pub authors: Vec<Arc<str>>,
    /// Within these pixels.
    pub area: Option<PixelRect>,
    /// From this time on.
    pub since: Option<SystemTime>,
    /// Before this time.
    pub until: Option<SystemTime>,
}

impl Selection {
    /// Adds an author.
    #[must_use]
    pub fn author(mut self, name: &str) -> Self {
        self.authors.push(name.into());
        self
    }

    /// Sets the area, which may be one [pixel](crate::PixelPos).
    #[must_use]
    pub fn area(self, area: impl Into<PixelRect>) -> Self {
        Self { area: Some(area.into()), ..self }
    }

    /// Sets the first time that is included.
    #[must_use]
    pub fn since(self, time: SystemTime) -> Self {
        Self { since: Some(time), ..self }
    }

    /// Sets the first time that is left out.
    #[must_use]
    pub fn until(self, time: SystemTime) -> Self {
        Self { until: Some(time), ..self }
    }

    /// The first millisecond that is included, and the first that is left out.
    pub(super) fn times(&self) -> [Millis; 2] {
        [self.since.map_or(Millis::MIN, round_up), self.until.map_or(Millis::MAX, round_up)]
    }

    pub(super) fn write(&self, out: &mut Output) {
        out.list(&self.authors, |out, name| _ = out.text(name));
        out.optional(self.area, Output::area);
        out.optional(self.since.map(round_up), Output::time);
        out.optional(self.until.map(round_up), Output::time);
    }

    pub(super) fn read(input: &mut Input<'_>) -> Option<Self> {
        let (authors, area) = (input.list(Input::text)?, input.optional(Input::area)?);
        let since = input.optional(Input::time)?.map(system_time);
        Some(Self { authors, area, since, until: input.optional(Input::time)?.map(system_time) })
    }
}

pub(super) fn round_up(time: SystemTime) -> Millis {
    millis(time) + Millis::from(system_time(millis(time)) < time)
}

/// A selection, for the rows that share one list of names.
pub(super) struct Matcher {
    /// In order. Empty stands for anybody.
    pub(super) authors: Vec<u32>,
    area: PixelRect,
    /// If there are any, only these.
    pub(super) pixels: foldhash::HashSet<PixelPos>,
    times: [Millis; 2],
}

impl Matcher {
    /// It matches any author until it is given some.
    pub(super) fn new(selection: &Selection) -> Self {
        let area = selection.area.unwrap_or(PixelRect::WORLD);
        Self { authors: Vec::new(), area, pixels: Default::default(), times: selection.times() }
    }

    pub(super) fn may_match(&self, extent: &Extent) -> bool {
        extent.times[0] < self.times[1]
            && self.times[0] <= extent.times[1]
            && extent.meets([self.area.min(), self.area.max()].map(key))
            && self.area.intersection(extent.area).is_some()
    }

    #[inline]
    pub(super) fn has_author(&self, author: u32) -> bool {
        match self.authors[..] {
            [] => true,
            [only] => only == author,
            _ => self.authors.binary_search(&author).is_ok(),
        }
    }

    #[inline]
    pub(super) fn has_pixel(&self, pos: PixelPos) -> bool {
        self.area.contains(pos) && (self.pixels.is_empty() || self.pixels.contains(&pos))
    }

    #[inline]
    pub(super) fn has_time(&self, time: Millis) -> bool {
        (self.times[0]..self.times[1]).contains(&time)
    }

    #[inline]
    pub(super) fn matches(&self, row: &Row) -> bool {
        self.has_author(row.author) && self.has_time(row.time) && self.has_pixel(row.pos)
    }
}
