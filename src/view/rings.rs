//! Walks a rectangle from its middle outwards.

/// A rectangle of chunks or of regions. All four edges belong to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Bounds {
    pub(super) left: i32,
    pub(super) top: i32,
    pub(super) right: i32,
    pub(super) bottom: i32,
}

/// A chunk's or a region's x and y.
pub(super) type Cell = (i32, i32);

impl Bounds {
    pub(super) fn between((left, top): Cell, (right, bottom): Cell) -> Self {
        Self { left, top, right, bottom }
    }

    #[inline]
    pub(super) fn contains(self, (x, y): Cell) -> bool {
        (self.left..=self.right).contains(&x) && (self.top..=self.bottom).contains(&y)
    }

    pub(super) fn union(self, other: Self) -> Self {
        Self::between(
            (self.left.min(other.left), self.top.min(other.top)),
            (self.right.max(other.right), self.bottom.max(other.bottom)),
        )
    }

    pub(super) fn width(self) -> u32 {
        self.right.abs_diff(self.left) + 1
    }

    pub(super) fn height(self) -> u32 {
        self.bottom.abs_diff(self.top) + 1
    }

    pub(super) fn area(self) -> u64 {
        u64::from(self.width()) * u64::from(self.height())
    }

    pub(super) fn middle(self) -> Cell {
        ((self.left + self.right) >> 1, (self.top + self.bottom) >> 1)
    }

    /// Every cell, row by row.
    pub(super) fn cells(self) -> impl Iterator<Item = Cell> {
        (self.top..=self.bottom).flat_map(move |y| (self.left..=self.right).map(move |x| (x, y)))
    }

    /// The cells that `part` shares with it, at no cost for those that it does not.
    pub(super) fn cells_within(self, part: Self) -> impl Iterator<Item = Cell> {
        let shared = Self::between(
            (self.left.max(part.left), self.top.max(part.top)),
            (self.right.min(part.right), self.bottom.min(part.bottom)),
        );
        (shared.left <= shared.right).then(|| shared.cells()).into_iter().flatten()
    }

    /// Every cell, in square rings around the middle.
    pub(super) fn rings(self) -> impl Iterator<Item = Cell> {
        let (x, y) = self.middle();
        let sides = (1..=(self.right - x).max(self.bottom - y)).flat_map(move |radius| {
            let (left, top, right, bottom) = (x - radius, y - radius, x + radius, y + radius);
            [
                Self::between((left, top), (right, top)),
                Self::between((left, top + 1), (left, bottom - 1)),
                Self::between((right, top + 1), (right, bottom - 1)),
                Self::between((left, bottom), (right, bottom)),
            ]
        });
        std::iter::once((x, y)).chain(sides.flat_map(move |side| self.cells_within(side)))
    }

    /// Grows on all sides in turn, up to `max_area`, over cells that are `free`.
    pub(super) fn grown(mut self, max_area: u64, free: impl Fn(Cell) -> bool) -> Self {
        let edges: [fn(Self) -> Self; 4] = [
            |at| Self { left: at.right + 1, right: at.right + 1, ..at },
            |at| Self { top: at.bottom + 1, bottom: at.bottom + 1, ..at },
            |at| Self { left: at.left - 1, right: at.left - 1, ..at },
            |at| Self { top: at.top - 1, bottom: at.top - 1, ..at },
        ];
        loop {
            let before = self;
            for edge in edges {
                let edge = edge(self);
                if self.area() + edge.area() <= max_area && edge.cells().all(&free) {
                    self = self.union(edge);
                }
            }
            if self == before {
                return self;
            }
        }
    }
}
