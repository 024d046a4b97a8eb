use std::collections::VecDeque;
use std::hash::Hash;

use foldhash::HashSet;

/// A queue in which nothing waits twice.
pub(super) struct Turns<T> {
    order: VecDeque<T>,
    waiting: HashSet<T>,
}

impl<T> Default for Turns<T> {
    fn default() -> Self {
        Self { order: VecDeque::new(), waiting: HashSet::default() }
    }
}

impl<T: Copy + Eq + Hash> Turns<T> {
    pub(super) fn push(&mut self, item: T) {
        if self.waiting.insert(item) {
            self.order.push_back(item);
        }
    }

    pub(super) fn pop(&mut self) -> Option<T> {
        let item = self.order.pop_front()?;
        self.waiting.remove(&item);
        Some(item)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.order.is_empty()
    }

    pub(super) fn retain(&mut self, keep: impl Fn(&T) -> bool) {
        self.order.retain(&keep);
        self.waiting.retain(keep);
    }
}
