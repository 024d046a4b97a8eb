//! The parts of a world's history, as values in its database, so that they are fenced and saved
//! with the pixels. Each has a key that gives its length, and is cut into slices.

use std::ops::Range;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{self, StreamExt, TryStreamExt};
use slatedb::WriteBatch;

use super::load::RecordReader;
use crate::store::StoreError;
use crate::store::part::Part;

const LENGTH: u8 = b'i';
const SLICE: u8 = b'h';
/// A few row groups.
const SLICE_BYTES: u64 = 128 << 10;
const READS_AT_ONCE: usize = 32;

fn length_key(part: Part) -> Bytes {
    [&[LENGTH][..], &part.to_bits().to_be_bytes()].concat().into()
}

fn slice_key(part: Part, index: u64) -> Bytes {
    [&[SLICE][..], &part.to_bits().to_be_bytes(), &(index as u32).to_be_bytes()].concat().into()
}

fn missing(part: Part) -> StoreError {
    StoreError::damaged(format!("the history's {part} is missing, in whole or in part"))
}

/// Adds a part to a batch, and gives its size.
pub(super) fn put(batch: &mut WriteBatch, (part, bytes): &(Part, Bytes)) -> usize {
    batch.put(length_key(*part), (bytes.len() as u32).to_le_bytes());
    for (index, slice) in (0..).zip(bytes.chunks(SLICE_BYTES as usize)) {
        batch.put_bytes(slice_key(*part, index), bytes.slice_ref(slice));
    }
    bytes.len()
}

impl RecordReader {
    pub(super) async fn list_parts(&self, timeout: Duration) -> Result<Vec<Part>, StoreError> {
        let part = |key: &[u8]| Part::from_bits(u64::from_be_bytes(key[1..].try_into().ok()?));
        let keys = Bytes::from_static(&[LENGTH])..=[LENGTH, u8::MAX].to_vec().into();
        let mut parts = Vec::new();
        self.visit_keys(keys, false, timeout, |entry| {
            parts.push(part(&entry.key).ok_or_else(|| StoreError::damaged("a key is malformed"))?);
            Ok(())
        })
        .await?;
        Ok(parts)
    }

    async fn part_length(&self, part: Part, timeout: Duration) -> Result<Option<u64>, StoreError> {
        let value = self.value(length_key(part), timeout).await?;
        Ok(value.and_then(|value| Some(u32::from_le_bytes(*value.first_chunk()?).into())))
    }

    pub(super) async fn read_parts(
        &self,
        ranges: &[(Part, Range<u64>)],
        timeout: Duration,
    ) -> Vec<Result<Bytes, StoreError>> {
        let reads: Vec<_> = ranges
            .iter()
            .map(|(part, range)| self.read_part(*part, range.clone(), timeout))
            .collect();
        let (mut reads, mut results) = (stream::iter(reads).buffered(READS_AT_ONCE), Vec::new());
        while let Some(result) = reads.next().await {
            // In an outage, each of the others would wait as long again.
            if result.as_ref().is_err_and(StoreError::is_transient) {
                results.resize(ranges.len(), result);
                break;
            }
            results.push(result);
        }
        results
    }

    async fn read_part(
        &self,
        part: Part,
        range: Range<u64>,
        timeout: Duration,
    ) -> Result<Bytes, StoreError> {
        let end =
            range.end.min(self.part_length(part, timeout).await?.ok_or_else(|| missing(part))?);
        let (start, mut bytes) = (range.start.min(end), Vec::new());
        let mut slices = stream::iter(start / SLICE_BYTES..end.div_ceil(SLICE_BYTES))
            .map(|index| self.value(slice_key(part, index), timeout))
            .buffered(READS_AT_ONCE);
        while let Some(slice) = slices.try_next().await? {
            bytes.extend_from_slice(&slice.ok_or_else(|| missing(part))?);
        }
        let wanted = bytes
            .get((start % SLICE_BYTES) as usize..)
            .and_then(|rest| rest.get(..(end - start) as usize));
        wanted.map(Bytes::copy_from_slice).ok_or_else(|| missing(part))
    }

    /// Adds the deletion of some parts to a batch.
    pub(super) async fn delete_parts(
        &self,
        batch: &mut WriteBatch,
        parts: &[Part],
        timeout: Duration,
    ) -> Result<(), StoreError> {
        let lengths: Vec<_> = parts.iter().map(|&part| self.part_length(part, timeout)).collect();
        let lengths: Vec<_> = stream::iter(lengths).buffered(READS_AT_ONCE).try_collect().await?;
        for (&part, length) in parts.iter().zip(lengths) {
            batch.delete(length_key(part));
            let slices = length.unwrap_or(0).div_ceil(SLICE_BYTES);
            (0..slices).for_each(|index| batch.delete(slice_key(part, index)));
        }
        Ok(())
    }
}
