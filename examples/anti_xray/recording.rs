//! Reads a run of frames into the columns that a client would be left with.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use chunkwire::voxel::{Codec, Column, ColumnPos, Packet, Sender, SenderConfig};

/// A world made of packets.
#[derive(Default)]
pub struct Recording {
    /// Made for the first column, which shows whether there is a sky.
    sender: Option<Sender>,
    positions: BTreeSet<ColumnPos>,
    /// Packets of other kinds, and changes to columns that are not loaded.
    pub ignored: usize,
}

impl Recording {
    pub fn read(frames: &[u8]) -> Result<Self> {
        let (mut recording, mut offset) = (Self::default(), 0);
        while offset < frames.len() {
            let length = recording.read_frame(&frames[offset..]);
            offset += length.with_context(|| format!("bad frame at byte {offset}"))?;
        }
        Ok(recording)
    }

    pub fn columns(&self) -> Vec<Column> {
        self.positions.iter().filter_map(|&pos| self.sender.as_ref()?.snapshot(pos)).collect()
    }

    fn read_frame(&mut self, input: &[u8]) -> Result<usize> {
        let Some((packet, length)) = Codec::default().decode(input)? else {
            bail!("the file ends before the frame does");
        };
        let used = match (packet, &mut self.sender) {
            (Packet::ChunkData(column), _) => self.put(column)?,
            (Packet::MapChunkBulk(columns), _) => {
                columns.into_iter().try_for_each(|column| self.put(column).map(drop))?;
                true
            }
            (Packet::Unload(pos), Some(sender)) => sender.handle_unload(pos).is_some(),
            (Packet::BlockChange(change), Some(sender)) => sender.handle_block_change(change),
            (Packet::MultiBlockChange(_, changes), Some(sender)) => {
                changes.into_iter().all(|change| sender.handle_block_change(change))
            }
            _ => false,
        };
        self.ignored += usize::from(!used);
        Ok(length)
    }

    fn put(&mut self, column: Column) -> Result<bool> {
        let (pos, sky) = (column.pos(), column.has_sky());
        let sender = match &mut self.sender {
            _ if !column.is_continuous() && column.send_mask() == 0 => return Ok(false),
            Some(sender) => sender,
            None if !column.is_continuous() => return Ok(false),
            none => none.insert(Sender::new("recording", SenderConfig::default().sky(sky))?),
        };
        ensure!(
            sender.empty_snapshot(pos).has_sky() == sky,
            "column {pos} {} sky light, unlike those before it: give one dimension at a time",
            if sky { "has" } else { "lacks" }
        );
        self.positions.insert(pos);
        Ok(sender.handle_column(column))
    }
}
