//! The smallest form: a palette, then zstd.
//!
//! Pixels are cut into stretches of one colour within each chunk. A bit for each pixel says where a
//! stretch starts, and a byte for each stretch names its colour. That packs better than a byte for
//! each pixel, leaves zstd less to unpack, and turns into RLE without passing through pixels.

use std::cell::RefCell;
use std::cmp::Reverse;

use foldhash::HashMap;
use zstd::bulk::{Compressor, Decompressor};
use zstd::zstd_safe::CParameter;

use super::plain::malformed;
use super::seal::{self, Kind};
use crate::canvas::wire::{self, Wire};
use crate::canvas::{ChunkRef, Region, Rgb, rle};
use crate::geometry::RegionPos;
use crate::store::StoreError;

pub(super) const COMPRESSION: u8 = 1;
/// The colour byte that stands for the next RGB in the list of rare colours.
const RARE: u8 = 255;
/// Colours past this many are not counted, and so are rare.
const MAX_COUNTED: usize = 4096;
/// Below this size, one zstd frame for all parts beats one for each.
const ONE_FRAME_BYTES: usize = 1024;
/// More than a region of nothing but rare colours takes.
const MAX_UNPACKED_BYTES: usize = 272 << 10;

/// One bit for each of 256 chunks or pixels.
type Bits = [u8; 32];

thread_local! {
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::default();
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effort {
    /// For saves. It gives up on photographs and noise.
    Quick,
    Thorough,
}

/// `None` if the region is not worth packing.
pub(super) fn write(region: &Region, effort: Effort) -> Option<Vec<u8>> {
    let blank = rle::uniform(region.background());
    let (mut drawn, mut protected) = (Bits::default(), Bits::default());
    let (mut starts, mut colors) = (Vec::<Bits>::new(), Vec::<[u8; 3]>::new());
    let mut counts = HashMap::<u32, u32>::default();
    for index in 0..=u8::MAX {
        let chunk = region.chunk(index);
        set(&mut protected, index.into(), chunk.is_protected());
        if chunk.rle() == blank {
            continue;
        }
        set(&mut drawn, index.into(), true);
        let (chunk, mut bits, mut at) = (chunk.decode(), Bits::default(), 0);
        for stretch in chunk.pixels().as_chunks::<3>().0.chunk_by(|a, b| a == b) {
            set(&mut bits, at, true);
            at += stretch.len();
            colors.push(stretch[0]);
            if counts.len() < MAX_COUNTED || counts.contains_key(&word(stretch[0])) {
                *counts.entry(word(stretch[0])).or_default() += 1;
            } else if effort == Effort::Quick {
                return None;
            }
        }
        starts.push(bits);
    }

    let mut palette: Vec<_> = counts.into_iter().collect();
    palette.sort_unstable_by_key(|&(color, count)| (Reverse(count), color));
    palette.truncate(RARE.into());
    let numbers: HashMap<_, _> = palette.iter().map(|entry| entry.0).zip(0..=u8::MAX).collect();
    let mut rare = Vec::new();
    let mut number = |color| {
        numbers.get(&word(color)).copied().unwrap_or_else(|| {
            rare.push(color);
            RARE
        })
    };
    let stretches: Vec<u8> = colors.into_iter().map(&mut number).collect();

    let mut head =
        [&region.background().0[..], &drawn, &protected, &[palette.len() as u8]].concat();
    head.extend(palette.iter().flat_map(|(color, _)| color.to_le_bytes().into_iter().take(3)));
    head.extend((rare.len() as u32).to_le_bytes());
    head.extend(rare.as_flattened());
    let body = compress([&head, starts.as_flattened(), &stretches], effort).ok()?;
    Some(seal::seal(Kind::Region, region.pos(), COMPRESSION, body.len(), |out| out.extend(body)))
}

fn compress(parts: [&[u8]; 3], effort: Effort) -> std::io::Result<Vec<u8>> {
    COMPRESSOR.with_borrow_mut(|compressor| {
        compressor.set_compression_level(if effort == Effort::Quick { 1 } else { 9 })?;
        // Leaving short matches to Huffman coding costs 4% in size, and saves a fifth of the time
        // to decompress.
        compressor.set_parameter(CParameter::MinMatch(6))?;
        let length: usize = parts.iter().map(|part| part.len()).sum();
        let mut body = (length as u32).to_le_bytes().to_vec();
        if length < ONE_FRAME_BYTES {
            body.extend(compressor.compress(&parts.concat())?);
        } else {
            for part in parts {
                body.extend(compressor.compress(part)?);
            }
        }
        Ok(body)
    })
}

pub(super) fn read(pos: RegionPos, body: &[u8]) -> Result<Wire, StoreError> {
    decompress(body).and_then(|unpacked| expand(pos, &unpacked)).ok_or_else(malformed)
}

fn decompress(body: &[u8]) -> Option<Vec<u8>> {
    let (&length, frames) = body.split_first_chunk()?;
    let length = Some(u32::from_le_bytes(length) as usize).filter(|&n| n <= MAX_UNPACKED_BYTES)?;
    let mut unpacked = Vec::with_capacity(length);
    let read =
        DECOMPRESSOR.with_borrow_mut(|zstd| zstd.decompress_to_buffer(frames, &mut unpacked));
    (read.ok()? == length).then_some(unpacked)
}

fn expand(pos: RegionPos, unpacked: &[u8]) -> Option<Wire> {
    let (&background, rest) = unpacked.split_first_chunk()?;
    let (drawn, rest): (&Bits, _) = rest.split_first_chunk()?;
    let (protected, rest): (&Bits, _) = rest.split_first_chunk()?;
    let (&palette_length, rest) = rest.split_first()?;
    let (palette, rest) = rest.split_at_checked(3 * usize::from(palette_length))?;
    let (&rare_length, rest) = rest.split_first_chunk()?;
    let (rare, rest) =
        rest.split_at_checked((u32::from_le_bytes(rare_length) as usize).checked_mul(3)?)?;
    let (starts, stretches) = rest.split_at_checked(size_of::<Bits>() * count(drawn))?;

    let mut expander = Expander {
        palette: [0; 256],
        rare: rare.as_chunks().0.iter(),
        stretches,
        offsets: [[0; 2]; 256],
        rle: [0; RLE_BUFFER_BYTES],
    };
    for (slot, &color) in expander.palette.iter_mut().zip(palette.as_chunks().0) {
        *slot = word(color);
    }
    let (blank, mut starts) = (rle::uniform(Rgb(background)), starts.as_chunks().0.iter());
    let capacity = (256 * (wire::HEADER_BYTES + blank.len()) + 7 * stretches.len())
        .min(256 * wire::MAX_ENTRY_BYTES);
    let wire = Wire::build(pos, capacity, |pos, out| {
        let rle = match get(drawn, pos.index()) {
            true => starts.next().and_then(|starts| expander.chunk(starts)).ok_or(())?,
            false => &blank,
        };
        wire::write_entry(ChunkRef::trusted(pos, get(protected, pos.index()), rle), out);
        Ok::<_, ()>(())
    });
    wire.ok().filter(|_| expander.stretches.is_empty() && expander.rare.len() == 0)
}

/// Where the body starts in the buffer, which leaves room for the header and 85 offsets before it.
const BODY: usize = 4 + 2 * 85;
/// Offsets into the body are masked with this, which spares a bounds check.
const BODY_MASK: usize = 1023;
const RLE_BUFFER_BYTES: usize = BODY + BODY_MASK + 8;

struct Expander<'a> {
    palette: [u32; 256],
    rare: std::slice::Iter<'a, [u8; 3]>,
    stretches: &'a [u8],
    offsets: [[u8; 2]; 256],
    rle: [u8; RLE_BUFFER_BYTES],
}

impl Expander<'_> {
    /// The next chunk's RLE. Whatever the input, its stretches add up to 256 pixels and none takes
    /// more room than its pixels would, so it is well-formed and no longer than the longest.
    fn chunk(&mut self, starts: &Bits) -> Option<&[u8]> {
        // The start of each stretch after the first, and 256, which wraps to 0.
        let (mut ends, mut found) = ([0u8; 256 + 8], 0);
        for (word, &bytes) in starts.as_chunks().0.iter().enumerate() {
            let mut bits = u64::from_le_bytes(bytes) & !u64::from(word == 0);
            let (mut at, next) = (found, found + bits.count_ones() as usize);
            while bits != 0 {
                for end in &mut ends[at..at + 8] {
                    *end = (64 * word as u32 + bits.trailing_zeros()) as u8;
                    bits &= bits.wrapping_sub(1);
                }
                at += 8;
            }
            found = next;
        }
        ends[found] = 0;
        let stretches = self.stretches.split_off(..=found)?;

        let (mut start, mut at, mut runs) = (0u8, 0, 0u8);
        for (&number, &end) in stretches.iter().zip(&ends) {
            let color = u64::from(match number {
                RARE => word(*self.rare.next()?),
                _ => self.palette[usize::from(number)],
            });
            let shape = &SHAPES[usize::from(end.wrapping_sub(start))];
            // Too much is written each time, and overwritten by what follows. That spares a branch
            // on the kind of stretch, which would be mispredicted.
            let bytes = color * u64::from(shape.spread) + u64::from(shape.run_length);
            self.rle[BODY + (at & BODY_MASK)..][..8].copy_from_slice(&bytes.to_le_bytes());
            self.offsets[usize::from(runs)] = (at as u16).to_le_bytes();
            (start, at, runs) = (end, at + usize::from(shape.bytes), runs + shape.runs);
        }
        let offsets = self.offsets[..runs.into()].as_flattened();
        let rle = &mut self.rle[BODY - offsets.len() - 4..BODY + at];
        rle[..4].copy_from_slice(&[0, 3, runs, 0]);
        rle[4..4 + offsets.len()].copy_from_slice(offsets);
        Some(rle)
    }
}

/// How a stretch is written in an RLE body: as one or two pixels, or as a run.
#[derive(Clone, Copy)]
struct Shape {
    /// Multiplying by this puts the colour twice at the start, or once after a run's length.
    spread: u32,
    run_length: u16,
    bytes: u8,
    runs: u8,
}

/// By the stretch's length, with 0 for 256.
static SHAPES: [Shape; 256] = {
    let mut shapes = [Shape { spread: 1 << 16, run_length: 256, bytes: 5, runs: 1 }; 256];
    let mut length = 1;
    while length < 256 {
        shapes[length as usize] = match length {
            1 | 2 => Shape { spread: 1 << 24 | 1, run_length: 0, bytes: 3 * length as u8, runs: 0 },
            _ => Shape { run_length: length, ..shapes[0] },
        };
        length += 1;
    }
    shapes
};

fn word([red, green, blue]: [u8; 3]) -> u32 {
    u32::from_le_bytes([red, green, blue, 0])
}

fn get(bits: &Bits, index: u8) -> bool {
    bits[usize::from(index / 8)] >> (index % 8) & 1 == 1
}

fn set(bits: &mut Bits, index: usize, value: bool) {
    bits[index / 8] |= u8::from(value) << (index % 8);
}

fn count(bits: &Bits) -> usize {
    bits.iter().map(|byte| byte.count_ones() as usize).sum()
}
