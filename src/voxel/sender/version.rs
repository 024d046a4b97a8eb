//! A column as some viewers see it, and how two such versions differ.

use std::sync::Arc;

use parking_lot::Mutex;

use super::job::{Jobs, Piece};
use crate::voxel::content::{Content, Layout, mask_where, sections_in};
use crate::voxel::{BlockChange, ColumnPos};

/// From this many changed blocks on, whole sections are sent, as the game's own server does.
const SECTION_THRESHOLD: usize = 64;
/// How many sets of sections a version keeps compressed, besides the whole.
const MAX_PARTS: usize = 8;

/// It never changes, so all who see the same share one, and with it the compressed bytes.
pub(super) struct Version {
    /// Exactly the sections that are sent.
    pub(super) content: Content,
    pub(super) continuous: bool,
    pieces: Mutex<Pieces>,
}

#[derive(Default)]
struct Pieces {
    whole: Option<Arc<Piece>>,
    parts: Vec<Arc<Piece>>,
}

impl Version {
    pub(super) fn new(content: Content, continuous: bool) -> Self {
        Self { content, continuous, pieces: Mutex::default() }
    }

    pub(super) fn is(&self, content: &Content, continuous: bool) -> bool {
        self.continuous == continuous && self.content == *content
    }

    /// The data of a continuous send.
    pub(super) fn whole(&self, sky: bool, jobs: &mut Jobs) -> Arc<Piece> {
        let start = || jobs.start(&self.content, self.content.whole(sky));
        self.pieces.lock().whole.get_or_insert_with(start).clone()
    }

    /// The data of a partial send of `mask`, to a client that holds `held`.
    pub(super) fn part(&self, held: &Self, mask: u16, sky: bool, jobs: &mut Jobs) -> Arc<Piece> {
        // Without an add array, the client would keep the high bits of its old ids.
        let add_mask = mask & (self.content.with_high_ids() | held.content.with_high_ids());
        let layout = Layout { mask, add_mask, sky, continuous: false };
        let parts = &mut self.pieces.lock().parts;
        if let Some(piece) = parts.iter().find(|piece| piece.layout == layout) {
            return piece.clone();
        }
        let piece = jobs.start(&self.content, layout);
        parts.truncate(MAX_PARTS - 1);
        parts.insert(0, piece.clone());
        piece
    }

    /// The sections that a client would show differently.
    pub(super) fn changed_sections(&self, held: &Self, sky: bool) -> u16 {
        mask_where(|at| {
            let (new, old) = (self.content.section(at), held.content.section(at));
            !(new.same_blocks(old) && new.same_light(old, sky))
        })
    }

    /// The differences in the sections of `mask`, if block changes can and should carry them.
    pub(super) fn changed_blocks(
        &self,
        held: &Self,
        pos: ColumnPos,
        mask: u16,
        sky: bool,
    ) -> Option<Vec<BlockChange>> {
        let (x, z) = pos.first_block()?;
        let mut changes = Vec::new();
        for at in sections_in(mask) {
            let (new, old) = (self.content.section(at), held.content.section(at));
            let room = SECTION_THRESHOLD - changes.len();
            changes.extend(new.differences(old).take(room).map(|index| BlockChange {
                x: x + (index & 15) as i32,
                y: (at << 4 | index >> 8) as u8,
                z: z + (index >> 4 & 15) as i32,
                id: new.id(index),
                data: new.data.get(index),
            }));
            if changes.len() == SECTION_THRESHOLD || !new.same_light(old, sky) {
                return None;
            }
        }
        Some(changes)
    }
}
