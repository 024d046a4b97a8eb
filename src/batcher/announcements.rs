//! What viewers must be told, and the log in which they all find it unless the world is `nearby`.

use std::cell::OnceCell;
use std::collections::VecDeque;

use bytes::Bytes;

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
pub(super) enum Subject {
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

    #[inline]
    pub(super) fn message(&self) -> Bytes {
        self.message.clone()
    }

    #[inline]
    pub(super) fn subject(&self) -> &Subject {
        &self.subject
    }

    /// The chunk whose pixels it carries. A client can take it for the answer to a request.
    pub(super) fn whole_chunk(&self) -> Option<ChunkPos> {
        match self.subject {
            Subject::Chunk(pos) if self.message[0] == CHUNK_OPCODE => Some(pos),
            _ => None,
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.message.len() + 2 * size_of::<Self>()
    }

    pub(super) fn pixels(&self) -> impl Iterator<Item = PixelUpdate> {
        match Codec::default().decode_server(&self.message) {
            Ok(ServerPacket::WorldUpdate(update)) => update.pixels.iter(),
            _ => unreachable!("an entry of pixels is a 0x01"),
        }
    }

    /// The regions that the pixels of a 0x01 lie in.
    pub(super) fn list_regions(&self) -> Vec<RegionPos> {
        let mut regions: Vec<_> = self.pixels().map(|pixel| pixel.pos.chunk().region()).collect();
        regions.sort_unstable();
        regions.dedup();
        regions.shrink_to_fit();
        regions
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
