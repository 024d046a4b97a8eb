//! What every record has around its body: `u8 compression, u8 version, body, u32 checksum`.

use std::borrow::Cow;

use crate::geometry::RegionPos;
use crate::store::{StoreError, StoreErrorKind};

const VERSION: u8 = 1;

/// What a record holds. It is part of the checksum, so one kind is never read as another.
#[derive(Clone, Copy)]
#[repr(u8)]
pub(crate) enum Kind {
    Region = b'R',
    RegionPatch = b'r',
    Tile = b'T',
    TilePatch = b't',
    Metadata = b'M',
}

/// A record that has not been checked yet.
pub(crate) struct Sealed<'a> {
    pub(crate) bytes: Cow<'a, [u8]>,
    /// What its checksum was XORed with, to tie it to one place in one file.
    pub(crate) salt: u32,
}

impl<'a> From<&'a [u8]> for Sealed<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self { bytes: bytes.into(), salt: 0 }
    }
}

impl Sealed<'_> {
    /// Checks the record, and gives its compression and its body.
    pub(crate) fn open(&self, kind: Kind, pos: RegionPos) -> Result<(u8, &[u8]), StoreError> {
        let Some((covered @ [compression, version, body @ ..], stored)) =
            self.bytes.split_last_chunk()
        else {
            return Err(StoreError::damaged("the record is missing or cut short"));
        };
        if checksum(kind, pos, covered) ^ self.salt != u32::from_le_bytes(*stored) {
            return Err(StoreError::damaged("the record's checksum is wrong"));
        }
        if *version != VERSION {
            let cause = format!("the record has version {version}; this release reads {VERSION}");
            return Err(StoreError::new(StoreErrorKind::NewerFormat, cause));
        }
        Ok((*compression, body))
    }

    /// Whether this damaged record was `sound` once: either its checksum or all the rest agrees.
    pub(crate) fn was(&self, sound: &[u8]) -> bool {
        let both = self.bytes.split_last_chunk().zip(sound.split_last_chunk());
        both.is_some_and(|((covered, &stored), (right, &checksum))| {
            covered == right
                || u32::from_le_bytes(stored) ^ self.salt == u32::from_le_bytes(checksum)
        })
    }

    /// Appends the record with another salt. A damaged record stays damaged.
    pub(crate) fn copy_to(&self, salt: u32, out: &mut Vec<u8>) {
        let start = out.len();
        out.extend_from_slice(&self.bytes);
        if let Some(stored) = out[start..].last_chunk_mut() {
            *stored = (u32::from_le_bytes(*stored) ^ self.salt ^ salt).to_le_bytes();
        }
    }
}

/// Makes a record of the body that `write` appends, which takes about `capacity` bytes.
pub(super) fn seal(
    kind: Kind,
    pos: RegionPos,
    compression: u8,
    capacity: usize,
    write: impl FnOnce(&mut Vec<u8>),
) -> Vec<u8> {
    let mut record = Vec::with_capacity(capacity + 6);
    record.extend_from_slice(&[compression, VERSION]);
    write(&mut record);
    record.extend_from_slice(&checksum(kind, pos, &record).to_le_bytes());
    record
}

fn checksum(kind: Kind, pos: RegionPos, covered: &[u8]) -> u32 {
    let mut prefix = [kind as u8; 9];
    prefix[1..5].copy_from_slice(&pos.x().to_le_bytes());
    prefix[5..].copy_from_slice(&pos.y().to_le_bytes());
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&prefix);
    hasher.update(covered);
    hasher.finalize()
}

pub(super) fn unknown_compression(compression: u8) -> StoreError {
    StoreError::new(StoreErrorKind::NewerFormat, format!("unknown compression {compression}"))
}
