//! Pieces a region together from what is left of it. A backup never replaces a sound chunk without
//! proof that it holds what was lost.

use super::builder::Builder;
use super::format::Key;
use super::layer::{self, Encoded, LayerHalf, RegionLayer};
use super::salvage::{Age, Level, Salvage};
use super::snapshot::Snapshot;
use super::source::CopySource;
use super::verify::check_tile;
use crate::canvas::{Region, Rgb};
use crate::geometry::{ChunkMask, RegionPos};
use crate::store::error::{if_sound, note};
use crate::store::record::{plain, tile};
use crate::store::{RepairReport, StoreError};

pub(super) struct Mender<'a> {
    salvage: &'a Salvage,
    backup: Option<&'a CopySource>,
    /// The last fold of this very world that the backup holds, and the backup as of that fold.
    shared_fold: Option<(Age, Snapshot)>,
    pub(super) builder: Builder<'a>,
    pub(super) report: RepairReport,
}

/// What reading a [`Level`] gave.
enum Found<'a> {
    Whole(Region),
    Patch(RegionLayer<'a>),
    DamagedWhole,
    /// Its tile still tells which chunks it held, and their averages.
    DamagedPatch(RegionLayer<'a>, Vec<(u8, Rgb)>),
    /// Saves that may have changed any chunk.
    Unknown,
}

impl Found<'_> {
    fn is_sound(&self) -> bool {
        matches!(self, Self::Whole(_) | Self::Patch(_))
    }
}

/// A region that is being built up from its oldest layer.
struct Pieces {
    region: Region,
    /// The chunks that a sound layer or the backup has supplied.
    held: ChunkMask,
    /// The chunks that a lost save may have changed since.
    stale: ChunkMask,
    /// The chunks that are the backup's.
    restored: ChunkMask,
    /// Whether any layer so far is known to be this world's own.
    has_own: bool,
}

impl<'a> Mender<'a> {
    pub(super) fn new(
        salvage: &'a Salvage,
        backup: Option<&'a CopySource>,
        builder: Builder<'a>,
        report: RepairReport,
    ) -> Self {
        let shared_fold = backup.and_then(|backup| backup.files.as_ref()).and_then(|files| {
            let mut folds = files.segments.iter().map(|segment| segment.summary.last_fold());
            let last = folds.rposition(|fold| salvage.folds.contains(&fold))?;
            let age = Age::Fold(files.segments[last].summary.folds[1]);
            Some((age, Snapshot::of_segments(files.background, &files.segments[..=last])))
        });
        Self { salvage, backup, shared_fold, builder, report }
    }

    pub(super) fn add(&mut self, key: Key) -> Result<(), StoreError> {
        let (pos, background) = (key.pos(), self.salvage.snapshot.background);
        let levels = self.salvage.levels(key);
        let whole = levels.iter().position(|level| level.layer.is_some_and(|layer| layer.whole));
        let in_use = &levels[..whole.map_or(levels.len(), |whole| whole + 1)];
        let layers: Option<Vec<_>> = in_use.iter().map(|level| level.layer).collect();
        if let Some(layers) = layers.filter(|layers| !layers.is_empty())
            && let Some(region) = if_sound(layer::region(pos, background, &layers))?
        {
            if if_sound(check_tile(&region, &layers))?.is_some() {
                return self.builder.add(key, &layers);
            }
            self.report.retiled.push(pos);
            return self.add_region(&region);
        }

        let Pieces { region, held, stale, restored, .. } = self.piece_together(pos, &levels)?;
        if held.is_empty() {
            self.report.set_aside.push(pos);
            return Ok(());
        }
        if !restored.is_empty() {
            self.report.restored.push(pos);
        }
        if !stale.is_empty() {
            self.report.uncertain.push(pos);
            self.report.uncertain_chunks.insert(pos, stale);
        }
        self.add_region(&region)
    }

    fn piece_together(
        &mut self,
        pos: RegionPos,
        levels: &[Level<'_>],
    ) -> Result<Pieces, StoreError> {
        let background = self.salvage.snapshot.background;
        let mut found = Vec::new();
        for level in levels {
            found.push(read(pos, background, level.layer)?);
            if matches!(found.last(), Some(Found::Whole(_))) {
                break;
            }
        }
        // A whole layer of a fold after the backup's last is provably later than the backup.
        let is_outdated = matches!(
            (&self.shared_fold, found.last().zip(levels[..found.len()].last())),
            (Some((shared, _)), Some((Found::Whole(_), Level { age: age @ Age::Fold(_), .. })))
                if age > shared
        );
        let mut pieces = Pieces::blank(pos, background);
        if let Some((age, files)) = &self.shared_fold
            && let Some(start) = levels[..found.len()].iter().position(|level| level.age <= *age)
            && !found[start..].iter().all(Found::is_sound)
            && let Some(exact) = if_sound(load(files, pos))?.flatten()
        {
            // The lost file may not have held this region at all.
            found.drain(start..).rev().try_for_each(|older| pieces.lay(older, None))?;
            let differs = |&index: &u8| exact.chunk(index) != pieces.region.chunk(index);
            let restored = (0..=u8::MAX).filter(differs).collect();
            pieces = Pieces { restored, ..Pieces::whole(exact) };
        } else if levels.is_empty() {
            found.push(Found::Unknown);
        }
        let backup =
            match self.backup.filter(|_| !is_outdated && !found.iter().all(Found::is_sound)) {
                Some(backup) => {
                    let loaded = backup.store.load_regions(&[pos]).pop().unwrap_or(Ok(None));
                    note(loaded, &mut self.report.damage)?.flatten()
                }
                None => None,
            };
        found.into_iter().rev().try_for_each(|next| pieces.lay(next, backup.as_ref()))?;
        Ok(pieces)
    }

    fn add_region(&mut self, region: &Region) -> Result<(), StoreError> {
        let whole = Encoded::whole(region.pos(), plain::write_region(region), &region.tile());
        self.builder.add(region.pos().into(), &[whole.layer()])
    }
}

impl Pieces {
    fn blank(pos: RegionPos, background: Rgb) -> Self {
        Self { held: ChunkMask::EMPTY, has_own: false, ..Self::whole(Region::new(pos, background)) }
    }

    fn whole(region: Region) -> Self {
        let none = ChunkMask::EMPTY;
        Self { region, held: ChunkMask::FULL, stale: none, restored: none, has_own: true }
    }

    /// Lays the next newer level over what there is.
    fn lay(&mut self, found: Found<'_>, backup: Option<&Region>) -> Result<(), StoreError> {
        let pos = self.region.pos();
        self.has_own |= found.is_sound();
        let from =
            |backup: &Region| Self { restored: ChunkMask::FULL, ..Self::whole(backup.clone()) };
        match (found, backup) {
            (Found::Whole(region), _) => *self = Self::whole(region),
            (Found::Patch(layer), _) => {
                plain::read_patch(pos, &layer.read(LayerHalf::Pixels)?, |chunk| {
                    self.region.set_chunk(&chunk.decode());
                    self.supply(chunk.pos().index(), false);
                })?
            }
            (Found::DamagedWhole, Some(backup)) => *self = from(backup),
            (Found::Unknown, Some(backup)) if !self.has_own => *self = from(backup),
            (Found::DamagedWhole | Found::Unknown, _) => self.stale = ChunkMask::FULL,
            (Found::DamagedPatch(layer, averages), backup) => {
                averages.iter().for_each(|&(index, _)| self.stale.insert(index));
                if let Some(backup) = backup {
                    self.restore_patch(&layer, &averages, backup)?;
                }
            }
        }
        Ok(())
    }

    /// Takes those chunks of a damaged patch from the backup that nothing older holds, or that what
    /// is left of the patch vouches for.
    fn restore_patch(
        &mut self,
        patch: &RegionLayer<'_>,
        averages: &[(u8, Rgb)],
        backup: &Region,
    ) -> Result<(), StoreError> {
        let chunks = averages.iter().map(|&(index, _)| backup.chunk(index));
        let is_exact =
            patch.read(LayerHalf::Pixels)?.was(&plain::write_patch(backup.pos(), chunks));
        for &(index, average) in averages {
            let [kept, offered] = [&self.region, backup].map(|from| from.chunk(index).decode());
            let fits_better = offered.average() == average && kept.average() != average;
            let fills_gap = !self.held.contains(index) && offered != kept;
            if is_exact || fits_better || fills_gap {
                self.region.set_chunk(&offered);
                self.supply(index, true);
            }
        }
        Ok(())
    }

    fn supply(&mut self, index: u8, is_restored: bool) {
        self.held.insert(index);
        self.stale.remove(index);
        if is_restored { self.restored.insert(index) } else { self.restored.remove(index) }
    }
}

fn read(
    pos: RegionPos,
    background: Rgb,
    layer: Option<RegionLayer<'_>>,
) -> Result<Found<'_>, StoreError> {
    let Some(layer) = layer else { return Ok(Found::Unknown) };
    Ok(match (if_sound(layer::region(pos, background, &[layer]))?, layer.whole) {
        (Some(region), true) => Found::Whole(region),
        (Some(_), false) => Found::Patch(layer),
        (None, true) => Found::DamagedWhole,
        (None, false) => {
            let (record, mut averages) = (layer.read(LayerHalf::Tile)?, Vec::new());
            let listed = tile::read_patch(pos, &record, |index, rgb| averages.push((index, rgb)));
            if_sound(listed)?.map_or(Found::Unknown, |()| Found::DamagedPatch(layer, averages))
        }
    })
}

fn load(files: &Snapshot, pos: RegionPos) -> Result<Option<Region>, StoreError> {
    let decode = |pos, layers: &[RegionLayer<'_>]| layer::region(pos, files.background, layers);
    files.load(&[pos], &[LayerHalf::Pixels], decode).remove(0)
}
