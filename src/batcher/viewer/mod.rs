//! One viewer: what it has asked for, what it holds, and what it is owed.

mod feed;
mod hearing;
mod holdings;
mod line;
mod loading;
mod outbox;
mod replies;
mod shelf;
mod stale;
mod wants;
mod window;

pub(super) use holdings::{Focus, Holdings};
pub(super) use line::Readiness;
pub(super) use replies::Sources;

use feed::Feed;
use line::Line;
use outbox::Outbox;
use stale::StaleMarks;
use wants::Wants;
use window::Window;

use super::{BatcherConfig, RequestError};
use crate::geometry::{ChunkMask, ChunkPos, ChunkRect, RegionPos, RegionRect};
use crate::hook::ViewerId;

/// The most tiles that one resend may add to a viewer's wants.
const MAX_RESENT_TILES: usize = 16_384;

pub(super) struct Viewer {
    id: ViewerId,
    window: Window,
    outbox: Outbox,
    feed: Feed,
    chunks: Wants,
    tiles: Line<()>,
    stale: StaleMarks,
    holdings: Holdings,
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
            feed: if config.nearby { Feed::Own(Default::default()) } else { Feed::Shared(place) },
            chunks: Wants::default(),
            tiles: Line::default(),
            stale: StaleMarks::default(),
            holdings: Holdings::new(config.max_held_regions),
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

    #[inline]
    pub(super) fn holdings(&self) -> &Holdings {
        &self.holdings
    }

    #[inline]
    pub(super) fn holdings_mut(&mut self) -> &mut Holdings {
        &mut self.holdings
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

    /// Whether a request for chunks of these regions can be taken now.
    pub(super) fn admit_chunks(
        &mut self,
        masks: &[(RegionPos, ChunkMask)],
        config: &BatcherConfig,
    ) -> Result<(), RequestError> {
        let new = masks.iter().filter(|(pos, _)| self.chunks.mask(*pos).is_empty());
        self.block_unless(Blocked::Wants(new.count()), config)
    }

    pub(super) fn want_chunks(
        &mut self,
        masks: &[(RegionPos, ChunkMask)],
        batched: bool,
        mut stage: impl FnMut(RegionPos) -> Readiness,
    ) {
        for &(pos, mask) in masks {
            self.chunks.add(pos, mask, stage(pos));
            self.holdings.add(pos, mask);
        }
        self.reads_batches |= batched;
        self.last_asked_singly = !batched;
    }

    pub(super) fn admit_tiles(
        &mut self,
        area: RegionRect,
        config: &BatcherConfig,
    ) -> Result<(), RequestError> {
        let new = area.iter().filter(|&pos| self.tiles.get(pos).is_none());
        self.block_unless(Blocked::Wants(new.count()), config)
    }

    pub(super) fn want_tiles(
        &mut self,
        area: RegionRect,
        mut stage: impl FnMut(RegionPos) -> Readiness,
    ) {
        area.iter().for_each(|pos| _ = self.tiles.enter(pos, stage(pos)));
        self.holdings.add_tiles(area);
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
        self.holdings.add(pos.region(), ChunkMask::from(pos.index()));
    }

    /// Has the chunks and tiles of `area` that it may hold sent again. Returns false if they are
    /// too many to list.
    pub(super) fn resend(&mut self, area: ChunkRect) -> bool {
        let tiles = self.holdings.tiles_within(area.regions(), MAX_RESENT_TILES);
        let Some((chunks, tiles)) = self.holdings.chunks_within(area).zip(tiles) else {
            return false;
        };
        chunks.into_iter().for_each(|(pos, mask)| self.stale.excuse(pos, mask));
        tiles.into_iter().for_each(|pos| _ = self.tiles.enter(pos, Readiness::Ready));
        true
    }
}
