//! The record of a world's metadata: `u8 length, name, u32 length, value` for each name, in order.

use super::seal::{self, Kind, Sealed};
use crate::geometry::RegionPos;
use crate::store::{Metadata, StoreError};

const COMPRESSION: u8 = 0;

impl Metadata {
    /// The metadata as checksummed bytes to store. Every later release can read them.
    pub fn to_record(&self) -> Vec<u8> {
        seal::seal(Kind::Metadata, RegionPos::default(), COMPRESSION, 0, |body| {
            for (name, value) in self.iter() {
                body.push(name.len() as u8);
                body.extend_from_slice(name.as_bytes());
                body.extend_from_slice(&(value.len() as u32).to_le_bytes());
                body.extend_from_slice(value);
            }
        })
    }

    /// Reads what [`to_record`](Self::to_record) wrote.
    ///
    /// # Errors
    /// [`Damaged`](crate::store::StoreErrorKind::Damaged) or
    /// [`NewerFormat`](crate::store::StoreErrorKind::NewerFormat).
    pub fn from_record(record: &[u8]) -> Result<Self, StoreError> {
        let of_metadata = |error: StoreError| {
            StoreError::new(error.kind(), format!("the world's metadata: {}", error.cause()))
        };
        match Sealed::from(record).open(Kind::Metadata, RegionPos::default()) {
            Ok((COMPRESSION, body)) => {
                read(body).ok_or_else(|| StoreError::damaged("the record is malformed"))
            }
            Ok((other, _)) => Err(seal::unknown_compression(other)),
            Err(error) => Err(error),
        }
        .map_err(of_metadata)
    }
}

fn read(mut body: &[u8]) -> Option<Metadata> {
    let mut entries = Vec::new();
    while let Some((&length, rest)) = body.split_first() {
        let (name, rest) = rest.split_at_checked(length.into())?;
        let (&length, rest) = rest.split_first_chunk()?;
        let (value, rest) = rest.split_at_checked(u32::from_le_bytes(length) as usize)?;
        entries.push((str::from_utf8(name).ok()?, value));
        body = rest;
    }
    Metadata::from_sorted(&entries)
}
