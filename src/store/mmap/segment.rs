//! A segment: pixel records, tile records, entries, keys, and a footer. It never changes.
//!
//! Entries and keys are parallel arrays, in key order. Each element checks itself, so opening reads
//! nothing, and each holds the key, so damage to one of the two still shows which region it hit.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::UNIX_EPOCH;

use byteorder::{ByteOrder, LE, ReadBytesExt};

use super::directory::{Directory, SEGMENT};
use super::disk::{At, Mapping};
use super::format::{self, Format, Identity, Key};
use super::layer::{LayerHalf, RecordHolder, RegionLayer, Span};
use crate::canvas::Rgb;
use crate::store::StoreError;
use crate::store::record::Sealed;

const MAGIC: &[u8; 8] = b"CWSEGMNT";
const FIELDS: usize = 10;
const FOOTER_BYTES: usize = format::BLOCK_BYTES + 8 * FIELDS;
const ENTRY_BYTES: usize = 36;
const KEY_BYTES: usize = 8;
const WHOLE: u64 = 1 << 63;
/// Ranges that are closer than this are asked of the kernel as one.
const ADVICE_GAP_BYTES: usize = 32 << 10;
/// How much Linux maps around a page that is touched.
const FAULT_BYTES: usize = 64 << 10;

/// What both the manifest and the segment's footer say of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Summary {
    pub(super) identity: Identity,
    /// The numbers of the first and last fold that it holds, which order segments by age.
    pub(super) folds: [u64; 2],
    /// When its last fold was written. Times are only ever compared for equality.
    pub(super) time: u64,
    /// Its lowest and highest key.
    pub(super) keys: [Key; 2],
    /// The size of all its records, by [`LayerHalf`].
    pub(super) record_bytes: [u64; 2],
    pub(super) layers: u64,
}

impl Summary {
    pub(super) fn read(fields: &mut &[u8]) -> io::Result<Self> {
        let identity = Identity::read(fields)?;
        let mut rest = [0; FIELDS - 2];
        fields.read_u64_into::<LE>(&mut rest)?;
        let [oldest, newest, time, low, high, pixels, tiles, layers] = rest;
        let keys = [low, high].map(Key::from_bits);
        Ok(Self {
            identity,
            folds: [oldest, newest],
            time,
            keys,
            record_bytes: [pixels, tiles],
            layers,
        })
    }

    pub(super) fn fields(&self) -> [u64; FIELDS] {
        let (Identity { id, nonce }, [oldest, newest]) = (self.identity, self.folds);
        let ([low, high], [pixels, tiles]) = (self.keys.map(Key::bits), self.record_bytes);
        [id, nonce, oldest, newest, self.time, low, high, pixels, tiles, self.layers]
    }

    pub(super) fn file_bytes(&self) -> u64 {
        let index = self.layers.saturating_mul((ENTRY_BYTES + KEY_BYTES) as u64);
        self.record_bytes.into_iter().chain([index]).fold(FOOTER_BYTES as u64, u64::saturating_add)
    }

    /// Tells its last fold from every other, also from those of a copy that has gone its own way.
    /// Merges and backups keep it, so with the older segments it stands for one state of one world.
    pub(super) fn last_fold(&self) -> (u64, u64) {
        (self.folds[1], self.time)
    }

    pub(super) fn may_hold(&self, key: Key) -> bool {
        self.keys[0] <= key && key <= self.keys[1]
    }

    pub(super) fn footer(&self, background: Rgb) -> Vec<u8> {
        format::write_block(MAGIC, Format::Plain, background, &self.fields())
    }

    /// The bytes of entry number `index`.
    pub(super) fn entry(
        &self,
        index: u64,
        key: Key,
        whole: bool,
        spans: [Span; 2],
    ) -> [u8; ENTRY_BYTES] {
        let mut entry = [0; ENTRY_BYTES];
        LE::write_u64(&mut entry, key.bits() | if whole { WHOLE } else { 0 });
        for (span, field) in spans.iter().zip(entry[8..].chunks_exact_mut(12)) {
            LE::write_u64(field, span.offset);
            LE::write_u32(&mut field[8..], span.length);
        }
        let checksum = crc32fast::hash(&entry[..32]) ^ self.identity.salt(index);
        LE::write_u32(&mut entry[32..], checksum);
        entry
    }

    /// Key number `index`, with a check in the bits that it leaves free.
    #[inline]
    pub(super) fn key_word(&self, index: u64, key: Key) -> u64 {
        let check = self.identity.salt(key.bits() ^ index << Key::BITS);
        key.bits() | u64::from(check) << Key::BITS
    }
}

/// Nanoseconds since 1970.
pub(super) fn now() -> u64 {
    UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_nanos() as u64)
}

pub(super) struct Segment {
    pub(super) path: PathBuf,
    pub(super) summary: Summary,
    map: Box<dyn Mapping>,
    /// About how much has been read since the pages were last released.
    touched: AtomicUsize,
}

impl Segment {
    pub(super) fn open(directory: &Directory, summary: Summary) -> Result<Self, StoreError> {
        let path = directory.numbered(summary.identity.id, SEGMENT);
        let (file, size) = directory.open_live(&path, false)?;
        if size < summary.file_bytes() {
            let cause = format!("the file is cut to {size} of its {} bytes", summary.file_bytes());
            return Err(StoreError::damaged(cause)).at(&path);
        }
        Ok(Self { map: file.map().at(&path)?, path, summary, touched: AtomicUsize::new(0) })
    }

    /// Touching a mapping past the end of its file is fatal, so each batch looks first. A file
    /// that has been deleted is safe to read.
    pub(super) fn check_length(&self) -> Result<(), StoreError> {
        match self.path.metadata() {
            Ok(file) if file.len() < self.summary.file_bytes() => {
                Err(StoreError::damaged("the file was cut while it was open")).at(&self.path)
            }
            _ => Ok(()),
        }
    }

    /// The background and summary that a segment gives for itself.
    pub(super) fn footer(directory: &Directory, id: u64) -> Result<(Rgb, Summary), StoreError> {
        let path = directory.numbered(id, SEGMENT);
        let (file, size) = directory.open_live(&path, false)?;
        let start = size.saturating_sub(FOOTER_BYTES as u64);
        let footer = file.read_vec(start, (size - start) as usize).at(&path)?;
        format::read_block(MAGIC, &footer, |_, fields| Summary::read(fields)).at(&path)
    }

    /// The number of layers.
    pub(super) fn len(&self) -> usize {
        self.summary.layers as usize
    }

    fn entries_start(&self) -> usize {
        self.summary.record_bytes.iter().sum::<u64>() as usize
    }

    fn keys_start(&self) -> usize {
        self.entries_start() + self.len() * ENTRY_BYTES
    }

    #[inline]
    fn entry(&self, index: usize) -> Option<(Key, RegionLayer<'_>)> {
        let entry = &self.map.bytes()[self.entries_start() + index * ENTRY_BYTES..][..ENTRY_BYTES];
        let checksum = crc32fast::hash(&entry[..32]) ^ self.summary.identity.salt(index as u64);
        let spans = [&entry[8..], &entry[20..]]
            .map(|field| Span { offset: LE::read_u64(field), length: LE::read_u32(&field[8..]) });
        let word = LE::read_u64(entry);
        let layer = RegionLayer { holder: self, whole: word & WHOLE != 0, spans };
        (checksum == LE::read_u32(&entry[32..])).then_some((Key::from_bits(word), layer))
    }

    /// Key number `index`, unless it is damaged.
    #[inline]
    pub(super) fn listed_key(&self, index: usize) -> Option<Key> {
        let word = LE::read_u64(&self.map.bytes()[self.keys_start() + index * KEY_BYTES..]);
        let key = Key::from_bits(word);
        (self.summary.key_word(index as u64, key) == word).then_some(key)
    }

    /// The key of layer number `index`, unless both of its copies are damaged.
    #[inline]
    pub(super) fn key(&self, index: usize) -> Option<Key> {
        self.listed_key(index).or_else(|| Some(self.entry(index)?.0))
    }

    /// Layer number `index`. If its entry is damaged, it is a patch whose records are missing.
    #[inline]
    pub(super) fn layer(&self, index: usize) -> RegionLayer<'_> {
        let lost = RegionLayer { holder: self, whole: false, spans: Default::default() };
        self.entry(index).map_or(lost, |(_, layer)| layer)
    }

    /// Appends a region's layers, newest first.
    #[inline]
    pub(super) fn layers<'a>(
        &'a self,
        key: Key,
        layers: &mut Vec<RegionLayer<'a>>,
    ) -> Result<(), StoreError> {
        if !self.summary.may_hold(key) {
            return Ok(());
        }
        for index in self.first_not_below(key)..self.len() {
            if self.key(index).ok_or_else(|| self.index_damage())? != key {
                break;
            }
            let layer = self.layer(index);
            layers.push(layer);
            if layer.whole {
                break;
            }
        }
        Ok(())
    }

    /// The first index after all readable keys that are below `key`.
    #[inline]
    fn first_not_below(&self, key: Key) -> usize {
        // Checking each key on the way is most of a search's cost. The place is right if the two
        // keys around it are sound, so the others are checked only if they are not.
        let words = &self.map.bytes()[self.keys_start()..].as_chunks().0[..self.len()];
        let guess = words.partition_point(|&word| Key::from_bits(u64::from_le_bytes(word)) < key);
        if (guess == 0 || self.listed_key(guess - 1).is_some_and(|before| before < key))
            && (guess == self.len() || self.listed_key(guess).is_some_and(|after| after >= key))
        {
            return guess;
        }
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            match (middle..high).find_map(|index| Some((index, self.key(index)?))) {
                Some((index, found)) if found < key => low = index + 1,
                _ => high = middle,
            }
        }
        low
    }

    #[cold]
    pub(super) fn index_damage(&self) -> StoreError {
        StoreError::damaged("the index is corrupt").with_place(self.path.display())
    }

    /// Where a record lies in the file. It is empty if the span is out of bounds.
    #[inline]
    fn range(&self, half: LayerHalf, Span { offset, length }: Span) -> Range<usize> {
        let base = if half == LayerHalf::Tile { self.summary.record_bytes[0] } else { 0 };
        match offset.checked_add(length.into()) {
            Some(end) if end <= self.summary.record_bytes[half as usize] => {
                (base + offset) as usize..(base + end) as usize
            }
            _ => 0..0,
        }
    }

    /// Asks the kernel for the records of those `layers` that lie in this segment.
    pub(super) fn will_read(&self, half: LayerHalf, layers: &[RegionLayer<'_>]) {
        let mut ranges: Vec<_> = layers
            .iter()
            .filter(|layer| std::ptr::addr_eq(layer.holder, self))
            .map(|layer| self.range(half, layer.spans[half as usize]))
            .collect();
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, joined| {
            let near = next.start <= joined.end + ADVICE_GAP_BYTES;
            if near {
                joined.end = joined.end.max(next.end);
            }
            near
        });
        ranges.into_iter().for_each(|range| self.will_need(range));
    }

    fn will_need(&self, range: Range<usize>) {
        self.touched.fetch_add(range.len() + FAULT_BYTES, Ordering::Relaxed);
        self.map.will_need(range);
    }

    pub(super) fn resident_bytes(&self) -> usize {
        self.touched.load(Ordering::Relaxed).min(self.map.bytes().len())
    }

    pub(super) fn release(&self) {
        if self.touched.swap(0, Ordering::Relaxed) > 0 {
            self.map.release();
        }
    }

    /// Asks the kernel for a stretch of the index.
    pub(super) fn will_scan(&self, indices: Range<usize>) {
        let end = indices.end.min(self.len());
        for (start, size) in [(self.entries_start(), ENTRY_BYTES), (self.keys_start(), KEY_BYTES)] {
            self.will_need(start + indices.start * size..start + end * size);
        }
    }
}

impl RecordHolder for Segment {
    fn record(&self, half: LayerHalf, span: Span) -> Result<Sealed<'_>, StoreError> {
        let bytes = self.map.bytes()[self.range(half, span)].into();
        Ok(Sealed { bytes, salt: self.summary.identity.salt(span.offset) })
    }

    fn path(&self) -> Option<&Path> {
        Some(&self.path)
    }
}
