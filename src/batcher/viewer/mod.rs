//! One viewer: what it has asked for, what it holds, and what it is owed.

mod line;
mod loading;
mod outbox;
mod replies;
mod seen;
mod stale;
mod wants;
mod window;

pub(super) use line::Stage;
pub(super) use replies::Sources;

use line::Line;
use outbox::Outbox;
use seen::{SeenChunks, SeenTiles};
use stale::StaleMarks;
use wants::Wants;
use window::Window;

use super::{BatcherConfig, RequestError};
use crate::codec::PixelUpdate;
use crate::geometry::{ChunkMask, ChunkPos, ChunkRect, RegionPos, RegionRect};
use crate::hook::ViewerId;

/// The most tiles that one resend may add to a viewer's wants.
const MAX_RESENT_TILES: usize = 16_384;

pub(super) struct Viewer {
    id: ViewerId,
    window: Window,
    outbox: Outbox,
    /// The number of the next announcement to send.
    place: u64,
    chunks: Wants,
    tiles: Line<()>,
    stale: StaleMarks,
    seen_chunks: SeenChunks,
    seen_tiles: SeenTiles,
    range: ChunkRect,
    reads_batches: bool,
    last_asked_singly: bool,
    /// The bytes of updates sent since the last answer.
    update_streak: usize,
    blocked: Option<Blocked>,
}

/// Why a viewer's last call was `Busy`.
#[derive(Clone, Copy)]
enum Blocked {
    /// It asked for this many more regions than it awaited.
    Wants(usize),
    Outbox,
}

impl Viewer {
    pub(super) fn new(id: ViewerId, place: u64, config: &BatcherConfig) -> Self {
        Self {
            id,
            window: Window::new(config.window_bytes),
            outbox: Outbox::default(),
            place,
            chunks: Wants::default(),
            tiles: Line::default(),
            stale: StaleMarks::default(),
            seen_chunks: SeenChunks::default(),
            seen_tiles: SeenTiles::default(),
            range: ChunkRect::WORLD,
            reads_batches: false,
            last_asked_singly: false,
            update_streak: 0,
            blocked: None,
        }
    }

    #[inline]
    pub(super) fn id(&self) -> ViewerId {
        self.id
    }

    #[inline]
    pub(super) fn window(&self) -> &Window {
        &self.window
    }

    #[inline]
    pub(super) fn window_mut(&mut self) -> &mut Window {
        &mut self.window
    }

    #[inline]
    pub(super) fn outbox(&self) -> &Outbox {
        &self.outbox
    }

    #[inline]
    pub(super) fn outbox_mut(&mut self) -> &mut Outbox {
        &mut self.outbox
    }

    pub(super) fn place(&self) -> u64 {
        self.place
    }

    /// Passes over the announcements before `place`, which the caller has made up for.
    pub(super) fn skip_to(&mut self, place: u64) {
        self.place = self.place.max(place);
    }

    pub(super) fn range(&self) -> ChunkRect {
        self.range
    }

    pub(super) fn set_range(&mut self, range: ChunkRect) {
        self.range = range;
    }

    pub(super) fn reads_batches(&self) -> bool {
        self.reads_batches
    }

    pub(super) fn want_chunks(
        &mut self,
        masks: &[(RegionPos, ChunkMask)],
        batched: bool,
        config: &BatcherConfig,
        mut stage: impl FnMut(RegionPos) -> Stage,
    ) -> Result<(), RequestError> {
        self.admit(
            masks.iter().filter(|(pos, _)| self.chunks.mask(*pos).is_empty()).count(),
            config,
        )?;
        for &(pos, mask) in masks {
            self.chunks.add(pos, mask, stage(pos));
            self.seen_chunks.add(pos, mask);
        }
        self.reads_batches |= batched;
        self.last_asked_singly = !batched;
        Ok(())
    }

    pub(super) fn want_tiles(
        &mut self,
        area: RegionRect,
        config: &BatcherConfig,
        mut stage: impl FnMut(RegionPos) -> Stage,
    ) -> Result<(), RequestError> {
        self.admit(area.iter().filter(|&pos| self.tiles.get(pos).is_none()).count(), config)?;
        for pos in area.iter() {
            self.tiles.enter(pos, stage(pos));
            self.seen_tiles.add(pos);
        }
        Ok(())
    }

    fn admit(&mut self, new_regions: usize, config: &BatcherConfig) -> Result<(), RequestError> {
        self.block_unless(Blocked::Wants(new_regions), config)
    }

    /// An edit of a chunk that the viewer awaits puts the answer into its outbox, which needs room.
    #[inline]
    pub(super) fn admit_edit(
        &mut self,
        pos: ChunkPos,
        config: &BatcherConfig,
    ) -> Result<(), RequestError> {
        match self.chunks.mask(pos.region()).contains(pos.index()) {
            true => self.block_unless(Blocked::Outbox, config),
            false => Ok(()),
        }
    }

    fn block_unless(&mut self, need: Blocked, config: &BatcherConfig) -> Result<(), RequestError> {
        if self.has_room_for(need, config) {
            return Ok(());
        }
        self.blocked = Some(need);
        Err(RequestError::Busy)
    }

    fn has_room_for(&self, need: Blocked, config: &BatcherConfig) -> bool {
        let awaited = self.chunks.line().len() + self.tiles.len();
        match need {
            Blocked::Wants(more) => {
                more == 0 || awaited == 0 || awaited + more <= config.max_wanted_regions
            }
            Blocked::Outbox => self.outbox.bytes() < config.max_queued_bytes,
        }
    }

    /// Whether the call that was `Busy` has just become worth making again.
    #[inline]
    pub(super) fn unblock(&mut self, config: &BatcherConfig) -> bool {
        let has_room = self.blocked.is_some_and(|need| self.has_room_for(need, config));
        self.blocked.take_if(|_| has_room).is_some()
    }

    /// Takes over the viewer's request for a chunk, and returns whether there was one.
    #[inline]
    pub(super) fn take_request(&mut self, pos: ChunkPos) -> bool {
        self.chunks.remove(pos.region(), ChunkMask::from(pos.index()))
    }

    /// Notes a chunk that it was sent without asking, and may now hold.
    pub(super) fn note_sent(&mut self, pos: ChunkPos) {
        self.seen_chunks.add(pos.region(), ChunkMask::from(pos.index()));
    }

    /// Makes up for a chunk's announcement, which this viewer will not get.
    pub(super) fn miss_chunk(&mut self, pos: ChunkPos) {
        self.stale.miss(pos);
    }

    /// Makes up for a pixel's announcement, which this viewer will not get.
    pub(super) fn miss_pixel(&mut self, pixel: PixelUpdate) {
        match pixel.player == self.id.0 {
            true => self.stale.miss_own(pixel.pos),
            false => self.miss_chunk(pixel.pos.chunk()),
        }
    }

    #[inline]
    pub(super) fn is_too_stale(&self, config: &BatcherConfig) -> bool {
        self.stale.missed() > config.max_stale_chunks
    }

    /// Has the chunks and tiles of `area` that it may hold sent again. Returns false if they are
    /// too many to list.
    pub(super) fn resend(&mut self, area: ChunkRect) -> bool {
        let tiles = self.seen_tiles.within(area.regions(), MAX_RESENT_TILES);
        let Some((chunks, tiles)) = self.seen_chunks.within(area).zip(tiles) else { return false };
        chunks.into_iter().for_each(|(pos, mask)| self.stale.excuse(pos, mask));
        tiles.into_iter().for_each(|pos| _ = self.tiles.enter(pos, Stage::Ready));
        true
    }
}
