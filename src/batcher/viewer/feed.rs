//! Where a viewer's announcements come from.

use std::collections::VecDeque;

use crate::batcher::announcements::{Announcement, AnnouncementLog};
use crate::codec::PixelUpdate;

/// Past this, a viewer that lags gets whole chunks again in place of its own announcements.
const MAX_OWN_BYTES: usize = 128 << 10;

pub(super) enum Feed {
    /// It hears everything. This is the number of the next announcement in the world's log.
    Shared(u64),
    /// It hears what is near it.
    Own(OwnFeed),
}

#[derive(Default)]
pub(super) struct OwnFeed {
    /// Each with the number that it would have had in the log.
    queue: VecDeque<(u64, Announcement)>,
    bytes: usize,
    /// The pixels for the announcement that is being made.
    gathered: Vec<PixelUpdate>,
    /// The announcements before this number may be older than an edit that it was not told of.
    gap: u64,
}

impl Feed {
    /// All announcements numbered below this have been sent, or made up for.
    #[inline]
    pub(super) fn place(&self, log: &AnnouncementLog) -> u64 {
        match self {
            Self::Shared(place) => *place,
            Self::Own(own) => own.queue.front().map_or(log.end(), |&(number, _)| number),
        }
    }

    /// Notes that the announcements before number `end` may be older than edits that it misses.
    pub(super) fn note_gap(&mut self, end: u64) {
        if let Self::Own(own) = self {
            own.gap = end.max(own.gap);
        }
    }

    /// Whether replaying what is left of it over a chunk as it is now ends at that chunk.
    #[inline]
    pub(super) fn is_unbroken(&self) -> bool {
        let Self::Own(own) = self else { return true };
        own.queue.front().is_none_or(|&(number, _)| number >= own.gap)
    }
}

impl OwnFeed {
    /// Returns whether it is the first for this announcement.
    #[inline]
    pub(super) fn gather(&mut self, pixel: PixelUpdate) -> bool {
        self.gathered.push(pixel);
        self.gathered.len() == 1
    }

    /// The announcement of what has been gathered.
    #[inline]
    pub(super) fn take_gathered(&mut self) -> Announcement {
        let announcement = Announcement::of_pixels(&self.gathered);
        self.gathered.clear();
        self.gathered.shrink_to(64);
        announcement
    }

    #[inline]
    pub(super) fn push(&mut self, number: u64, announcement: Announcement) {
        self.bytes += announcement.bytes();
        self.queue.push_back((number, announcement));
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Option<Announcement> {
        let (_, announcement) = self.queue.pop_front()?;
        self.bytes -= announcement.bytes();
        if self.queue.is_empty() {
            self.queue.shrink_to(4);
        }
        Some(announcement)
    }

    /// The oldest announcement, while they take more than `limit`.
    #[inline]
    pub(super) fn pop_excess(&mut self, limit: usize) -> Option<Announcement> {
        if self.bytes > limit.min(MAX_OWN_BYTES) { self.pop() } else { None }
    }
}
