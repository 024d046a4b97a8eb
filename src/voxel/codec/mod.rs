//! Frames to packets and back.

mod decode;
pub(super) mod frame;
pub(super) mod zlib;

use std::borrow::Borrow;

use super::content::{Layout, mask_where};
use super::{BlockChange, Column, ColumnPos, DecodeError, EncodeError, RangeError};
use zlib::Deflated;

pub(super) const DEFAULT_LEVEL: u32 = 6;

/// Encodes and decodes the chunk packets of protocols 4 and 5, as whole frames with their length.
///
/// Encoders append to the caller's buffer, and compress on the calling thread. To serve players,
/// use a [`Sender`](super::Sender), which does not.
#[derive(Clone, Debug)]
pub struct Codec {
    max_inflated_bytes: usize,
}

/// A packet from server to client.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Packet {
    /// Chunk Data (0x21), continuous or not. The packet has no flag for sky light, so
    /// [`Column::has_sky`] is told from the data's length, and is true if no section is sent.
    ChunkData(Column),
    /// Chunk Data (0x21) that unloads a column.
    Unload(ColumnPos),
    /// Map Chunk Bulk (0x26).
    MapChunkBulk(Vec<Column>),
    /// Multi Block Change (0x22).
    MultiBlockChange(ColumnPos, Vec<BlockChange>),
    /// Block Change (0x23).
    BlockChange(BlockChange),
    /// A packet with some other id, whose body was not read.
    Other(u32),
}

impl Default for Codec {
    fn default() -> Self {
        Self { max_inflated_bytes: 128 << 20 }
    }
}

impl Codec {
    /// The most column data in one packet: more is refused before any of it is inflated, and a
    /// bulk is split to stay within it. The default is 128 MiB, or 681 of the largest columns.
    #[must_use]
    pub fn max_inflated_bytes(mut self, bytes: usize) -> Self {
        self.max_inflated_bytes = bytes;
        self
    }

    /// Decodes the frame at the start of `input`, and gives its length in bytes too. Gives `None`
    /// if `input` ends before the frame does.
    ///
    /// # Errors
    /// If the frame is malformed, or its data is over the limit.
    pub fn decode(&self, input: &[u8]) -> Result<Option<(Packet, usize)>, DecodeError> {
        decode::frame(input, self.max_inflated_bytes)
    }

    /// Appends a Chunk Data.
    ///
    /// A continuous column with nothing to send gets one section of air, since it would otherwise
    /// read as an unload. Any other column has an add array for each section that ever held an id
    /// over 255, since a client keeps the old high bits without one.
    pub fn encode_chunk_data(&self, column: &Column, out: &mut Vec<u8>) {
        let content = column.sent_content();
        let mut layout = content.whole(column.sky);
        if column.continuous {
            layout.mask = layout.mask.max(1);
        } else {
            layout.continuous = false;
            layout.add_mask = mask_where(|at| content.section(at).add.is_some());
        }
        frame::chunk_data(column.pos, &Deflated::new(&content, layout, DEFAULT_LEVEL), out);
    }

    /// Appends the Chunk Data that unloads a column.
    pub fn encode_unload(&self, pos: ColumnPos, out: &mut Vec<u8>) {
        frame::unload(pos, out);
    }

    /// Appends as few Map Chunk Bulks as hold `columns` in their order, and says how many.
    ///
    /// # Errors
    /// If a column is not continuous, or only some have sky light.
    pub fn encode_bulk(&self, columns: &[Column], out: &mut Vec<u8>) -> Result<usize, EncodeError> {
        check_continuous(columns)?;
        if let Some(odd) = columns.iter().find(|column| column.sky != columns[0].sky) {
            return Err(EncodeError::MixedSky(odd.pos));
        }
        let deflate = |column: &Column| {
            let content = column.sent_content();
            (column.pos, Deflated::new(&content, content.whole(column.sky), DEFAULT_LEVEL))
        };
        let deflated: Vec<_> = columns.iter().map(deflate).collect();
        let (mut rest, mut frames) = (&deflated[..], 0);
        while !rest.is_empty() {
            let mut room = frame::BulkRoom::new(frame::MAX_BULK_COLUMNS, self.max_inflated_bytes);
            let count = rest.iter().take_while(|(_, data)| room.admit(data)).count();
            frame::bulk(rest[..count].iter().map(|(pos, data)| (*pos, data)), out);
            (rest, frames) = (&rest[count..], frames + 1);
        }
        Ok(frames)
    }

    /// Appends a Block Change.
    pub fn encode_block_change(&self, change: BlockChange, out: &mut Vec<u8>) {
        frame::block_change(change, out);
    }

    /// Appends a Multi Block Change for the column at `pos`.
    ///
    /// # Errors
    /// If a block lies in another column, or there are more than 65,535.
    pub fn encode_multi_block_change(
        &self,
        pos: ColumnPos,
        changes: &[BlockChange],
        out: &mut Vec<u8>,
    ) -> Result<(), EncodeError> {
        RangeError::check("number of blocks", changes.len(), 0, u16::MAX.into())?;
        if let Some(stray) = changes.iter().find(|change| change.column() != pos) {
            return Err(EncodeError::OtherColumn(stray.column()));
        }
        frame::multi_block_change(pos, changes, out);
        Ok(())
    }
}

pub(super) fn check_continuous(columns: &[impl Borrow<Column>]) -> Result<(), EncodeError> {
    let partial = columns.iter().map(Borrow::borrow).find(|column: &&Column| !column.continuous);
    partial.map_or(Ok(()), |column| Err(EncodeError::NotContinuous(column.pos)))
}

/// The layout of an unload.
const UNLOAD: Layout = Layout { mask: 0, add_mask: 0, sky: true, continuous: true };
