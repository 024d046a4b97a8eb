use std::fmt;
use std::str::FromStr;

use super::{ChunkPos, GeometryError, PixelPos, RegionPos, parse_numbers};

macro_rules! rect {
    ($(#[$doc:meta])* $name:ident, $pos:ident) => {
        $(#[$doc])*
        ///
        /// It is never empty, lies inside the world, and parses from text of the form `X,Y,W,H`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $name {
            min: $pos,
            max: $pos,
        }

        impl $name {
            /// The whole world.
            pub const WORLD: Self = Self {
                min: $pos { x: $pos::MIN, y: $pos::MIN },
                max: $pos { x: $pos::MAX, y: $pos::MAX },
            };

            /// The rectangle whose top left corner is `x`, `y`.
            ///
            /// # Errors
            /// If it has no area, or reaches past the world's edge.
            pub fn new(x: i32, y: i32, width: u32, height: u32) -> Result<Self, GeometryError> {
                Self::checked([x.into(), y.into(), width.into(), height.into()])
            }

            fn checked([x, y, width, height]: [i64; 4]) -> Result<Self, GeometryError> {
                if width < 1 || height < 1 {
                    return Err(GeometryError::Empty);
                }
                let min = $pos::checked(x, y)?;
                let max = $pos::checked(x.saturating_add(width - 1), y.saturating_add(height - 1))?;
                Ok(Self { min, max })
            }

            /// The part of a rectangle that lies inside the world, if any does.
            pub fn clipped(x: i32, y: i32, width: u32, height: u32) -> Option<Self> {
                let clip = |start: i32, length: u32| {
                    let end = (i64::from(start) + i64::from(length)).min(i64::from($pos::MAX) + 1);
                    let start = i64::from(start.max($pos::MIN));
                    (start, end - start)
                };
                let ((x, width), (y, height)) = (clip(x, width), clip(y, height));
                Self::checked([x, y, width, height]).ok()
            }

            /// The top left position.
            pub const fn min(self) -> $pos {
                self.min
            }

            /// The bottom right position, which is part of the rectangle.
            pub const fn max(self) -> $pos {
                self.max
            }

            /// The number of columns.
            pub const fn width(self) -> u32 {
                self.max.x.abs_diff(self.min.x) + 1
            }

            /// The number of rows.
            pub const fn height(self) -> u32 {
                self.max.y.abs_diff(self.min.y) + 1
            }

            /// The number of positions.
            pub const fn area(self) -> u64 {
                self.width() as u64 * self.height() as u64
            }

            /// Whether `pos` lies inside.
            #[inline]
            pub fn contains(self, pos: $pos) -> bool {
                (self.min.x..=self.max.x).contains(&pos.x) && (self.min.y..=self.max.y).contains(&pos.y)
            }

            /// What both rectangles cover, if anything.
            #[inline]
            pub fn intersection(self, other: Self) -> Option<Self> {
                let min = $pos { x: self.min.x.max(other.min.x), y: self.min.y.max(other.min.y) };
                let max = $pos { x: self.max.x.min(other.max.x), y: self.max.y.min(other.max.y) };
                (min.x <= max.x && min.y <= max.y).then_some(Self { min, max })
            }

            /// The smallest rectangle that covers both.
            #[must_use]
            pub fn union(self, other: Self) -> Self {
                let min = $pos { x: self.min.x.min(other.min.x), y: self.min.y.min(other.min.y) };
                let max = $pos { x: self.max.x.max(other.max.x), y: self.max.y.max(other.max.y) };
                Self { min, max }
            }

            /// Every position, row by row.
            pub fn iter(self) -> impl Iterator<Item = $pos> + Clone {
                let Self { min, max } = self;
                (min.y..=max.y).flat_map(move |y| (min.x..=max.x).map(move |x| $pos { x, y }))
            }
        }

        impl From<$pos> for $name {
            fn from(pos: $pos) -> Self {
                Self { min: pos, max: pos }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{},{},{},{}", self.min.x, self.min.y, self.width(), self.height())
            }
        }

        impl FromStr for $name {
            type Err = GeometryError;

            fn from_str(text: &str) -> Result<Self, GeometryError> {
                Self::checked(parse_numbers(text, "X,Y,W,H")?)
            }
        }
    };
}

rect! {
    /// A rectangle of pixels.
    PixelRect, PixelPos
}
rect! {
    /// A rectangle of chunks.
    ChunkRect, ChunkPos
}
rect! {
    /// A rectangle of regions.
    RegionRect, RegionPos
}

impl PixelRect {
    /// The chunks that it touches.
    pub const fn chunks(self) -> ChunkRect {
        ChunkRect { min: self.min.chunk(), max: self.max.chunk() }
    }
}

impl ChunkRect {
    /// The regions that it touches.
    pub const fn regions(self) -> RegionRect {
        RegionRect { min: self.min.region(), max: self.max.region() }
    }

    /// Its pixels.
    pub const fn pixels(self) -> PixelRect {
        PixelRect { min: self.min.pixel(0), max: self.max.pixel(255) }
    }
}

impl RegionRect {
    /// Its chunks.
    pub const fn chunks(self) -> ChunkRect {
        ChunkRect { min: self.min.chunk(0), max: self.max.chunk(255) }
    }
}
