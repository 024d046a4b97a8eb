//! Makes a block of 16 x 16 pixels smaller.

use super::Pixels;

/// Writes the rounded mean of each square of `2^halvings` pixels a side, in rows that start
/// `stride` bytes apart. `halvings` is at most 3.
#[inline]
pub(crate) fn shrink(block: &Pixels, halvings: u32, out: &mut [u8], stride: usize) {
    match halvings {
        0 => {
            for (row, out) in block.as_chunks::<48>().0.iter().zip(out.chunks_mut(stride)) {
                out[..48].copy_from_slice(row);
            }
        }
        1 => shrink_by::<2>(block, out, stride),
        2 => shrink_by::<4>(block, out, stride),
        _ => shrink_by::<8>(block, out, stride),
    }
}

fn shrink_by<const SIDE: usize>(block: &Pixels, out: &mut [u8], stride: usize) {
    let (count, bands) = ((SIDE * SIDE) as u16, block.as_chunks::<48>().0.as_chunks::<SIDE>().0);
    for (band, out) in bands.iter().zip(out.chunks_mut(stride)) {
        let mut columns = [0; 48];
        for row in band {
            columns.iter_mut().zip(row).for_each(|(sum, &value)| *sum += u16::from(value));
        }
        let squares = columns.as_chunks::<3>().0.as_chunks::<SIDE>().0;
        for (square, mean) in squares.iter().zip(out[..48 / SIDE].as_chunks_mut::<3>().0) {
            *mean = std::array::from_fn(|channel| {
                let sum: u16 = square.iter().map(|column| column[channel]).sum();
                ((sum + count / 2) / count) as u8
            });
        }
    }
}
