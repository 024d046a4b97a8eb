//! Edits that wait for their regions to load, and the terms on which each is made.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use super::Map;
use crate::canvas::{Edit, Pixels};
use crate::geometry::{ChunkMask, ChunkPos, RegionPos};
use crate::hook::ViewerId;

/// A region that edits wait for cannot be evicted once it has loaded, so their number is limited.
const MAX_AWAITED_REGIONS: usize = 128;
/// The queue holds the edits of this many authors who are all at their limit.
const MAX_FULL_AUTHORS: usize = 16;

/// Whether an edit may change a protected chunk. It is checked when the edit is applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Protection {
    /// It is refused there, as a user's is.
    Respect,
    /// It is applied there too, as a moderator's is.
    Override,
}

pub(super) enum OwnedEdit {
    Paste(ChunkPos, Box<Pixels>),
    Small(Edit<'static>),
}

impl OwnedEdit {
    fn new(edit: Edit<'_>) -> Self {
        match edit {
            Edit::Paste(pos, pixels) => Self::Paste(pos, Box::new(*pixels)),
            Edit::SetPixel(pos, color) => Self::Small(Edit::SetPixel(pos, color)),
            Edit::Erase(pos, color) => Self::Small(Edit::Erase(pos, color)),
            Edit::Protect(pos, protected) => Self::Small(Edit::Protect(pos, protected)),
        }
    }

    pub(super) fn get(&self) -> Edit<'_> {
        match self {
            Self::Paste(pos, pixels) => Edit::Paste(*pos, pixels),
            Self::Small(edit) => *edit,
        }
    }
}

/// Who makes an edit, and on what terms.
pub(super) struct Editor {
    pub(super) viewer: ViewerId,
    /// Kept only if edits are reported or recorded, or may be once their region has loaded.
    pub(super) author: Option<Arc<str>>,
    pub(super) protection: Protection,
    pub(super) role: Role,
    /// The viewer had asked for the chunk before. That request waits here, and not in its wants,
    /// so that one made after the edit gets an answer of its own.
    pub(super) answer_first: bool,
}

pub(super) enum Role {
    Author,
    /// The rollback of this number wants these pixels of a paste.
    Revert(u32, Box<ChunkMask>),
    /// The edit is what is left of that.
    Rollback(u32),
}

pub(super) struct Queued {
    number: u64,
    pub(super) editor: Editor,
    pub(super) edit: OwnedEdit,
}

/// Edits to regions that are not cached.
#[derive(Default)]
pub(super) struct EditQueue {
    regions: BTreeMap<RegionPos, Vec<Queued>>,
    authors: Map<ViewerId, usize>,
    len: usize,
    next_number: u64,
    /// Regions whose load may still have to be started.
    to_load: VecDeque<RegionPos>,
    /// Authors who were told `Busy` for want of room here, or among the unsaved regions.
    blocked: BTreeSet<ViewerId>,
}

impl EditQueue {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub(super) fn awaits(&self, pos: RegionPos) -> bool {
        self.regions.contains_key(&pos)
    }

    pub(super) fn next_to_load(&mut self) -> Option<RegionPos> {
        self.to_load.pop_front()
    }

    pub(super) fn block(&mut self, author: ViewerId) {
        self.blocked.insert(author);
    }

    pub(super) fn take_blocked(&mut self) -> BTreeSet<ViewerId> {
        std::mem::take(&mut self.blocked)
    }

    pub(super) fn unblock(&mut self, author: ViewerId) {
        self.blocked.remove(&author);
    }

    pub(super) fn next_number(&self) -> u64 {
        self.next_number
    }

    /// The number of the oldest edit to `pos`, if it has any.
    pub(super) fn oldest_of(&self, pos: RegionPos) -> Option<u64> {
        Some(self.regions.get(&pos)?[0].number)
    }

    pub(super) fn oldest(&self) -> Option<u64> {
        self.regions.values().map(|edits| edits[0].number).min()
    }

    /// The viewers whose requests wait behind edits to `pos`.
    pub(super) fn readers(&self, pos: RegionPos) -> Vec<ViewerId> {
        self.regions
            .get(&pos)
            .into_iter()
            .flatten()
            .filter(|queued| queued.editor.answer_first)
            .map(|queued| queued.editor.viewer)
            .collect()
    }

    pub(super) fn has_room(&self, author: ViewerId, pos: RegionPos, limit: usize) -> bool {
        let own = self.authors.get(&author).copied().unwrap_or(0);
        // Half of the regions are kept for authors who have nothing queued, so that one who edits
        // all over the world cannot shut the others out.
        let regions = if own == 0 { MAX_AWAITED_REGIONS } else { MAX_AWAITED_REGIONS / 2 };
        own < limit
            && self.len / MAX_FULL_AUTHORS < limit
            && (self.regions.len() < regions || self.awaits(pos))
    }

    pub(super) fn push(&mut self, editor: Editor, edit: Edit<'_>) {
        let pos = edit.chunk().region();
        let edits = self.regions.entry(pos).or_default();
        if edits.is_empty() {
            self.to_load.push_back(pos);
        }
        *self.authors.entry(editor.viewer).or_default() += 1;
        edits.push(Queued { number: self.next_number, editor, edit: OwnedEdit::new(edit) });
        self.next_number += 1;
        self.len += 1;
    }

    pub(super) fn take(&mut self, pos: RegionPos) -> Vec<Queued> {
        let Some(edits) = self.regions.remove(&pos) else { return Vec::new() };
        self.to_load.retain(|&other| other != pos);
        self.len -= edits.len();
        for queued in &edits {
            self.authors.entry(queued.editor.viewer).and_modify(|count| *count -= 1);
        }
        self.authors.retain(|_, count| *count > 0);
        edits
    }
}
