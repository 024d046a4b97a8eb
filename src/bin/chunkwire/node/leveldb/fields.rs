//! LevelDB's integers, strings and checksums.

use anyhow::{Context, Result, bail};

/// Bytes that are read from the front.
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn take(&mut self, length: u64) -> Result<&'a [u8]> {
        let taken = usize::try_from(length).ok().and_then(|length| self.0.split_off(..length));
        taken.context("a field is cut short")
    }

    /// A little-endian integer of this many bytes.
    pub fn fixed(&mut self, bytes: u64) -> Result<u64> {
        Ok(self.take(bytes)?.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    pub fn varint(&mut self) -> Result<u64> {
        let mut value = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = self.fixed(1)?;
            value |= (byte & 0x7F) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        bail!("a number is too long")
    }

    /// Bytes after their length.
    pub fn string(&mut self) -> Result<&'a [u8]> {
        let length = self.varint()?;
        self.take(length)
    }
}

/// The form in which a CRC-32C is stored.
pub fn mask(crc: u32) -> u64 {
    crc.rotate_right(15).wrapping_add(0xA282_EAD8).into()
}
