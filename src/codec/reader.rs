use byteorder::{ByteOrder, LittleEndian};

use super::error::{DecodeError, Problem};
use crate::canvas::Rgb;
use crate::geometry::{ChunkPos, GeometryError, PixelPos, RegionPos};

type Result<T> = std::result::Result<T, DecodeError>;

/// Reads named fields from a message, so that each error can say which field failed, and where.
#[derive(Clone, Copy, Debug)]
pub struct Reader<'a> {
    rest: &'a [u8],
    /// The offset, in the whole message, at which `rest` ends.
    end: usize,
}

impl<'a> Reader<'a> {
    #[inline]
    pub(super) fn new(message: &'a [u8]) -> Self {
        Self { rest: message, end: message.len() }
    }

    #[inline]
    pub(super) fn offset(&self) -> usize {
        self.end - self.rest.len()
    }

    #[inline]
    pub(super) fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// Splits off the next `length` bytes.
    #[inline]
    pub(super) fn part(&mut self, field: &'static str, length: usize) -> Result<Self> {
        let (part, rest) =
            self.rest.split_at_checked(length).ok_or_else(|| self.cut_short(field, length))?;
        self.rest = rest;
        Ok(Self { rest: part, end: self.offset() })
    }

    #[inline]
    pub(super) fn array<const N: usize>(&mut self, field: &'static str) -> Result<&'a [u8; N]> {
        self.take().ok_or_else(|| self.cut_short(field, N))
    }

    /// The next `N` bytes, if there are so many.
    #[inline]
    pub(super) fn take<const N: usize>(&mut self) -> Option<&'a [u8; N]> {
        let (bytes, rest) = self.rest.split_first_chunk()?;
        self.rest = rest;
        Some(bytes)
    }

    fn cut_short(&self, field: &'static str, length: usize) -> DecodeError {
        DecodeError::new(field, self.offset(), Problem::Truncated(length - self.rest.len()))
    }

    /// The error for the field of `size` bytes that was just read.
    pub(super) fn wrong(
        &self,
        field: &'static str,
        size: usize,
        value: impl Into<i64>,
        rule: &'static str,
    ) -> DecodeError {
        DecodeError::new(field, self.offset() - size, Problem::Value(value.into(), rule))
    }

    #[inline]
    pub(super) fn u8(&mut self, field: &'static str) -> Result<u8> {
        self.array(field).map(|&[byte]| byte)
    }

    #[inline]
    pub(super) fn u16(&mut self, field: &'static str) -> Result<u16> {
        self.array::<2>(field).map(|bytes| LittleEndian::read_u16(bytes))
    }

    #[inline]
    pub(super) fn u32(&mut self, field: &'static str) -> Result<u32> {
        self.array::<4>(field).map(|bytes| LittleEndian::read_u32(bytes))
    }

    #[inline]
    pub(super) fn i32(&mut self, field: &'static str) -> Result<i32> {
        self.u32(field).map(u32::cast_signed)
    }

    #[inline]
    pub(super) fn rgb(&mut self) -> Result<Rgb> {
        self.array("colour").map(|&bytes| Rgb(bytes))
    }

    /// Reads a byte that picks one of `choices`.
    #[inline]
    pub(super) fn choice<T: Copy>(
        &mut self,
        field: &'static str,
        choices: &[T],
        rule: &'static str,
    ) -> Result<T> {
        let byte = self.u8(field)?;
        choices.get(usize::from(byte)).copied().ok_or_else(|| self.wrong(field, 1, byte, rule))
    }

    #[inline]
    pub(super) fn flag(&mut self, field: &'static str) -> Result<bool> {
        self.choice(field, &[false, true], "0 or 1")
    }

    #[inline]
    fn pos<P>(
        &mut self,
        fields: [&'static str; 2],
        new: fn(i32, i32) -> std::result::Result<P, GeometryError>,
    ) -> Result<P> {
        let (x, y) = (self.i32(fields[0])?, self.i32(fields[1])?);
        new(x, y).map_err(|_| match new(x, 0) {
            Err(_) => self.wrong(fields[0], 8, x, "inside the world"),
            Ok(_) => self.wrong(fields[1], 4, y, "inside the world"),
        })
    }

    #[inline]
    pub(super) fn pixel_pos(&mut self) -> Result<PixelPos> {
        self.pos(["pixel x", "pixel y"], PixelPos::new)
    }

    #[inline]
    pub(super) fn chunk_pos(&mut self) -> Result<ChunkPos> {
        self.pos(["chunk x", "chunk y"], ChunkPos::new)
    }

    #[inline]
    pub(super) fn region_pos(&mut self) -> Result<RegionPos> {
        self.pos(["region x", "region y"], RegionPos::new)
    }

    pub(super) fn finish(self) -> Result<()> {
        match self.rest {
            [] => Ok(()),
            _ => Err(DecodeError::new(
                "end of packet",
                self.offset(),
                Problem::Malformed("is followed by more bytes"),
            )),
        }
    }
}
