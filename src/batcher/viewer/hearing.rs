//! A viewer's announcements, and making up for those that it misses.

use bytes::Bytes;

use super::feed::Feed;
use super::{Focus, Viewer};
use crate::batcher::BatcherConfig;
use crate::batcher::announcements::{Announcement, AnnouncementLog, Subject, pixels_message};
use crate::batcher::hooks::ChunkHooks;
use crate::batcher::stamps::Stamps;
use crate::codec::PixelUpdate;
use crate::geometry::{ChunkPos, RegionRect};

/// With this many stale regions, a viewer is not made up for those of which it holds nothing.
const MAX_UNHELD_STALE_REGIONS: usize = 1024;

impl Viewer {
    /// The number of its next announcement.
    pub(in crate::batcher) fn place(&self, log: &AnnouncementLog) -> u64 {
        self.feed.place(log)
    }

    /// Takes its next announcement, and returns what to send of it. At the end this returns `None`,
    /// and for one that is hooked entirely, `Some(None)`.
    #[inline]
    pub(super) fn hear(
        &mut self,
        log: &AnnouncementLog,
        hooks: &ChunkHooks,
    ) -> Option<Option<Bytes>> {
        match &mut self.feed {
            Feed::Shared(place) => {
                let announcement = log.get(*place)?;
                *place += 1;
                Some(self.forward(announcement, hooks))
            }
            Feed::Own(own) => own.pop().map(|announcement| self.forward(&announcement, hooks)),
        }
    }

    /// The part of an announcement that no hook covers. The rest becomes stale marks, so that the
    /// hooks run on the chunks as they are by then.
    fn forward(&mut self, announcement: &Announcement, hooks: &ChunkHooks) -> Option<Bytes> {
        let id = self.id;
        let covered = |pos| hooks.covers(id, pos);
        match announcement.subject() {
            _ if hooks.is_empty() => {}
            Subject::Chunk(pos) if covered(pos.region()) => {
                self.miss_chunk(*pos);
                return None;
            }
            // A change of rule must send it again.
            Subject::Chunk(_) => {
                announcement.whole_chunk().into_iter().for_each(|pos| self.note_sent(pos));
            }
            Subject::Pixels(regions) => {
                if regions.get_or_init(|| announcement.list_regions()).iter().copied().any(covered)
                {
                    let (hidden, open): (Vec<_>, Vec<_>) = announcement
                        .pixels()
                        .partition(|pixel| covered(pixel.pos.chunk().region()));
                    hidden.into_iter().for_each(|pixel| self.miss_pixel(pixel));
                    return (!open.is_empty()).then(|| pixels_message(&open));
                }
            }
        }
        Some(announcement.message())
    }

    /// Passes over the log's announcements before `end`, and makes up for them.
    pub(in crate::batcher) fn skip_to(&mut self, end: u64, log: &AnnouncementLog) {
        if let Feed::Shared(place) = &mut self.feed {
            let missed = std::mem::replace(place, end.max(*place))..end;
            missed.filter_map(|number| log.get(number)).for_each(|missed| self.miss(missed));
        }
    }

    /// Adds a pixel to the announcement that is being made for it alone. Returns whether that is
    /// the first, in which case [`Self::tell`] must follow.
    #[inline]
    pub(in crate::batcher) fn gather(&mut self, pixel: PixelUpdate) -> bool {
        let Feed::Own(own) = &mut self.feed else { return false };
        own.gather(pixel)
    }

    /// Queues an announcement for it alone: this one, or else that of the gathered pixels.
    #[inline]
    pub(in crate::batcher) fn tell(
        &mut self,
        number: u64,
        given: Option<Announcement>,
        config: &BatcherConfig,
    ) {
        let Feed::Own(own) = &mut self.feed else { return };
        let announcement = given.unwrap_or_else(|| own.take_gathered());
        own.push(number, announcement);
        while let Feed::Own(own) = &mut self.feed
            && let Some(missed) = own.pop_excess(config.max_log_bytes)
        {
            self.miss(&missed);
        }
    }

    /// Moves one of its live areas, and has what has changed there sent again.
    pub(in crate::batcher) fn focus(
        &mut self,
        focus: Focus,
        on: impl Iterator<Item = RegionRect> + Clone,
        stamps: (&mut Stamps, usize),
        log: &AnnouncementLog,
    ) {
        self.holdings.focus(focus, on, stamps, |pos, mask| {
            self.stale.excuse(pos, mask);
            self.feed.note_gap(log.end());
        });
    }

    /// Notes that its next announcement has an edit of its own in a chunk that is not live.
    pub(in crate::batcher) fn note_edit_out_of_sight(&mut self, log: &AnnouncementLog) {
        self.feed.note_gap(log.end() + 1);
    }

    /// Takes stale marks in place of an announcement that it will not get.
    fn miss(&mut self, announcement: &Announcement) {
        match announcement.subject() {
            Subject::Chunk(pos) => self.miss_chunk(*pos),
            Subject::Pixels(_) => announcement.pixels().for_each(|pixel| self.miss_pixel(pixel)),
        }
    }

    fn miss_chunk(&mut self, pos: ChunkPos) {
        if self.stale.line().len() < MAX_UNHELD_STALE_REGIONS
            || self.holdings.holds_any(pos.region())
        {
            self.stale.miss(pos);
        }
    }

    fn miss_pixel(&mut self, pixel: PixelUpdate) {
        match pixel.player == self.id.0 {
            true => self.stale.miss_own(pixel.pos),
            false => self.miss_chunk(pixel.pos.chunk()),
        }
    }

    #[inline]
    pub(in crate::batcher) fn is_too_stale(&self, config: &BatcherConfig) -> bool {
        self.stale.is_over(config.max_stale_chunks)
    }
}
