//! The log: a header, then one frame for each small save.
//!
//! A frame is `u32 marker, u32 count, count entries, u32 checksum`, then each entry's two records.
//! An entry is `u64 key (top bit: whole), u32 pixels length, u32 tile length`. A frame is begun
//! only once the one before it is durable, so only the last can be torn.
//!
//! An entry may stand for a recent part of the history instead, with its number as the key. Its
//! records are then the part and a checksum.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use byteorder::{ByteOrder, LE};
use bytes::Bytes;

use super::directory::{Directory, LOG, TAIL};
use super::disk::{At, File};
use super::format::{self, Format, Identity, Key, LOG_MAGIC as MAGIC};
use super::layer::{Encoded, LayerHalf, RecordHolder, RegionLayer, Span};
use crate::canvas::Rgb;
use crate::geometry::RegionPos;
use crate::store::StoreError;
use crate::store::part::{Part, PartKind};
use crate::store::record::Sealed;

pub(super) const HEADER_BYTES: u64 = format::BLOCK_BYTES as u64 + 16;
const FRAME_START_BYTES: usize = 8;
const ENTRY_BYTES: usize = 16;
const WHOLE: u64 = 1 << 63;
const RECENT: u64 = 1 << 62;
/// No log is longer, so whatever lies beyond is not a save.
const MAX_BYTES: u64 = 64 << 20;

/// The saves in a log at one moment.
#[derive(Clone)]
pub(super) struct SaveLog {
    pub(super) file: Arc<LogFile>,
    /// By key, and newest first within a key.
    entries: Vec<LoggedLayer>,
    /// The recent parts of the history. One that is damaged is empty.
    pub(super) recent: Vec<(Part, Bytes)>,
    /// Where the last whole frame ends.
    pub(super) end: u64,
    /// How many bytes followed that when the log was opened.
    pub(super) tail_bytes: u64,
}

pub(super) struct LogFile {
    pub(super) path: PathBuf,
    pub(super) identity: Identity,
    file: Box<dyn File>,
}

#[derive(Clone, Copy)]
struct LoggedLayer {
    key: Key,
    offset: u32,
    lengths: [u32; 2],
    whole: bool,
}

struct Frame {
    entries: Vec<LoggedLayer>,
    /// Each with its checksum.
    recent: Vec<(Part, Span)>,
    end: u64,
}

impl SaveLog {
    pub(super) fn create(
        directory: &Directory,
        id: u64,
        format: Format,
        background: Rgb,
    ) -> Result<Self, StoreError> {
        let (path, identity) = (directory.numbered(id, LOG), Identity::new(id));
        let header = format::write_block(MAGIC, format, background, &[id, identity.nonce]);
        let file = directory.write(&path, &header)?;
        Ok(Self::empty(LogFile { path, identity, file }))
    }

    fn empty(file: LogFile) -> Self {
        let (entries, recent) = Default::default();
        Self { file: Arc::new(file), entries, recent, end: HEADER_BYTES, tail_bytes: 0 }
    }

    /// The background, format and identity that a log gives for itself.
    pub(super) fn header(
        directory: &Directory,
        id: u64,
    ) -> Result<(Rgb, (Format, Identity)), StoreError> {
        let path = directory.numbered(id, LOG);
        let (file, size) = directory.open_live(&path, false)?;
        let header = file.read_vec(0, size.min(HEADER_BYTES) as usize).at(&path)?;
        format::read_block(MAGIC, &header, |format, fields| Ok((format, Identity::read(fields)?)))
            .at(&path)
    }

    /// Reads the frames' entries. `on_gap` is told of each stretch of lost saves, with the offset
    /// at which it ends, and decides whether to go on.
    pub(super) fn open(
        directory: &Directory,
        identity: Identity,
        durable_bytes: u64,
        writable: bool,
        mut on_gap: impl FnMut(StoreError, u64) -> Result<(), StoreError>,
    ) -> Result<Self, StoreError> {
        let path = directory.numbered(identity.id, LOG);
        let (file, size) = directory.open_live(&path, writable)?;
        let (mut log, size) = (Self::empty(LogFile { path, identity, file }), size.min(MAX_BYTES));
        while log.end < size.max(durable_bytes) {
            let returned = log.end < durable_bytes;
            if let Some(frame) = log.file.frame(log.end, size)?
                && frame.end <= size
                && (returned || frame.end < size || log.file.is_intact(&frame)?)
            {
                for (part, span) in frame.recent {
                    log.recent.push((part, log.file.read_recent(span)?.unwrap_or_default()));
                }
                log.entries.extend(frame.entries);
                log.end = frame.end;
                continue;
            }
            let next = log.file.next_frame(log.end + 1, size)?;
            if returned || next.is_some() {
                let cause = format!("the save at byte {} is cut short or corrupt", log.end);
                let error = StoreError::damaged(cause).with_place(log.file.path.display());
                on_gap(error, next.unwrap_or(u64::MAX))?;
            }
            let Some(next) = next else { break };
            log.end = next;
        }
        log.tail_bytes = size.saturating_sub(log.end);
        log.sort();
        Ok(log)
    }

    /// Appends a save and syncs it, and gives the log with that save in it.
    pub(super) fn append(
        &self,
        layers: &[(Key, Encoded)],
        recent: &[(Part, Bytes)],
    ) -> Result<Self, StoreError> {
        let LogFile { path, identity, file } = &*self.file;
        let record_bytes: usize =
            layers.iter().flat_map(|(_, layer)| &layer.records).map(Vec::len).sum();
        let mut frame = Vec::with_capacity(head_bytes(layers.len()) + record_bytes);
        frame.extend(identity.salt(self.end).to_le_bytes());
        frame.extend(((layers.len() + recent.len()) as u32).to_le_bytes());
        for (key, Encoded { whole, records }) in layers {
            frame.extend((key.bits() | if *whole { WHOLE } else { 0 }).to_le_bytes());
            frame.extend(records.iter().flat_map(|record| (record.len() as u32).to_le_bytes()));
        }
        for (part, bytes) in recent {
            frame.extend((RECENT | part.number).to_le_bytes());
            frame.extend([bytes.len() as u32, 4].map(u32::to_le_bytes).as_flattened());
        }
        frame.extend(crc32fast::hash(&frame).to_le_bytes());
        let Frame { entries, end, .. } = Frame::parse(&frame, self.end);
        for record in layers.iter().flat_map(|(_, layer)| &layer.records) {
            let salt = identity.salt(self.end + frame.len() as u64);
            Sealed::from(&record[..]).copy_to(salt, &mut frame);
        }
        for (_, bytes) in recent {
            let salt = identity.salt(self.end + frame.len() as u64);
            frame.extend_from_slice(bytes);
            frame.extend((crc32fast::hash(bytes) ^ salt).to_le_bytes());
        }
        file.write_at(self.end, &frame).and_then(|()| file.sync()).at(path)?;
        let entries = [&self.entries[..], &entries].concat();
        let recent = [&self.recent[..], recent].concat();
        let mut log = Self { file: self.file.clone(), entries, recent, end, tail_bytes: 0 };
        log.sort();
        Ok(log)
    }

    fn sort(&mut self) {
        self.entries.sort_by_key(|entry| (entry.key, !entry.offset));
        self.entries.shrink_to_fit();
    }

    /// Copies what follows the last whole frame to a file of its own.
    pub(super) fn set_tail_aside(&self, directory: &Directory) -> Result<(), StoreError> {
        let LogFile { path, identity, file } = &*self.file;
        let tail = file.read_vec(self.end, self.tail_bytes as usize).at(path)?;
        directory.write(&directory.numbered(identity.id, TAIL), &tail).map(drop)
    }

    /// One for each layer, ascending.
    pub(super) fn keys(&self) -> impl ExactSizeIterator<Item = Key> {
        self.entries.iter().map(|entry| entry.key)
    }

    /// The region of each layer from byte `offset` on.
    pub(super) fn regions_from(&self, offset: u64) -> impl Iterator<Item = RegionPos> {
        let later = self.entries.iter().filter(move |entry| u64::from(entry.offset) >= offset);
        later.map(|entry| entry.key.pos())
    }

    /// A region's layers, newest first.
    pub(super) fn layers(&self, key: Key) -> impl Iterator<Item = RegionLayer<'_>> {
        self.entries[self.entries.partition_point(|entry| entry.key < key)..]
            .iter()
            .take_while(move |entry| entry.key == key)
            .map(|entry| self.file.layer(entry))
    }
}

impl RecordHolder for LogFile {
    fn record(&self, _: LayerHalf, span: Span) -> Result<Sealed<'_>, StoreError> {
        self.read(span)
    }

    fn path(&self) -> Option<&Path> {
        Some(&self.path)
    }
}

impl LogFile {
    fn read(&self, span: Span) -> Result<Sealed<'static>, StoreError> {
        let bytes = match self.file.read_vec(span.offset, span.length as usize) {
            Err(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => Vec::new(),
            result => result.at(&self.path)?,
        };
        Ok(Sealed { bytes: bytes.into(), salt: self.identity.salt(span.offset) })
    }

    /// `None` if it is damaged.
    fn read_recent(&self, span: Span) -> Result<Option<Bytes>, StoreError> {
        let Sealed { bytes, salt } = self.read(span)?;
        let checked = bytes
            .split_last_chunk()
            .filter(|(part, stored)| crc32fast::hash(part) ^ salt == u32::from_le_bytes(**stored));
        Ok(checked.map(|(part, _)| Bytes::copy_from_slice(part)))
    }

    fn layer(
        &self,
        &LoggedLayer { offset, lengths: [pixels, tile], whole, .. }: &LoggedLayer,
    ) -> RegionLayer<'_> {
        let spans = [
            Span { offset: offset.into(), length: pixels },
            Span { offset: u64::from(offset) + u64::from(pixels), length: tile },
        ];
        RegionLayer { holder: self, whole, spans }
    }

    /// The frame at `offset`, if its entries are whole. Its records may pass the file's end.
    fn frame(&self, offset: u64, size: u64) -> Result<Option<Frame>, StoreError> {
        let read = |length: usize| match offset + length as u64 <= size {
            true => self.file.read_vec(offset, length).map(Some).at(&self.path),
            false => Ok(None),
        };
        let count = read(FRAME_START_BYTES)?
            .filter(|start| LE::read_u32(start) == self.identity.salt(offset))
            .map(|start| LE::read_u32(&start[4..]) as usize)
            .filter(|&count| count <= MAX_BYTES as usize / ENTRY_BYTES);
        let Some(count) = count else { return Ok(None) };
        Ok(read(head_bytes(count))?.and_then(|head| {
            let (covered, stored) = head.split_last_chunk()?;
            (crc32fast::hash(covered) == u32::from_le_bytes(*stored))
                .then(|| Frame::parse(&head, offset))
        }))
    }

    /// Where the first frame from `start` on begins.
    fn next_frame(&self, start: u64, size: u64) -> Result<Option<u64>, StoreError> {
        let rest = self.file.read_vec(start, size.saturating_sub(start) as usize).at(&self.path)?;
        for (offset, marker) in (start..).zip(rest.windows(4)) {
            if LE::read_u32(marker) == self.identity.salt(offset)
                && self.frame(offset, size)?.is_some()
            {
                return Ok(Some(offset));
            }
        }
        Ok(None)
    }

    fn is_intact(&self, frame: &Frame) -> Result<bool, StoreError> {
        for entry in &frame.entries {
            for half in LayerHalf::BOTH {
                let record = self.layer(entry).read(half)?;
                if record.open(half.kind(entry.whole), entry.key.pos()).is_err() {
                    return Ok(false);
                }
            }
        }
        frame
            .recent
            .iter()
            .try_fold(true, |all, &(_, span)| Ok(all && self.read_recent(span)?.is_some()))
    }
}

impl Frame {
    /// Reads the part of a frame that precedes its records.
    fn parse(head: &[u8], offset: u64) -> Self {
        let (mut end, mut recent) = (offset + head.len() as u64, Vec::new());
        let entries = head[FRAME_START_BYTES..].chunks_exact(ENTRY_BYTES).filter_map(|entry| {
            let (word, offset) = (LE::read_u64(entry), end as u32);
            let lengths = [LE::read_u32(&entry[8..]), LE::read_u32(&entry[12..])];
            end += u64::from(lengths[0]) + u64::from(lengths[1]);
            if word & RECENT != 0 {
                let part = PartKind::Recent.part((word & !RECENT).min(Part::MAX_NUMBER));
                let length = lengths[0].saturating_add(lengths[1]);
                recent.push((part, Span { offset: offset.into(), length }));
                return None;
            }
            Some(LoggedLayer {
                key: Key::from_bits(word),
                offset,
                lengths,
                whole: word & WHOLE != 0,
            })
        });
        Self { entries: entries.collect(), recent, end }
    }
}

fn head_bytes(count: usize) -> usize {
    FRAME_START_BYTES + count * ENTRY_BYTES + 4
}
