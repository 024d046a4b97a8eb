//! Finding damage in a history, and making it agree with the pixels again.

use std::sync::Arc;

use super::batch::{Batch, Extent, key, region_keys};
use super::recorder::History;
use super::selection::{Matcher, Selection};
use super::source::RowSource;
use super::state::now;
use super::timeline::Timeline;
use crate::canvas::{Region, Rgb};
use crate::geometry::RegionPos;
use crate::store::error::{if_sound, note};
use crate::store::origin::{Millis, Note, system_time};
use crate::store::{RepairReport, StoreError};

/// The last colours of this many regions' pixels are held at once, in up to 256 KiB each.
const REGIONS_AT_ONCE: usize = 32;

/// Those of a region, by chunk and then by pixel.
type Colors = foldhash::HashMap<u8, Box<[Option<Rgb>; 256]>>;

impl History<'_> {
    /// Checks every byte, and that each pixel has the colour of its last entry. The store must not
    /// be changing.
    pub(crate) fn verify(self) -> Result<Vec<StoreError>, StoreError> {
        if !self.is_on()? {
            return Ok(Vec::new());
        }
        let timeline = self.timeline()?;
        let mut damage = timeline.state.damage.clone();
        note(timeline.state.check_whole_since(Millis::MIN), &mut damage)?;
        for run in &timeline.state.head.runs {
            note(run.copy(self.archive), &mut damage)?;
        }
        if damage.is_empty() {
            let mut regions = Vec::new();
            let compared = timeline.compare(|strays| {
                regions.push(strays[0].pos.chunk().region());
                Ok(())
            });
            note(compared, &mut damage)?;
            let error = StoreError::damaged("its pixels differ from what the history says");
            damage.extend(regions.into_iter().map(|pos| error.clone().with_region(pos)));
        }
        Ok(damage)
    }

    /// Replaces damaged runs with the backup's, or else drops them. Then it records, as edits by
    /// `repair`, whatever the pixels have that the entries do not lead to.
    pub(crate) fn mend(
        self,
        backup: Option<Self>,
        report: &mut RepairReport,
    ) -> Result<(), StoreError> {
        if !self.is_on()? {
            return Ok(());
        }
        let backup = match backup {
            Some(backup) if backup.is_on()? => Some(backup.timeline()?),
            _ => None,
        };
        let mut lost = self.mend_head(backup.as_ref(), report)?;
        let (secret, mut at) = (self.turn()?.state()?.head.secret, 0);
        while let Some(run) = { self.turn()?.state()?.head.runs.get(at).cloned() } {
            let (extent, tables) = (run.extent, run.tables);
            let is_sound = if_sound(run.copy(self.archive))?.is_some();
            drop(run);
            if is_sound {
                at += 1;
                continue;
            }
            let twin = backup.iter().flat_map(Timeline::sources).find(
                |source| matches!(source, RowSource::Run(_, other) if other.tables == tables),
            );
            let batch = match (twin, &backup) {
                (Some(twin), _) => if_sound(twin.load(&Selection::default()))?,
                (None, Some(copy)) if copy.state.head.secret == secret => {
                    if_sound(copy.gather(extent))?.flatten()
                }
                _ => None,
            };
            report.history_restored |= batch.is_some();
            lost = lost.max(batch.is_none().then_some(extent.times[1]));
            at += usize::from(batch.is_some());
            let place = at - usize::from(batch.is_some());
            self.turn()?.change(&[], |draft| {
                draft.state.head.since = draft.state.head.since.max(lost.map(|lost| lost + 1));
                draft.replace(place..place + 1, batch.unwrap_or_default(), false)
            })?;
        }
        report.history_lost_until = lost.map(system_time);
        self.timeline()?.compare(|strays| {
            report.history_added += strays.len() as u64;
            self.turn()?.change(&[], |draft| strays.iter().try_for_each(|it| draft.add(now(), it)))
        })
    }

    /// Gives up lost recent entries, and makes up for a lost head with the backup's history. It
    /// gives the time up to which entries may still be missing.
    fn mend_head(
        self,
        backup: Option<&Timeline<'_>>,
        report: &mut RepairReport,
    ) -> Result<Option<Millis>, StoreError> {
        let mut turn = self.turn()?;
        turn.tidy()?;
        let own = turn.state()?;
        let (mut lost, is_headless) = (own.head.lost_until, !own.head.orphans.is_empty());
        let is_older = |copy: &&Timeline<'_>| {
            copy.state.head.lost_until.is_none()
                && own.oldest().is_none_or(|oldest| copy.state.head.latest <= Some(oldest))
        };
        let copy = backup.filter(|_| is_headless).filter(is_older);
        if let Some(copy) = copy {
            // Nothing was recorded in between if the head that was lost is the backup's own.
            let (parts, recent) = (&copy.state.head_parts, &copy.state.recent);
            if recent.is_empty() && parts.iter().all(|part| own.head.orphans.contains(part)) {
                lost = None;
            }
            // An earlier attempt's runs would have failed the test of age.
            for (at, source) in copy.sources().enumerate() {
                let batch = source.load(&Selection::default())?;
                turn.change(&[], |draft| draft.replace(at..at, batch, false))?;
            }
            report.history_restored = true;
        }
        turn.change(&[], |draft| {
            let head = &mut draft.state.head;
            if let Some(Timeline { state, .. }) = copy {
                (head.secret, head.since) = (state.head.secret, state.head.since);
                head.last_rollback = state.head.last_rollback;
                head.rollbacks = Arc::clone(&state.head.rollbacks);
            }
            head.since = head.since.max(lost.map(|lost| lost + 1));
            (head.lost_until, head.orphans) = (None, Vec::new());
            draft.seal()
        })?;
        Ok(lost)
    }
}

impl Timeline<'_> {
    /// The entries of a span of time, however they are cut into runs, if they have just this extent.
    fn gather(&self, extent: Extent) -> Result<Option<Batch>, StoreError> {
        let ([first, last], mut found) = (extent.times, Batch::default());
        let span = Selection::default().since(system_time(first)).until(system_time(last + 1));
        for source in self.sources() {
            found.append(&source.load(&span)?);
            if found.rows.len() > extent.rows as usize {
                return Ok(None);
            }
        }
        Ok((!found.rows.is_empty() && Extent::of(&found.rows) == extent).then_some(found))
    }

    /// Gives `visit`, for each region that has any, the changes from its pixels' last entries to
    /// their colours. Damaged regions are passed over.
    fn compare(
        &self,
        mut visit: impl FnMut(&[Note]) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        let (author, mut low) = (Some(Arc::from("repair")), Some(0));
        while let Some(from) = low {
            let colors = self.last_colors(from)?;
            low = colors.get(REGIONS_AT_ONCE - 1).map(|&(pos, _)| region_keys(pos)[1] + 1);
            let positions: Vec<_> = colors.iter().map(|&(pos, _)| pos).collect();
            for ((pos, colors), stored) in
                colors.iter().zip(self.archive().load_regions(&positions))
            {
                let Some(stored) = if_sound(stored)? else { continue };
                let region =
                    stored.unwrap_or_else(|| Region::new(*pos, self.archive().background()));
                let mut strays = Vec::new();
                for (&index, lasts) in colors {
                    let chunk = region.decode(index);
                    for (at, &last) in (0..=u8::MAX).zip(lasts.iter()) {
                        if let Some(before) = last.filter(|&last| last != chunk.pixel(at)) {
                            let (author, pos, color) =
                                (author.clone(), chunk.pos().pixel(at), chunk.pixel(at));
                            strays.push(Note {
                                time: None,
                                author,
                                pos,
                                color,
                                before,
                                rollback: 0,
                            });
                        }
                    }
                }
                if !strays.is_empty() {
                    visit(&strays)?;
                }
            }
        }
        Ok(())
    }

    /// The first regions that have entries with a key from `low` on, each with its pixels' last
    /// colours.
    fn last_colors(&self, low: u64) -> Result<Vec<(RegionPos, Colors)>, StoreError> {
        let (mut regions, high) =
            (std::collections::BTreeMap::new(), std::cell::Cell::new(u64::MAX));
        let is_wanted = |extent: &Extent| extent.meets([low, high.get()]);
        for source in self.sources() {
            source.scan(&Matcher::new(&Selection::default()), &is_wanted, &mut |rows| {
                for row in rows.iter().filter(|row| (low..=high.get()).contains(&key(row.pos))) {
                    let chunks: &mut Colors = regions.entry(row.pos.chunk().region()).or_default();
                    let colors =
                        chunks.entry(row.pos.chunk().index()).or_insert_with(|| [None; 256].into());
                    colors[usize::from(row.pos.index())] = Some(row.color);
                    if regions.len() > REGIONS_AT_ONCE
                        && let Some((pos, _)) = regions.pop_last()
                    {
                        high.set(region_keys(pos)[0] - 1);
                    }
                }
            })?;
        }
        Ok(regions.into_iter().collect())
    }
}
