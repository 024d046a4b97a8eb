//! What the store's files share: keys, salts, and checksummed blocks.

use std::hash::{BuildHasher, RandomState};
use std::io;

use byteorder::{LE, ReadBytesExt};

use crate::canvas::Rgb;
use crate::geometry::RegionPos;
use crate::store::part::require_feature;
use crate::store::{StoreError, StoreErrorKind};

/// The bytes of a block that are not its fields.
pub(super) const BLOCK_BYTES: usize = 20;
pub(super) const LOG_MAGIC: &[u8; 8] = b"CWSAVLOG";
/// File numbers have twelve digits.
pub(super) const MAX_ID: u64 = 999_999_999_999;

/// The version in a block. Each file has the lowest that will do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    /// A world of pixels alone, and any segment.
    Plain = 1,
    /// A manifest with sections, and the log of a world with metadata.
    Sections = 2,
    /// The log of a world with history, whose frames may have recent parts.
    History = 3,
    /// The log of a world with both.
    Both = 4,
}

impl Format {
    pub(super) fn of_log(has_metadata: bool, has_history: bool) -> Self {
        [[Self::Plain, Self::Sections], [Self::History, Self::Both]][usize::from(has_history)]
            [usize::from(has_metadata)]
    }
}

/// A region's place on the Z-order curve, which keeps neighbours close together in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key(u64);

impl Key {
    pub(super) const BITS: u32 = 34;
    pub(super) const MIN: Self = Self(0);
    pub(super) const MAX: Self = Self((1 << Self::BITS) - 1);

    /// The key in the low bits of `word`.
    pub(super) fn from_bits(word: u64) -> Self {
        Self(word & Self::MAX.0)
    }

    pub(super) fn bits(self) -> u64 {
        self.0
    }

    pub(super) fn pos(self) -> RegionPos {
        RegionPos::at_place(self.0)
    }
}

impl From<RegionPos> for Key {
    fn from(pos: RegionPos) -> Self {
        Self(pos.place())
    }
}

/// Which file a log or a segment is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Identity {
    /// The number in its name.
    pub(super) id: u64,
    /// Random, and part of all its checksums, so that bytes from another file never pass.
    pub(super) nonce: u64,
}

impl Identity {
    pub(super) fn new(id: u64) -> Self {
        Self { id, nonce: RandomState::new().hash_one(id) }
    }

    /// A number that differs from file to file and from place to place.
    #[inline]
    pub(super) fn salt(self, place: u64) -> u32 {
        let mix = |value: u64| (value ^ value >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        (mix(mix(self.nonce ^ place)) >> 32) as u32
    }

    pub(super) fn read(fields: &mut &[u8]) -> io::Result<Self> {
        Ok(Self { id: read_id(fields)?, nonce: fields.read_u64::<LE>()? })
    }
}

pub(super) fn read_id(fields: &mut &[u8]) -> io::Result<u64> {
    let id = fields.read_u64::<LE>()?;
    if id <= MAX_ID { Ok(id) } else { Err(io::ErrorKind::InvalidData.into()) }
}

/// A block: `magic, u32 version, RGB background, 0, u64 fields, u32 checksum`.
pub(super) fn write_block(
    magic: &[u8; 8],
    format: Format,
    background: Rgb,
    fields: &[u64],
) -> Vec<u8> {
    let mut block = [&magic[..], &(format as u32).to_le_bytes(), &background.0, &[0]].concat();
    block.extend(fields.iter().flat_map(|field| field.to_le_bytes()));
    block.extend(crc32fast::hash(&block).to_le_bytes());
    block
}

/// Checks a block, and gives its background and what `read` makes of its format and fields.
pub(super) fn read_block<T>(
    magic: &[u8; 8],
    block: &[u8],
    read: impl FnOnce(Format, &mut &[u8]) -> io::Result<T>,
) -> Result<(Rgb, T), StoreError> {
    let checked = block
        .split_last_chunk()
        .filter(|(covered, stored)| crc32fast::hash(covered) == u32::from_le_bytes(**stored))
        .and_then(|(covered, _)| covered.strip_prefix(magic)?.split_first_chunk());
    let Some((&version, rest)) = checked else {
        return Err(StoreError::damaged("the file's checksum is wrong"));
    };
    let format = match u32::from_le_bytes(version) {
        ..=1 => Format::Plain,
        2 => Format::Sections,
        3 if magic == LOG_MAGIC => require_feature().map(|()| Format::History)?,
        4 if magic == LOG_MAGIC => require_feature().map(|()| Format::Both)?,
        version => {
            let cause = format!("the world has format {version}; this release reads 1 and 2");
            return Err(StoreError::new(StoreErrorKind::NewerFormat, cause));
        }
    };
    rest.split_first_chunk()
        .and_then(|(&[red, green, blue, _], mut fields)| {
            let value = read(format, &mut fields).ok().filter(|_| fields.is_empty())?;
            Some((Rgb([red, green, blue]), value))
        })
        .ok_or_else(|| StoreError::damaged("the file is malformed"))
}
