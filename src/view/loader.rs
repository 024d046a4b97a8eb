use std::cmp::Reverse;
use std::time::Instant;

use super::level::{DetailLevel, Order};
use super::pace::Pace;
use super::rings::{Bounds, Cell};
use super::{Detail, ViewConfig, ViewError};
use crate::canvas::{Chunk, ChunkRef, LodTile, Rgb};
use crate::codec::{
    ClientPacket, Codec, LodRequest, MAX_BATCH_REQUEST_CHUNKS, MAX_LOD_REQUEST_REGIONS,
    PixelUpdate, ServerPacket, TileRef,
};
use crate::geometry::{ChunkPos, ChunkRect, PixelPos, PixelRect, RegionPos};

/// What a held chunk or tile counts as, with its allocation and its place in a table.
const ITEM_BYTES: usize = 1 << 10;
/// At this zoom a chunk covers 2 x 2 screen pixels, so its tile's one colour will do.
const TILES_ONLY_ZOOM: f64 = 0.125;

/// Loads a moving view of a world over one connection, and keeps it up to date.
///
/// It opens no socket and reads no clock. Once the connection has joined a world:
///
/// 1. say what to load, with [`set_view`](Self::set_view) or [`set_area`](Self::set_area);
/// 2. send each message that [`poll_request`](Self::poll_request) gives;
/// 3. pass each packet from the server to [`handle_packet`](Self::handle_packet);
/// 4. go back to 2, or to 1 when the view moves.
///
/// Any other order is safe too. Nothing that is held or awaited is asked for again, so a server
/// that never answers leaves the view incomplete. A new connection needs a new loader, since edits
/// were missed in between.
#[derive(Debug)]
pub struct ViewLoader {
    config: ViewConfig,
    chunks: DetailLevel<Chunk>,
    tiles: DetailLevel<LodTile>,
    /// The chunk in the middle of the view.
    middle: Cell,
    pace: Pace,
    /// Whether the region rate stopped the last poll.
    paused: bool,
}

impl Default for ViewLoader {
    fn default() -> Self {
        Self::new(ViewConfig::default())
    }
}

impl ViewLoader {
    /// A loader that holds nothing and wants nothing.
    pub fn new(config: ViewConfig) -> Self {
        let pace = Pace::new(config.region_rate);
        let (chunks, tiles) = (DetailLevel::new(), DetailLevel::new());
        Self { config, chunks, tiles, middle: (0, 0), pace, paused: false }
    }

    /// Looks at `viewport`, drawn with `zoom` screen pixels to a pixel of the world, and returns
    /// the detail that it chose.
    ///
    /// That is chunks at a zoom of 1 or more, tiles and then chunks below that, and only tiles at
    /// 1/8 or less or when the chunks would pass the memory limit. Without
    /// [batching](ViewConfig::batching) it is always chunks.
    ///
    /// # Errors
    /// If even the least detail would pass the memory limit.
    pub fn set_view(&mut self, viewport: PixelRect, zoom: f64) -> Result<Detail, ViewError> {
        let detail = match zoom {
            _ if !self.config.batching => Detail::Chunks,
            1.0.. => Detail::Chunks,
            ..=TILES_ONLY_ZOOM => Detail::Tiles,
            _ => Detail::TilesThenChunks,
        };
        match self.set_area(viewport.chunks(), detail) {
            Err(_) if self.config.batching => {
                self.set_area(viewport.chunks(), Detail::Tiles).map(|()| Detail::Tiles)
            }
            result => result.map(|()| detail),
        }
    }

    /// Looks at `area` in a given detail. What has not been asked for yet is ordered anew, around
    /// its middle. Nothing in it is forgotten while it is the view.
    ///
    /// # Errors
    /// If it would pass the memory limit, or needs tiles while batching is off.
    pub fn set_area(&mut self, area: ChunkRect, detail: Detail) -> Result<(), ViewError> {
        let bounds = Bounds::between(cell(area.min()), cell(area.max()));
        let chunks = (detail != Detail::Tiles).then_some(bounds);
        let tiles = (detail != Detail::Chunks).then_some(regions_of(bounds));
        if tiles.is_some() && !self.config.batching {
            return Err(ViewError::TilesNeedBatching);
        }
        let items: u64 = chunks.into_iter().chain(tiles).map(Bounds::area).sum();
        let needed_bytes = items * ITEM_BYTES as u64;
        let limit_bytes = self.config.max_memory_bytes as u64;
        if needed_bytes > limit_bytes {
            return Err(ViewError::TooLarge { needed_bytes, limit_bytes });
        }
        let order = if self.config.region_rate.is_some() { by_region } else { in_rings };
        self.chunks.want(chunks, order);
        self.tiles.want(tiles, in_rings);
        self.middle = bounds.middle();
        Ok(())
    }

    /// The next request, to send as one binary message. Call it until it returns `None`.
    pub fn poll_request(&mut self, now: Instant) -> Option<Vec<u8>> {
        self.paused = false;
        let room = self.config.max_in_flight - self.in_flight();
        // Filling each small gap in the window at once would make the batches ever smaller.
        let worthwhile = if self.config.batching { self.config.max_in_flight / 4 } else { 1 };
        if room < worthwhile.min(self.missing()).max(1) {
            return None;
        }
        self.pace.expire(now);
        match self.tiles.next_needed() {
            Some(first) => self.ask_for_tiles(first, room, now),
            None => self.ask_for_chunks(room, now),
        }
    }

    /// When to call [`poll_request`](Self::poll_request) again even if nothing arrives. There is
    /// such a time only if the [region rate](ViewConfig::region_rate) stopped its last call.
    pub fn poll_deadline(&self) -> Option<Instant> {
        self.paused.then(|| self.pace.next_expiry())?
    }

    fn ask_for_tiles(&mut self, first: Cell, room: usize, now: Instant) -> Option<Vec<u8>> {
        let room = room.min(MAX_LOD_REQUEST_REGIONS).min(self.pace.room(first));
        if room == 0 {
            self.paused = true;
            return None;
        }
        let area = Bounds::between(first, first).grown(room as u64, |at| self.tiles.needs(at));
        for region in area.cells() {
            self.tiles.expect(region);
            self.pace.count(region, now);
        }
        let (width, height) = (area.width() as u16, area.height() as u16);
        let request = LodRequest { x: area.left, y: area.top, width, height };
        Some(encode(ClientPacket::LodRequest(request)))
    }

    fn ask_for_chunks(&mut self, room: usize, now: Instant) -> Option<Vec<u8>> {
        let room = if self.config.batching { room.min(MAX_BATCH_REQUEST_CHUNKS) } else { 1 };
        let mut asked = Vec::new();
        while asked.len() < room
            && let Some((x, y)) = self.chunks.next_needed()
        {
            let region = (x >> 4, y >> 4);
            if self.pace.room(region) == 0 {
                self.paused = true;
                break;
            }
            self.pace.count(region, now);
            self.chunks.expect((x, y));
            asked.push(ChunkPos::new(x, y).expect("a view lies inside the world"));
        }
        let first = *asked.first()?;
        Some(encode(match self.config.batching {
            true => ClientPacket::ChunkBatchRequest(asked[..].into()),
            false => ClientPacket::ChunkRequest(first),
        }))
    }

    /// Takes in answers and updates, and ignores other packets.
    ///
    /// Edits of chunks that are not held are dropped: the answer, if one is due, includes them.
    pub fn handle_packet(&mut self, packet: &ServerPacket<'_>) {
        match *packet {
            ServerPacket::WorldUpdate(update) => {
                update.pixels.iter().for_each(|pixel| self.handle_pixel(pixel));
            }
            ServerPacket::Chunk(chunk) => self.handle_chunk(chunk, false),
            ServerPacket::ChunkBatch(chunks) => {
                chunks.iter().for_each(|chunk| self.handle_chunk(chunk, true));
            }
            ServerPacket::LodTiles(tiles) => tiles.iter().for_each(|tile| self.handle_tile(tile)),
            ServerPacket::Protection(pos, protected) => {
                if let Some(chunk) = self.chunks.get_mut(cell(pos)) {
                    chunk.set_protected(protected);
                }
            }
            _ => {}
        }
    }

    #[inline]
    fn handle_pixel(&mut self, update: PixelUpdate) {
        if let Some(chunk) = self.chunks.get_mut(cell(update.pos.chunk())) {
            chunk.set_pixel(update.pos.index(), update.color);
            update_tile(&mut self.tiles, chunk);
        }
    }

    /// A lone 0x02 may be an answer or an announcement, and an announcement may overtake the
    /// answer. So the first to come ends the wait, and any later one replaces its pixels.
    fn handle_chunk(&mut self, encoded: ChunkRef<'_>, surely_an_answer: bool) {
        let (mut chunk, at) = (encoded.decode(), cell(encoded.pos()));
        update_tile(&mut self.tiles, &chunk);
        if let Some(held) = self.chunks.get_mut(at) {
            // Servers announce protection with 0x07, and clients ignore this byte.
            if !surely_an_answer {
                chunk.set_protected(held.is_protected());
            }
            *held = chunk;
        } else if self.chunks.answered(at) && self.make_room(self.chunks.wants(at)) {
            self.chunks.hold(at, chunk);
        }
    }

    fn handle_tile(&mut self, tile: TileRef<'_>) {
        let at = (tile.pos.x(), tile.pos.y());
        if self.tiles.answered(at) && self.make_room(self.tiles.wants(at)) {
            self.tiles.hold(at, LodTile::from(*tile.colors));
        }
    }

    /// Whether one more chunk or tile may be held. For one in the view, there is always room.
    fn make_room(&mut self, wanted: bool) -> bool {
        let capacity = self.config.max_memory_bytes / ITEM_BYTES;
        let held = self.chunks.held().len() + self.tiles.held().len();
        if !wanted {
            return held + self.missing() < capacity;
        }
        if held >= capacity {
            // Many at once, so that the search costs little for each.
            self.forget_farthest(capacity.div_ceil(4));
        }
        true
    }

    fn forget_farthest(&mut self, count: usize) {
        let distance = |(x, y): Cell| x.abs_diff(self.middle.0).max(y.abs_diff(self.middle.1));
        let chunks = self.chunks.spare().map(|at| (distance(at), false, at));
        let tiles =
            self.tiles.spare().map(|(x, y)| (distance((x * 16 + 8, y * 16 + 8)), true, (x, y)));
        let mut spare: Vec<_> = chunks.chain(tiles).collect();
        if count < spare.len() {
            spare.select_nth_unstable_by_key(count, |&item| Reverse(item));
            spare.truncate(count);
        }
        let of_kind = |tile| spare.iter().filter(move |item| item.1 == tile).map(|item| item.2);
        self.chunks.forget(of_kind(false));
        self.tiles.forget(of_kind(true));
    }

    /// Whether all of the view is held.
    pub fn is_complete(&self) -> bool {
        self.missing() == 0
    }

    /// How many chunks and tiles of the view are not held yet.
    pub fn missing(&self) -> usize {
        self.chunks.missing() + self.tiles.missing()
    }

    /// How many chunks and tiles are awaited, for this view or earlier ones.
    pub fn in_flight(&self) -> usize {
        self.chunks.in_flight() + self.tiles.in_flight()
    }

    /// A chunk, if it is held, with every edit that has been announced.
    #[inline]
    pub fn chunk(&self, pos: ChunkPos) -> Option<&Chunk> {
        self.chunks.get(cell(pos))
    }

    /// Every chunk that is held, in the view or not, in no particular order.
    pub fn chunks(&self) -> impl ExactSizeIterator<Item = &Chunk> {
        self.chunks.held()
    }

    /// A pixel, if its chunk is held.
    #[inline]
    pub fn pixel(&self, pos: PixelPos) -> Option<Rgb> {
        self.chunk(pos.chunk()).map(|chunk| chunk.pixel(pos.index()))
    }

    /// A region's tile, if it is held. It follows the pastes and erases that are announced, and the
    /// pixels of held chunks. It misses a pixel drawn on any other chunk, whose new average cannot be
    /// known.
    #[inline]
    pub fn tile(&self, pos: RegionPos) -> Option<&LodTile> {
        self.tiles.get((pos.x(), pos.y()))
    }
}

#[inline]
fn cell(pos: ChunkPos) -> Cell {
    (pos.x(), pos.y())
}

fn regions_of(chunks: Bounds) -> Bounds {
    Bounds::between((chunks.left >> 4, chunks.top >> 4), (chunks.right >> 4, chunks.bottom >> 4))
}

fn in_rings(bounds: Bounds) -> Order {
    Box::new(bounds.rings())
}

fn by_region(chunks: Bounds) -> Order {
    Box::new(regions_of(chunks).rings().flat_map(move |(x, y)| {
        chunks.cells_within(Bounds::between((x * 16, y * 16), (x * 16 + 15, y * 16 + 15)))
    }))
}

#[inline]
fn update_tile(tiles: &mut DetailLevel<LodTile>, chunk: &Chunk) {
    let region = chunk.pos().region();
    if let Some(tile) = tiles.get_mut((region.x(), region.y())) {
        tile.set(chunk.pos().index(), chunk.average());
    }
}

fn encode(packet: ClientPacket<'_>) -> Vec<u8> {
    let mut message = Vec::new();
    Codec::default()
        .encode_client(&packet, &mut message)
        .expect("requests are split at the limits");
    message
}
