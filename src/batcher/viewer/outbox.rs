//! A viewer's messages that were built ahead of its window.

use std::collections::VecDeque;

use bytes::Bytes;

use crate::codec::Message;

/// Each message follows the announcements that were made before it was put here.
#[derive(Default)]
pub(in crate::batcher) struct Outbox {
    letters: VecDeque<Letter>,
    bytes: usize,
    posted_bytes: usize,
}

struct Letter {
    after: u64,
    message: Message,
    /// It comes from the session, and not from the Batcher.
    is_posted: bool,
}

impl Letter {
    fn cost(&self) -> usize {
        self.message.bytes().len() + 64
    }
}

impl Outbox {
    /// The memory of the Batcher's own messages.
    pub(in crate::batcher) fn bytes(&self) -> usize {
        self.bytes
    }

    /// The memory of the session's.
    pub(in crate::batcher) fn posted_bytes(&self) -> usize {
        self.posted_bytes
    }

    pub(in crate::batcher) fn is_empty(&self) -> bool {
        self.letters.is_empty()
    }

    pub(in crate::batcher) fn push(&mut self, after: u64, message: Bytes) {
        let letter = Letter { after, message: Message::Binary(message), is_posted: false };
        self.bytes += letter.cost();
        self.letters.push_back(letter);
    }

    pub(in crate::batcher) fn post(&mut self, after: u64, message: Message) {
        let letter = Letter { after, message, is_posted: true };
        self.posted_bytes += letter.cost();
        self.letters.push_back(letter);
    }

    /// Posts a message ahead of all others.
    pub(in crate::batcher) fn post_first(&mut self, message: Message) {
        self.post(0, message);
        self.letters.rotate_right(1);
    }

    /// The next message, once `announced` announcements have gone before it.
    pub(in crate::batcher) fn pop(&mut self, announced: u64) -> Option<Message> {
        let letter = self.letters.pop_front_if(|letter| letter.after <= announced)?;
        *if letter.is_posted { &mut self.posted_bytes } else { &mut self.bytes } -= letter.cost();
        if self.is_empty() {
            self.letters.shrink_to(16);
        }
        Some(letter.message)
    }

    pub(in crate::batcher) fn into_posted(self) -> Vec<Message> {
        let posted = self.letters.into_iter().filter(|letter| letter.is_posted);
        posted.map(|letter| letter.message).collect()
    }
}
