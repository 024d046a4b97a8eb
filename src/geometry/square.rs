//! The world as a quadtree, whose squares are numbered along the Z-order curve. That keeps
//! neighbours close, and makes all that lies within a square one range of numbers.

use std::ops::Range;

use super::{RegionPos, RegionRect};

/// One of the `4^depth` equal squares of the world.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Square {
    pub(crate) depth: u32,
    /// The bits of its column in the even places, and those of its row in the odd ones.
    pub(crate) number: u64,
}

/// The masks of each step from a plain number to one with a gap after every bit.
const LANES: [u64; 6] = [
    0x0000_0000_FFFF_FFFF,
    0x0000_FFFF_0000_FFFF,
    0x00FF_00FF_00FF_00FF,
    0x0F0F_0F0F_0F0F_0F0F,
    0x3333_3333_3333_3333,
    0x5555_5555_5555_5555,
];

impl Square {
    /// The depth at which a square is a region.
    pub(crate) const REGION: u32 = 17;

    #[inline]
    pub(crate) fn at(depth: u32, column_and_row: [u32; 2]) -> Self {
        let [x, y] = column_and_row.map(|value| {
            let steps = LANES[1..].iter().zip([16, 8, 4, 2, 1]);
            steps.fold(u64::from(value), |bits, (lane, by)| (bits | bits << by) & lane)
        });
        Self { depth, number: x | y << 1 }
    }

    #[inline]
    pub(crate) fn column_and_row(self) -> [u32; 2] {
        [self.number, self.number >> 1].map(|bits| {
            let steps = LANES.iter().rev().skip(1).zip([1, 2, 4, 8, 16]);
            steps.fold(bits & LANES[5], |bits, (lane, by)| (bits | bits >> by) & lane) as u32
        })
    }

    /// The numbers of the squares of another depth that it touches.
    #[inline]
    pub(crate) fn numbers_at(self, depth: u32) -> Range<u64> {
        match depth.checked_sub(self.depth) {
            Some(steps) => self.number << (2 * steps)..(self.number + 1) << (2 * steps),
            None => {
                let above = self.number >> (2 * (self.depth - depth));
                above..above + 1
            }
        }
    }

    /// The squares of another depth that it touches, in order.
    pub(crate) fn squares_at(self, depth: u32) -> impl Iterator<Item = Self> {
        self.numbers_at(depth).map(move |number| Self { depth, number })
    }

    pub(crate) fn regions(self) -> RegionRect {
        let Range { start, end } = self.numbers_at(Self::REGION);
        RegionRect::from(RegionPos::at_place(start)).union(RegionPos::at_place(end - 1).into())
    }
}

impl RegionPos {
    /// Its number as a [`Square`]. Both stores sort by it.
    #[inline]
    pub(crate) fn place(self) -> u64 {
        Square::at(Square::REGION, [self.x, self.y].map(|value| value.abs_diff(Self::MIN))).number
    }

    /// Bits above those of a place are ignored.
    #[inline]
    pub(crate) fn at_place(place: u64) -> Self {
        let square = Square { depth: Square::REGION, number: place % (1 << (2 * Square::REGION)) };
        let [x, y] = square.column_and_row().map(|value| value as i32 + Self::MIN);
        Self { x, y }
    }
}
