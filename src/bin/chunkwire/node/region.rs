//! Decodes the Node server's record of a region: raw deflate, around protection bits and a
//! variant of the QOI image format.

use chunkwire::{Chunk, Region, RegionPos, Rgb};
use flate2::{Decompress, FlushDecompress, Status};

const PROTECTION_BYTES: usize = 32;
const PIXELS: usize = 65_536;
/// The longest operation takes four bytes for one pixel.
const MAX_INFLATED_BYTES: usize = PROTECTION_BYTES + 4 * PIXELS;
const TABLE_COLORS: usize = 128;
const CHUNK_WIDTH: usize = 16;

/// Why bytes are not a record that the Node server could have written.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum RecordError {
    #[error("it is not a whole deflate stream")]
    Deflate,
    #[error("it inflates to more than {MAX_INFLATED_BYTES} bytes")]
    TooLong,
    #[error("it ends within its protection bits or within an operation")]
    CutShort,
    #[error("it copies a pixel from before the first")]
    NothingAbove,
    #[error("it holds more than {PIXELS} pixels")]
    TooManyPixels,
}

pub fn decode(record: &[u8], pos: RegionPos, background: Rgb) -> Result<Region, RecordError> {
    let inflated = inflate(record)?;
    let (protection, operations) =
        inflated.split_at_checked(PROTECTION_BYTES).ok_or(RecordError::CutShort)?;
    let pixels = run_operations(operations)?;
    let mut region = Region::new(pos, background);
    for (index, pixels) in (0..=u8::MAX).zip(pixels.as_flattened().as_chunks().0) {
        let mut chunk = Chunk::new(pos.chunk(index), *pixels);
        chunk.set_protected(protection[usize::from(index / 8)] & 0x80 >> (index % 8) != 0);
        region.set_chunk(&chunk);
    }
    Ok(region)
}

fn inflate(record: &[u8]) -> Result<Vec<u8>, RecordError> {
    let mut inflated = Vec::with_capacity(MAX_INFLATED_BYTES + 1);
    match Decompress::new(false).decompress_vec(record, &mut inflated, FlushDecompress::Finish) {
        _ if inflated.len() > MAX_INFLATED_BYTES => Err(RecordError::TooLong),
        Ok(Status::StreamEnd) => Ok(inflated),
        _ => Err(RecordError::Deflate),
    }
}

fn run_operations(operations: &[u8]) -> Result<Vec<[u8; 3]>, RecordError> {
    let mut pixels: Vec<[u8; 3]> = Vec::with_capacity(PIXELS);
    let mut table = [[0; 3]; TABLE_COLORS];
    let mut color = [0u8; 3];
    let mut bytes = operations.iter().copied();
    while let Some(first) = bytes.next() {
        let mut operand = || bytes.next().ok_or(RecordError::CutShort);
        let mut repeats = 1;
        match first {
            0x00..=0x7F => color = table[usize::from(first)],
            0x80..=0x9F => {
                let (green, second) = ((first & 0x1F) as i8 - 16, operand()?);
                let changes =
                    [green + (second >> 4) as i8 - 8, green, green + (second & 0x0F) as i8 - 8];
                color = std::array::from_fn(|at| color[at].wrapping_add_signed(changes[at]));
            }
            0xA0..=0xBF => {
                let above = pixels.len().checked_sub(CHUNK_WIDTH);
                color = pixels[above.ok_or(RecordError::NothingAbove)?];
            }
            0xC0..=0xFE => repeats += usize::from(first & 0x3F),
            0xFF => color = [operand()?, operand()?, operand()?],
        }
        if pixels.len() + repeats > PIXELS {
            return Err(RecordError::TooManyPixels);
        }
        let [red, green, blue] = color.map(usize::from);
        table[(3 * red + 5 * green + 7 * blue) % TABLE_COLORS] = color;
        pixels.resize(pixels.len() + repeats, color);
    }
    pixels.resize(PIXELS, color);
    Ok(pixels)
}
