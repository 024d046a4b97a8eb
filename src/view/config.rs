use std::time::Duration;

/// Settings of a [`ViewLoader`](super::ViewLoader).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ViewConfig {
    pub(super) batching: bool,
    pub(super) max_in_flight: usize,
    pub(super) max_memory_bytes: usize,
    pub(super) region_rate: Option<(usize, Duration)>,
}

impl Default for ViewConfig {
    fn default() -> Self {
        Self { batching: true, max_in_flight: 4096, max_memory_bytes: 128 << 20, region_rate: None }
    }
}

impl ViewConfig {
    /// Whether to use batch and tile requests. The default is to do so. Turn it off for a server
    /// without the extension, which disconnects on either: each chunk then costs a message.
    #[must_use]
    pub fn batching(mut self, batching: bool) -> Self {
        self.batching = batching;
        self
    }

    /// The most chunks and tiles, together, that may be awaited: at least 1. The default is 4,096. A new view
    /// waits behind at most this many answers for the old one.
    #[must_use]
    pub fn max_in_flight(mut self, count: usize) -> Self {
        self.max_in_flight = count.max(1);
        self
    }

    /// The most memory for held chunks and tiles, each of which counts as 1 KiB with its
    /// bookkeeping. The default is 128 MiB. At the limit, those farthest from the view are
    /// forgotten; a view that alone would pass it is refused.
    #[must_use]
    pub fn max_memory_bytes(mut self, bytes: usize) -> Self {
        self.max_memory_bytes = bytes;
        self
    }

    /// Asks about at most `regions` distinct regions (at least 1), by chunk or by tile, in any `period`. The
    /// default is no limit. With one, chunks are asked for a region at a time, so that a region
    /// counts once.
    ///
    /// The Node server disconnects a user who makes it load more than 350 regions in 5 s.
    #[must_use]
    pub fn region_rate(mut self, regions: usize, period: Duration) -> Self {
        self.region_rate = Some((regions.max(1), period));
        self
    }
}
