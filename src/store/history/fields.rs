//! Little-endian fields, and the checksummed records that are made of them.

use std::sync::Arc;

use bytes::Bytes;

use super::archive::damaged;
use crate::geometry::{PixelPos, PixelRect};
use crate::store::origin::Millis;
use crate::store::part::Part;
use crate::store::{StoreError, StoreErrorKind};

const VERSION: u8 = 1;

#[derive(Default)]
pub(super) struct Output(pub(super) Vec<u8>);

impl Output {
    #[inline]
    pub(super) fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }

    #[inline]
    pub(super) fn u32(&mut self, value: u32) -> &mut Self {
        self.bytes(&value.to_le_bytes())
    }

    pub(super) fn u64(&mut self, value: u64) -> &mut Self {
        self.bytes(&value.to_le_bytes())
    }

    #[inline]
    pub(super) fn time(&mut self, time: Millis) -> &mut Self {
        self.bytes(&time.to_le_bytes())
    }

    pub(super) fn flag(&mut self, flag: bool) -> &mut Self {
        self.bytes(&[flag.into()])
    }

    #[inline]
    pub(super) fn pos(&mut self, pos: PixelPos) -> &mut Self {
        self.u32(pos.x() as u32).u32(pos.y() as u32)
    }

    pub(super) fn area(&mut self, area: PixelRect) -> &mut Self {
        self.pos(area.min()).pos(area.max())
    }

    pub(super) fn text(&mut self, text: &str) -> &mut Self {
        self.u32(text.len() as u32).bytes(text.as_bytes())
    }

    pub(super) fn list<T>(&mut self, items: &[T], mut write: impl FnMut(&mut Self, &T)) {
        self.u32(items.len() as u32);
        items.iter().for_each(|item| write(self, item));
    }

    pub(super) fn optional<T: Copy>(
        &mut self,
        item: Option<T>,
        write: fn(&mut Self, T) -> &mut Self,
    ) {
        self.list(item.as_slice(), |out, &item| _ = write(out, item));
    }
}

/// Each method gives `None` for bytes that are cut short or make no sense.
pub(super) struct Input<'a>(pub(super) &'a [u8]);

impl Input<'_> {
    pub(super) fn bytes<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    pub(super) fn u32(&mut self) -> Option<u32> {
        self.bytes().map(u32::from_le_bytes)
    }

    pub(super) fn u64(&mut self) -> Option<u64> {
        self.bytes().map(u64::from_le_bytes)
    }

    pub(super) fn time(&mut self) -> Option<Millis> {
        self.bytes().map(Millis::from_le_bytes).filter(|&time| is_time(time))
    }

    pub(super) fn flag(&mut self) -> Option<bool> {
        self.bytes().map(|[byte]| byte != 0)
    }

    pub(super) fn pos(&mut self) -> Option<PixelPos> {
        PixelPos::new(self.u32()? as i32, self.u32()? as i32).ok()
    }

    pub(super) fn area(&mut self) -> Option<PixelRect> {
        Some(PixelRect::from(self.pos()?).union(self.pos()?.into()))
    }

    pub(super) fn text(&mut self) -> Option<Arc<str>> {
        let length = self.u32()? as usize;
        str::from_utf8(self.0.split_off(..length)?).ok().map(Arc::from)
    }

    pub(super) fn list<T>(
        &mut self,
        mut read: impl FnMut(&mut Self) -> Option<T>,
    ) -> Option<Vec<T>> {
        (0..self.u32()?).map(|_| read(self)).collect()
    }

    pub(super) fn optional<T>(&mut self, read: fn(&mut Self) -> Option<T>) -> Option<Option<T>> {
        Some(self.list(read)?.pop())
    }
}

/// Whether sums with it are safe.
#[inline]
pub(super) fn is_time(time: Millis) -> bool {
    time.unsigned_abs() <= 1 << 49
}

/// A version, the fields, and a checksum that also covers the part's name.
pub(super) fn seal(part: Part, write: impl FnOnce(&mut Output)) -> (Part, Bytes) {
    let mut out = Output(vec![VERSION]);
    write(&mut out);
    out.u32(checksum(part, &out.0));
    (part, out.0.into())
}

pub(super) fn unseal<T>(
    part: Part,
    record: &[u8],
    read: impl FnOnce(&mut Input<'_>) -> Option<T>,
) -> Result<T, StoreError> {
    let checked = record
        .split_last_chunk()
        .filter(|(covered, stored)| checksum(part, covered) == u32::from_le_bytes(**stored));
    match checked.and_then(|(covered, _)| covered.split_first()) {
        None => Err(damaged(part, "its checksum is wrong")),
        Some((&VERSION, body)) => read(&mut Input(body)).ok_or_else(|| malformed(part)),
        Some((version, _)) => Err(StoreError::new(
            StoreErrorKind::NewerFormat,
            format!("the history has version {version}; this release reads {VERSION}"),
        )),
    }
}

pub(super) fn malformed(part: Part) -> StoreError {
    damaged(part, "it is malformed")
}

fn checksum(part: Part, covered: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&part.to_bits().to_le_bytes());
    hasher.update(covered);
    hasher.finalize()
}
