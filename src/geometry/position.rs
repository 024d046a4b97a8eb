use std::fmt;
use std::str::FromStr;

use super::{GeometryError, parse_numbers};

macro_rules! position {
    ($(#[$doc:meta])* $name:ident, $unit:literal, $max:literal) => {
        $(#[$doc])*
        ///
        /// Positions sort row by row, and parse from text of the form `X,Y`.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name {
            pub(super) y: i32,
            pub(super) x: i32,
        }

        impl $name {
            /// The smallest coordinate.
            pub const MIN: i32 = -$max - 1;
            /// The largest coordinate.
            pub const MAX: i32 = $max;

            /// The position at `x`, `y`.
            ///
            /// # Errors
            /// If it lies past the world's edge.
            #[inline]
            pub fn new(x: i32, y: i32) -> Result<Self, GeometryError> {
                Self::checked(x.into(), y.into())
            }

            #[inline]
            pub(super) fn checked(x: i64, y: i64) -> Result<Self, GeometryError> {
                let check = |value: i64| match (Self::MIN.into()..=Self::MAX.into()).contains(&value) {
                    true => Ok(value as i32),
                    false => Err(GeometryError::OutOfRange { unit: $unit, value, max: $max }),
                };
                Ok(Self { x: check(x)?, y: check(y)? })
            }

            /// The horizontal coordinate, growing to the right.
            #[inline]
            pub const fn x(self) -> i32 {
                self.x
            }

            /// The vertical coordinate, growing downwards.
            #[inline]
            pub const fn y(self) -> i32 {
                self.y
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "({}, {})", self.x, self.y)
            }
        }

        impl FromStr for $name {
            type Err = GeometryError;

            fn from_str(text: &str) -> Result<Self, GeometryError> {
                let [x, y] = parse_numbers(text, "X,Y")?;
                Self::checked(x, y)
            }
        }
    };
}

position! {
    /// A pixel's place in the world.
    PixelPos, "pixel", 0xFF_FFFF
}
position! {
    /// A chunk's place in the world. A chunk is 16 x 16 pixels.
    ChunkPos, "chunk", 0xF_FFFF
}
position! {
    /// A region's place in the world. A region is 16 x 16 chunks.
    RegionPos, "region", 0xFFFF
}

#[inline]
const fn index(x: i32, y: i32) -> u8 {
    ((y & 15) << 4 | x & 15) as u8
}

impl PixelPos {
    /// The chunk that holds this pixel.
    #[inline]
    pub const fn chunk(self) -> ChunkPos {
        ChunkPos { x: self.x >> 4, y: self.y >> 4 }
    }

    /// This pixel's number within its chunk, row by row.
    #[inline]
    pub const fn index(self) -> u8 {
        index(self.x, self.y)
    }
}

impl ChunkPos {
    /// Both must be known to lie inside the world.
    #[inline]
    pub(crate) const fn trusted(x: i32, y: i32) -> Self {
        Self { x, y }
    }

    /// The region that holds this chunk.
    #[inline]
    pub const fn region(self) -> RegionPos {
        RegionPos { x: self.x >> 4, y: self.y >> 4 }
    }

    /// This chunk's number within its region, row by row.
    #[inline]
    pub const fn index(self) -> u8 {
        index(self.x, self.y)
    }

    /// This chunk's pixel number `index`.
    #[inline]
    pub const fn pixel(self, index: u8) -> PixelPos {
        PixelPos { x: self.x << 4 | (index & 15) as i32, y: self.y << 4 | (index >> 4) as i32 }
    }
}

impl RegionPos {
    /// This region's chunk number `index`.
    #[inline]
    pub const fn chunk(self, index: u8) -> ChunkPos {
        ChunkPos { x: self.x << 4 | (index & 15) as i32, y: self.y << 4 | (index >> 4) as i32 }
    }
}
