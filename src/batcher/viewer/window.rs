//! The messages that a viewer has been given and its socket has not taken yet.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// Each message costs the host memory beyond its bytes, so their number is limited too.
const MAX_MESSAGES: usize = 1024;

pub(in crate::batcher) struct Window {
    limit: usize,
    lengths: VecDeque<usize>,
    bytes: usize,
    /// When the socket last took something, or else when it was given the oldest message.
    moved_at: Option<Instant>,
}

impl Window {
    pub(in crate::batcher) fn new(limit: usize) -> Self {
        Self { limit, lengths: VecDeque::new(), bytes: 0, moved_at: None }
    }

    #[inline]
    pub(in crate::batcher) fn has_room(&self) -> bool {
        self.bytes < self.limit && self.lengths.len() < MAX_MESSAGES
    }

    pub(in crate::batcher) fn is_empty(&self) -> bool {
        self.bytes == 0
    }

    pub(in crate::batcher) fn is_stalled(&self, now: Instant, timeout: Duration) -> bool {
        self.moved_at.is_some_and(|at| now.saturating_duration_since(at) >= timeout)
    }

    pub(in crate::batcher) fn give(&mut self, length: usize, now: Instant) {
        self.lengths.push_back(length);
        self.bytes += length;
        self.moved_at.get_or_insert(now);
    }

    /// Notes that the socket took `bytes`, which need not end where a message does.
    pub(in crate::batcher) fn take(&mut self, mut bytes: usize, now: Instant) {
        while bytes > 0
            && let Some(oldest) = self.lengths.front_mut()
        {
            let part = bytes.min(*oldest);
            (*oldest, bytes, self.bytes) = (*oldest - part, bytes - part, self.bytes - part);
            self.lengths.pop_front_if(|left| *left == 0);
            self.moved_at = (self.bytes > 0).then_some(now);
        }
    }
}
