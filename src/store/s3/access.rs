//! A store's way to its database: as its writer, or through a snapshot.

use std::sync::Arc;
use std::time::Duration;

use super::load::RecordReader;
use super::snapshot::Snapshot;
use super::writer::Writer;
use crate::geometry::RegionPos;
use crate::store::StoreError;

#[derive(Clone)]
pub(super) enum Access {
    Write(Arc<Writer>),
    Read(Arc<Snapshot>),
}

impl Access {
    /// What to read from, unless the world has no database yet.
    pub(super) async fn reader(&self) -> Result<Option<RecordReader>, StoreError> {
        match self {
            Self::Write(writer) => {
                Ok(writer.db().await?.map(|db| RecordReader::Live(db, writer.database.clone())))
            }
            Self::Read(snapshot) => Ok(Some(RecordReader::Snapshot(Arc::clone(snapshot)))),
        }
    }

    /// See [`RecordReader::list`].
    pub(super) async fn list(
        self,
        after: Option<u64>,
        timeout: Duration,
    ) -> Result<Vec<RegionPos>, StoreError> {
        match self.reader().await? {
            Some(reader) => reader.list(after, timeout).await,
            None => Ok(Vec::new()),
        }
    }

    /// The number of the last write, and the regions saved up to it since the last call, if known.
    pub(super) async fn take_changes(self) -> Result<(u64, Option<Vec<RegionPos>>), StoreError> {
        match self {
            Self::Write(writer) => writer.take_changes().await,
            Self::Read(snapshot) => Ok((snapshot.reader.status().durable_seq, Some(Vec::new()))),
        }
    }
}
