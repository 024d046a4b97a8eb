//! Writes a segment, region by region in key order, in a fixed amount of memory.

use std::path::PathBuf;

use super::directory::{Directory, SEGMENT, SPOOLS};
use super::disk::{At, File};
use super::format::{Identity, Key};
use super::layer::{Encoded, LayerHalf, RegionLayer, Span};
use super::segment::{Segment, Summary};
use crate::canvas::Rgb;
use crate::store::StoreError;

/// A long segment is synced in steps, so that no sync holds up a save or an exit for long.
const SYNC_STEP_BYTES: u64 = 32 << 20;

pub(super) struct Builder<'a> {
    directory: &'a Directory,
    background: Rgb,
    summary: Summary,
    /// The segment itself, which starts with the pixels, and the three parts that follow them.
    streams: [Stream<'a>; 4],
}

impl<'a> Builder<'a> {
    pub(super) fn new(
        directory: &'a Directory,
        background: Rgb,
        id: u64,
        folds: [u64; 2],
        time: u64,
        buffer_bytes: usize,
    ) -> Self {
        let [tiles, entries, keys] = SPOOLS;
        let streams = [SEGMENT, tiles, entries, keys].map(|extension| Stream {
            directory,
            path: directory.numbered(id, extension),
            file: None,
            buffer: Vec::new(),
            buffer_bytes,
            written: 0,
        });
        let (identity, keys) = (Identity::new(id), [Key::MAX, Key::MIN]);
        let summary = Summary { identity, folds, time, keys, record_bytes: [0; 2], layers: 0 };
        Self { directory, background, summary, streams }
    }

    /// Adds a region as one layer, in a form that is quick to write and to load.
    pub(super) fn add(&mut self, key: Key, layers: &[RegionLayer<'_>]) -> Result<(), StoreError> {
        if layers.len() <= 1 {
            return layers.iter().try_for_each(|layer| self.copy(key, layer));
        }
        let flat = Encoded::flatten(key.pos(), self.background, layers);
        if let Some(damage) = self.add_or_carry(key, flat, layers)? {
            log::warn!("{damage}");
        }
        Ok(())
    }

    /// Adds a region in its smallest form, and tells if it is damaged.
    pub(super) fn add_packed(
        &mut self,
        key: Key,
        layers: &[RegionLayer<'_>],
    ) -> Result<Option<StoreError>, StoreError> {
        self.add_or_carry(key, Encoded::pack(key.pos(), self.background, layers), layers)
    }

    /// A damaged region's layers are all copied as they are, so that the damage is neither hidden
    /// nor made worse.
    fn add_or_carry(
        &mut self,
        key: Key,
        flat: Result<Encoded, StoreError>,
        layers: &[RegionLayer<'_>],
    ) -> Result<Option<StoreError>, StoreError> {
        match flat {
            Ok(flat) => self.copy(key, &flat.layer()).map(|()| None),
            Err(error) if error.is_transient() => Err(error),
            Err(damage) => {
                layers.iter().try_for_each(|layer| self.copy(key, layer))?;
                Ok(Some(damage.with_region(key.pos())))
            }
        }
    }

    fn copy(&mut self, key: Key, layer: &RegionLayer<'_>) -> Result<(), StoreError> {
        let (summary, mut spans) = (&mut self.summary, [Span::default(); 2]);
        for half in LayerHalf::BOTH {
            let (record, offset) = (layer.read(half)?, summary.record_bytes[half as usize]);
            record.copy_to(summary.identity.salt(offset), &mut self.streams[half as usize].buffer);
            spans[half as usize] = Span { offset, length: record.bytes.len() as u32 };
            summary.record_bytes[half as usize] += record.bytes.len() as u64;
        }
        let [.., entries, keys] = &mut self.streams;
        entries.buffer.extend(summary.entry(summary.layers, key, layer.whole, spans));
        keys.buffer.extend(summary.key_word(summary.layers, key).to_le_bytes());
        summary.keys = [summary.keys[0].min(key), key];
        summary.layers += 1;
        self.streams.iter_mut().try_for_each(Stream::flush_if_full)
    }

    /// Completes, syncs and maps the segment. One without regions is never created.
    pub(super) fn finish(self) -> Result<Option<Segment>, StoreError> {
        if self.summary.layers == 0 {
            return Ok(None);
        }
        let [mut segment, spools @ ..] = self.streams;
        spools.into_iter().try_for_each(|spool| spool.drain_into(&mut segment))?;
        segment.buffer.extend(self.summary.footer(self.background));
        segment.flush(true)?;
        drop(segment);
        Segment::open(self.directory, self.summary).map(Some)
    }
}

/// Buffered bytes, and a file that is created once they overflow.
struct Stream<'a> {
    directory: &'a Directory,
    path: PathBuf,
    file: Option<Box<dyn File>>,
    buffer: Vec<u8>,
    buffer_bytes: usize,
    written: u64,
}

impl Stream<'_> {
    fn flush_if_full(&mut self) -> Result<(), StoreError> {
        if self.buffer.len() < self.buffer_bytes {
            return Ok(());
        }
        self.flush(self.written % SYNC_STEP_BYTES + self.buffer.len() as u64 >= SYNC_STEP_BYTES)
    }

    fn flush(&mut self, sync: bool) -> Result<(), StoreError> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(self.directory.disk.create(&self.path).at(&self.path)?),
        };
        file.write_at(self.written, &self.buffer).at(&self.path)?;
        self.written += self.buffer.len() as u64;
        self.buffer.clear();
        if sync { file.sync().at(&self.path) } else { Ok(()) }
    }

    fn drain_into(self, target: &mut Self) -> Result<(), StoreError> {
        if let Some(file) = &self.file {
            for offset in (0..self.written).step_by(self.buffer_bytes) {
                let length = (self.written - offset).min(self.buffer_bytes as u64) as usize;
                target.buffer.extend(file.read_vec(offset, length).at(&self.path)?);
                target.flush_if_full()?;
            }
        }
        target.buffer.extend(self.buffer);
        target.flush_if_full()
    }
}
