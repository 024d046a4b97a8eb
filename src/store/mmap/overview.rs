//! Keeps a folder's [`Overview`]. Each large segment has a file with the nodes that it changes, which
//! is right for as long as the file before it ends with the same fold. What is newer than the last
//! one stays in memory.

use std::sync::Arc;

use super::directory::{Directory, MAP};
use super::format::Identity;
use super::layer::{self, LayerHalf};
use super::map_file::MapFile;
use super::segment::Segment;
use super::snapshot::Snapshot;
use crate::canvas::LodTile;
use crate::geometry::RegionPos;
use crate::store::overview::MIN_STORED_REGIONS;
use crate::store::{Loaded, Overview, StoreError};

/// An overview, and what it is of. It keeps no log or segment open.
pub(super) struct Surveyed {
    pub(super) overview: Overview,
    files: Vec<Arc<MapFile>>,
    segments: Vec<Identity>,
    /// The log, and its length.
    log: Option<(Identity, u64)>,
}

/// Is given a segment that has no sound file, the fold that the overview's stored nodes end with,
/// the overview up to that segment, and the file's damage. It may write the file.
pub(super) type OnMissing<'a> =
    &'a dyn Fn(Identity, u64, &Overview, Option<StoreError>) -> Result<(), StoreError>;

impl Surveyed {
    /// Brings `last` up to `snapshot`, or else starts from the files.
    pub(super) fn of(
        snapshot: &Snapshot,
        last: Option<Self>,
        directory: &Directory,
        on_missing: OnMissing<'_>,
    ) -> Result<Self, StoreError> {
        let segments: Vec<_> = snapshot.segments.iter().map(|it| it.summary.identity).collect();
        let log = snapshot.log.as_ref().map(|log| (log.file.identity, log.end));
        let is_suspect = last.iter().flat_map(|last| &last.files).any(|file| file.is_broken());
        let same_files = |last: &Self| {
            !is_suspect && last.segments == segments && last.log.unzip().0 == log.unzip().0
        };
        let (mut next, mut changed) = match last.filter(same_files) {
            Some(last) if last.log == log => return Ok(last),
            Some(last) => (last, Vec::new()),
            None => Self::of_segments(snapshot, directory, is_suspect, on_missing)?,
        };
        let seen_bytes = next.log.map_or(0, |(_, end)| end);
        changed.extend(snapshot.log.iter().flat_map(|log| log.regions_from(seen_bytes)));
        next.overview.refresh(changed, |positions| tiles(snapshot, positions))?;
        Ok(Self { segments, log, ..next })
    }

    /// Goes as far as the last large segment, and gives the regions that it leaves out. With
    /// `check_all`, every byte of the files is checked first.
    fn of_segments(
        snapshot: &Snapshot,
        directory: &Directory,
        check_all: bool,
        on_missing: OnMissing<'_>,
    ) -> Result<(Self, Vec<RegionPos>), StoreError> {
        let only = |segments: &[Arc<Segment>]| Snapshot::of_segments(snapshot.background, segments);
        let (mut overview, mut files) = (Overview::new(snapshot.background), Vec::new());
        // The overview has the segments before `done`, and its files those up to `stored_fold`.
        let (mut done, mut stored_fold, mut unread) = (0, 0, Vec::new());
        for (index, segment) in snapshot.segments.iter().enumerate() {
            if segment.len() < MIN_STORED_REGIONS {
                continue;
            }
            let identity = segment.summary.identity;
            let open = |check_all| -> Result<_, StoreError> {
                let file = MapFile::open(directory, identity)?;
                // One from an earlier fold lacks what was changed after it, and then changed back.
                let file = file.filter(|file| file.since_fold == stored_fold);
                file.map(|file| Ok((file.unread(check_all)?, file))).transpose()
            };
            let found = match open(check_all) {
                Ok(Some(found)) => Some(found),
                Err(error) if error.is_transient() => return Err(error),
                missing => {
                    unread.extend(only(&snapshot.segments[done..=index]).regions()?);
                    let prefix = only(&snapshot.segments[..=index]);
                    overview.refresh(std::mem::take(&mut unread), |all| tiles(&prefix, all))?;
                    on_missing(identity, stored_fold, &overview, missing.err())?;
                    open(true).ok().flatten()
                }
            };
            if let Some((left_out, file)) = found {
                let file = Arc::new(file);
                overview.stack(file.clone());
                files.push(file);
                (stored_fold, unread) = (segment.summary.folds[1], left_out);
            }
            done = index + 1;
        }
        unread.extend(only(&snapshot.segments[done..]).regions()?);
        Ok((Self { overview, files, segments: Vec::new(), log: None }, unread))
    }
}

fn tiles(snapshot: &Snapshot, positions: &[RegionPos]) -> Vec<Loaded<LodTile>> {
    snapshot
        .load(positions, &[LayerHalf::Tile], |pos, all| layer::tile(pos, snapshot.background, all))
}

/// Checks the files of a world whose regions are sound.
pub(super) fn verify(snapshot: &Snapshot, directory: &Directory) -> Result<(), StoreError> {
    if !directory.numbered_files()?.iter().any(|&(_, kind)| kind == MAP) {
        return Ok(());
    }
    let on_missing: OnMissing<'_> = &|_, _, _, damage| damage.map_or(Ok(()), Err);
    let (Surveyed { mut overview, .. }, mut changed) =
        Surveyed::of_segments(snapshot, directory, true, on_missing)?;
    changed.extend(snapshot.log.iter().flat_map(|log| log.regions_from(0)));
    let load = |positions: &[RegionPos]| tiles(snapshot, positions);
    overview.refresh(changed, load)?;
    let verdict = overview.verify(snapshot.regions()?, load);
    verdict.map_err(|error| error.with_place(directory.path.join("*.map").display()))
}
