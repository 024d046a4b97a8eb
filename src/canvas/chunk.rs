use super::{Rgb, kernel, rle};
use crate::geometry::ChunkPos;

/// A chunk's 16 x 16 pixels, row by row, three bytes each.
pub type Pixels = [u8; 768];

/// A decoded chunk that can be read and changed. It is a copy: changing it changes no world.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chunk {
    pixels: Pixels,
    pos: ChunkPos,
    protected: bool,
}

impl Chunk {
    /// An unprotected chunk with these pixels.
    #[inline]
    pub fn new(pos: ChunkPos, pixels: Pixels) -> Self {
        Self { pixels, pos, protected: false }
    }

    /// An unprotected chunk of one colour.
    pub fn filled(pos: ChunkPos, color: Rgb) -> Self {
        Self::new(pos, color.fill())
    }

    /// Where it lies.
    #[inline]
    pub fn pos(&self) -> ChunkPos {
        self.pos
    }

    /// The pixel with this [index](crate::PixelPos::index).
    #[inline]
    pub fn pixel(&self, index: u8) -> Rgb {
        Rgb::read(&self.pixels, index)
    }

    /// Colours the pixel with this [index](crate::PixelPos::index).
    #[inline]
    pub fn set_pixel(&mut self, index: u8, color: Rgb) {
        color.write(&mut self.pixels, index);
    }

    /// All pixels.
    #[inline]
    pub fn pixels(&self) -> &Pixels {
        &self.pixels
    }

    /// All pixels, to change.
    #[inline]
    pub fn pixels_mut(&mut self) -> &mut Pixels {
        &mut self.pixels
    }

    /// Whether only moderators may draw on it.
    #[inline]
    pub fn is_protected(&self) -> bool {
        self.protected
    }

    /// Turns protection on or off.
    #[inline]
    pub fn set_protected(&mut self, protected: bool) {
        self.protected = protected;
    }

    /// Its colour in a [`LodTile`](crate::LodTile): each channel's mean, rounded down.
    #[inline]
    pub fn average(&self) -> Rgb {
        Rgb(kernel::average(&self.pixels))
    }

    /// Encodes it canonically. The result borrows from `buffer`, whose contents are replaced.
    pub fn encode<'a>(&self, buffer: &'a mut Vec<u8>) -> ChunkRef<'a> {
        buffer.clear();
        kernel::encode(&self.pixels, buffer);
        ChunkRef::trusted(self.pos, self.protected, buffer)
    }
}

/// A chunk in its run-length encoding, borrowed from a [`Region`](crate::Region) or a message.
/// The encoding is always well-formed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChunkRef<'a> {
    rle: &'a [u8],
    pos: ChunkPos,
    protected: bool,
}

impl<'a> ChunkRef<'a> {
    #[inline]
    pub(crate) fn checked(
        pos: ChunkPos,
        protected: bool,
        rle: &'a [u8],
    ) -> Result<Self, rle::RleError> {
        rle::check(rle).map(|()| Self { rle, pos, protected })
    }

    /// For RLE that the encoder wrote, or that has passed [`rle::check`].
    #[inline]
    pub(crate) fn trusted(pos: ChunkPos, protected: bool, rle: &'a [u8]) -> Self {
        Self { rle, pos, protected }
    }

    /// Where it lies.
    #[inline]
    pub fn pos(self) -> ChunkPos {
        self.pos
    }

    /// Whether only moderators may draw on it.
    #[inline]
    pub fn is_protected(self) -> bool {
        self.protected
    }

    /// The encoded pixels: the part of a 0x02 packet that follows the protected byte.
    #[inline]
    pub fn rle(self) -> &'a [u8] {
        self.rle
    }

    /// Decodes it.
    #[inline]
    pub fn decode(self) -> Chunk {
        let mut chunk = Chunk { pixels: [0; 768], pos: self.pos, protected: self.protected };
        kernel::decode(self.rle, &mut chunk.pixels);
        chunk
    }
}
