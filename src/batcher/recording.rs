//! Noting edits for the world's history, and letting them win over a rollback that is under way.

use std::sync::Arc;
use std::time::Instant;

use super::edit_queue::{Editor, Role};
use super::{Batcher, Map, Protection};
use crate::canvas::{Chunk, Edit, Pixels, Rgb};
use crate::geometry::{ChunkMask, ChunkPos, PixelPos};
use crate::hook::ViewerId;
use crate::store::origin::{Millis, Note, rollback_name};

/// A rollback announces up to this many pixels of a chunk one by one, and otherwise the chunk.
const MAX_SINGLE_PIXELS: usize = 16;

/// What has been edited since a rollback began.
#[derive(Default)]
pub(super) struct Watch {
    /// Its masks are of pixels.
    chunks: Map<ChunkPos, Touched>,
    /// How many pixels the rollback has changed since this was last asked.
    reverted: u64,
}

#[derive(Default)]
struct Touched {
    changed: ChunkMask,
    /// The pixels that were given the colour that they had, each under the last who did so.
    confirmed: Vec<(Option<Arc<str>>, ChunkMask)>,
}

impl Touched {
    fn confirm(&mut self, pixels: ChunkMask, author: &Option<Arc<str>>) {
        self.confirmed.retain_mut(|(_, others)| {
            *others = *others & !pixels;
            !others.is_empty()
        });
        self.confirmed.push((author.clone(), pixels));
    }
}

impl Batcher {
    /// Has each save list its edits with their authors and [times](Self::set_clock), for a store that
    /// keeps history. Without the list, such a store records only what a save changes on the whole,
    /// by nobody. [`Job::run`](super::Job::run) sees to this, so only a host that completes jobs by
    /// other means needs it. It does nothing while edits are unsaved.
    pub fn list_edits_in_saves(&mut self) {
        self.cache.start_journal();
    }

    /// Applies an edit to the cache, and returns whether that changed anything.
    pub(super) fn apply_and_record(
        &mut self,
        editor: &Editor,
        edit: Edit<'_>,
        now: Instant,
    ) -> bool {
        let (pos, after) = match edit {
            Edit::SetPixel(pos, color) => {
                let before = self.cache.set_pixel(pos, color);
                self.record(editor, pos.chunk(), [(pos.index(), color, before)], now);
                return before != color;
            }
            Edit::Paste(pos, pixels) => (pos, *pixels),
            Edit::Erase(pos, color) => (pos, color.fill()),
            Edit::Protect(..) => return self.cache.apply(edit),
        };
        let before = self.snapshot(pos).expect("edits wait for their region");
        let changed = self.cache.apply(edit);
        self.record(
            editor,
            pos,
            (0..=u8::MAX).map(|at| (at, Rgb::read(&after, at), before.pixel(at))),
            now,
        );
        changed
    }

    /// Takes each pixel that an edit covered: its index, its new colour and its old one.
    #[inline]
    fn record(
        &mut self,
        editor: &Editor,
        chunk: ChunkPos,
        pixels: impl IntoIterator<Item = (u8, Rgb, Rgb)>,
        now: Instant,
    ) {
        let (mut covered, mut changed, mut time) = (ChunkMask::EMPTY, ChunkMask::EMPTY, None);
        let rollback = if let Role::Rollback(number) = editor.role { number } else { 0 };
        for (index, color, before) in pixels {
            covered.insert(index);
            if color != before {
                changed.insert(index);
                time = time.or_else(|| self.clock.millis(now));
                let (author, pos) = (editor.author.clone(), chunk.pixel(index));
                self.cache.note(Note { time, author, pos, color, before, rollback });
            }
        }
        match &mut self.watch {
            Some(watch) if rollback > 0 => watch.reverted += changed.len() as u64,
            Some(watch) => {
                let touched = watch.chunks.entry(chunk).or_default();
                touched.changed |= changed;
                if !(covered & !touched.changed).is_empty() {
                    touched.confirm(covered & !touched.changed, &editor.author);
                }
            }
            None => {}
        }
    }

    /// Gives those of `wanted` that nobody has edited meanwhile their colour in `pixels`.
    pub(super) fn revert(
        &mut self,
        rollback: u32,
        wanted: ChunkMask,
        pos: ChunkPos,
        pixels: &Pixels,
        now: Instant,
    ) {
        let Some(watch) = &mut self.watch else { return };
        let Touched { changed, confirmed } =
            watch.chunks.get(&pos).map_or_else(Touched::default, |it| Touched {
                changed: it.changed,
                confirmed: it.confirmed.clone(),
            });
        let mut chunk = self.snapshot(pos).expect("edits wait for their region");
        let (name, mut changes) = (Some(rollback_name(rollback)), Vec::<(PixelPos, Rgb)>::new());
        for index in (wanted & !changed).iter() {
            let (pos, color, before) =
                (pos.pixel(index), Rgb::read(pixels, index), chunk.pixel(index));
            match confirmed.iter().find(|(_, pixels)| pixels.contains(index)) {
                None => changes.push((pos, color)),
                // The edit came after the rollback, so it did change the pixel, and is recorded so.
                Some((author, _)) if color != before && !self.saves.is_halted() => {
                    let (time, author) = (self.clock.millis(now), author.clone());
                    self.cache.mark_dirty(pos.chunk());
                    self.cache.note(Note {
                        time,
                        author: name.clone(),
                        pos,
                        color,
                        before,
                        rollback,
                    });
                    self.cache.note(Note {
                        time,
                        author,
                        pos,
                        color: before,
                        before: color,
                        rollback: 0,
                    });
                    self.saves.note_edit(now, self.config.save_delay);
                }
                Some(_) => {}
            }
        }
        let editor = || Editor::of_host(name.clone(), Role::Rollback(rollback));
        if changes.len() <= MAX_SINGLE_PIXELS {
            changes
                .into_iter()
                .for_each(|(pos, color)| self.apply(editor(), Edit::SetPixel(pos, color), now));
        } else {
            changes.into_iter().for_each(|(pos, color)| chunk.set_pixel(pos.index(), color));
            self.apply(editor(), Edit::Paste(pos, chunk.pixels()), now);
        }
    }
}

/// What a hub's rollback calls, in this order.
#[cfg_attr(not(feature = "history"), expect(dead_code))]
impl Batcher {
    /// Gives a time past `latest` and every edit so far. No later edit will be before it.
    pub(crate) fn begin_rollback(&mut self, latest: Millis, now: Instant) -> Option<Millis> {
        self.list_edits_in_saves();
        self.watch = self.cache.has_journal().then(Watch::default);
        self.watch.is_some().then(|| self.clock.step_past(latest, now))
    }

    /// Like [`Self::handle_edit`], for the rollback's changes to one chunk.
    pub(crate) fn handle_revert(
        &mut self,
        rollback: u32,
        changes: &[(PixelPos, Rgb)],
        now: Instant,
    ) -> Result<(), super::RequestError> {
        let mut chunk = Chunk::filled(changes[0].0.chunk(), self.background);
        changes.iter().for_each(|&(pos, color)| chunk.set_pixel(pos.index(), color));
        let wanted = Box::new(changes.iter().map(|(pos, _)| pos.index()).collect());
        let editor = Editor::of_host(None, Role::Revert(rollback, wanted));
        self.take_edit(editor, Edit::Paste(chunk.pos(), chunk.pixels()), now)
    }

    pub(crate) fn take_reverted(&mut self) -> u64 {
        self.watch.as_mut().map_or(0, |watch| std::mem::take(&mut watch.reverted))
    }

    pub(crate) fn end_rollback(&mut self) {
        self.watch = None;
    }
}

impl Editor {
    fn of_host(author: Option<Arc<str>>, role: Role) -> Self {
        let (viewer, protection) = (ViewerId::HOST, Protection::Override);
        Self { viewer, author, protection, answer_first: false, role }
    }
}
