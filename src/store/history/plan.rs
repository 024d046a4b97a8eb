//! Works out what a selection's pixels should be, for a bounded number of them at a time.

use super::batch::{Extent, Row, key};
use super::selection::{Matcher, Selection};
use super::source::RowSource;
use super::timeline::Timeline;
use crate::canvas::Rgb;
use crate::geometry::PixelPos;
use crate::store::origin::Millis;
use crate::store::{Progress, StoreError};

pub(super) struct Plan<'a> {
    timeline: &'a Timeline<'a>,
    selection: Selection,
    /// What the rollbacks in force select.
    voided: Vec<Selection>,
    /// The lowest key that is still to do.
    next_key: Option<u64>,
    /// The selected edits so far, and the time of the oldest.
    pub(super) edits: u64,
    pub(super) oldest: Millis,
}

/// What a pixel's entries come to.
struct Fate {
    /// Its colour after the last of them.
    color: Rgb,
    /// That of its newest edit that is not void, or else the one before its first.
    target: Option<Rgb>,
}

impl<'a> Plan<'a> {
    pub(super) fn new(
        timeline: &'a Timeline<'a>,
        selection: Selection,
        voided: Vec<Selection>,
    ) -> Result<Self, StoreError> {
        timeline.state.check_whole_since(Millis::MIN)?;
        Ok(Self { timeline, selection, voided, next_key: Some(0), edits: 0, oldest: Millis::MAX })
    }

    /// The next pixels that must change, with their new colours. Those of a region come together.
    pub(super) fn step(&mut self) -> Result<Option<Vec<(PixelPos, Rgb)>>, StoreError> {
        let Some(low) = self.next_key else { return Ok(None) };
        let pixels = self.find_pixels(low)?;
        let (mut theirs, mut fates) =
            (Matcher::new(&Selection::default()), foldhash::HashMap::default());
        theirs.pixels.extend(&pixels);
        let has_any = |extent: &Extent| {
            let first = pixels.get(pixels.partition_point(|&pos| key(pos) < extent.keys[0]));
            first.is_some_and(|&pos| key(pos) <= extent.keys[1])
        };
        for source in self.timeline.sources().filter(|source| has_any(source.extent())) {
            let (own, voided) = (source.matcher(&self.selection)?, matchers(source, &self.voided)?);
            source.scan(&theirs, &has_any, &mut |rows| {
                for row @ &Row { pos, color, before, .. } in &rows {
                    let fate = fates.entry(pos).or_insert(Fate { color: before, target: None });
                    // Entries in between were lost, so what they left is all that is known of them.
                    if before != fate.color {
                        fate.target = Some(if row.rollback > 0 { color } else { before });
                    }
                    fate.color = color;
                    if row.rollback > 0 {
                        continue;
                    }
                    let is_void = voided.iter().any(|matcher| matcher.matches(row));
                    fate.target = if is_void { fate.target.or(Some(before)) } else { Some(color) };
                    if own.as_ref().is_some_and(|own| own.matches(row)) {
                        (self.edits, self.oldest) = (self.edits + 1, self.oldest.min(row.time));
                    }
                }
            })?;
        }
        let change = |pos| {
            let Fate { color, target } = fates.get(&pos)?;
            Some((pos, target.filter(|target| target != color)?))
        };
        Ok(Some(pixels.into_iter().filter_map(change).collect()))
    }

    /// The pixels with the lowest keys from `low` on that have a selected edit, in order.
    fn find_pixels(&mut self, low: u64) -> Result<Vec<PixelPos>, StoreError> {
        let limit = self.timeline.history.recorder.limits.plan_pixels;
        let (mut found, high) = (Vec::new(), std::cell::Cell::new(u64::MAX));
        let trim = |found: &mut Vec<(u64, PixelPos)>| {
            found.sort_unstable_by_key(|&(key, _)| key);
            found.dedup();
            if found.len() > limit {
                found.truncate(limit);
                high.set(found[limit - 1].0);
            }
        };
        let is_wanted = |extent: &Extent| extent.meets([low, high.get()]);
        for source in self.timeline.sources().filter(|source| is_wanted(source.extent())) {
            let Some(matcher) = source.matcher(&self.selection)? else { continue };
            source.scan(&matcher, &is_wanted, &mut |rows| {
                let edited =
                    rows.iter().filter(|row| row.rollback == 0).map(|row| (key(row.pos), row.pos));
                found.extend(edited.filter(|(key, _)| (low..=high.get()).contains(key)));
                if found.len() > 2 * limit {
                    trim(&mut found);
                }
            })?;
        }
        trim(&mut found);
        self.next_key = high.get().checked_add(1);
        Ok(found.into_iter().map(|(_, pos)| pos).collect())
    }

    /// In entries, selected or not.
    pub(super) fn progress(&self) -> Progress {
        let mut progress = Progress { done: 0, total: 0 };
        for extent in self.timeline.sources().flat_map(|it| it.blocks().unwrap_or_default()) {
            let is_done = self.next_key.is_none_or(|next| extent.keys[1] < next);
            progress.done += if is_done { extent.rows.into() } else { 0 };
            progress.total += u64::from(extent.rows);
        }
        progress
    }
}

fn matchers(source: RowSource<'_>, selections: &[Selection]) -> Result<Vec<Matcher>, StoreError> {
    selections.iter().filter_map(|selection| source.matcher(selection).transpose()).collect()
}
