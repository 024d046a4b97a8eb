//! The keys of a world's database: one byte for the part, then the region's place on a Z-order
//! curve as five big-endian bytes.

use bytes::Bytes;

use crate::geometry::RegionPos;

const AXIS_BITS: u32 = 17;
pub(super) const LAST_PLACE: u64 = (1 << (2 * AXIS_BITS)) - 1;

/// Written only so that there is something to flush. Nothing reads it.
pub(super) const FILLER: &[u8] = b"-";

/// Has the record of the world's metadata, once any has been saved.
pub(super) const METADATA: &[u8] = b"m";

/// Each region has one key of each part.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum Part {
    /// It has no value, so that listing a world reads little.
    Listing = b'l',
    Pixels = b'r',
    Tile = b't',
}

impl Part {
    pub(super) fn key(self, pos: RegionPos) -> Bytes {
        self.key_at(place(pos))
    }

    pub(super) fn key_at(self, place: u64) -> Bytes {
        [&[self as u8], &place.to_be_bytes()[3..]].concat().into()
    }
}

pub(super) fn place(pos: RegionPos) -> u64 {
    let [x, y] = [pos.x(), pos.y()].map(|value| (value - RegionPos::MIN) as u64);
    (0..AXIS_BITS).map(|bit| (x >> bit & 1) << (2 * bit) | (y >> bit & 1) << (2 * bit + 1)).sum()
}

/// The region that a key of any part names.
pub(super) fn region(key: &[u8]) -> Option<RegionPos> {
    let &[_, a, b, c, d, e] = key else { return None };
    let place = u64::from_be_bytes([0, 0, 0, a, b, c, d, e]);
    let axis = |bits: u64| (0..AXIS_BITS).map(|bit| (bits >> (2 * bit) & 1) << bit).sum::<u64>();
    let [x, y] = [place, place >> 1].map(|bits| axis(bits) as i32 + RegionPos::MIN);
    RegionPos::new(x, y).ok().filter(|_| place <= LAST_PLACE)
}
