//! What viewers must be told, and the log in which they all find it unless the world is `nearby`.

use std::cell::OnceCell;
use std::collections::VecDeque;

use bytes::Bytes;

use super::hooks::Hooks;
use super::viewer::Viewer;
use crate::canvas::wire::CHUNK_OPCODE;
use crate::codec::server::{PIXEL_UPDATE_BYTES, UPDATE_HEADER_BYTES};
use crate::codec::{Codec, PixelUpdate, ServerPacket, WorldUpdate};
use crate::geometry::{ChunkPos, RegionPos};

#[derive(Clone)]
pub(super) struct Announcement {
    message: Bytes,
    subject: Subject,
}

#[derive(Clone)]
enum Subject {
    Chunk(ChunkPos),
    /// The regions that the pixels lie in, listed when a hook first needs them.
    Pixels(OnceCell<Vec<RegionPos>>),
}

impl Announcement {
    pub(super) fn of_chunk(pos: ChunkPos, message: Bytes) -> Self {
        Self { message, subject: Subject::Chunk(pos) }
    }

    #[inline]
    pub(super) fn of_pixels(pixels: &[PixelUpdate]) -> Self {
        Self { message: pixels_message(pixels), subject: Subject::Pixels(OnceCell::new()) }
    }

    /// The chunk whose pixels it carries. A client can take it for the answer to a request.
    pub(super) fn whole_chunk(&self) -> Option<ChunkPos> {
        match self.subject {
            Subject::Chunk(pos) if self.message[0] == CHUNK_OPCODE => Some(pos),
            _ => None,
        }
    }

    /// Gives a viewer stale marks in its place.
    pub(super) fn miss(&self, viewer: &mut Viewer) {
        match self.subject {
            Subject::Chunk(pos) => viewer.miss_chunk(pos),
            Subject::Pixels(_) => self.pixels().for_each(|pixel| viewer.miss_pixel(pixel)),
        }
    }

    pub(super) fn bytes(&self) -> usize {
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
            // A change of rule must send it again.
            Subject::Chunk(_) => {
                self.whole_chunk().into_iter().for_each(|pos| viewer.note_sent(pos));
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
pub(super) struct AnnouncementLog {
    entries: VecDeque<Announcement>,
    /// The number of the oldest entry.
    start: u64,
    bytes: usize,
}

impl AnnouncementLog {
    pub(super) fn end(&self) -> u64 {
        self.start + self.entries.len() as u64
    }

    pub(super) fn push(&mut self, announcement: Announcement) {
        self.bytes += announcement.bytes();
        self.entries.push_back(announcement);
    }

    /// Gives a number to an announcement that is not kept here. The log must be empty.
    pub(super) fn skip(&mut self) -> u64 {
        self.start += 1;
        self.start - 1
    }

    /// Where it should start, if it is over `limit`. That drops a quarter at once, so that viewers
    /// are visited rarely.
    pub(super) fn new_start(&self, limit: usize) -> Option<u64> {
        let mut bytes = Some(self.bytes).filter(|&bytes| bytes > limit)?;
        let doomed = self.entries.iter().take_while(|entry| {
            let over = bytes > limit / 4 * 3;
            bytes -= entry.bytes();
            over
        });
        Some(self.start + doomed.count() as u64)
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
