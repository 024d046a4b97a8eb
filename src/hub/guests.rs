//! Those who wait to be let into a world.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::error::Closed;
use super::keeper::Keeper;
use super::mailbox::Mailbox;
use crate::hook::ViewerId;
use crate::session::Session;

/// Gets the keeper of the world that it wants a handle on, or why it cannot have one.
type Holder = Box<dyn FnOnce(Result<&Arc<Keeper>, Closed>) + Send>;

pub(super) enum Guest {
    Player(Session, Arc<Mailbox>),
    Holder(Holder),
}

/// They are outside the world's lock, and are let in at its next change.
#[derive(Default)]
pub(super) struct Guests(Mutex<VecDeque<Guest>>);

impl Guests {
    pub(super) fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    pub(super) fn push(&self, guest: Guest) {
        self.0.lock().push_back(guest);
    }

    pub(super) fn pop(&self) -> Option<Guest> {
        self.0.lock().pop_front()
    }

    pub(super) fn remove(&self, id: ViewerId) {
        self.0
            .lock()
            .retain(|guest| !matches!(guest, Guest::Player(session, _) if session.id() == id));
    }

    pub(super) fn turn_away(&self, reason: &Closed) {
        while let Some(guest) = self.pop() {
            match guest {
                Guest::Player(_, mailbox) => mailbox.close(reason.clone()),
                Guest::Holder(holder) => holder(Err(reason.clone())),
            }
        }
    }
}
