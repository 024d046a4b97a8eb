//! Writes a copy of a world as one segment and a log.

use std::sync::Arc;

use super::commit::Committer;
use super::format::Key;
use super::layer::{self, Encoded, LayerHalf, RegionLayer};
use super::segment::{Segment, now};
use super::snapshot::{SCAN_BATCH, Snapshot};
use super::source::CopySource;
use super::verify::check_tile;
use crate::canvas::{Region, Rgb};
use crate::geometry::RegionPos;
use crate::store::error::if_sound;
use crate::store::{BackupReport, Progress, StoreError, maintenance};

/// Makes `target` a copy of `source`, and stops at the first thing that cannot be read.
pub(super) fn copy(
    source: &CopySource,
    target: &mut Committer,
    progress: &mut dyn FnMut(Progress),
) -> Result<BackupReport, StoreError> {
    let (metadata, mut positions) = (source.store.metadata()?, source.store.list_regions()?);
    positions.sort_unstable_by_key(|&pos| Key::from(pos));
    let (live, mut logged) = (target.files.clone(), Vec::new());
    let segment = match &source.files {
        Some(files) => copy_layers(files, &positions, target, &mut logged, progress)?,
        None => {
            let id = target.take_id();
            let mut builder = live.builder(id, [id, id], now());
            maintenance::read_all(&*source.store, &positions, progress, |region| {
                builder.add(region.pos().into(), &[packed(&region).layer()])
            })?;
            builder.finish()?
        }
    };
    let mut copy = Snapshot::empty(live.background);
    copy.segments.extend(segment.map(Arc::new));
    copy.metadata = target.write_metadata(&metadata)?;
    #[cfg_attr(not(feature = "history"), expect(unused_mut))]
    let mut recent = Vec::new();
    #[cfg(feature = "history")]
    source.store.history()?.copy(|put| {
        super::parts::Changes { put, delete: &[] }.apply(
            &live.directory,
            &mut copy.parts,
            &mut recent,
        )
    })?;
    if source.files.as_ref().is_none_or(|files| files.log.is_some()) {
        let log = target.start_log(&copy, &recent)?;
        copy.log = Some(if logged.is_empty() { log } else { log.append(&logged, &[])? });
    }
    let log_bytes = copy.log.as_ref().map_or(0, |log| log.end);
    target.commit(copy, log_bytes)?;
    Ok(BackupReport { regions: positions.len() as u64 })
}

/// Copies the segments' layers to one segment, and the log's to `logged`. They stay apart since a
/// layer costs less in a log, and so that the segment is the source's last fold and no more.
fn copy_layers(
    source: &Snapshot,
    positions: &[RegionPos],
    target: &mut Committer,
    logged: &mut Vec<(Key, Encoded)>,
    progress: &mut dyn FnMut(Progress),
) -> Result<Option<Segment>, StoreError> {
    let (fold, time) = source.segments.last().map_or((0, now()), |last| last.summary.last_fold());
    target.skip_ids_through(fold);
    let id = target.take_id();
    let mut builder = target.files.builder(id, [0, fold], time);
    let (background, mut done, total) = (source.background, 0, positions.len() as u64);
    for batch in positions.chunks(SCAN_BATCH) {
        let (layers, found) = source.find(batch, &LayerHalf::BOTH);
        for (&pos, range) in batch.iter().zip(found) {
            let named = |error: StoreError| error.with_region(pos);
            let layers = &layers[range.map_err(named)?];
            if layers.is_empty() {
                return Err(maintenance::vanished(pos));
            }
            let region = layer::region(pos, background, layers).map_err(named)?;
            if if_sound(check_tile(&region, layers))?.is_none() {
                builder.add(pos.into(), &[packed(&region).layer()])?;
                continue;
            }
            let in_log = source.log.as_ref().map_or(0, |log| log.layers(pos.into()).count());
            let (newer, older) = layers.split_at(in_log.min(layers.len()));
            let newer = smallest(pos, background, newer)?;
            logged.extend(newer.into_iter().rev().map(|layer| (pos.into(), layer)));
            for layer in smallest(pos, background, older)? {
                builder.add(pos.into(), &[layer.layer()])?;
            }
        }
        done += batch.len() as u64;
        progress(Progress { done, total });
    }
    builder.finish()
}

/// `layers` as one, or as they are if that is smaller, as patches over a packed record are.
fn smallest(
    pos: RegionPos,
    background: Rgb,
    layers: &[RegionLayer<'_>],
) -> Result<Vec<Encoded>, StoreError> {
    let apart: Vec<_> = layers.iter().map(Encoded::copy).collect::<Result<_, _>>()?;
    if apart.len() <= 1 {
        return Ok(apart);
    }
    let flat = vec![Encoded::flatten(pos, background, layers)?];
    let bytes = |all: &Vec<Encoded>| -> usize {
        all.iter().flat_map(|layer| &layer.records).map(Vec::len).sum()
    };
    Ok(std::cmp::min_by_key(flat, apart, bytes))
}

fn packed(region: &Region) -> Encoded {
    Encoded::whole(region.pos(), region.to_record(), &region.tile())
}
