use super::{Pixels, Rgb};
use crate::geometry::{ChunkPos, PixelPos};

/// A change to one chunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Edit<'a> {
    /// Colours one pixel.
    SetPixel(PixelPos, Rgb),
    /// Replaces a chunk's pixels.
    Paste(ChunkPos, &'a Pixels),
    /// Fills a chunk with one colour.
    Erase(ChunkPos, Rgb),
    /// Turns a chunk's protection on or off.
    Protect(ChunkPos, bool),
}

impl Edit<'_> {
    /// The chunk that it changes.
    #[inline]
    pub fn chunk(&self) -> ChunkPos {
        match *self {
            Self::SetPixel(pos, _) => pos.chunk(),
            Self::Paste(pos, _) | Self::Erase(pos, _) | Self::Protect(pos, _) => pos,
        }
    }
}
