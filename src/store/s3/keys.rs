//! The keys of a world's database: one byte for the kind, then the region's place on a Z-order
//! curve as five big-endian bytes.

use bytes::Bytes;

use crate::geometry::{RegionPos, Square};
use crate::store::StoreError;

pub(super) const LAST_PLACE: u64 = (1 << (2 * Square::REGION)) - 1;

/// Written only so that there is something to flush. Nothing reads it.
pub(super) const FILLER: &[u8] = b"-";

/// Has the record of the world's metadata, once any has been saved.
pub(super) const METADATA: &[u8] = b"m";

/// Each region has one key of each kind but the last.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum KeyKind {
    /// It has no value, so that listing a world reads little.
    Listing = b'l',
    Pixels = b'r',
    Tile = b't',
    /// A node of the map, with its id for a place.
    Node = b'p',
}

impl KeyKind {
    pub(super) fn key(self, pos: RegionPos) -> Bytes {
        self.key_at(pos.place())
    }

    pub(super) fn key_at(self, place: u64) -> Bytes {
        [&[self as u8], &place.to_be_bytes()[3..]].concat().into()
    }
}

/// The place in a key of any kind.
pub(super) fn place(key: &[u8]) -> Result<u64, StoreError> {
    let place = match key {
        &[_, a, b, c, d, e] => Some(u64::from_be_bytes([0, 0, 0, a, b, c, d, e])),
        _ => None,
    };
    let place = place.filter(|&place| place <= LAST_PLACE);
    place.ok_or_else(|| StoreError::damaged("a key names no region"))
}
