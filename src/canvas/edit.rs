use super::{Chunk, Pixels, Rgb};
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

    /// Changes `chunk`, and returns whether it differs from before.
    #[inline]
    pub(crate) fn apply(&self, chunk: &mut Chunk) -> bool {
        let mut paste = |pixels: &Pixels| {
            let differs = chunk.pixels() != pixels;
            *chunk.pixels_mut() = *pixels;
            differs
        };
        match *self {
            Self::Paste(_, pixels) => paste(pixels),
            Self::Erase(_, color) => paste(&color.fill()),
            Self::SetPixel(pos, color) => {
                let differs = chunk.pixel(pos.index()) != color;
                chunk.set_pixel(pos.index(), color);
                differs
            }
            Self::Protect(_, protected) => {
                let differs = chunk.is_protected() != protected;
                chunk.set_protected(protected);
                differs
            }
        }
    }
}
