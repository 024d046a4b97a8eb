//! Admitting edits and applying them.

use std::sync::Arc;
use std::time::Instant;

use super::edit_queue::{Editor, Protection, Role};
use super::{AppliedEdit, Batcher, Change, Event, Refusal, RequestError};
use crate::canvas::Edit;
use crate::codec::{PixelUpdate, ServerPacket};
use crate::geometry::{ChunkPos, RegionPos};
use crate::hook::{Route, ViewerId};

impl Batcher {
    /// Takes an edit. It is applied at once if its region is cached, and otherwise when that has
    /// loaded. If it cannot be, [`Event::EditRefused`] says so.
    ///
    /// `viewer` need not have been added, so the host can edit under an id of its own.
    ///
    /// # Errors
    /// [`RequestError::Busy`] if too many edits wait for loads or for a save.
    pub fn handle_edit(
        &mut self,
        viewer: ViewerId,
        edit: Edit<'_>,
        protection: Protection,
        now: Instant,
    ) -> Result<(), RequestError> {
        self.handle_edit_by(viewer, None, edit, protection, now)
    }

    /// Like [`handle_edit`](Self::handle_edit), with a name for the author that outlasts its
    /// connection. [`AppliedEdit`] carries it, and a world with history records it.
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
            self.queued.block(id);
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
            let blocked = self.queued.take_blocked();
            self.events.extend(blocked.into_iter().map(|viewer| Event::Resume { viewer }));
        }
    }
}
