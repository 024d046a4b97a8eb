//! One viewer's packets in their final order, some still waiting to be compressed.

use std::collections::VecDeque;
use std::sync::Arc;

use super::job::Piece;
use super::version::Version;
use super::world::VoxelWorld;
use super::{ColumnEffect, SenderConfig};
use crate::voxel::codec::frame::{self, BulkRoom};
use crate::voxel::codec::zlib::Deflated;
use crate::voxel::{BlockChange, ColumnPos};

type Touch = (ColumnPos, ColumnEffect);

enum Item {
    Unload,
    Blocks(Vec<BlockChange>),
    Single(Arc<Piece>),
    /// Shares a packet with the like items next to it.
    Bulk(Arc<Piece>),
}

#[derive(Default)]
pub(super) struct Outbox {
    items: VecDeque<(Touch, Item)>,
    /// Bytes that the host has taken and not yet sent.
    unsent_bytes: usize,
}

impl Outbox {
    /// There is room for two bulks, so that one is compressed while the other leaves.
    pub(super) fn has_room(&self, config: &SenderConfig) -> bool {
        self.unsent_bytes < config.window_bytes
            && self.items.len() < (2 * config.max_bulk_columns).max(32)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub(super) fn handle_sent(&mut self, bytes: usize) {
        self.unsent_bytes = self.unsent_bytes.saturating_sub(bytes);
    }

    pub(super) fn unload(&mut self, pos: ColumnPos) {
        self.items.push_back(((pos, ColumnEffect::Unloaded), Item::Unload));
    }

    /// Sends the whole column, which loads or replaces it.
    pub(super) fn whole(
        &mut self,
        touch: Touch,
        new: &Version,
        bulk: bool,
        world: &mut VoxelWorld,
    ) {
        let piece = new.whole(world.config.sky, &mut world.jobs);
        // A Chunk Data without sections would be an unload.
        let bulk = bulk || piece.layout.mask == 0;
        self.items.push_back((touch, if bulk { Item::Bulk(piece) } else { Item::Single(piece) }));
    }

    /// Takes the client from `held` to `new`, and sends the sections in `forced` even if they are
    /// the same. A continuous send is the last resort: it detaches the column's entities.
    pub(super) fn difference(
        &mut self,
        pos: ColumnPos,
        held: &Version,
        new: &Version,
        forced: u16,
        world: &mut VoxelWorld,
    ) {
        if held.content.biomes != new.content.biomes {
            return self.whole((pos, ColumnEffect::Replaced), new, false, world);
        }
        let sky = world.config.sky;
        let mask = forced | new.changed_sections(held, sky);
        if mask == 0 {
            return;
        }
        let blocks = if forced == 0 { new.changed_blocks(held, pos, mask, sky) } else { None };
        let (effect, item) = match blocks {
            Some(blocks) => (ColumnEffect::Blocks, Item::Blocks(blocks)),
            None => (
                ColumnEffect::Sections(mask),
                Item::Single(new.part(held, mask, sky, &mut world.jobs)),
            ),
        };
        self.items.push_back(((pos, effect), item));
    }

    /// The next frame and what it does, if it is ready and the window is open.
    pub(super) fn pop(&mut self, config: &SenderConfig) -> Option<(Vec<u8>, Vec<Touch>)> {
        if self.unsent_bytes >= config.window_bytes {
            return None;
        }
        let (mut out, mut count) = (Vec::new(), 1);
        let ((pos, _), item) = self.items.front()?;
        match item {
            Item::Unload => frame::unload(*pos, &mut out),
            Item::Blocks(changes) => match changes[..] {
                [change] => frame::block_change(change, &mut out),
                _ => frame::multi_block_change(*pos, changes, &mut out),
            },
            Item::Single(piece) => frame::chunk_data(*pos, piece.deflated.get()?, &mut out),
            Item::Bulk(_) => {
                let columns = self.ready_bulk(config.max_bulk_columns)?;
                count = columns.len();
                frame::bulk(columns.into_iter(), &mut out);
            }
        }
        self.unsent_bytes = self.unsent_bytes.saturating_add(out.len());
        Some((out, self.items.drain(..count).map(|(touch, _)| touch).collect()))
    }

    /// The fullest bulk from the front, once all that could go in it is compressed.
    fn ready_bulk(&self, max_columns: usize) -> Option<Vec<(ColumnPos, &Deflated)>> {
        let (mut room, mut columns) = (BulkRoom::new(max_columns, usize::MAX), Vec::new());
        for ((pos, _), item) in self.items.iter().take(max_columns) {
            let Item::Bulk(piece) = item else { break };
            let data = piece.deflated.get()?;
            if !room.admit(data) {
                break;
            }
            columns.push((*pos, data));
        }
        Some(columns)
    }
}
