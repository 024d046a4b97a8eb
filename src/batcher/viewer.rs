//! Each viewer's state, and whose turn it is.

use std::collections::{BTreeMap, VecDeque};

use super::Map;
use super::outbox::Outbox;
use super::seen::{SeenChunks, SeenTiles};
use super::wants::{Stage, Wants};
use super::window::Window;
use crate::codec::PixelUpdate;
use crate::geometry::{ChunkMask, ChunkPos, ChunkRect, RegionPos};
use crate::hook::ViewerId;

pub(super) struct Viewer {
    pub(super) id: ViewerId,
    pub(super) window: Window,
    /// The number of the next announcement to send.
    pub(super) cursor: u64,
    pub(super) queue: Outbox,
    pub(super) chunks: Wants,
    pub(super) tiles: Wants,
    /// Chunks to send again, because their announcements could not be forwarded.
    pub(super) stale: Wants,
    /// How many stale marks the host asked for. They do not count against the viewer.
    pub(super) resends: usize,
    /// The viewer's own pixels in stale chunks. Its client undoes them unless they are confirmed.
    pub(super) unconfirmed: Map<ChunkPos, ChunkMask>,
    pub(super) seen_chunks: SeenChunks,
    pub(super) seen_tiles: SeenTiles,
    pub(super) range: ChunkRect,
    pub(super) reads_batches: bool,
    pub(super) last_asked_singly: bool,
    /// The bytes of updates sent since the last answer.
    pub(super) update_streak: usize,
    pub(super) blocked: Option<Blocked>,
    waits_to_send: bool,
    waits_to_load: bool,
}

/// Why a viewer's last call was `Busy`.
#[derive(Clone, Copy)]
pub(super) enum Blocked {
    /// It asked for this many more regions than it awaited.
    Wants(usize),
    Queue,
}

impl Viewer {
    pub(super) fn all_wants(&self) -> [&Wants; 3] {
        [&self.chunks, &self.stale, &self.tiles]
    }

    pub(super) fn has_room_for(&self, regions: usize, limit: usize) -> bool {
        let awaited = self.chunks.regions() + self.tiles.regions();
        regions == 0 || awaited == 0 || awaited + regions <= limit
    }

    pub(super) fn mark_stale(&mut self, pos: ChunkPos) {
        self.stale.add(pos.region(), ChunkMask::from(pos.index()), Stage::Ready);
    }

    /// Makes up for a pixel's announcement, which this viewer will not get.
    pub(super) fn miss_pixel(&mut self, pixel: PixelUpdate) {
        self.mark_stale(pixel.pos.chunk());
        if pixel.player == self.id.0 {
            self.unconfirmed.entry(pixel.pos.chunk()).or_default().insert(pixel.pos.index());
        }
    }

    pub(super) fn is_too_stale(&self, limit: usize) -> bool {
        self.stale.chunks().saturating_sub(self.resends) > limit
    }

    /// Stops awaiting a region's chunks, and returns whether it awaited any.
    pub(super) fn give_up_pixels(&mut self, pos: RegionPos) -> bool {
        let awaited = !(self.chunks.mask(pos) | self.stale.mask(pos)).is_empty();
        for index in self.stale.mask(pos).iter() {
            self.unconfirmed.remove(&pos.chunk(index));
        }
        self.chunks.remove(pos, ChunkMask::FULL);
        self.stale.remove(pos, ChunkMask::FULL);
        awaited
    }
}

#[derive(Default)]
pub(super) struct Viewers {
    viewers: BTreeMap<ViewerId, Box<Viewer>>,
    send_turns: VecDeque<ViewerId>,
    load_turns: VecDeque<ViewerId>,
    /// Waking everybody is put off until the next poll, so that an edit's cost does not grow with
    /// the number of viewers.
    wake_all: bool,
}

impl Viewers {
    pub(super) fn add(&mut self, id: ViewerId, cursor: u64, window_bytes: usize) {
        self.viewers.entry(id).or_insert_with(|| {
            Box::new(Viewer {
                id,
                window: Window::new(window_bytes),
                cursor,
                queue: Outbox::default(),
                chunks: Wants::default(),
                tiles: Wants::default(),
                stale: Wants::default(),
                resends: 0,
                unconfirmed: Map::default(),
                seen_chunks: SeenChunks::default(),
                seen_tiles: SeenTiles::default(),
                range: ChunkRect::WORLD,
                reads_batches: false,
                last_asked_singly: false,
                update_streak: 0,
                blocked: None,
                waits_to_send: false,
                waits_to_load: false,
            })
        });
    }

    pub(super) fn remove(&mut self, id: ViewerId) {
        self.viewers.remove(&id);
        self.send_turns.retain(|&other| other != id);
        self.load_turns.retain(|&other| other != id);
    }

    pub(super) fn get(&self, id: ViewerId) -> Option<&Viewer> {
        self.viewers.get(&id).map(|viewer| &**viewer)
    }

    #[inline]
    pub(super) fn get_mut(&mut self, id: ViewerId) -> Option<&mut Viewer> {
        self.viewers.get_mut(&id).map(|viewer| &mut **viewer)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Viewer> {
        self.viewers.values().map(|viewer| &**viewer)
    }

    pub(super) fn slowest_cursor(&self) -> u64 {
        self.iter().map(|viewer| viewer.cursor).min().unwrap_or(u64::MAX)
    }

    /// Gives a viewer its turns, if its window has room.
    pub(super) fn wake(&mut self, id: ViewerId) {
        if let Some(viewer) = self.viewers.get_mut(&id) {
            Self::enlist(viewer, &mut self.send_turns, &mut self.load_turns);
        }
    }

    /// Visits all viewers, and wakes those for which `visit` returns true.
    pub(super) fn wake_where(&mut self, mut visit: impl FnMut(&mut Viewer) -> bool) {
        for viewer in self.viewers.values_mut() {
            if visit(viewer) {
                Self::enlist(viewer, &mut self.send_turns, &mut self.load_turns);
            }
        }
    }

    pub(super) fn wake_all(&mut self) {
        self.wake_all = true;
    }

    fn enlist(
        viewer: &mut Viewer,
        send_turns: &mut VecDeque<ViewerId>,
        load_turns: &mut VecDeque<ViewerId>,
    ) {
        if viewer.window.has_room() && !std::mem::replace(&mut viewer.waits_to_send, true) {
            send_turns.push_back(viewer.id);
        }
        Self::enlist_to_load(viewer, load_turns);
    }

    fn enlist_to_load(viewer: &mut Viewer, load_turns: &mut VecDeque<ViewerId>) {
        let needs_load = viewer.window.has_room()
            && viewer.all_wants().iter().any(|wants| wants.has(Stage::Cold));
        if needs_load && !std::mem::replace(&mut viewer.waits_to_load, true) {
            load_turns.push_back(viewer.id);
        }
    }

    /// Gives a viewer a turn to load, if it needs one.
    pub(super) fn wake_to_load(&mut self, id: ViewerId) {
        if let Some(viewer) = self.viewers.get_mut(&id) {
            Self::enlist_to_load(viewer, &mut self.load_turns);
        }
    }

    pub(super) fn has_turns(&self) -> bool {
        !self.send_turns.is_empty()
    }

    pub(super) fn next_to_send(&mut self) -> Option<&mut Viewer> {
        if std::mem::take(&mut self.wake_all) {
            self.wake_where(|_| true);
        }
        let viewer = self
            .viewers
            .get_mut(&self.send_turns.pop_front()?)
            .expect("turns leave with their viewer");
        viewer.waits_to_send = false;
        Some(viewer)
    }

    pub(super) fn next_to_load(&mut self) -> Option<&mut Viewer> {
        let viewer = self
            .viewers
            .get_mut(&self.load_turns.pop_front()?)
            .expect("turns leave with their viewer");
        viewer.waits_to_load = false;
        Some(viewer)
    }
}
