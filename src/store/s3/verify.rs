//! Checks every region and tile of a world, its metadata, its map and its history.

use super::bucket::Bucket;
use crate::canvas::WorldName;
use crate::store::{Progress, RegionStore, StoreError, StoreErrorKind, VerifyReport};

const BATCH_REGIONS: usize = 256;

impl Bucket {
    pub(crate) fn verify(
        &self,
        name: WorldName,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<VerifyReport, StoreError> {
        let mut report = VerifyReport::default();
        let result = check(self, name, &mut report, progress);
        note(result, &mut report).map(|()| report)
    }
}

fn check(
    bucket: &Bucket,
    name: WorldName,
    report: &mut VerifyReport,
    progress: &mut dyn FnMut(Progress),
) -> Result<(), StoreError> {
    let store = bucket.reader(name)?;
    note(store.metadata().map(drop), report)?;
    let positions = store.list_regions()?;
    for batch in positions.chunks(BATCH_REGIONS) {
        let loaded = store.load_regions(batch).into_iter().zip(store.load_tiles(batch));
        for (&pos, loaded) in batch.iter().zip(loaded) {
            let damaged =
                |cause| StoreError::damaged(cause).with_place(&store.url).with_region(pos);
            let result = match loaded {
                (Err(error), _) | (_, Err(error)) => Err(error),
                (Ok(Some(region)), Ok(Some(tile))) if region.tile() == tile => Ok(()),
                (Ok(Some(_)), Ok(Some(_))) => Err(damaged("the tile does not match the pixels")),
                _ => Err(damaged("it is listed, but its pixels or its tile are absent")),
            };
            note(result, report)?;
        }
        report.regions += batch.len() as u64;
        progress(Progress { done: report.regions, total: positions.len() as u64 });
    }
    if report.damage.is_empty() {
        let verdict = store.overview()?.verify(positions, |batch| store.load_tiles(batch));
        note(verdict.map_err(|error| error.with_place(&store.url)), report)?;
    }
    #[cfg(feature = "history")]
    match store.history()?.verify() {
        Ok(damage) => report.damage.extend(damage.into_iter().map(|it| it.with_place(&store.url))),
        Err(error) => note(Err(error), report)?,
    }
    store.close()
}

/// Lists damage in the report, and passes any other error on.
fn note(result: Result<(), StoreError>, report: &mut VerifyReport) -> Result<(), StoreError> {
    match result {
        Err(error) if error.kind() == StoreErrorKind::Damaged => report.damage.push(error),
        result => result?,
    }
    Ok(())
}
