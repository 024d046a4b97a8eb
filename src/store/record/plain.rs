//! The form that is quickest to load: each chunk's RLE as it is sent.
//!
//! A chunk is `u8 index, u16 RLE length (top bit: protected), RLE`, by ascending index. A whole
//! region starts with its background, and leaves out chunks that are blank.

use super::seal::{self, Kind, Sealed};
use crate::canvas::wire::{self, Wire};
use crate::canvas::{ChunkRef, Region, Rgb, rle};
use crate::geometry::{ChunkMask, ChunkPos, RegionPos};
use crate::store::StoreError;

pub(super) const COMPRESSION: u8 = 0;
const PROTECTED: u16 = 1 << 15;
const CHUNK_HEADER_BYTES: usize = 3;

pub(crate) fn write_region(region: &Region) -> Vec<u8> {
    let (background, capacity) = (region.background(), region.entry_bytes(ChunkMask::FULL));
    let blank = rle::uniform(background);
    seal::seal(Kind::Region, region.pos(), COMPRESSION, capacity, |out| {
        out.extend_from_slice(&background.0);
        (0..=u8::MAX)
            .map(|index| region.chunk(index))
            .filter(|chunk| chunk.is_protected() || chunk.rle() != blank)
            .for_each(|chunk| write_chunk(chunk, out));
    })
}

/// A patch of `chunks`, which come by ascending index.
pub(crate) fn write_patch<'a>(
    pos: RegionPos,
    chunks: impl Iterator<Item = ChunkRef<'a>>,
) -> Vec<u8> {
    seal::seal(Kind::RegionPatch, pos, COMPRESSION, wire::MAX_ENTRY_BYTES, |out| {
        chunks.for_each(|chunk| write_chunk(chunk, out));
    })
}

fn write_chunk(chunk: ChunkRef<'_>, out: &mut Vec<u8>) {
    let flag = if chunk.is_protected() { PROTECTED } else { 0 };
    let [low, high] = (chunk.rle().len() as u16 | flag).to_le_bytes();
    out.extend_from_slice(&[chunk.pos().index(), low, high]);
    out.extend_from_slice(chunk.rle());
}

pub(super) fn read_region(pos: RegionPos, body: &[u8]) -> Result<Wire, StoreError> {
    let (&background, mut rest) = body.split_first_chunk().ok_or_else(malformed)?;
    let blank = rle::uniform(Rgb(background));
    let capacity = rest.len() + 256 * (wire::HEADER_BYTES + blank.len());
    let wire = Wire::build(pos, capacity, |pos, out| {
        let chunk = match rest.first() == Some(&pos.index()) {
            true => take_chunk(pos, &mut rest)?,
            false => ChunkRef::trusted(pos, false, &blank),
        };
        wire::write_entry(chunk, out);
        Ok::<_, StoreError>(())
    })?;
    if rest.is_empty() { Ok(wire) } else { Err(malformed()) }
}

/// Calls `visit` with each chunk of a patch.
pub(crate) fn read_patch<'a>(
    pos: RegionPos,
    record: &'a Sealed<'_>,
    mut visit: impl FnMut(ChunkRef<'a>),
) -> Result<(), StoreError> {
    let (compression, mut rest) = record.open(Kind::RegionPatch, pos)?;
    if compression != COMPRESSION {
        return Err(seal::unknown_compression(compression));
    }
    while let Some(&index) = rest.first() {
        visit(take_chunk(pos.chunk(index), &mut rest)?);
    }
    Ok(())
}

#[inline]
fn take_chunk<'a>(pos: ChunkPos, rest: &mut &'a [u8]) -> Result<ChunkRef<'a>, StoreError> {
    let (&[_, low, high], after) =
        rest.split_first_chunk::<CHUNK_HEADER_BYTES>().ok_or_else(malformed)?;
    let header = u16::from_le_bytes([low, high]);
    let (rle, after) = after
        .split_at_checked(usize::from(header & !PROTECTED))
        .filter(|(rle, _)| rle.len() <= rle::MAX_BYTES)
        .ok_or_else(malformed)?;
    *rest = after;
    ChunkRef::checked(pos, header & PROTECTED != 0, rle).map_err(|_| malformed())
}

#[cold]
pub(super) fn malformed() -> StoreError {
    StoreError::damaged("the record is malformed")
}
