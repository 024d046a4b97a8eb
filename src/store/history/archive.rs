use std::ops::Range;

use bytes::Bytes;

use crate::store::part::Part;
use crate::store::{RegionStore, RegionUpdate, StoreError};

/// What a store needs for keeping history: room for named bytes, which change together with the
/// pixels. Only a [`History`](super::History) calls these methods.
///
/// The store also holds a [`Recorder`](super::Recorder), and passes three calls to it.
/// `examples/sqlite_store.rs` shows how.
pub trait Archive: RegionStore {
    /// The names of all parts, in any order.
    ///
    /// # Errors
    /// If the list cannot be read whole.
    fn list_parts(&self) -> Result<Vec<Part>, StoreError>;

    /// Reads as much of each range as its part has: one result for each, in order. A part that is
    /// absent is [damage](crate::store::StoreErrorKind::Damaged).
    fn read_parts(&self, ranges: &[(Part, Range<u64>)]) -> Vec<Result<Bytes, StoreError>>;

    /// As [`RegionStore::save`], and in the same atomic step adds the parts in `put` and removes
    /// those in `delete`. A part has up to some tens of megabytes, and never changes.
    ///
    /// # Errors
    /// After an error the same call is made again, so a part to add may be there already, and one
    /// to remove may be gone.
    fn save_parts(
        &self,
        updates: &[RegionUpdate],
        put: &[(Part, Bytes)],
        delete: &[Part],
    ) -> Result<(), StoreError>;
}

/// All of a part, as a range.
pub(super) const WHOLE: Range<u64> = 0..u64::MAX;

pub(super) fn read(
    archive: &dyn Archive,
    part: Part,
    range: Range<u64>,
) -> Result<Bytes, StoreError> {
    archive.read_parts(&[(part, range)]).pop().unwrap_or_else(|| Err(no_result()))
}

pub(super) fn no_result() -> StoreError {
    StoreError::new(crate::store::StoreErrorKind::Io, "the store returned too few results")
}

pub(super) fn damaged(part: Part, cause: impl std::fmt::Display) -> StoreError {
    StoreError::damaged(format!("the history's {part}: {cause}"))
}
