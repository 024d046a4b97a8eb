use std::fmt;

use super::RangeError;
use super::section::{MAX_ID, MAX_NIBBLE};

/// Where a column lies: its blocks' x and z, shifted right by 4.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[expect(clippy::exhaustive_structs, reason = "complete by definition")]
pub struct ColumnPos {
    /// Grows eastwards.
    pub x: i32,
    /// Grows southwards.
    pub z: i32,
}

impl ColumnPos {
    /// The column at `x`, `z`, counted in columns.
    pub const fn new(x: i32, z: i32) -> Self {
        Self { x, z }
    }

    /// The column that holds the block at `x`, `z`.
    pub const fn of_block(x: i32, z: i32) -> Self {
        Self::new(x >> 4, z >> 4)
    }

    pub(super) fn offset(self, dx: i32, dz: i32) -> Option<Self> {
        Some(Self::new(self.x.checked_add(dx)?, self.z.checked_add(dz)?))
    }

    /// The x and z of the column's first block, if an `i32` can hold them.
    pub(super) fn first_block(self) -> Option<(i32, i32)> {
        self.x.checked_mul(16).zip(self.z.checked_mul(16))
    }

    pub(super) fn distance_squared(self, other: Self) -> u64 {
        let square = |a: i32, b| u64::from(a.abs_diff(b)).pow(2);
        square(self.x, other.x).saturating_add(square(self.z, other.z))
    }
}

impl fmt::Display for ColumnPos {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({}, {})", self.x, self.z)
    }
}

/// A rectangle of one or more columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ColumnRect {
    min: ColumnPos,
    max: ColumnPos,
}

impl ColumnRect {
    /// Every column.
    pub const WORLD: Self = Self::around(ColumnPos::new(0, 0), u32::MAX);

    /// The rectangle with these opposite corners, which are both inside it.
    pub fn spanning(a: ColumnPos, b: ColumnPos) -> Self {
        Self {
            min: ColumnPos::new(a.x.min(b.x), a.z.min(b.z)),
            max: ColumnPos::new(a.x.max(b.x), a.z.max(b.z)),
        }
    }

    /// The square that reaches `radius` columns each way from `centre`.
    pub const fn around(centre: ColumnPos, radius: u32) -> Self {
        let ColumnPos { x, z } = centre;
        Self {
            min: ColumnPos::new(
                x.saturating_sub_unsigned(radius),
                z.saturating_sub_unsigned(radius),
            ),
            max: ColumnPos::new(
                x.saturating_add_unsigned(radius),
                z.saturating_add_unsigned(radius),
            ),
        }
    }

    /// Whether `pos` is inside.
    pub fn contains(self, pos: ColumnPos) -> bool {
        (self.min.x..=self.max.x).contains(&pos.x) && (self.min.z..=self.max.z).contains(&pos.z)
    }

    /// The columns inside, row by row.
    pub fn iter(self) -> impl Iterator<Item = ColumnPos> {
        (self.min.z..=self.max.z)
            .flat_map(move |z| (self.min.x..=self.max.x).map(move |x| ColumnPos::new(x, z)))
    }

    /// The keys of `map` that lie inside, found by walking whichever of the two is smaller.
    pub(super) fn select<T>(self, map: &foldhash::HashMap<ColumnPos, T>) -> Vec<ColumnPos> {
        let side = |min: i32, max| u64::from(min.abs_diff(max)) + 1;
        let area = side(self.min.x, self.max.x).saturating_mul(side(self.min.z, self.max.z));
        if area < map.len() as u64 {
            self.iter().filter(|pos| map.contains_key(pos)).collect()
        } else {
            map.keys().copied().filter(|&pos| self.contains(pos)).collect()
        }
    }
}

impl From<ColumnPos> for ColumnRect {
    fn from(pos: ColumnPos) -> Self {
        Self { min: pos, max: pos }
    }
}

/// A block's place in the world, with its new id and data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BlockChange {
    pub(super) x: i32,
    pub(super) y: u8,
    pub(super) z: i32,
    pub(super) id: u16,
    pub(super) data: u8,
}

impl BlockChange {
    /// A change at world coordinates.
    ///
    /// # Errors
    /// Unless `y` is 0 to 255, `id` at most 4,095 and `data` at most 15.
    pub fn new(x: i32, y: i32, z: i32, id: u16, data: u8) -> Result<Self, RangeError> {
        RangeError::check("y", y, 0, 255)?;
        RangeError::check("block id", id, 0, MAX_ID)?;
        RangeError::check("block data", data, 0, MAX_NIBBLE)?;
        Ok(Self { x, y: y as u8, z, id, data })
    }

    /// The block's x in the world.
    pub fn x(self) -> i32 {
        self.x
    }

    /// The block's height.
    pub fn y(self) -> i32 {
        self.y.into()
    }

    /// The block's z in the world.
    pub fn z(self) -> i32 {
        self.z
    }

    /// The new block id.
    pub fn id(self) -> u16 {
        self.id
    }

    /// The new block data.
    pub fn data(self) -> u8 {
        self.data
    }

    /// The column that holds the block.
    pub fn column(self) -> ColumnPos {
        ColumnPos::of_block(self.x, self.z)
    }
}
