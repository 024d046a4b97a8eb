//! Taking turns to send, and choosing what a viewer gets next.

use std::time::Instant;

use bytes::Bytes;

use super::viewer::Sources;
use super::{Batcher, CloseReason, Event};
use crate::codec::Message;
use crate::hook::ViewerId;

/// One binary message for one viewer.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Transmit {
    /// Who gets it.
    pub viewer: ViewerId,
    /// The whole message.
    pub bytes: Bytes,
}

impl Batcher {
    /// Builds the next message, for a viewer whose window has room. Send each viewer's messages in
    /// order, and drop none: the window bounds how many a host has to hold.
    pub fn poll_transmit(&mut self, now: Instant) -> Option<Transmit> {
        let (viewer, Message::Binary(bytes) | Message::Text(bytes)) = self.poll_message(now)?;
        Some(Transmit { viewer, bytes })
    }

    /// The same for a session, whose messages may be text.
    pub(crate) fn poll_message(&mut self, now: Instant) -> Option<(ViewerId, Message)> {
        while let Some(viewer) = self.viewers.next_to_send() {
            let id = viewer.id();
            if !viewer.window().has_room() {
                continue;
            }
            let Self { cache, hooks, queued, log, config, .. } = self;
            let message = Sources { cache, hooks, queued, log, cap: config.max_message_bytes }
                .next_message(viewer);
            if viewer.is_too_stale(config) {
                self.close_viewer(id, CloseReason::TooStale);
                continue;
            }
            if config.nearby {
                self.audience.note(viewer);
            }
            if viewer.unblock(config) {
                self.events.push_back(Event::Resume { viewer: id });
            }
            let Some(message) = message else {
                self.viewers.wake_to_load(id);
                continue;
            };
            viewer.window_mut().give(message.bytes().len(), now);
            self.counters.messages += 1;
            self.counters.message_bytes += message.bytes().len() as u64;
            self.plan_sweep(now);
            self.viewers.wake(id);
            return Some((id, message));
        }
        self.trim_cache();
        None
    }

    /// Reports that the viewer's socket has taken `bytes` more of its messages, which makes room
    /// for others. Whole messages, parts and sums all do.
    pub fn handle_sent(&mut self, viewer: ViewerId, bytes: usize, now: Instant) {
        self.viewers.wake_after(viewer, |viewer| viewer.window_mut().take(bytes, now));
    }
}
