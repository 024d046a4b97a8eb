//! Checks every byte of a world.

use super::directory::Directory;
use super::format::Key;
use super::layer::{self, LayerHalf, RegionLayer};
use super::overview;
use super::salvage::Salvage;
use super::snapshot::{SCAN_BATCH, Snapshot};
use crate::canvas::{Region, Rgb, rle};
use crate::geometry::RegionPos;
use crate::store::error::note;
use crate::store::{Progress, StoreError, VerifyReport};

pub(super) fn verify(
    directory: &Directory,
    progress: &mut dyn FnMut(Progress),
) -> Result<VerifyReport, StoreError> {
    let salvage = Salvage::open(directory, Rgb::WHITE)?;
    let keys = salvage.keys()?;
    let total = keys.len() as u64;
    let mut damage =
        find_damage(directory, &salvage, &keys, |done| progress(Progress { done, total }))?;
    damage.extend(find_damaged_history(directory, &salvage.snapshot)?);
    Ok(VerifyReport { regions: total, damage })
}

/// In all but the history.
pub(super) fn find_damage(
    directory: &Directory,
    salvage: &Salvage,
    keys: &[Key],
    mut progress: impl FnMut(u64),
) -> Result<Vec<StoreError>, StoreError> {
    let (snapshot, mut damage, mut done) = (&salvage.snapshot, salvage.damage.clone(), 0);
    for segment in &snapshot.segments {
        if (0..segment.len()).any(|index| segment.listed_key(index).is_none()) {
            damage.push(segment.index_damage());
        }
    }
    for batch in keys.chunks(SCAN_BATCH) {
        let positions: Vec<_> = batch.iter().map(|key| key.pos()).collect();
        let checked = snapshot.load(&positions, &LayerHalf::BOTH, |pos, layers| {
            check_tile(&layer::region(pos, snapshot.background, layers)?, layers)?;
            let all = salvage.levels(pos.into()).into_iter().filter_map(|level| level.layer);
            all.skip(layers.len()).try_for_each(|hidden| check_hidden(pos, &hidden))
        });
        checked.into_iter().try_for_each(|result| note(result, &mut damage).map(drop))?;
        done += batch.len() as u64;
        progress(done);
    }
    if damage.is_empty() {
        note(overview::verify(snapshot, directory), &mut damage)?;
    }
    Ok(damage)
}

#[cfg(feature = "history")]
pub(super) fn find_damaged_history(
    directory: &Directory,
    snapshot: &Snapshot,
) -> Result<Vec<StoreError>, StoreError> {
    use super::{store::MmapStore, world::FolderWorld};

    let store = MmapStore(FolderWorld::for_reading(directory.clone(), snapshot.clone()));
    let place = |error: StoreError| match error.place() {
        Some(_) => error,
        None => error.with_place(directory.path.display()),
    };
    Ok(store.0.recorder.history(&store).verify()?.into_iter().map(place).collect())
}

/// Such a build has refused the world if it has any.
#[cfg(not(feature = "history"))]
pub(super) fn find_damaged_history(
    _: &Directory,
    _: &Snapshot,
) -> Result<Vec<StoreError>, StoreError> {
    Ok(Vec::new())
}

/// Checks that the tile in `layers` can be read, and is the average of `region`.
pub(super) fn check_tile(region: &Region, layers: &[RegionLayer<'_>]) -> Result<(), StoreError> {
    let background = region.background();
    let (tile, blank) = (layer::tile(region.pos(), background, layers)?, rle::uniform(background));
    let average = |index| match region.chunk(index) {
        chunk if chunk.rle() == blank => background,
        chunk => chunk.decode().average(),
    };
    match (0..=u8::MAX).all(|index| tile.get(index) == average(index)) {
        true => Ok(()),
        false => Err(layers[0].blame(StoreError::damaged("the tile does not match the pixels"))),
    }
}

fn check_hidden(pos: RegionPos, layer: &RegionLayer<'_>) -> Result<(), StoreError> {
    for half in LayerHalf::BOTH {
        if layer.read(half)?.open(half.kind(layer.whole), pos).is_err() {
            let cause = "an old record, which a later save has replaced, has a wrong checksum";
            return Err(layer.blame(StoreError::damaged(cause)));
        }
    }
    Ok(())
}
