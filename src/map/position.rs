use std::fmt;

use crate::geometry::{RegionPos, RegionRect, Square};

/// A tile's address in the XYZ pyramid. It prints as `Z/X/Y`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TilePos {
    zoom: u8,
    y: u32,
    x: u32,
}

impl TilePos {
    /// The zoom at which a tile is a region.
    pub const MAX_ZOOM: u8 = Square::REGION as u8;
    /// A tile's width and height in pixels.
    pub const SIDE: u32 = 256;

    /// `None` outside the pyramid, which has `2^zoom` tiles a side.
    pub fn new(zoom: u8, x: u32, y: u32) -> Option<Self> {
        (zoom <= Self::MAX_ZOOM && (x | y) >> zoom == 0).then_some(Self { zoom, x, y })
    }

    /// The tile of `zoom` that shows `region`, if there is such a zoom.
    pub fn of(region: RegionPos, zoom: u8) -> Option<Self> {
        let steps = Self::MAX_ZOOM.checked_sub(zoom)?;
        let [x, y] = [region.x(), region.y()].map(|at| at.abs_diff(RegionPos::MIN) >> steps);
        Self::new(zoom, x, y)
    }

    /// From 0, the whole world, to [`MAX_ZOOM`](Self::MAX_ZOOM).
    pub fn zoom(self) -> u8 {
        self.zoom
    }

    /// Its column, from the left.
    pub fn x(self) -> u32 {
        self.x
    }

    /// Its row, from the top.
    pub fn y(self) -> u32 {
        self.y
    }

    /// The regions that it shows.
    pub fn regions(self) -> RegionRect {
        self.square().regions()
    }

    pub(super) fn square(self) -> Square {
        Square::at(self.zoom.into(), [self.x, self.y])
    }
}

impl fmt::Display for TilePos {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.zoom, self.x, self.y)
    }
}
