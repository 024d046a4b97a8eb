//! All of a world's viewers, and whose turn it is.

use super::Map;
use super::viewer::Viewer;
use crate::hook::ViewerId;
use crate::turns::Turns;

#[derive(Default)]
pub(super) struct Viewers {
    /// Their order depends on the calls alone, unlike a map's.
    all: Vec<Viewer>,
    index: Map<ViewerId, u32>,
    waiting: WaitingViewers,
    /// Waking everybody is put off until the next poll, so that an edit's cost does not grow with
    /// the number of viewers.
    wake_all: bool,
}

#[derive(Default)]
struct WaitingViewers {
    to_send: Turns<ViewerId>,
    to_load: Turns<ViewerId>,
}

impl WaitingViewers {
    #[inline]
    fn enlist(&mut self, viewer: &Viewer) {
        if viewer.window().has_room() {
            self.to_send.push(viewer.id());
        }
        self.enlist_to_load(viewer);
    }

    #[inline]
    fn enlist_to_load(&mut self, viewer: &Viewer) {
        if viewer.window().has_room() && viewer.needs_load() {
            self.to_load.push(viewer.id());
        }
    }
}

impl Viewers {
    /// Does nothing if there is one of that id.
    pub(super) fn add(&mut self, viewer: Viewer) {
        self.index.entry(viewer.id()).or_insert_with(|| {
            self.all.push(viewer);
            self.all.len() as u32 - 1
        });
    }

    pub(super) fn remove(&mut self, id: ViewerId) {
        let Some(number) = self.index.remove(&id) else { return };
        self.all.swap_remove(number as usize);
        if let Some(moved) = self.all.get(number as usize) {
            self.index.insert(moved.id(), number);
        }
        self.waiting.to_send.remove(id);
        self.waiting.to_load.remove(id);
        if self.all.capacity() > 4 * self.all.len() {
            self.all.shrink_to_fit();
            self.index.shrink_to_fit();
        }
    }

    #[inline]
    pub(super) fn get(&self, id: ViewerId) -> Option<&Viewer> {
        Some(&self.all[*self.index.get(&id)? as usize])
    }

    #[inline]
    pub(super) fn get_mut(&mut self, id: ViewerId) -> Option<&mut Viewer> {
        Some(&mut self.all[*self.index.get(&id)? as usize])
    }

    pub(super) fn len(&self) -> usize {
        self.all.len()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Viewer> {
        self.all.iter()
    }

    /// Whether it is in line to send.
    pub(super) fn has_turn(&self, id: ViewerId) -> bool {
        self.waiting.to_send.contains(id)
    }

    /// Gives a viewer its turns, if its window has room.
    #[inline]
    pub(super) fn wake(&mut self, id: ViewerId) {
        self.wake_after(id, |_| {});
    }

    /// Changes a viewer, if there is one of that id, and wakes it.
    #[inline]
    pub(super) fn wake_after(&mut self, id: ViewerId, change: impl FnOnce(&mut Viewer)) {
        if let Some(&number) = self.index.get(&id) {
            let viewer = &mut self.all[number as usize];
            change(viewer);
            self.waiting.enlist(viewer);
        }
    }

    /// Visits all viewers, and wakes those for which `visit` returns true.
    pub(super) fn wake_where(&mut self, mut visit: impl FnMut(&mut Viewer) -> bool) {
        for viewer in &mut self.all {
            if visit(viewer) {
                self.waiting.enlist(viewer);
            }
        }
    }

    pub(super) fn wake_all(&mut self) {
        self.wake_all = true;
    }

    /// Gives a viewer a turn to load, if it needs one.
    pub(super) fn wake_to_load(&mut self, id: ViewerId) {
        if let Some(&number) = self.index.get(&id) {
            self.waiting.enlist_to_load(&self.all[number as usize]);
        }
    }

    pub(super) fn has_turns(&self) -> bool {
        !self.waiting.to_send.is_empty()
    }

    #[inline]
    pub(super) fn next_to_send(&mut self) -> Option<&mut Viewer> {
        if std::mem::take(&mut self.wake_all) {
            self.wake_where(|_| true);
        }
        let id = self.waiting.to_send.pop()?;
        Some(self.get_mut(id).expect("a viewer's turns go with it"))
    }

    #[inline]
    pub(super) fn next_to_load(&mut self) -> Option<&mut Viewer> {
        let id = self.waiting.to_load.pop()?;
        Some(self.get_mut(id).expect("a viewer's turns go with it"))
    }
}
