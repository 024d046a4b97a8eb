//! Admitting edits, holding them while their region loads, and applying them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use super::{AppliedEdit, Batcher, Change, Event, Map, Refusal, RequestError};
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

struct Queued {
    number: u64,
    editor: Editor,
    edit: OwnedEdit,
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

    fn has_room(&self, author: ViewerId, pos: RegionPos, limit: usize) -> bool {
        let own = self.authors.get(&author).copied().unwrap_or(0);
        // Half of the regions are kept for authors who have nothing queued, so that one who edits
        // all over the world cannot shut the others out.
        let regions = if own == 0 { MAX_AWAITED_REGIONS } else { MAX_AWAITED_REGIONS / 2 };
        own < limit
            && self.len / MAX_FULL_AUTHORS < limit
            && (self.regions.len() < regions || self.awaits(pos))
    }

    fn push(&mut self, editor: Editor, edit: Edit<'_>) {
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

    fn take(&mut self, pos: RegionPos) -> Vec<Queued> {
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
        self.handle_edit_by(author, None, edit, protection, now)
    }

    /// Like [`handle_edit`](Self::handle_edit), with a name for the author that outlasts its
    /// connection. [`AppliedEdit`] carries it.
    ///
    /// # Errors
    /// [`RequestError::Busy`] if too many edits wait for loads or for a save.
    pub fn handle_edit_by(
        &mut self,
        viewer: ViewerId,
        author: Option<&Arc<str>>,
        edit: Edit<'_>,
        protection: Protection,
        now: Instant,
    ) -> Result<(), RequestError> {
        let is_needed =
            author.is_some() && (self.reports_edits() || !self.is_cached(edit.chunk().region()));
        let (author, role) = (author.filter(|_| is_needed).cloned(), Role::Author);
        self.take_edit(Editor { viewer, author, protection, role, answer_first: false }, edit, now)
    }

    #[inline]
    pub(super) fn take_edit(
        &mut self,
        mut editor: Editor,
        edit: Edit<'_>,
        now: Instant,
    ) -> Result<(), RequestError> {
        let (viewer, chunk, pos) = (editor.viewer, edit.chunk(), edit.chunk().region());
        if let Some(reason) = self.admit_edit(viewer, chunk)? {
            self.refuse(viewer, chunk, reason);
            return Ok(());
        }
        editor.answer_first =
            self.viewers.get_mut(viewer).is_some_and(|viewer| viewer.take_request(chunk));
        match self.cache.region(pos) {
            Some(_) => self.apply(editor, edit, now),
            None => self.queued.push(editor, edit),
        }
        Ok(())
    }

    /// What would become of an edit of `chunk` now: `Busy`, a refusal, or neither.
    #[inline]
    pub(crate) fn admit_edit(
        &mut self,
        id: ViewerId,
        chunk: ChunkPos,
    ) -> Result<Option<Refusal>, RequestError> {
        let pos = chunk.region();
        let full = self.cache.is_unsaved_over(self.config.max_unsaved_bytes);
        if let Some(reason) = self.saves.refusal(full) {
            return Ok(Some(reason));
        }
        if full
            || !self.is_cached(pos) && !self.queued.has_room(id, pos, self.config.max_queued_edits)
        {
            self.queued.blocked.insert(id);
            return Err(RequestError::Busy);
        }
        self.viewers.get_mut(id).map_or(Ok(()), |viewer| viewer.admit_edit(chunk, &self.config))?;
        Ok(None)
    }

    #[inline]
    pub(crate) fn is_cached(&self, pos: RegionPos) -> bool {
        self.cache.region(pos).is_some()
    }

    pub(super) fn apply_queued(&mut self, pos: RegionPos, now: Instant) {
        for queued in self.queued.take(pos) {
            self.apply(queued.editor, queued.edit.get(), now);
        }
    }

    pub(super) fn refuse_queued(&mut self, pos: RegionPos) {
        for queued in self.queued.take(pos) {
            self.refuse(queued.editor.viewer, queued.edit.get().chunk(), Refusal::LoadFailed);
        }
    }

    pub(super) fn apply(&mut self, editor: Editor, edit: Edit<'_>, now: Instant) {
        if let (Role::Revert(number, wanted), Edit::Paste(pos, pixels)) = (&editor.role, edit) {
            return self.revert(*number, **wanted, pos, pixels, now);
        }
        let Editor { viewer: id, protection, answer_first, .. } = editor;
        let pos = edit.chunk();
        let region = self.cache.region(pos.region()).expect("edits wait for their region");
        if answer_first && let Some(viewer) = self.viewers.get_mut(id) {
            let answer = self.hooks.lone_packet(id, region, pos.index(), Route::Single);
            viewer.outbox_mut().push(self.log.end(), answer);
            self.viewers.wake(id);
        }
        if self.saves.is_halted() {
            return self.refuse(id, pos, Refusal::Halted);
        }
        if protection == Protection::Respect && region.is_protected(pos.index()) {
            return self.refuse(id, pos, Refusal::Protected);
        }
        let before = self.config.report_edits.then(|| region.decode(pos.index()));
        let changed = match self.cache.has_journal() {
            true => self.apply_and_record(&editor, edit, now),
            false => self.cache.apply(edit),
        };
        if changed {
            self.saves.note_edit(now, self.config.save_delay);
            self.counters.edits += 1;
            if let Some(before) = before {
                let (time, change) = (self.clock.stamp(now), Change::of(edit, before));
                self.events.push_back(Event::Applied(AppliedEdit {
                    viewer: id,
                    author: editor.author,
                    time,
                    change,
                }));
            }
        }
        match edit {
            Edit::SetPixel(..) | Edit::Protect(..) if !changed => {}
            Edit::SetPixel(pos, color) => {
                self.announce_pixel(PixelUpdate { player: id.0, pos, color }, now)
            }
            Edit::Protect(_, protected) => {
                self.announce_chunk(id, pos, ServerPacket::Protection(pos, protected).to_bytes())
            }
            Edit::Paste(..) | Edit::Erase(..) => {
                let region = self.cache.region(pos.region()).expect("it was just edited");
                self.announce_chunk(
                    id,
                    pos,
                    ServerPacket::Chunk(region.chunk(pos.index())).to_bytes(),
                );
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
