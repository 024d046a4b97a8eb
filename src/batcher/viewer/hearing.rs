//! A viewer's announcements, and making up for those that it misses.

use bytes::Bytes;

use super::feed::Feed;
use super::{Focus, Viewer};
use crate::batcher::BatcherConfig;
use crate::batcher::announcements::{Announcement, AnnouncementLog};
use crate::batcher::hooks::Hooks;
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
    pub(super) fn hear(&mut self, log: &AnnouncementLog, hooks: &Hooks) -> Option<Option<Bytes>> {
        match &mut self.feed {
            Feed::Shared(place) => {
                let announcement = log.get(*place)?;
                *place += 1;
                Some(announcement.forward(self, hooks))
            }
            Feed::Own(own) => Some(own.pop()?.forward(self, hooks)),
        }
    }

    /// Passes over the log's announcements before `end`, and makes up for them.
    pub(in crate::batcher) fn skip_to(&mut self, end: u64, log: &AnnouncementLog) {
        if let Feed::Shared(place) = &mut self.feed {
            let missed = std::mem::replace(place, end.max(*place))..end;
            missed.filter_map(|number| log.get(number)).for_each(|missed| missed.miss(self));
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
            missed.miss(self);
        }
    }

    /// Moves one of its live areas, and has what has changed there sent again. Returns false if
    /// that is too much to list.
    pub(in crate::batcher) fn focus(
        &mut self,
        focus: Focus,
        on: RegionRect,
        stamps: (&mut Stamps, usize),
        log: &AnnouncementLog,
    ) -> bool {
        self.holdings.focus(focus, on, stamps, |pos, mask| {
            self.stale.excuse(pos, mask);
            self.feed.note_gap(log.end());
        })
    }

    /// Notes that its next announcement has an edit of its own in a chunk that is not live.
    pub(in crate::batcher) fn note_edit_out_of_sight(&mut self, log: &AnnouncementLog) {
        self.feed.note_gap(log.end() + 1);
    }

    /// Makes up for a chunk's announcement, which this viewer will not get.
    pub(in crate::batcher) fn miss_chunk(&mut self, pos: ChunkPos) {
        if self.stale.line().len() < MAX_UNHELD_STALE_REGIONS
            || self.holdings.holds_any(pos.region())
        {
            self.stale.miss(pos);
        }
    }

    /// Makes up for a pixel's announcement, which this viewer will not get.
    pub(in crate::batcher) fn miss_pixel(&mut self, pixel: PixelUpdate) {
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
