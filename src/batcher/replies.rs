//! Building one viewer's messages out of what it wants and what is cached.

use bytes::Bytes;

use super::announcements::{pixels_message, pixels_per_message};
use super::cache::{Cache, Content};
use super::edits::Queue;
use super::hooks::Hooks;
use super::viewer::Viewer;
use super::wants::{Stage, Wants};
use crate::canvas::Region;
use crate::codec::server::{
    CHUNK_BATCH, LIST_HEADER_BYTES, LOD_TILES, TILE_BYTES, finish_list, start_list, write_tile,
};
use crate::codec::{Codec, MAX_LOD_MESSAGE_BYTES, PixelUpdate, ServerPacket, TileRef};
use crate::geometry::{ChunkMask, RegionPos};
use crate::hook::Route;

/// A hooked tile costs 256 events, so more than this in one message would hold up other viewers.
const MAX_HOOKED_TILES: usize = 64;

pub(super) struct Replies<'a> {
    pub(super) viewer: &'a mut Viewer,
    pub(super) cache: &'a mut Cache,
    pub(super) hooks: &'a mut Hooks,
    pub(super) queued: &'a Queue,
    pub(super) cap: usize,
}

impl Replies<'_> {
    /// The next message of requested tiles or chunks. Tiles go first, to paint the screen sooner.
    pub(super) fn answer(&mut self) -> Option<Bytes> {
        let viewer = &self.viewer;
        let lone = !viewer.reads_batches || viewer.last_asked_singly && viewer.chunks.chunks() == 1;
        self.tiles().or_else(|| if lone { self.lone_chunk() } else { self.batch() })
    }

    fn lone_chunk(&mut self) -> Option<Bytes> {
        let (region, index) = take_chunk(&mut self.viewer.chunks, self.cache)?;
        Some(self.hooks.lone_packet(self.viewer.id, region, index, Route::Single))
    }

    fn batch(&mut self) -> Option<Bytes> {
        let wants = &mut self.viewer.chunks;
        first_cached(wants, self.cache)?;
        let mut size = LIST_HEADER_BYTES;
        for (pos, mask) in wants.line(Stage::Ready) {
            size += self.cache.region(pos).map_or(0, |region| region.entry_bytes(mask));
            if size >= self.cap {
                break;
            }
        }
        let (mut message, mut count) = (start_list(CHUNK_BATCH, size.min(self.cap)), 0);
        while let Some((region, mask)) = first_cached(wants, self.cache) {
            let written = match self.hooks.select(self.viewer.id, region.pos(), Route::Batched) {
                Some(hooks) => hooks.write_entries(region, mask, self.cap, &mut message),
                None => {
                    let part = if size < self.cap && self.hooks.is_empty() {
                        mask
                    } else {
                        fitting(region, mask, self.cap - message.len())
                    };
                    region.write_entries(part, &mut message);
                    part
                }
            };
            count += written.len();
            wants.remove(region.pos(), written);
            if written != mask {
                break;
            }
        }
        Some(finish_list(message, count))
    }

    fn tiles(&mut self) -> Option<Bytes> {
        let (id, wants) = (self.viewer.id, &mut self.viewer.tiles);
        let room = (self.cap.min(MAX_LOD_MESSAGE_BYTES) - LIST_HEADER_BYTES) / TILE_BYTES;
        wants.has(Stage::Ready).then_some(())?;
        let mut message =
            start_list(LOD_TILES, LIST_HEADER_BYTES + TILE_BYTES * room.min(wants.ready_regions()));
        let (mut count, mut hooked) = (0, 0);
        while count < room
            && hooked < MAX_HOOKED_TILES
            && let Some((pos, _)) = wants.first(Stage::Ready)
        {
            let mut write = |colors: &_| write_tile(TileRef { pos, colors }, &mut message);
            match (self.cache.touch(pos), self.hooks.select(id, pos, Route::Tile)) {
                (Some(Content::Region(region)), Some(hooks)) => {
                    hooked += 1;
                    write(hooks.tile(region).as_bytes());
                }
                (Some(Content::Region(region)), None) => write(region.tile().as_bytes()),
                (Some(Content::Tile(tile)), None) if !self.queued.awaits(pos) => {
                    write(tile.as_bytes())
                }
                _ => {
                    wants.set_stage(pos, Stage::Cold);
                    continue;
                }
            }
            wants.remove(pos, ChunkMask::FULL);
            count += 1;
        }
        (count > 0).then(|| finish_list(message, count))
    }

    /// The next stale chunk. What must follow it is queued: its protection, which clients ignore
    /// in a chunk that they did not ask for, and the viewer's own pixels, if it can see them.
    pub(super) fn resend(&mut self) -> Option<Bytes> {
        let viewer = &mut *self.viewer;
        let (region, index) = take_chunk(&mut viewer.stale, self.cache)?;
        let message = self.hooks.lone_packet(viewer.id, region, index, Route::Resent);
        let Ok(ServerPacket::Chunk(shown)) = Codec::default().decode_server(&message) else {
            unreachable!("a lone packet is a 0x02")
        };
        let pos = shown.pos();
        viewer.resends = viewer.resends.min(viewer.stale.chunks());
        viewer.seen_chunks.add(pos.region(), ChunkMask::from(index));
        viewer.queue.push(0, ServerPacket::Protection(pos, shown.is_protected()).to_bytes());
        if let Some(drawn) = viewer.unconfirmed.remove(&pos) {
            let (shown, real) = (shown.decode(), region.decode(index));
            let visible = drawn.iter().filter(|&pixel| shown.pixel(pixel) == real.pixel(pixel));
            let pixels: Vec<_> = visible
                .map(|pixel| PixelUpdate {
                    player: viewer.id.0,
                    pos: pos.pixel(pixel),
                    color: real.pixel(pixel),
                })
                .collect();
            pixels
                .chunks(pixels_per_message(self.cap))
                .for_each(|part| viewer.queue.push(0, pixels_message(part)));
        }
        Some(message)
    }
}

/// The first ready region that is still cached. Those that were evicted meanwhile turn cold.
fn first_cached<'a>(wants: &mut Wants, cache: &'a mut Cache) -> Option<(&'a Region, ChunkMask)> {
    let (pos, mask): (RegionPos, _) = loop {
        match wants.first(Stage::Ready)? {
            (pos, mask) if matches!(cache.touch(pos), Some(Content::Region(_))) => {
                break (pos, mask);
            }
            (pos, _) => wants.set_stage(pos, Stage::Cold),
        };
    };
    Some((cache.region(pos)?, mask))
}

fn take_chunk<'a>(wants: &mut Wants, cache: &'a mut Cache) -> Option<(&'a Region, u8)> {
    let (region, mask) = first_cached(wants, cache)?;
    let index = mask.iter().next()?;
    wants.remove(region.pos(), ChunkMask::from(index));
    Some((region, index))
}

/// As many of the first chunks of `mask` as fit in `room` bytes.
fn fitting(region: &Region, mask: ChunkMask, room: usize) -> ChunkMask {
    if region.entry_bytes(mask) <= room {
        return mask;
    }
    let fits = |end| region.entry_bytes(mask & ChunkMask::below(end)) <= room;
    let end =
        (0..8).rev().fold(0, |end, bit| if fits(end | 1 << bit) { end | 1 << bit } else { end });
    mask & ChunkMask::below(end)
}
