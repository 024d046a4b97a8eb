//! A region's 256 chunks, laid out exactly as the inside of a 0x0B message.
//!
//! An *entry* is `u16 length, 0x02, i32 x, i32 y, u8 protected, RLE`. Entries lie in index order,
//! so any stretch of chunks is sent with one copy.

use std::ops::Range;
use std::sync::OnceLock;

use super::{Chunk, ChunkRef, LodTile, kernel, rle};
use crate::geometry::{ChunkPos, RegionPos};

/// The opcode of a chunk packet.
pub(crate) const CHUNK_OPCODE: u8 = 0x02;
/// The bytes of an entry before its packet.
pub(crate) const LENGTH_BYTES: usize = 2;
/// The bytes of an entry before its RLE.
pub(crate) const HEADER_BYTES: usize = 12;
/// The length of the longest entry.
pub(crate) const MAX_ENTRY_BYTES: usize = HEADER_BYTES + rle::MAX_BYTES;

#[inline]
fn header(pos: ChunkPos, protected: bool, rle_bytes: usize) -> [u8; HEADER_BYTES] {
    let mut header = [CHUNK_OPCODE; HEADER_BYTES];
    header[..2].copy_from_slice(&((HEADER_BYTES - LENGTH_BYTES + rle_bytes) as u16).to_le_bytes());
    header[3..7].copy_from_slice(&pos.x().to_le_bytes());
    header[7..11].copy_from_slice(&pos.y().to_le_bytes());
    header[11] = protected.into();
    header
}

/// Appends the entry of an encoded chunk.
#[inline]
pub(crate) fn write_entry(chunk: ChunkRef<'_>, out: &mut Vec<u8>) {
    out.extend_from_slice(&header(chunk.pos(), chunk.is_protected(), chunk.rle().len()));
    out.extend_from_slice(chunk.rle());
}

/// Appends the 0x02 packet of an encoded chunk.
#[inline]
pub(crate) fn write_packet(chunk: ChunkRef<'_>, out: &mut Vec<u8>) {
    out.reserve(HEADER_BYTES - LENGTH_BYTES + chunk.rle().len());
    out.extend_from_slice(&header(chunk.pos(), chunk.is_protected(), 0)[LENGTH_BYTES..]);
    out.extend_from_slice(chunk.rle());
}

/// Encodes a chunk and appends its entry.
#[inline]
pub(crate) fn encode_entry(chunk: &Chunk, out: &mut Vec<u8>) {
    encode_entry_at(chunk.pos(), chunk, out);
}

/// Encodes a chunk and appends its entry, as if it lay at `pos`.
#[inline]
pub(crate) fn encode_entry_at(pos: ChunkPos, chunk: &Chunk, out: &mut Vec<u8>) {
    let start = out.len();
    out.extend_from_slice(&[0; HEADER_BYTES]);
    kernel::encode(chunk.pixels(), out);
    let header = header(pos, chunk.is_protected(), out.len() - start - HEADER_BYTES);
    out[start..start + HEADER_BYTES].copy_from_slice(&header);
}

/// The chunk whose entry starts `entries`.
#[inline]
pub(super) fn read_entry(pos: ChunkPos, entries: &[u8]) -> ChunkRef<'_> {
    let end = LENGTH_BYTES + usize::from(u16::from_le_bytes([entries[0], entries[1]]));
    ChunkRef::trusted(pos, entries[HEADER_BYTES - 1] == 1, &entries[HEADER_BYTES..end])
}

/// All entries of a region. It never changes once built.
#[derive(Debug)]
pub(crate) struct Wire {
    pub(super) pos: RegionPos,
    bytes: Vec<u8>,
    offsets: [u32; 257],
    /// Averaged on first use, since most regions are only ever seen from close by.
    pub(super) tile: OnceLock<LodTile>,
}

impl Wire {
    /// Calls `write` for each chunk in index order. It must append that chunk's entry.
    #[inline]
    pub(crate) fn build<E>(
        pos: RegionPos,
        capacity: usize,
        mut write: impl FnMut(ChunkPos, &mut Vec<u8>) -> Result<(), E>,
    ) -> Result<Self, E> {
        let (mut bytes, mut offsets) = (Vec::with_capacity(capacity), [0; 257]);
        for index in 0..=u8::MAX {
            write(pos.chunk(index), &mut bytes)?;
            offsets[usize::from(index) + 1] = bytes.len() as u32;
        }
        bytes.shrink_to_fit();
        Ok(Self { pos, bytes, offsets, tile: OnceLock::new() })
    }

    #[inline]
    pub(super) fn entries(&self, indices: Range<usize>) -> &[u8] {
        &self.bytes[self.offsets[indices.start] as usize..self.offsets[indices.end] as usize]
    }

    #[inline]
    pub(super) fn chunk(&self, index: u8) -> ChunkRef<'_> {
        read_entry(self.pos.chunk(index), &self.bytes[self.offsets[usize::from(index)] as usize..])
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.bytes.len()
    }

    pub(super) fn tile(&self) -> &LodTile {
        self.tile.get_or_init(|| {
            let mut tile = LodTile::from([0; 768]);
            (0..=u8::MAX).for_each(|index| tile.set(index, self.chunk(index).decode().average()));
            tile
        })
    }
}
