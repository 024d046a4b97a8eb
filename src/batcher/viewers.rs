//! All of a world's viewers, and whose turn it is.

use std::collections::VecDeque;

use super::Map;
use super::viewer::Viewer;
use crate::hook::ViewerId;

#[derive(Default)]
pub(super) struct Viewers {
    /// Their order depends on the calls alone, unlike a map's.
    seats: Vec<Seat>,
    index: Map<ViewerId, u32>,
    turns: Turns,
    /// Waking everybody is put off until the next poll, so that an edit's cost does not grow with
    /// the number of viewers.
    wake_all: bool,
}

struct Seat {
    viewer: Viewer,
    waits_to_send: bool,
    waits_to_load: bool,
}

#[derive(Default)]
struct Turns {
    to_send: VecDeque<ViewerId>,
    to_load: VecDeque<ViewerId>,
}

impl Turns {
    #[inline]
    fn enlist(&mut self, seat: &mut Seat) {
        if seat.viewer.window().has_room() && !std::mem::replace(&mut seat.waits_to_send, true) {
            self.to_send.push_back(seat.viewer.id());
        }
        self.enlist_to_load(seat);
    }

    #[inline]
    fn enlist_to_load(&mut self, seat: &mut Seat) {
        let needs_load = seat.viewer.window().has_room() && seat.viewer.needs_load();
        if needs_load && !std::mem::replace(&mut seat.waits_to_load, true) {
            self.to_load.push_back(seat.viewer.id());
        }
    }
}

impl Viewers {
    /// Does nothing if there is one of that id.
    pub(super) fn add(&mut self, viewer: Viewer) {
        self.index.entry(viewer.id()).or_insert_with(|| {
            self.seats.push(Seat { viewer, waits_to_send: false, waits_to_load: false });
            self.seats.len() as u32 - 1
        });
    }

    pub(super) fn remove(&mut self, id: ViewerId) -> Option<Viewer> {
        let number = self.index.remove(&id)?;
        let seat = self.seats.swap_remove(number as usize);
        if let Some(moved) = self.seats.get(number as usize) {
            self.index.insert(moved.viewer.id(), number);
        }
        if seat.waits_to_send || seat.waits_to_load {
            self.turns.to_send.retain(|&other| other != id);
            self.turns.to_load.retain(|&other| other != id);
        }
        if self.seats.capacity() > 4 * self.seats.len() {
            self.seats.shrink_to_fit();
            self.index.shrink_to_fit();
        }
        Some(seat.viewer)
    }

    #[inline]
    pub(super) fn get(&self, id: ViewerId) -> Option<&Viewer> {
        Some(&self.seats[*self.index.get(&id)? as usize].viewer)
    }

    #[inline]
    pub(super) fn get_mut(&mut self, id: ViewerId) -> Option<&mut Viewer> {
        Some(&mut self.seats[*self.index.get(&id)? as usize].viewer)
    }

    pub(super) fn len(&self) -> usize {
        self.seats.len()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Viewer> {
        self.seats.iter().map(|seat| &seat.viewer)
    }

    /// Whether it is in line to send.
    pub(super) fn has_turn(&self, id: ViewerId) -> bool {
        self.index.get(&id).is_some_and(|&number| self.seats[number as usize].waits_to_send)
    }

    /// Gives a viewer its turns, if its window has room.
    #[inline]
    pub(super) fn wake(&mut self, id: ViewerId) {
        if let Some(&number) = self.index.get(&id) {
            self.turns.enlist(&mut self.seats[number as usize]);
        }
    }

    /// Visits all viewers, and wakes those for which `visit` returns true.
    pub(super) fn wake_where(&mut self, mut visit: impl FnMut(&mut Viewer) -> bool) {
        for seat in &mut self.seats {
            if visit(&mut seat.viewer) {
                self.turns.enlist(seat);
            }
        }
    }

    pub(super) fn wake_all(&mut self) {
        self.wake_all = true;
    }

    /// Gives a viewer a turn to load, if it needs one.
    pub(super) fn wake_to_load(&mut self, id: ViewerId) {
        if let Some(&number) = self.index.get(&id) {
            self.turns.enlist_to_load(&mut self.seats[number as usize]);
        }
    }

    pub(super) fn has_turns(&self) -> bool {
        !self.turns.to_send.is_empty()
    }

    #[inline]
    pub(super) fn next_to_send(&mut self) -> Option<&mut Viewer> {
        if std::mem::take(&mut self.wake_all) {
            self.wake_where(|_| true);
        }
        let seat = &mut self.seats[self.index[&self.turns.to_send.pop_front()?] as usize];
        seat.waits_to_send = false;
        Some(&mut seat.viewer)
    }

    #[inline]
    pub(super) fn next_to_load(&mut self) -> Option<&mut Viewer> {
        let seat = &mut self.seats[self.index[&self.turns.to_load.pop_front()?] as usize];
        seat.waits_to_load = false;
        Some(&mut seat.viewer)
    }
}
