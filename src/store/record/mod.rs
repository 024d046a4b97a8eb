//! Regions, tiles and metadata as versioned, checksummed bytes.
//!
//! A *whole* record stands for all 256 chunks. A *patch*, which only `MmapStore` writes, replaces
//! some chunks of an older record.

mod metadata;
mod packed;
pub(super) mod plain;
mod seal;
pub(super) mod tile;

pub(super) use packed::Effort;
pub(super) use seal::{Kind, Sealed};

use super::StoreError;
use crate::canvas::{LodTile, Region, Rgb};
use crate::geometry::RegionPos;

impl Region {
    /// The region as bytes to store. Every later release can read them.
    ///
    /// The first byte names the compression. A checksum covers the bytes and the region's
    /// position, so a record that is damaged, or filed under another position, is refused.
    pub fn to_record(&self) -> Vec<u8> {
        write_smallest(self, Effort::Quick)
    }

    /// Reads what [`to_record`](Self::to_record) wrote for the region at `pos`, in a world with
    /// this `background`.
    ///
    /// # Errors
    /// [`Damaged`](super::StoreErrorKind::Damaged) or
    /// [`NewerFormat`](super::StoreErrorKind::NewerFormat), naming the region.
    pub fn from_record(pos: RegionPos, background: Rgb, record: &[u8]) -> Result<Self, StoreError> {
        read_region(pos, background, &Sealed::from(record)).map_err(|error| error.with_region(pos))
    }
}

impl LodTile {
    /// The tile of the region at `pos` as bytes to store, with the same promises as
    /// [`Region::to_record`].
    pub fn to_record(&self, pos: RegionPos) -> Vec<u8> {
        tile::write(pos, self)
    }

    /// Reads what [`to_record`](Self::to_record) wrote for the region at `pos`.
    ///
    /// # Errors
    /// [`Damaged`](super::StoreErrorKind::Damaged) or
    /// [`NewerFormat`](super::StoreErrorKind::NewerFormat), naming the region.
    pub fn from_record(pos: RegionPos, record: &[u8]) -> Result<Self, StoreError> {
        tile::read(pos, &Sealed::from(record)).map_err(|error| error.with_region(pos))
    }
}

/// The region packed, unless that saves under a sixteenth, which is not worth the slower load.
pub(super) fn write_smallest(region: &Region, effort: Effort) -> Vec<u8> {
    let plain = plain::write_region(region);
    packed::write(region, effort)
        .filter(|packed| packed.len() < plain.len() - plain.len() / 16)
        .unwrap_or(plain)
}

pub(super) fn is_packed(record: &Sealed<'_>) -> bool {
    record.bytes.first() == Some(&packed::COMPRESSION)
}

pub(super) fn read_region(
    pos: RegionPos,
    background: Rgb,
    record: &Sealed<'_>,
) -> Result<Region, StoreError> {
    let wire = match record.open(Kind::Region, pos)? {
        (plain::COMPRESSION, body) => plain::read_region(pos, body)?,
        (packed::COMPRESSION, body) => packed::read(pos, body)?,
        (other, _) => return Err(seal::unknown_compression(other)),
    };
    Ok(Region::from_wire(wire, background))
}
