//! Reads records, with as few round trips after one another as it can.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use futures_util::stream::{self, StreamExt};
use slatedb::config::{DurabilityLevel, ReadOptions, ScanOptions};
use slatedb::{Db, DbIterator, KeyValue};

use super::database::Database;
use super::keys::{self, KeyKind};
use super::objects::Needs;
use super::runtime::timed_out;
use super::snapshot::Snapshot;
use crate::geometry::RegionPos;
use crate::store::{Loaded, StoreError, StoreErrorKind};

const READS_AT_ONCE: usize = 64;
const READ_AHEAD_BYTES: usize = 1 << 20;
/// A save that has not returned may yet be lost, so it must not be seen.
const DURABLE: DurabilityLevel = DurabilityLevel::Remote;

pub(super) enum RecordReader {
    Live(Db, Database),
    Snapshot(Arc<Snapshot>),
}

impl RecordReader {
    /// One record for each position. It fails the rest once no read has ended for `timeout`.
    pub(super) async fn load(
        &self,
        kind: KeyKind,
        positions: &[RegionPos],
        timeout: Duration,
    ) -> Vec<Loaded<Bytes>> {
        let mut places: Vec<_> = positions.iter().map(|pos| pos.place()).collect();
        places.sort_unstable();
        places.dedup();
        // Tiles are small, so reading past some that nobody wants costs less than another request.
        let (max_step, max_run) = if kind == KeyKind::Tile { (64, 1024) } else { (1, 4) };
        let runs = places.chunk_by(|a, b| b - a <= max_step).flat_map(|run| run.chunks(max_run));
        let reads: Vec<_> = runs.map(|run| self.read_run(kind, run)).collect();
        let mut reads = stream::iter(reads).buffer_unordered(READS_AT_ONCE);
        let mut records = HashMap::new();
        let failure = loop {
            match self.within(timeout, async { Ok(reads.next().await) }).await {
                Ok(Some(run)) => records.extend(run),
                ended => break ended.err().unwrap_or_else(|| timed_out(timeout)),
            }
        };
        let record = |pos: &RegionPos| records.get(&pos.place()).cloned();
        positions.iter().map(|pos| record(pos).unwrap_or_else(|| Err(failure.clone()))).collect()
    }

    /// The regions that were last saved after the write numbered `after`, or else all.
    pub(super) async fn list(
        &self,
        after: Option<u64>,
        timeout: Duration,
    ) -> Result<Vec<RegionPos>, StoreError> {
        let mut positions = Vec::new();
        let visit = |place, entry: KeyValue| {
            positions.extend((Some(entry.seq) > after).then(|| RegionPos::at_place(place)));
        };
        self.visit(KeyKind::Listing, 0..=keys::LAST_PLACE, timeout, visit).await?;
        Ok(positions)
    }

    /// Gives `visit` each entry in `places`, with its place.
    pub(super) async fn visit(
        &self,
        kind: KeyKind,
        places: RangeInclusive<u64>,
        timeout: Duration,
        mut visit: impl FnMut(u64, KeyValue),
    ) -> Result<(), StoreError> {
        let keys = kind.key_at(*places.start())..=kind.key_at(*places.end());
        let visit = |entry: KeyValue| keys::place(&entry.key).map(|place| visit(place, entry));
        self.visit_keys(keys, kind == KeyKind::Node, timeout, visit).await
    }

    pub(super) async fn visit_keys(
        &self,
        keys: RangeInclusive<Bytes>,
        is_cached: bool,
        timeout: Duration,
        mut visit: impl FnMut(KeyValue) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        let mut entries = self.within(timeout, self.scan(keys, is_cached)).await?;
        while let Some(entry) =
            self.within(timeout, async { self.explain(entries.next().await).await }).await?
        {
            visit(entry)?;
        }
        Ok(())
    }

    pub(super) async fn value(&self, key: Bytes, timeout: Duration) -> Loaded<Bytes> {
        self.within(timeout, self.get(key)).await
    }

    fn database(&self) -> &Database {
        match self {
            Self::Live(_, database) => database,
            Self::Snapshot(snapshot) => &snapshot.database,
        }
    }

    async fn within<T>(
        &self,
        limit: Duration,
        read: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        self.database().objects.within(limit, Needs::Reads, read).await
    }

    async fn explain<T>(&self, result: Result<T, slatedb::Error>) -> Result<T, StoreError> {
        match result {
            Ok(value) => Ok(value),
            Err(error) => Err(Box::pin(self.database().read_fault(error)).await),
        }
    }

    /// Reads places that are in order, and near each other.
    async fn read_run(&self, kind: KeyKind, run: &[u64]) -> Vec<(u64, Loaded<Bytes>)> {
        if let &[first, .., last] = run {
            match self.read_range(kind, first..=last).await {
                Ok(mut found) => {
                    return run
                        .iter()
                        .map(|&at| (at, Ok(found.remove(&kind.key_at(at)))))
                        .collect();
                }
                // Reading one by one spares the sound neighbours.
                Err(error) if error.kind() == StoreErrorKind::Damaged => {}
                Err(error) => return run.iter().map(|&at| (at, Err(error.clone()))).collect(),
            }
        }
        let mut records = Vec::new();
        for places in run.chunks(READS_AT_ONCE) {
            let reads = join_all(places.iter().map(|&at| self.get(kind.key_at(at)))).await;
            records.extend(places.iter().copied().zip(reads));
        }
        records
    }

    async fn read_range(
        &self,
        kind: KeyKind,
        places: RangeInclusive<u64>,
    ) -> Result<HashMap<Bytes, Bytes>, StoreError> {
        let keys = kind.key_at(*places.start())..=kind.key_at(*places.end());
        let (mut entries, mut found) =
            (self.scan(keys, kind == KeyKind::Tile).await?, HashMap::new());
        while let Some(entry) = self.explain(entries.next().await).await? {
            found.insert(entry.key, entry.value);
        }
        Ok(found)
    }

    async fn get(&self, key: Bytes) -> Loaded<Bytes> {
        let options = ReadOptions::new().with_durability_filter(DURABLE);
        let result = match self {
            Self::Live(db, _) => db.get_with_options(key, &options).await,
            Self::Snapshot(snapshot) => snapshot.reader.get_with_options(key, &options).await,
        };
        self.explain(result).await
    }

    async fn scan(
        &self,
        keys: RangeInclusive<Bytes>,
        is_cached: bool,
    ) -> Result<DbIterator, StoreError> {
        let options = ScanOptions::new()
            .with_durability_filter(DURABLE)
            .with_read_ahead_bytes(READ_AHEAD_BYTES)
            .with_max_fetch_tasks(4)
            .with_cache_blocks(is_cached);
        let result = match self {
            Self::Live(db, _) => db.scan_with_options(keys, &options).await,
            Self::Snapshot(snapshot) => snapshot.reader.scan_with_options(keys, &options).await,
        };
        self.explain(result).await
    }
}
