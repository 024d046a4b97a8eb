//! Where a world leaves things for one connection, and wakes it.

use std::task::{Poll, Waker};

use parking_lot::Mutex;

use super::Closed;
use crate::codec::Message;

#[derive(Default)]
pub(super) struct Mailbox(Mutex<(Contents, Vec<Waker>)>);

#[derive(Default)]
pub(super) struct Contents {
    /// The viewer's window bounds this.
    pub(super) messages: Vec<Message>,
    /// Input waits: for the world to open, or after `Busy`.
    pub(super) paused: bool,
    pub(super) closed: Option<Closed>,
}

impl Mailbox {
    pub(super) fn update(&self, change: impl FnOnce(&mut Contents)) {
        let (contents, wakers) = &mut *self.0.lock();
        change(contents);
        wakers.drain(..).for_each(Waker::wake);
    }

    /// The first reason given is the one that stays.
    pub(super) fn close(&self, reason: Closed) {
        self.update(|contents| _ = contents.closed.get_or_insert(reason));
    }

    /// Waits until `take` finds something.
    pub(super) async fn wait<T>(&self, mut take: impl FnMut(&mut Contents) -> Option<T>) -> T {
        std::future::poll_fn(|context| {
            let (contents, wakers) = &mut *self.0.lock();
            let found = take(contents);
            if found.is_none() && !wakers.iter().any(|waker| waker.will_wake(context.waker())) {
                wakers.push(context.waker().clone());
            }
            found.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}
