//! Building one viewer's messages out of what it wants and what is cached.

use bytes::Bytes;

use super::Viewer;
use super::line::Readiness;
use crate::batcher::announcements::{AnnouncementLog, pixels_message, pixels_per_message};
use crate::batcher::cache::{Cache, Cached};
use crate::batcher::edit_queue::EditQueue;
use crate::batcher::hooks::ChunkHooks;
use crate::canvas::Region;
use crate::codec::server::{
    CHUNK_BATCH, LIST_HEADER_BYTES, LOD_TILES, TILE_BYTES, finish_list, start_list, write_tile,
};
use crate::codec::{Codec, MAX_LOD_MESSAGE_BYTES, Message, PixelUpdate, ServerPacket, TileRef};
use crate::geometry::ChunkMask;
use crate::hook::Route;

/// A hooked tile costs 256 events, so more than this in one message would hold up other viewers.
const MAX_HOOKED_TILES: usize = 64;

/// What messages are made from.
pub(in crate::batcher) struct Sources<'a> {
    pub(in crate::batcher) cache: &'a Cache,
    pub(in crate::batcher) hooks: &'a mut ChunkHooks,
    pub(in crate::batcher) queued: &'a EditQueue,
    pub(in crate::batcher) log: &'a AnnouncementLog,
    pub(in crate::batcher) cap: usize,
}

impl Sources<'_> {
    /// The outbox's messages keep their place among the announcements, and nothing that is built
    /// now may pass them. Otherwise updates come before answers, but for only a message's worth at a
    /// time, so that a busy world cannot starve a slow viewer's requests.
    ///
    /// An answer may thus be newer than announcements that follow it. That is safe: replaying edits
    /// in order over a chunk that already has them ends at the same chunk. It is not safe if a later
    /// edit went unannounced, so announcements from before such a gap are never passed.
    pub(in crate::batcher) fn next_message(&mut self, viewer: &mut Viewer) -> Option<Message> {
        if viewer.update_streak >= self.cap && viewer.outbox.is_empty() && viewer.feed.is_unbroken()
        {
            viewer.update_streak = 0;
            if let Some(message) = self.answer(viewer).or_else(|| self.resend(viewer)) {
                return Some(Message::Binary(message));
            }
        }
        let update = loop {
            if let Some(message) = viewer.outbox.pop(viewer.place(self.log)) {
                return Some(message);
            }
            match viewer.hear(self.log, self.hooks) {
                Some(None) => {}
                Some(message) => break message,
                None => break self.resend(viewer),
            }
        };
        viewer.update_streak =
            update.as_ref().map_or(0, |message| viewer.update_streak + message.len());
        update.or_else(|| self.answer(viewer)).map(Message::Binary)
    }

    /// The next message of requested tiles or chunks. Tiles go first, to paint the screen sooner.
    fn answer(&mut self, viewer: &mut Viewer) -> Option<Bytes> {
        let lone = !viewer.reads_batches || viewer.last_asked_singly && viewer.chunks.chunks() == 1;
        self.tiles(viewer)
            .or_else(|| if lone { self.lone_chunk(viewer) } else { self.batch(viewer) })
    }

    fn lone_chunk(&mut self, viewer: &mut Viewer) -> Option<Bytes> {
        let (region, index) = viewer.chunks.take_cached(self.cache)?;
        Some(self.hooks.lone_packet(viewer.id, region, index, Route::Single))
    }

    fn batch(&mut self, viewer: &mut Viewer) -> Option<Bytes> {
        let wants = &mut viewer.chunks;
        wants.first_cached(self.cache)?;
        // So many regions are known to fit whole, as long as no hook changes their size.
        let (mut size, mut whole) = (LIST_HEADER_BYTES, 0usize);
        for (pos, mask) in wants.line().iter(Readiness::Ready) {
            let Some(region) = self.cache.region(pos) else { continue };
            size += region.entry_bytes(mask);
            if size > self.cap {
                break;
            }
            whole += 1;
        }
        let (mut message, mut count) = (start_list(CHUNK_BATCH, size.min(self.cap)), 0);
        while let Some((region, mask)) = wants.first_cached(self.cache) {
            let written = match self.hooks.select(viewer.id, region.pos(), Route::Batched) {
                Some(hooks) => {
                    whole = 0;
                    hooks.write_entries(region, mask, self.cap, &mut message)
                }
                None => {
                    let room = self.cap - message.len();
                    let part = if whole > 0 { mask } else { fitting(region, mask, room) };
                    whole = whole.saturating_sub(1);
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

    fn tiles(&mut self, viewer: &mut Viewer) -> Option<Bytes> {
        let (id, wants) = (viewer.id, &mut viewer.tiles);
        let room = (self.cap.min(MAX_LOD_MESSAGE_BYTES) - LIST_HEADER_BYTES) / TILE_BYTES;
        wants.has(Readiness::Ready).then_some(())?;
        let mut message =
            start_list(LOD_TILES, LIST_HEADER_BYTES + TILE_BYTES * room.min(wants.ready_len()));
        let (mut count, mut hooked) = (0, 0);
        while count < room
            && hooked < MAX_HOOKED_TILES
            && let Some(pos) = wants.first(Readiness::Ready)
        {
            let mut write = |colors: &_| write_tile(TileRef { pos, colors }, &mut message);
            match (self.cache.touch(pos), self.hooks.select(id, pos, Route::Tile)) {
                (Some(Cached::Region(region)), Some(hooks)) => {
                    hooked += 1;
                    write(hooks.tile(region).as_bytes());
                }
                (Some(Cached::Region(region)), None) => write(region.tile().as_bytes()),
                (Some(Cached::Tile(tile)), None) if !self.queued.awaits(pos) => {
                    write(tile.as_bytes())
                }
                _ => {
                    wants.set_stage(pos, Readiness::Cold);
                    continue;
                }
            }
            wants.remove(pos);
            count += 1;
        }
        (count > 0).then(|| finish_list(message, count))
    }

    /// The next stale chunk. What must follow it is queued: its protection, which clients ignore
    /// in a chunk that they did not ask for, and the viewer's own pixels, if it can see them.
    fn resend(&mut self, viewer: &mut Viewer) -> Option<Bytes> {
        let (region, index, drawn) = viewer.stale.take_cached(self.cache)?;
        let message = self.hooks.lone_packet(viewer.id, region, index, Route::Resent);
        let Ok(ServerPacket::Chunk(shown)) = Codec::default().decode_server(&message) else {
            unreachable!("a lone packet is a 0x02")
        };
        let pos = shown.pos();
        viewer.note_sent(pos);
        viewer.outbox.push(0, ServerPacket::Protection(pos, shown.is_protected()).to_bytes());
        if let Some(drawn) = drawn {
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
                .for_each(|part| viewer.outbox.push(0, pixels_message(part)));
        }
        Some(message)
    }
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
