//! Where a world leaves things for a connection or a handle, and wakes it.

use std::sync::Arc;
use std::task::{Poll, Waker};

use parking_lot::Mutex;

use super::error::Closed;
use super::lock;
use crate::codec::Message;

/// A value whose changes can be waited for.
#[derive(Default)]
pub(super) struct Watched<T>(Mutex<(T, Wakers)>);

/// There is nearly always one at most.
#[derive(Default)]
struct Wakers {
    first: Option<Waker>,
    others: Vec<Waker>,
}

impl Wakers {
    fn add(&mut self, waker: &Waker) {
        match &self.first {
            None => self.first = Some(waker.clone()),
            Some(first)
                if self.others.iter().chain([first]).any(|other| other.will_wake(waker)) => {}
            Some(_) => self.others.push(waker.clone()),
        }
    }
}

impl<T> Watched<T> {
    pub(super) fn update<U>(&self, change: impl FnOnce(&mut T) -> U) -> U {
        let mut guard = self.0.lock();
        let (result, first) = (change(&mut guard.0), guard.1.first.take());
        let others = std::mem::take(&mut guard.1.others);
        drop(guard);
        first.into_iter().chain(others).for_each(lock::wake);
        result
    }

    /// Waits until `take` finds something.
    pub(super) async fn wait<U>(&self, mut take: impl FnMut(&mut T) -> Option<U>) -> U {
        std::future::poll_fn(|context| {
            let (contents, wakers) = &mut *self.0.lock();
            let found = take(contents);
            if found.is_none() {
                wakers.add(context.waker());
            }
            found.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}

pub(super) type Mailbox = Watched<Mail>;

#[derive(Default)]
pub(super) struct Mail {
    /// The viewer's window bounds this.
    pub(super) messages: Vec<Message>,
    /// Input waits: for the world to open, or after `Busy`.
    pub(super) paused: bool,
    /// Input also waits for this many tasks.
    pub(super) tasks: usize,
    pub(super) closed: Option<Closed>,
    /// What the socket has taken, and the world has not heard of. While the viewer's window has
    /// room that can wait, which spares each write a turn at the world's lock.
    sent: usize,
    is_window_full: bool,
}

impl Mailbox {
    /// The first reason given is the one that stays.
    pub(super) fn close(&self, reason: Closed) {
        self.update(|contents| _ = contents.closed.get_or_insert(reason));
    }

    pub(super) fn send(&self, messages: impl IntoIterator<Item = Message>) {
        self.update(|contents| contents.messages.extend(messages));
    }

    /// Sends a message that counts against the window, and [takes](Self::take_sent) the count.
    #[inline]
    pub(super) fn deliver(&self, message: Message, is_window_full: bool) -> usize {
        self.update(|contents| {
            contents.messages.push(message);
            contents.is_window_full = is_window_full;
            std::mem::take(&mut contents.sent)
        })
    }

    /// Counts what the socket has taken, and returns whether the world must hear of it now.
    pub(super) fn add_sent(&self, bytes: usize) -> bool {
        let contents = &mut self.0.lock().0;
        contents.sent += bytes;
        contents.is_window_full
    }

    pub(super) fn take_sent(&self) -> usize {
        std::mem::take(&mut self.0.lock().0.sent)
    }
}

/// The sending half of one answer. If it is dropped, the answer is `None`.
pub(super) struct Reply<T>(Arc<Watched<Option<Option<T>>>>);

pub(super) fn reply<T>() -> (Reply<T>, impl Future<Output = Option<T>>) {
    let shared = Arc::new(Watched::default());
    (Reply(Arc::clone(&shared)), async move { shared.wait(Option::take).await })
}

impl<T> Reply<T> {
    pub(super) fn send(self, value: T) {
        self.0.update(|answer| *answer = Some(Some(value)));
    }
}

impl<T> Drop for Reply<T> {
    fn drop(&mut self) {
        self.0.update(|answer| _ = answer.get_or_insert(None));
    }
}
