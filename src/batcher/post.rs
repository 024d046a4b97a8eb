//! A session's messages, which share each viewer's outbox and window with the Batcher's.

use std::time::{Duration, Instant};

use super::{Batcher, CloseReason};
use crate::codec::Message;
use crate::hook::ViewerId;

/// A viewer with more chat and departures waiting than this is not reading.
const MAX_POSTED_BYTES: usize = 256 << 10;

impl Batcher {
    /// Queues a message behind all that has been announced or pushed to the viewer.
    #[inline]
    pub(crate) fn post(&mut self, id: ViewerId, message: Message) {
        self.post_quietly(id, message);
        self.viewers.wake(id);
    }

    /// The same, but it waits until the viewer is [woken](Self::wake) or has something else to get.
    #[inline]
    pub(crate) fn post_quietly(&mut self, id: ViewerId, message: Message) {
        let Some(viewer) = self.viewers.get_mut(id) else { return };
        if viewer.outbox().posted_bytes() > MAX_POSTED_BYTES {
            return self.close_viewer(id, CloseReason::TooStale);
        }
        viewer.outbox_mut().post(self.log.end(), message);
    }

    pub(crate) fn wake(&mut self, id: ViewerId) {
        self.viewers.wake(id);
    }

    /// Whether it is about to be sent something, with which more could go in the same write.
    #[inline]
    pub(crate) fn has_turn(&self, id: ViewerId) -> bool {
        self.viewers.has_turn(id)
    }

    /// Queues a message ahead of everything.
    pub(crate) fn post_first(&mut self, id: ViewerId, message: Message) {
        if let Some(viewer) = self.viewers.get_mut(id) {
            viewer.outbox_mut().post_first(message);
            self.viewers.wake(id);
        }
    }

    /// Removes a viewer, and returns what was posted to it and has not been sent.
    pub(crate) fn dismiss_viewer(&mut self, id: ViewerId) -> Vec<Message> {
        let outbox = self.viewers.get_mut(id).map(|viewer| std::mem::take(viewer.outbox_mut()));
        self.remove_viewer(id);
        outbox.unwrap_or_default().into_posted()
    }

    /// Whether a message that is posted now would go out with no wait for the socket.
    pub(crate) fn keeps_up(&self, id: ViewerId) -> bool {
        self.viewers
            .get(id)
            .is_some_and(|viewer| viewer.window().has_room() && viewer.outbox().is_empty())
    }

    #[inline]
    pub(crate) fn has_room(&self, id: ViewerId) -> bool {
        self.viewers.get(id).is_some_and(|viewer| viewer.window().has_room())
    }

    /// Whether a timeout at `now` would close the viewers that have stalled.
    pub(crate) fn looks_for_stalls(&self, now: Instant) -> bool {
        self.sweep_at.is_some_and(|at| at <= now)
    }

    /// Asks for a tick, which pixels share.
    #[inline]
    pub(crate) fn plan_tick(&mut self, now: Instant) {
        self.tick.plan(now, self.config.tick);
    }

    /// If a timeout at `now` would be a tick, how late.
    pub(crate) fn tick_lateness(&self, now: Instant) -> Option<Duration> {
        now.checked_duration_since(self.tick.deadline()?)
    }

    pub(crate) fn tick(&self) -> Duration {
        self.config.tick
    }

    pub(crate) fn max_message_bytes(&self) -> usize {
        self.config.max_message_bytes
    }
}
