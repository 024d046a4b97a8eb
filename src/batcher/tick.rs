//! The beat on which pixels and cursors go out together, and the pixels that wait for it.

use std::time::{Duration, Instant};

use crate::codec::PixelUpdate;
use crate::geometry::ChunkPos;

#[derive(Default)]
pub(super) struct Tick {
    at: Option<Instant>,
    last: Option<Instant>,
    pixels: Vec<PixelUpdate>,
    /// The chunks of the first `indexed` pixels. It is filled in only when somebody asks.
    pixel_chunks: foldhash::HashSet<ChunkPos>,
    indexed: usize,
}

impl Tick {
    pub(super) fn deadline(&self) -> Option<Instant> {
        self.at
    }

    /// Whether a tick is due, which it then no longer is.
    pub(super) fn strike(&mut self, now: Instant) -> bool {
        let due = self.at.take_if(|at| *at <= now);
        self.last = due.or(self.last);
        due.is_some()
    }

    /// Asks for a tick for something that is in no hurry.
    #[inline]
    pub(super) fn plan(&mut self, now: Instant, interval: Duration) {
        let on_beat =
            || self.last.map(|last| last + interval).filter(|&next| now < next + interval);
        self.at = self.at.or_else(on_beat).or_else(|| Some(now + interval));
    }

    /// A pixel goes out at once if the last tick is long enough ago. Returns how many wait.
    #[inline]
    pub(super) fn add_pixel(
        &mut self,
        pixel: PixelUpdate,
        now: Instant,
        interval: Duration,
    ) -> usize {
        if self.pixels.is_empty() {
            let soonest = self.last.map_or(now, |last| now.max(last + interval));
            self.at = Some(self.at.map_or(soonest, |at| at.min(soonest)));
        }
        self.pixels.push(pixel);
        self.pixels.len()
    }

    pub(super) fn has_pixel_in(&mut self, chunk: ChunkPos) -> bool {
        self.pixel_chunks.extend(self.pixels[self.indexed..].iter().map(|pixel| pixel.pos.chunk()));
        self.indexed = self.pixels.len();
        self.pixel_chunks.contains(&chunk)
    }

    pub(super) fn take_pixels(&mut self) -> Vec<PixelUpdate> {
        (self.pixel_chunks, self.indexed) = Default::default();
        std::mem::take(&mut self.pixels)
    }
}
