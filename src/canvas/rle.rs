//! What makes a chunk's RLE well-formed. The kernels decode only what has passed here.
//!
//! The layout is `u16 768, u16 run count, u16 offset of each run, body`. The body holds whole
//! pixels, and at each offset a run: `u16 length, RGB`.

use super::Rgb;

/// The length of the longest canonical RLE: the header and 256 pixels.
pub(crate) const MAX_BYTES: usize = 4 + 768;

/// The RLE of a chunk of one colour.
pub(crate) const fn uniform(Rgb([red, green, blue]): Rgb) -> [u8; 11] {
    [0, 3, 1, 0, 0, 0, 0, 1, red, green, blue]
}

/// Where, counted from the RLE's first byte, and how it is malformed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RleError {
    pub(crate) field: &'static str,
    pub(crate) offset: usize,
    pub(crate) problem: &'static str,
}

#[inline]
pub(crate) fn check(rle: &[u8]) -> Result<(), RleError> {
    let fault = |field, offset, problem| Err(RleError { field, offset, problem });
    let Some((&[size_low, size_high, low, high], rest)) = rle.split_first_chunk() else {
        return fault("RLE header", 0, "is cut short");
    };
    if u16::from_le_bytes([size_low, size_high]) != 768 {
        return fault("RLE size", 0, "is not 768");
    }
    let runs = usize::from(u16::from_le_bytes([low, high]));
    let Some((offsets, body)) = rest.split_at_checked(2 * runs) else {
        return fault("RLE run count", 2, "names more runs than there is room for");
    };
    let (mut at, mut repeated) = (0, 0);
    for (run, &offset) in offsets.as_chunks().0.iter().enumerate() {
        let offset = usize::from(u16::from_le_bytes(offset));
        if offset < at || !((offset - at) as u32).is_multiple_of(3) {
            return fault("RLE run offset", 4 + 2 * run, "lies inside a pixel or an earlier run");
        }
        let Some(&[low, high, ..]) = body.get(offset..offset + 5) else {
            return fault("RLE run offset", 4 + 2 * run, "points past the body");
        };
        repeated += usize::from(u16::from_le_bytes([low, high]));
        at = offset + 5;
    }
    if body.len() - 5 * runs + 3 * repeated != 768 {
        return fault("RLE body", 4 + 2 * runs, "does not hold exactly 256 pixels");
    }
    Ok(())
}
