//! The record format that logs and manifests share: fragments within blocks of 32 KiB.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use crc32c::{crc32c, crc32c_append};

use super::MAX_RECORD_BYTES;
use super::fields::{Fields, mask};
use crate::console::warn;

const BLOCK_BYTES: usize = 32 << 10;
/// A checksum, a length and a kind.
const HEADER_BYTES: usize = 7;

const WHOLE: u8 = 1;
const FIRST: u8 = 2;
const MIDDLE: u8 = 3;
const LAST: u8 = 4;

/// What a file is to LevelDB's recovery.
#[derive(Clone, Copy, PartialEq)]
pub enum FileKind {
    /// A record with a wrong checksum is dropped.
    Log,
    /// A record with a wrong checksum is fatal.
    Manifest,
}

/// Hands each record to `visit`. Writes that a crash or a power loss left unfinished at the end,
/// which LevelDB would drop too, are only a warning.
pub fn read(
    path: &Path,
    file_kind: FileKind,
    mut visit: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let mut read_all = || {
        let file = File::open(path)?;
        let mut records = Records { file_kind, partial: None, ended: false };
        let mut block = Vec::new();
        let mut start = 0;
        while (&file).take(BLOCK_BYTES as u64).read_to_end(&mut block)? > 0 {
            let mut at = 0;
            while at < block.len() && BLOCK_BYTES - at >= HEADER_BYTES {
                at += records
                    .add(&block[at..], BLOCK_BYTES - at, &mut visit)
                    .with_context(|| format!("damaged record at byte {}", start + at as u64))?;
            }
            start += block.len() as u64;
            block.clear();
        }
        anyhow::Ok(records.ended || records.partial.is_some())
    };
    if read_all().with_context(|| path.display().to_string())? {
        warn(format_args!(
            "{}: its last write is cut short, as after a crash or a power loss, and is left out",
            path.display()
        ));
    }
    Ok(())
}

struct Records {
    file_kind: FileKind,
    partial: Option<Vec<u8>>,
    /// The writer got no further, so only zeros may follow.
    ended: bool,
}

impl Records {
    /// Reads the fragment that starts `bytes`, and returns its length. `room` is what a full block
    /// would have left.
    fn add(
        &mut self,
        bytes: &[u8],
        room: usize,
        visit: &mut impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<usize> {
        let zeros = bytes.iter().all(|&byte| byte == 0);
        ensure!(zeros || !self.ended, "it follows a gap");
        let fragment = if zeros { None } else { fragment(bytes, room, self.file_kind)? };
        let Some((kind, body)) = fragment else {
            self.ended = true;
            return Ok(bytes.len());
        };
        match (kind, &mut self.partial) {
            (WHOLE, None) => visit(body)?,
            (FIRST, None) => self.partial = Some(body.to_vec()),
            (MIDDLE | LAST, Some(record)) => {
                ensure!((record.len() + body.len()) as u64 <= MAX_RECORD_BYTES, "it is too long");
                record.extend_from_slice(body);
                if kind == LAST {
                    visit(record)?;
                    self.partial = None;
                }
            }
            _ => bail!("its fragments are out of order"),
        }
        Ok(HEADER_BYTES + body.len())
    }
}

/// A fragment's kind and body, or `None` if what was written ends within it.
fn fragment(bytes: &[u8], room: usize, file_kind: FileKind) -> Result<Option<(u8, &[u8])>> {
    let Some((header, rest)) = bytes.split_at_checked(HEADER_BYTES) else { return Ok(None) };
    let mut header = Fields(header);
    let (checksum, length, kind) = (header.fixed(4)?, header.fixed(2)? as usize, header.take(1)?);
    if let Some(body) = rest.get(..length) {
        if mask(crc32c_append(crc32c(kind), body)) == checksum {
            return Ok(Some((kind[0], body)));
        }
        // A power loss can keep a file's length, and leave zeros for its last pages.
        let zeroed = bytes[HEADER_BYTES + length - 1..].iter().all(|&byte| byte == 0);
        ensure!(zeroed && file_kind == FileKind::Log, "wrong checksum");
        return Ok(None);
    }
    // A damaged length can look like an unfinished write, but then a shorter body fits the checksum.
    let mut crc = crc32c(kind);
    let whole = rest.iter().any(|&byte| {
        crc = crc32c_append(crc, &[byte]);
        mask(crc) == checksum
    });
    ensure!(!whole && HEADER_BYTES + length <= room, "wrong length");
    Ok(None)
}
