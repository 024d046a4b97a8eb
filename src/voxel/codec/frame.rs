//! Writes frames from parts that are already checked and compressed.

use std::sync::LazyLock;

use bytes::BufMut;

use super::zlib::{self, Deflated, STREAM_OVERHEAD};
use super::{DEFAULT_LEVEL, UNLOAD};
use crate::voxel::content::Content;
use crate::voxel::{BlockChange, ColumnPos};

pub(super) const CHUNK_DATA: u8 = 0x21;
pub(super) const MULTI_BLOCK_CHANGE: u8 = 0x22;
pub(super) const BLOCK_CHANGE: u8 = 0x23;
pub(super) const MAP_CHUNK_BULK: u8 = 0x26;

pub(super) const MAX_LENGTH_BYTES: usize = 3;
/// The most that a frame's length can say. It counts the packet's id and body.
const MAX_LENGTH: usize = (1 << (7 * MAX_LENGTH_BYTES)) - 1;
pub(super) const MAX_BULK_COLUMNS: usize = i16::MAX as usize;
/// A bulk's count, data length and sky flag, and what its stream holds besides columns.
const BULK_OVERHEAD: usize = 7 + STREAM_OVERHEAD;
/// A column's position and masks.
const COLUMN_HEADER: usize = 12;

fn put_varint(mut value: usize, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

fn start(id: u8, body_bytes: usize, out: &mut Vec<u8>) {
    out.reserve(MAX_LENGTH_BYTES + 1 + body_bytes);
    put_varint(1 + body_bytes, out);
    out.push(id);
}

fn put_pos(pos: ColumnPos, out: &mut Vec<u8>) {
    out.put_i32(pos.x);
    out.put_i32(pos.z);
}

pub(in crate::voxel) fn chunk_data(pos: ColumnPos, data: &Deflated, out: &mut Vec<u8>) {
    let stream_bytes = STREAM_OVERHEAD + data.blocks.len();
    start(CHUNK_DATA, COLUMN_HEADER + 5 + stream_bytes, out);
    put_pos(pos, out);
    out.put_u8(data.layout.continuous.into());
    out.put_u16(data.layout.mask);
    out.put_u16(data.layout.add_mask);
    out.put_u32(stream_bytes as u32);
    zlib::join([data], out);
}

pub(in crate::voxel) fn unload(pos: ColumnPos, out: &mut Vec<u8>) {
    static DATA: LazyLock<Deflated> = LazyLock::new(|| {
        let content = Content { biomes: [0; _].into(), ..Content::empty() };
        Deflated::new(&content, UNLOAD, DEFAULT_LEVEL)
    });
    chunk_data(pos, &DATA, out);
}

/// Counts columns into one bulk.
pub(in crate::voxel) struct BulkRoom {
    columns: usize,
    max_columns: usize,
    length: usize,
    inflated: usize,
    max_inflated: usize,
}

impl BulkRoom {
    pub(in crate::voxel) fn new(max_columns: usize, max_inflated: usize) -> Self {
        Self { columns: 0, max_columns, length: 1 + BULK_OVERHEAD, inflated: 0, max_inflated }
    }

    /// Whether the next column fits. The first always does.
    pub(in crate::voxel) fn admit(&mut self, data: &Deflated) -> bool {
        self.columns += 1;
        self.length += COLUMN_HEADER + data.blocks.len();
        self.inflated += data.layout.bytes();
        self.columns == 1
            || self.columns <= self.max_columns
                && self.length <= MAX_LENGTH
                && self.inflated <= self.max_inflated
    }
}

/// `columns` must have been admitted by a [`BulkRoom`], and agree about the sky.
pub(in crate::voxel) fn bulk<'a>(
    columns: impl ExactSizeIterator<Item = (ColumnPos, &'a Deflated)> + Clone,
    out: &mut Vec<u8>,
) {
    let pieces = columns.clone().map(|(_, data)| data);
    let block_bytes: usize = pieces.clone().map(|data| data.blocks.len()).sum();
    start(MAP_CHUNK_BULK, BULK_OVERHEAD + block_bytes + COLUMN_HEADER * columns.len(), out);
    out.put_u16(columns.len() as u16);
    out.put_u32((STREAM_OVERHEAD + block_bytes) as u32);
    out.put_u8(pieces.clone().any(|data| data.layout.sky).into());
    zlib::join(pieces, out);
    for (pos, data) in columns {
        put_pos(pos, out);
        out.put_u16(data.layout.mask);
        out.put_u16(data.layout.add_mask);
    }
}

pub(in crate::voxel) fn block_change(change: BlockChange, out: &mut Vec<u8>) {
    start(BLOCK_CHANGE, 11 + usize::from(change.id >= 0x80), out);
    out.put_i32(change.x);
    out.put_u8(change.y);
    out.put_i32(change.z);
    put_varint(change.id.into(), out);
    out.put_u8(change.data);
}

pub(in crate::voxel) fn multi_block_change(
    pos: ColumnPos,
    changes: &[BlockChange],
    out: &mut Vec<u8>,
) {
    start(MULTI_BLOCK_CHANGE, 14 + 4 * changes.len(), out);
    put_pos(pos, out);
    out.put_u16(changes.len() as u16);
    out.put_u32(4 * changes.len() as u32);
    for change in changes {
        out.put_u8(((change.x & 15) << 4 | change.z & 15) as u8);
        out.put_u8(change.y);
        out.put_u16(change.id << 4 | u16::from(change.data));
    }
}
