//! Taking turns.

use std::collections::VecDeque;
use std::hash::Hash;

use foldhash::HashSet;

/// A queue in which nothing waits twice.
pub(crate) struct Turns<T> {
    order: VecDeque<T>,
    waiting: HashSet<T>,
}

impl<T> Default for Turns<T> {
    fn default() -> Self {
        Self { order: VecDeque::new(), waiting: HashSet::default() }
    }
}

impl<T: Copy + Eq + Hash> Turns<T> {
    #[inline]
    pub(crate) fn push(&mut self, item: T) {
        if self.waiting.insert(item) {
            self.order.push_back(item);
        }
    }

    #[inline]
    pub(crate) fn pop(&mut self) -> Option<T> {
        let item = self.order.pop_front()?;
        self.waiting.remove(&item);
        Some(item)
    }

    pub(crate) fn len(&self) -> usize {
        self.order.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.order.is_empty()
    }

    #[inline]
    pub(crate) fn contains(&self, item: T) -> bool {
        self.waiting.contains(&item)
    }

    pub(crate) fn remove(&mut self, item: T) {
        if self.contains(item) {
            self.retain(|&other| other != item);
        }
    }

    /// Asks about each once, in their order.
    pub(crate) fn retain(&mut self, mut keep: impl FnMut(&T) -> bool) {
        self.order.retain(|item| keep(item) || !self.waiting.remove(item));
    }
}
