//! Telling viewers of edits: everybody through the log, or with `nearby` each through its own feed.

use std::time::Instant;

use bytes::Bytes;

use super::announcements::{Announcement, pixels_per_message};
use super::{Batcher, CloseReason};
use crate::codec::PixelUpdate;
use crate::geometry::{ChunkMask, ChunkPos};
use crate::hook::ViewerId;

impl Batcher {
    #[inline]
    pub(super) fn announce_pixel(&mut self, pixel: PixelUpdate, now: Instant) {
        if self.tick.add_pixel(pixel, now, self.config.tick)
            >= pixels_per_message(self.config.max_message_bytes)
        {
            self.announce_pixels();
        }
    }

    /// Announces the pixels that wait for the tick.
    pub(crate) fn announce_pixels(&mut self) {
        match self.tick.take_pixels() {
            pixels if pixels.is_empty() => {}
            pixels if self.config.nearby => self.share_out(pixels),
            pixels => self.append(Announcement::of_pixels(&pixels)),
        }
    }

    /// Makes sure that what comes next about `chunk` does not overtake a pixel drawn in it.
    pub(super) fn announce_pixels_of(&mut self, chunk: ChunkPos) {
        if self.tick.has_pixel_in(chunk) {
            self.announce_pixels();
        }
    }

    pub(super) fn announce_chunk(&mut self, author: ViewerId, pos: ChunkPos, message: Bytes) {
        self.announce_pixels_of(pos);
        let announcement = Announcement::of_chunk(pos, message);
        if !self.config.nearby {
            return self.append(announcement);
        }
        self.audience.update(&self.viewers);
        self.stamps.note(pos);
        let is_live = |&id: &ViewerId| {
            self.viewers
                .get(id)
                .is_some_and(|viewer| viewer.holdings().live(pos.region()).contains(pos.index()))
        };
        let others = self.audience.of(pos.region(), pos.index().into()).filter(|&id| id != author);
        let hearers = others.filter(is_live).chain([author]).collect();
        if !is_live(&author)
            && let Some(viewer) = self.viewers.get_mut(author)
        {
            viewer.note_edit_out_of_sight(&self.log);
            // It must hear of whatever follows a chunk that it gets.
            announcement.whole_chunk().into_iter().for_each(|pos| viewer.note_sent(pos));
            self.note_holdings(author);
        }
        self.tell(hearers, Some(announcement));
    }

    /// Gives each viewer one announcement, of its own pixels and those in its live chunks.
    fn share_out(&mut self, mut pixels: Vec<PixelUpdate>) {
        self.audience.update(&self.viewers);
        // Only the pixels of one chunk have an order to keep.
        pixels.sort_by_key(|pixel| pixel.pos.chunk().region());
        let mut hearers = Vec::new();
        for group in pixels.chunk_by(|a, b| a.pos.chunk().region() == b.pos.chunk().region()) {
            let (region, index) =
                (group[0].pos.chunk().region(), |pixel: &PixelUpdate| pixel.pos.chunk().index());
            for id in self.audience.of(region, group.iter().map(index).collect::<ChunkMask>()) {
                let Some(viewer) = self.viewers.get_mut(id) else { continue };
                let live = viewer.holdings().live(region);
                for pixel in group.iter().filter(|pixel| live.contains(index(pixel))) {
                    hearers.extend(viewer.gather(*pixel).then_some(id));
                }
            }
            for pixel in group {
                self.stamps.note(pixel.pos.chunk());
                if let Some(author) = self.viewers.get_mut(ViewerId(pixel.player))
                    && !author.holdings().live(region).contains(index(pixel))
                {
                    author.note_edit_out_of_sight(&self.log);
                    hearers.extend(author.gather(*pixel).then_some(author.id()));
                }
            }
        }
        self.tell(hearers, None);
    }

    /// Queues this announcement for each, or else the pixels that each has gathered.
    fn tell(&mut self, hearers: Vec<ViewerId>, announcement: Option<Announcement>) {
        let number = self.log.skip();
        for id in hearers {
            let Some(viewer) = self.viewers.get_mut(id) else { continue };
            viewer.tell(number, announcement.clone(), &self.config);
            match viewer.is_too_stale(&self.config) {
                true => self.close_viewer(id, CloseReason::TooStale),
                false => self.viewers.wake(id),
            }
        }
    }

    /// Those that have not got as far as what the log must drop are given stale marks instead.
    fn append(&mut self, announcement: Announcement) {
        self.log.push(announcement);
        self.viewers.wake_all();
        let Some(start) = self.log.new_start(self.config.max_log_bytes) else { return };
        self.viewers.wake_where(|viewer| {
            viewer.skip_to(start, &self.log);
            true
        });
        let config = self.config.clone();
        self.close_viewers(CloseReason::TooStale, |viewer| viewer.is_too_stale(&config));
        self.forget_announcements();
    }

    pub(super) fn forget_announcements(&mut self) {
        let slowest = self.viewers.iter().map(|viewer| viewer.place(&self.log)).min();
        self.log.forget_before(slowest.unwrap_or(u64::MAX));
    }
}
