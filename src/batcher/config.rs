use std::time::Duration;

use super::CacheBudget;
use crate::codec::MAX_BATCH_MESSAGE_BYTES;

/// Longer settings are cut to this, so that adding one to an `Instant` cannot overflow.
pub(crate) const LONGEST: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

/// At 12 bytes each, most of what a viewer may cost.
pub(super) const MAX_HELD_REGIONS: usize = 3_584;

pub(super) const MAX_REGIONS_PER_JOB: usize = 16;

/// A [`Batcher`](super::Batcher)'s limits and delays. A value that could not work, such as a limit
/// of 0, is moved to the nearest one that does.
#[derive(Clone, Debug)]
pub struct BatcherConfig {
    pub(crate) cache: CacheBudget,
    pub(super) max_message_bytes: usize,
    pub(super) window_bytes: usize,
    pub(super) regions_per_job: usize,
    pub(super) max_wanted_regions: usize,
    pub(super) max_queued_bytes: usize,
    pub(super) max_stale_chunks: usize,
    pub(super) max_log_bytes: usize,
    pub(super) max_queued_edits: usize,
    pub(super) max_unsaved_bytes: usize,
    pub(super) tick: Duration,
    pub(super) save_delay: Duration,
    pub(super) load_retry_timeout: Duration,
    pub(super) stall_timeout: Duration,
    pub(super) report_edits: bool,
    pub(super) nearby: bool,
    pub(super) max_held_regions: usize,
}

impl Default for BatcherConfig {
    fn default() -> Self {
        Self {
            cache: CacheBudget::new(256 << 20),
            max_message_bytes: MAX_BATCH_MESSAGE_BYTES,
            window_bytes: 256 << 10,
            regions_per_job: MAX_REGIONS_PER_JOB,
            max_wanted_regions: 4_096,
            max_queued_bytes: 4 << 20,
            max_stale_chunks: 65_536,
            max_log_bytes: 2 << 20,
            max_queued_edits: 256,
            max_unsaved_bytes: 32 << 20,
            tick: Duration::from_secs(1) / 15,
            save_delay: Duration::from_millis(250),
            load_retry_timeout: Duration::from_secs(30),
            stall_timeout: Duration::from_secs(30),
            report_edits: false,
            nearby: false,
            max_held_regions: MAX_HELD_REGIONS,
        }
    }
}

impl BatcherConfig {
    /// The memory for cached regions and tiles. Worlds whose configs are clones share it.
    /// Default: 256 MiB.
    #[must_use]
    pub fn cache(self, cache: CacheBudget) -> Self {
        Self { cache, ..self }
    }

    /// Whether a viewer hears only of what is near it, so that its traffic does not grow with the
    /// crowd: of its own edits, and of those in its live chunks. A chunk is live if the viewer holds
    /// or awaits it, and it lies within 16 regions of the viewer's
    /// [cursor](super::Batcher::set_cursor) or latest request. When a chunk becomes live again, it is
    /// sent again if it has changed. In a [`Room`](crate::session::Room), the same goes for cursors.
    ///
    /// Default: no, since bots listen to whole worlds.
    #[must_use]
    pub fn nearby(self, nearby: bool) -> Self {
        Self { nearby, ..self }
    }

    /// The regions for which it is listed what a viewer holds, from 1 to the default of 3,584. Past
    /// that it is taken to hold more than it may, so it hears more and is sent more again.
    ///
    /// This lets the crate's own tests reach that limit. It is not part of the API.
    #[doc(hidden)]
    #[must_use]
    pub fn max_held_regions(self, regions: usize) -> Self {
        Self { max_held_regions: regions.clamp(1, MAX_HELD_REGIONS), ..self }
    }

    /// The longest message to a viewer, from 1 KiB to 512 KiB. Messages of tiles also stay within 256 KiB.
    /// Default: 512 KiB.
    #[must_use]
    pub fn max_message_bytes(self, bytes: usize) -> Self {
        Self { max_message_bytes: bytes.clamp(1 << 10, MAX_BATCH_MESSAGE_BYTES), ..self }
    }

    /// A viewer gets another message only while fewer bytes than this wait for its socket. A
    /// stalled viewer holds this much and one message more. Default: 256 KiB.
    #[must_use]
    pub fn window_bytes(self, bytes: usize) -> Self {
        Self { window_bytes: bytes.max(1), ..self }
    }

    /// The regions that one job loads, from 1 to the default of 16. A viewer has two jobs at a time.
    /// On a local disk, 8 shares a screenful between two threads, and so shortens a cold view. Keep
    /// the default where each job costs round trips, as on object storage.
    #[must_use]
    pub fn regions_per_job(self, regions: usize) -> Self {
        Self { regions_per_job: regions.clamp(1, MAX_REGIONS_PER_JOB), ..self }
    }

    /// The regions of which one viewer may await chunks or tiles, at about 120 bytes each. A
    /// viewer that awaits nothing can always place one request. Default: 4,096.
    #[must_use]
    pub fn max_wanted_regions(self, regions: usize) -> Self {
        Self { max_wanted_regions: regions, ..self }
    }

    /// The bytes built for one viewer ahead of its window: pushed chunks, and answers copied
    /// before its own edit. Default: 4 MiB.
    #[must_use]
    pub fn max_queued_bytes(self, bytes: usize) -> Self {
        Self { max_queued_bytes: bytes.max(1), ..self }
    }

    /// A viewer that has missed updates to more chunks than this is closed. Default: 65,536.
    #[must_use]
    pub fn max_stale_chunks(self, chunks: usize) -> Self {
        Self { max_stale_chunks: chunks, ..self }
    }

    /// The announcements kept for viewers that lag. Those further behind get whole chunks again.
    /// With [`nearby`](Self::nearby) each viewer has its own, of 128 KiB at most.
    /// Default: 2 MiB.
    #[must_use]
    pub fn max_log_bytes(self, bytes: usize) -> Self {
        Self { max_log_bytes: bytes, ..self }
    }

    /// The edits by one author that may wait for regions to load. All authors together may have
    /// 16 times as many. Default: 256.
    #[must_use]
    pub fn max_queued_edits(self, edits: usize) -> Self {
        Self { max_queued_edits: edits.max(1), ..self }
    }

    /// The memory of regions with unsaved edits, at which edits wait for a save, or are refused
    /// while saves fail. Worlds that share a cache get twice this between them. Default: 32 MiB.
    #[must_use]
    pub fn max_unsaved_bytes(self, bytes: usize) -> Self {
        Self { max_unsaved_bytes: bytes.max(1), ..self }
    }

    /// The time between announcements of pixels. Default: a fifteenth of a second.
    #[must_use]
    pub fn tick(self, tick: Duration) -> Self {
        Self { tick: tick.min(LONGEST), ..self }
    }

    /// The longest that an edit waits for its save to start. A crash loses the edits of about
    /// this long, plus one save. Default: 250 ms.
    #[must_use]
    pub fn save_delay(self, delay: Duration) -> Self {
        Self { save_delay: delay.min(LONGEST), ..self }
    }

    /// How long a failing load is retried before its viewers are closed. Default: 30 s.
    #[must_use]
    pub fn load_retry_timeout(self, time: Duration) -> Self {
        Self { load_retry_timeout: time, ..self }
    }

    /// A viewer whose socket takes nothing for this long is closed. Default: 30 s.
    #[must_use]
    pub fn stall_timeout(self, timeout: Duration) -> Self {
        Self { stall_timeout: timeout, ..self }
    }

    /// Whether each edit that changes the world makes an [`Event::Applied`](super::Event::Applied).
    /// That costs one more copy of its chunk. Name authors with
    /// [`handle_edit_by`](super::Batcher::handle_edit_by), and give the time with
    /// [`set_clock`](super::Batcher::set_clock). Default: no.
    #[must_use]
    pub fn report_edits(self, report: bool) -> Self {
        Self { report_edits: report, ..self }
    }
}
