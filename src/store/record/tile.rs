//! Tile records: 768 bytes as they are, or in a chunk's RLE if that is much shorter. A patch is a
//! list of `u8 index, RGB`.

use super::plain::malformed;
use super::seal::{self, Kind, Sealed};
use crate::canvas::{LodTile, Rgb, kernel, rle};
use crate::geometry::RegionPos;
use crate::store::StoreError;

const RAW: u8 = 0;
const RLE: u8 = 1;
/// Longer RLE saves too little to be worth decoding.
const MAX_RLE_BYTES: usize = 192;

pub(crate) fn write(pos: RegionPos, tile: &LodTile) -> Vec<u8> {
    let mut rle = Vec::new();
    kernel::encode(tile.as_bytes(), &mut rle);
    let (compression, body) = match rle.len() {
        ..=MAX_RLE_BYTES => (RLE, &rle[..]),
        _ => (RAW, &tile.as_bytes()[..]),
    };
    seal::seal(Kind::Tile, pos, compression, body.len(), |out| out.extend_from_slice(body))
}

#[inline]
pub(crate) fn read(pos: RegionPos, record: &Sealed<'_>) -> Result<LodTile, StoreError> {
    match record.open(Kind::Tile, pos)? {
        (RAW, body) => <[u8; 768]>::try_from(body).map(LodTile::from).map_err(|_| malformed()),
        (RLE, body) => {
            rle::check(body).map_err(|_| malformed())?;
            let mut bytes = [0; 768];
            kernel::decode(body, &mut bytes);
            Ok(bytes.into())
        }
        (other, _) => Err(seal::unknown_compression(other)),
    }
}

pub(crate) fn write_patch(pos: RegionPos, averages: impl Iterator<Item = (u8, Rgb)>) -> Vec<u8> {
    seal::seal(Kind::TilePatch, pos, RAW, 64, |out| {
        for (index, Rgb([red, green, blue])) in averages {
            out.extend_from_slice(&[index, red, green, blue]);
        }
    })
}

/// Calls `visit` with each index and average of a patch.
pub(crate) fn read_patch(
    pos: RegionPos,
    record: &Sealed<'_>,
    mut visit: impl FnMut(u8, Rgb),
) -> Result<(), StoreError> {
    let (compression, body) = record.open(Kind::TilePatch, pos)?;
    if compression != RAW {
        return Err(seal::unknown_compression(compression));
    }
    let (averages, []) = body.as_chunks::<4>() else { return Err(malformed()) };
    averages.iter().for_each(|&[index, rgb @ ..]| visit(index, Rgb(rgb)));
    Ok(())
}
