//! The log of what viewers must be told. Each entry is encoded once, and each viewer has its place.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

use bytes::Bytes;

use super::hooks::Hooks;
use super::viewer::Viewer;
use super::{Batcher, CloseReason};
use crate::codec::server::{PIXEL_UPDATE_BYTES, UPDATE_HEADER_BYTES};
use crate::codec::{Codec, PixelUpdate, ServerPacket, WorldUpdate};
use crate::geometry::{ChunkPos, RegionPos};

pub(super) struct Announcement {
    message: Bytes,
    subject: Subject,
}

enum Subject {
    Chunk(ChunkPos),
    /// The regions that the pixels lie in, listed when a hook first needs them.
    Pixels(OnceCell<Vec<RegionPos>>),
}

impl Announcement {
    fn bytes(&self) -> usize {
        self.message.len() + 2 * size_of::<Self>()
    }

    fn pixels(&self) -> impl Iterator<Item = PixelUpdate> {
        match Codec::default().decode_server(&self.message) {
            Ok(ServerPacket::WorldUpdate(update)) => update.pixels.iter(),
            _ => unreachable!("an entry of pixels is a 0x01"),
        }
    }

    fn regions(&self) -> Vec<RegionPos> {
        let mut regions: Vec<_> = self.pixels().map(|pixel| pixel.pos.chunk().region()).collect();
        regions.sort_unstable();
        regions.dedup();
        regions.shrink_to_fit();
        regions
    }

    /// The part of this entry that no hook covers. The rest becomes stale marks, so that the hooks
    /// run on the chunks as they are by then.
    pub(super) fn forward(&self, viewer: &mut Viewer, hooks: &Hooks) -> Option<Bytes> {
        let id = viewer.id();
        let covered = |pos| hooks.covers(id, pos);
        match &self.subject {
            _ if hooks.is_empty() => Some(self.message.clone()),
            Subject::Chunk(pos) if covered(pos.region()) => {
                viewer.miss_chunk(*pos);
                None
            }
            // A client can take this for its answer, so a change of rule must send it again.
            Subject::Chunk(pos) => {
                viewer.note_sent(*pos);
                Some(self.message.clone())
            }
            Subject::Pixels(regions)
                if regions.get_or_init(|| self.regions()).iter().copied().any(covered) =>
            {
                let (hidden, open): (Vec<_>, Vec<_>) =
                    self.pixels().partition(|pixel| covered(pixel.pos.chunk().region()));
                hidden.into_iter().for_each(|pixel| viewer.miss_pixel(pixel));
                (!open.is_empty()).then(|| pixels_message(&open))
            }
            _ => Some(self.message.clone()),
        }
    }
}

pub(super) fn pixels_message(pixels: &[PixelUpdate]) -> Bytes {
    ServerPacket::WorldUpdate(WorldUpdate { pixels: pixels.into(), ..WorldUpdate::default() })
        .to_bytes()
}

/// The most pixels in a 0x01 of at most `max_message_bytes`. That is always fewer than 65,536.
pub(super) fn pixels_per_message(max_message_bytes: usize) -> usize {
    (max_message_bytes - UPDATE_HEADER_BYTES) / PIXEL_UPDATE_BYTES
}

#[derive(Default)]
pub(super) struct Log {
    entries: VecDeque<Announcement>,
    /// The number of the oldest entry.
    start: u64,
    bytes: usize,
    /// Pixels that wait for the tick.
    pixels: Vec<PixelUpdate>,
    /// The chunks of the first `indexed` pixels. It is filled in only when somebody asks.
    pixel_chunks: foldhash::HashSet<ChunkPos>,
    indexed: usize,
    tick_at: Option<Instant>,
    last_tick: Option<Instant>,
}

impl Log {
    pub(super) fn end(&self) -> u64 {
        self.start + self.entries.len() as u64
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.tick_at
    }

    /// Whether a tick is due, which it then no longer is.
    pub(super) fn tick(&mut self, now: Instant) -> bool {
        let due = self.tick_at.take_if(|at| *at <= now);
        self.last_tick = due.or(self.last_tick);
        due.is_some()
    }

    #[inline]
    fn add_pixel(&mut self, pixel: PixelUpdate, now: Instant, tick: Duration) {
        self.tick_at.get_or_insert_with(|| self.last_tick.map_or(now, |last| now.max(last + tick)));
        self.pixels.push(pixel);
    }

    fn has_pixel_in(&mut self, chunk: ChunkPos) -> bool {
        self.pixel_chunks.extend(self.pixels[self.indexed..].iter().map(|pixel| pixel.pos.chunk()));
        self.indexed = self.pixels.len();
        self.pixel_chunks.contains(&chunk)
    }

    #[inline]
    pub(super) fn get(&self, number: u64) -> Option<&Announcement> {
        self.entries.get((number - self.start) as usize)
    }

    pub(super) fn forget_before(&mut self, number: u64) {
        while self.start < number
            && let Some(entry) = self.entries.pop_front()
        {
            self.bytes -= entry.bytes();
            self.start += 1;
        }
        if self.entries.is_empty() {
            self.entries.shrink_to(16);
        }
    }
}

impl Batcher {
    #[inline]
    pub(super) fn announce_pixel(&mut self, pixel: PixelUpdate, now: Instant) {
        self.log.add_pixel(pixel, now, self.config.tick);
        if self.log.pixels.len() >= pixels_per_message(self.config.max_message_bytes) {
            self.announce_pixels();
        }
    }

    /// Moves the waiting pixels into the log.
    pub(crate) fn announce_pixels(&mut self) {
        let pixels = std::mem::take(&mut self.log.pixels);
        (self.log.pixel_chunks, self.log.indexed) = Default::default();
        if !pixels.is_empty() {
            self.append(Announcement {
                message: pixels_message(&pixels),
                subject: Subject::Pixels(OnceCell::new()),
            });
        }
    }

    /// Makes sure that what comes next about `chunk` does not overtake a pixel drawn in it.
    pub(super) fn announce_pixels_of(&mut self, chunk: ChunkPos) {
        if self.log.has_pixel_in(chunk) {
            self.announce_pixels();
        }
    }

    pub(super) fn announce_chunk(&mut self, chunk: ChunkPos, message: Bytes) {
        self.announce_pixels_of(chunk);
        self.append(Announcement { message, subject: Subject::Chunk(chunk) });
    }

    fn append(&mut self, entry: Announcement) {
        self.log.bytes += entry.bytes();
        self.log.entries.push_back(entry);
        self.viewers.wake_all();
        if self.log.bytes > self.config.max_log_bytes {
            self.shorten_log();
        }
    }

    /// Drops a quarter of the log at once, so that viewers are visited rarely. Those that had not
    /// got that far are given stale marks instead.
    fn shorten_log(&mut self) {
        let (log, config) = (&self.log, self.config.clone());
        let mut bytes = log.bytes;
        let doomed = log.entries.iter().take_while(|entry| {
            let over = bytes > self.config.max_log_bytes / 4 * 3;
            bytes -= entry.bytes();
            over
        });
        let count = doomed.count();
        let new_start = log.start + count as u64;
        self.viewers.wake_where(|viewer| {
            for entry in log.entries.range(count.min((viewer.place() - log.start) as usize)..count)
            {
                match entry.subject {
                    Subject::Chunk(pos) => viewer.miss_chunk(pos),
                    Subject::Pixels(_) => entry.pixels().for_each(|pixel| viewer.miss_pixel(pixel)),
                }
            }
            viewer.skip_to(new_start);
            true
        });
        self.close_viewers(CloseReason::TooStale, |viewer| viewer.is_too_stale(&config));
        self.log.forget_before(self.viewers.slowest_place());
    }
}
