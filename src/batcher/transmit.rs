//! Taking turns to send, and choosing what a viewer gets next.

use std::time::Instant;

use bytes::Bytes;

use super::announcements::Log;
use super::replies::Replies;
use super::viewer::Blocked;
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
            let (id, config) = (viewer.id, &self.config);
            if !viewer.window.has_room() {
                continue;
            }
            let cap = config.max_message_bytes;
            let mut replies = Replies {
                viewer,
                cache: &mut self.cache,
                hooks: &mut self.hooks,
                queued: &self.queued,
                cap,
            };
            let message = next_message(&mut replies, &self.log);
            let viewer = replies.viewer;
            if viewer.is_too_stale(config.max_stale_chunks) {
                self.close_viewer(id, CloseReason::TooStale);
                continue;
            }
            let unblocked = viewer.blocked.is_some_and(|blocked| match blocked {
                Blocked::Wants(regions) => viewer.has_room_for(regions, config.max_wanted_regions),
                Blocked::Queue => viewer.queue.bytes() < config.max_queued_bytes,
            });
            if unblocked {
                viewer.blocked = None;
                self.events.push_back(Event::Resume { viewer: id });
            }
            let Some(message) = message else {
                self.viewers.wake_to_load(id);
                continue;
            };
            viewer.window.give(message.bytes().len(), now);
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
        if let Some(state) = self.viewers.get_mut(viewer) {
            state.window.take(bytes, now);
            self.viewers.wake(viewer);
        }
    }
}

/// Queued messages keep their place among the announcements, and nothing that is built now may
/// pass them. Otherwise updates come before answers, but for only a message's worth at a time, so
/// that a busy world cannot starve a slow viewer's requests.
///
/// An answer may thus be newer than announcements that follow it. That is safe: replaying edits in
/// order over a chunk that already has them ends at the same chunk.
fn next_message(replies: &mut Replies<'_>, log: &Log) -> Option<Message> {
    if replies.viewer.update_streak >= replies.cap && replies.viewer.queue.is_empty() {
        replies.viewer.update_streak = 0;
        if let Some(message) = replies.answer().or_else(|| replies.resend()) {
            return Some(Message::Binary(message));
        }
    }
    let update = loop {
        if let Some(message) = replies.viewer.queue.pop(replies.viewer.cursor) {
            return Some(message);
        }
        match log.advance(replies.viewer, replies.hooks) {
            Some(None) => {}
            Some(message) => break message,
            None => break replies.resend(),
        }
    };
    replies.viewer.update_streak =
        update.as_ref().map_or(0, |message| replies.viewer.update_streak + message.len());
    update.or_else(|| replies.answer()).map(Message::Binary)
}
