//! Admitting edits, holding them while their region loads, and applying them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Instant;

use super::viewer::Blocked;
use super::{Batcher, Event, Map, Refusal, RequestError};
use crate::canvas::{Edit, Pixels};
use crate::codec::{PixelUpdate, ServerPacket};
use crate::geometry::{ChunkMask, ChunkPos, RegionPos};
use crate::hook::{Route, ViewerId};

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

enum OwnedEdit {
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

    fn get(&self) -> Edit<'_> {
        match self {
            Self::Paste(pos, pixels) => Edit::Paste(*pos, pixels),
            Self::Small(edit) => *edit,
        }
    }
}

struct Queued {
    number: u64,
    author: ViewerId,
    edit: OwnedEdit,
    protection: Protection,
    /// The author had asked for the chunk before. That request waits here, and not in its wants,
    /// so that one made after the edit gets an answer of its own.
    answer_first: bool,
}

/// Edits to regions that are not cached.
#[derive(Default)]
pub(super) struct Queue {
    regions: BTreeMap<RegionPos, Vec<Queued>>,
    authors: Map<ViewerId, usize>,
    len: usize,
    next_number: u64,
    /// Regions whose load may still have to be started.
    pub(super) to_load: VecDeque<RegionPos>,
    /// Authors who were told `Busy` for want of room here, or among the unsaved regions.
    pub(super) blocked: BTreeSet<ViewerId>,
}

impl Queue {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub(super) fn awaits(&self, pos: RegionPos) -> bool {
        self.regions.contains_key(&pos)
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
            .filter(|queued| queued.answer_first)
            .map(|queued| queued.author)
            .collect()
    }

    fn has_room(&self, author: ViewerId, pos: RegionPos, limit: usize) -> bool {
        let own = self.authors.get(&author).copied().unwrap_or(0);
        // Half of the regions are kept for authors who have nothing queued, so that one who edits
        // all over the world cannot shut the others out.
        let regions = if own == 0 { MAX_AWAITED_REGIONS } else { MAX_AWAITED_REGIONS / 2 };
        own < limit
            && self.len / MAX_FULL_AUTHORS < limit
            && (self.regions.len() < regions || self.awaits(pos))
    }

    fn push(
        &mut self,
        author: ViewerId,
        edit: Edit<'_>,
        protection: Protection,
        answer_first: bool,
    ) {
        let pos = edit.chunk().region();
        let edits = self.regions.entry(pos).or_default();
        if edits.is_empty() {
            self.to_load.push_back(pos);
        }
        edits.push(Queued {
            number: self.next_number,
            author,
            edit: OwnedEdit::new(edit),
            protection,
            answer_first,
        });
        *self.authors.entry(author).or_default() += 1;
        self.next_number += 1;
        self.len += 1;
    }

    fn take(&mut self, pos: RegionPos) -> Vec<Queued> {
        let Some(edits) = self.regions.remove(&pos) else { return Vec::new() };
        self.to_load.retain(|&other| other != pos);
        self.len -= edits.len();
        for queued in &edits {
            self.authors.entry(queued.author).and_modify(|count| *count -= 1);
        }
        self.authors.retain(|_, count| *count > 0);
        edits
    }
}

impl Batcher {
    /// Takes an edit. It is applied at once if its region is cached, and otherwise when that has
    /// loaded. If it cannot be, [`Event::EditRefused`] says so.
    ///
    /// The author need not be a viewer, so the host can edit under an id of its own.
    ///
    /// # Errors
    /// [`RequestError::Busy`] if too many edits wait for loads or for a save.
    pub fn handle_edit(
        &mut self,
        author: ViewerId,
        edit: Edit<'_>,
        protection: Protection,
        now: Instant,
    ) -> Result<(), RequestError> {
        let chunk = edit.chunk();
        let (pos, index) = (chunk.region(), chunk.index());
        let full = self.cache.is_unsaved_over(self.config.max_unsaved_bytes);
        if let Some(reason) = self.saves.refusal(full) {
            self.refuse(author, chunk, reason);
            return Ok(());
        }
        let cached = self.cache.region(pos).is_some();
        if full || !cached && !self.queued.has_room(author, pos, self.config.max_queued_edits) {
            self.queued.blocked.insert(author);
            return Err(RequestError::Busy);
        }
        let reader =
            self.viewers.get_mut(author).filter(|viewer| viewer.chunks.mask(pos).contains(index));
        let answer_first = reader.is_some();
        if let Some(viewer) = reader {
            if viewer.queue.bytes() >= self.config.max_queued_bytes {
                viewer.blocked = Some(Blocked::Queue);
                return Err(RequestError::Busy);
            }
            viewer.chunks.remove(pos, ChunkMask::from(index));
        }
        if cached {
            self.apply(author, edit, protection, answer_first, now);
        } else {
            self.queued.push(author, edit, protection, answer_first);
        }
        Ok(())
    }

    pub(super) fn apply_queued(&mut self, pos: RegionPos, now: Instant) {
        for queued in self.queued.take(pos) {
            self.apply(
                queued.author,
                queued.edit.get(),
                queued.protection,
                queued.answer_first,
                now,
            );
        }
    }

    pub(super) fn refuse_queued(&mut self, pos: RegionPos) {
        for queued in self.queued.take(pos) {
            self.refuse(queued.author, queued.edit.get().chunk(), Refusal::LoadFailed);
        }
    }

    fn apply(
        &mut self,
        author: ViewerId,
        edit: Edit<'_>,
        protection: Protection,
        answer_first: bool,
        now: Instant,
    ) {
        let pos = edit.chunk();
        let region = self.cache.region(pos.region()).expect("edits wait for their region");
        if answer_first && let Some(viewer) = self.viewers.get_mut(author) {
            let answer = self.hooks.lone_packet(author, region, pos.index(), Route::Single);
            viewer.queue.push(self.log.end(), answer);
            self.viewers.wake(author);
        }
        if self.saves.is_halted() {
            return self.refuse(author, pos, Refusal::Halted);
        }
        if protection == Protection::Respect && region.is_protected(pos.index()) {
            return self.refuse(author, pos, Refusal::Protected);
        }
        let changed = self.cache.apply(edit);
        if changed {
            self.saves.note_edit(now, self.config.save_delay);
            self.counters.edits += 1;
        }
        match edit {
            Edit::SetPixel(..) | Edit::Protect(..) if !changed => {}
            Edit::SetPixel(pos, color) => {
                self.announce_pixel(PixelUpdate { player: author.0, pos, color }, now)
            }
            Edit::Protect(_, protected) => {
                self.announce_chunk(pos, ServerPacket::Protection(pos, protected).to_bytes())
            }
            Edit::Paste(..) | Edit::Erase(..) => {
                let region = self.cache.region(pos.region()).expect("it was just edited");
                self.announce_chunk(pos, ServerPacket::Chunk(region.chunk(pos.index())).to_bytes());
            }
        }
    }

    fn refuse(&mut self, viewer: ViewerId, chunk: ChunkPos, reason: Refusal) {
        self.counters.edits_refused += 1;
        self.events.push_back(Event::EditRefused { viewer, chunk, reason });
    }

    /// Tells blocked authors to try again, if a job's end may have made room or settled the matter.
    pub(super) fn resume_editors(&mut self) {
        let full = self.cache.is_unsaved_over(self.config.max_unsaved_bytes);
        if !full || self.saves.refusal(full).is_some() {
            let blocked = std::mem::take(&mut self.queued.blocked);
            self.events.extend(blocked.into_iter().map(|viewer| Event::Resume { viewer }));
        }
    }
}
