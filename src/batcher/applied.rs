//! The stream of the edits that really changed the world.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use crate::canvas::{Chunk, Edit, Rgb};
use crate::geometry::{ChunkPos, PixelPos};
use crate::hook::ViewerId;
use crate::store::origin::{Millis, millis};

/// An edit that changed the world. They are [reported](super::BatcherConfig::report_edits) in the
/// order in which they were applied, which is before they are durable.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AppliedEdit {
    /// The id under which it was made. That viewer may have left by now.
    pub viewer: ViewerId,
    /// The author's lasting name, if the host [gave one](super::Batcher::handle_edit_by).
    pub author: Option<Arc<str>>,
    /// When, by the host's [clock](super::Batcher::set_clock). Times never go backwards.
    pub time: SystemTime,
    /// What it did.
    pub change: Change,
}

/// A new value, with the one that it replaced.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change {
    /// One pixel.
    #[non_exhaustive]
    Pixel {
        /// Which.
        pos: PixelPos,
        /// Its new colour.
        color: Rgb,
        /// Its old colour.
        before: Rgb,
    },
    /// A paste or an erase.
    #[non_exhaustive]
    Chunk {
        /// The chunk as it is now.
        after: Box<Chunk>,
        /// The chunk as it was.
        before: Box<Chunk>,
    },
    /// A chunk's protection, which was the opposite before.
    #[non_exhaustive]
    Protection {
        /// Which.
        pos: ChunkPos,
        /// Whether it is protected now.
        protected: bool,
    },
}

impl Change {
    /// What `edit` does to a chunk that is `before`.
    pub(super) fn of(edit: Edit<'_>, before: Chunk) -> Self {
        let pixels = match edit {
            Edit::SetPixel(pos, color) => {
                return Self::Pixel { pos, color, before: before.pixel(pos.index()) };
            }
            Edit::Protect(pos, protected) => return Self::Protection { pos, protected },
            Edit::Paste(_, pixels) => *pixels,
            Edit::Erase(_, color) => color.fill(),
        };
        let mut after = Box::new(before.clone());
        *after.pixels_mut() = pixels;
        Self::Chunk { after, before: Box::new(before) }
    }

    /// Each pixel that it changed, with the new colour and then the old.
    pub fn pixels(&self) -> impl Iterator<Item = (PixelPos, Rgb, Rgb)> {
        let (one, chunks) = match self {
            &Self::Pixel { pos, color, before } => (Some((pos, color, before)), None),
            Self::Chunk { after, before } => (None, Some((after, before))),
            Self::Protection { .. } => (None, None),
        };
        let many = chunks.into_iter().flat_map(|(after, before)| {
            (0..=u8::MAX)
                .map(|index| (after.pos().pixel(index), after.pixel(index), before.pixel(index)))
        });
        one.into_iter().chain(many.filter(|(_, color, before)| color != before))
    }
}

/// Wall time, worked out from the host's latest reading of it.
#[derive(Default)]
pub(super) struct Clock {
    reading: Option<(Instant, Duration)>,
    latest: Duration,
    is_set: bool,
}

impl Clock {
    pub(super) fn set(&mut self, now: Instant, time: SystemTime) {
        self.is_set = true;
        self.reading = Some((now, time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()));
    }

    pub(super) fn stamp(&mut self, now: Instant) -> SystemTime {
        let (at, time) = *self.reading.get_or_insert((now, Duration::ZERO));
        self.latest = self.latest.max(time + now.saturating_duration_since(at));
        SystemTime::UNIX_EPOCH + self.latest
    }

    /// `None` if the host has given no reading.
    #[inline]
    pub(super) fn millis(&mut self, now: Instant) -> Option<Millis> {
        self.is_set.then(|| millis(self.stamp(now)))
    }

    /// Moves on to a millisecond past `time` and every stamp so far, and gives that.
    pub(super) fn step_past(&mut self, time: Millis, now: Instant) -> Millis {
        let next = millis(self.stamp(now)).max(time) + 1;
        self.latest = Duration::from_millis(next as u64);
        next
    }
}
