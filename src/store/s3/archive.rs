//! What an [`S3Store`] does for its history.

use std::ops::Range;

use bytes::Bytes;

use super::access::Access;
use super::store::S3Store;
use super::{pack, parts};
use crate::store::history::Archive;
use crate::store::part::{Part, PartKind};
use crate::store::{RegionUpdate, StoreError};

impl Archive for S3Store {
    fn list_parts(&self) -> Result<Vec<Part>, StoreError> {
        if matches!(&self.access, Access::Write(writer) if !writer.has_history()) {
            return Ok(Vec::new());
        }
        let (access, timeout) = (self.access.clone(), self.timeout);
        self.run(async move {
            match access.reader().await? {
                Some(reader) => reader.list_parts(timeout).await,
                None => Ok(Vec::new()),
            }
        })
    }

    fn read_parts(&self, ranges: &[(Part, Range<u64>)]) -> Vec<Result<Bytes, StoreError>> {
        let (access, timeout, wanted) = (self.access.clone(), self.timeout, ranges.to_vec());
        let results = self.run(async move {
            let reader = access.reader().await?;
            let reader = reader.ok_or_else(|| StoreError::damaged("the history is missing"))?;
            Ok(reader.read_parts(&wanted, timeout).await)
        });
        let results = results.unwrap_or_else(|error| vec![Err(error); ranges.len()]);
        results.into_iter().map(|it| it.map_err(|error| error.with_place(&self.url))).collect()
    }

    fn save_parts(
        &self,
        updates: &[RegionUpdate],
        put: &[(Part, Bytes)],
        delete: &[Part],
    ) -> Result<(), StoreError> {
        if put.is_empty() && delete.is_empty() {
            return self.save_pixels(updates);
        }
        let (writer, regions) = (self.writer()?, self.regions_of(updates)?);
        let (access, timeout) = (self.access.clone(), self.timeout);
        // A head is only ever deleted for another, or to end the history.
        let has_history = !put.is_empty() || delete.iter().all(|part| part.kind != PartKind::Head);
        let (put, delete) = (put.to_vec(), delete.to_vec());
        self.run(async move {
            let positions = regions.iter().map(|region| region.pos()).collect();
            let (mut batch, mut bytes) = pack::pack(regions).await?;
            if let Some(reader) = access.reader().await? {
                reader.delete_parts(&mut batch, &delete, timeout).await?;
            }
            bytes += put.iter().map(|part| parts::put(&mut batch, part)).sum::<usize>();
            writer.save_history(batch, bytes, positions, has_history).await
        })
    }
}
