//! Where each viewer looks, for worlds in which it hears only of that.

use super::viewer::Focus;
use super::{Batcher, CloseReason};
use crate::geometry::{ChunkMask, RegionPos, RegionRect};
use crate::hook::ViewerId;

/// Subscriptions are put off until something is announced, or this many wait.
const MAX_OUTDATED: usize = 4096;

impl Batcher {
    /// Says in which region a viewer's cursor is, for a world that is
    /// [`nearby`](super::BatcherConfig::nearby). Until the first call, all that the viewer holds is
    /// live. After it, so is what lies near the cursor or near the viewer's latest request. A
    /// [`Room`](crate::session::Room) does this itself.
    pub fn set_cursor(&mut self, viewer: ViewerId, region: RegionPos) {
        self.focus(viewer, Focus::Cursor, [region.into()].into_iter());
        self.note_holdings(viewer);
    }

    #[inline]
    pub(super) fn focus(
        &mut self,
        id: ViewerId,
        focus: Focus,
        on: impl Iterator<Item = RegionRect> + Clone,
    ) {
        let count = self.viewers.len();
        if self.config.nearby
            && let Some(viewer) = self.viewers.get_mut(id)
        {
            viewer.focus(focus, on, (&mut self.stamps, count), &self.log);
            if viewer.is_too_stale(&self.config) {
                self.close_viewer(id, CloseReason::TooStale);
            }
        }
    }

    /// Follows up on whatever has added to a viewer's holdings, or moved its live areas.
    #[inline]
    pub(super) fn note_holdings(&mut self, id: ViewerId) {
        if self.config.nearby
            && let Some(viewer) = self.viewers.get_mut(id)
        {
            self.audience.note(viewer);
            if self.audience.outdated() > MAX_OUTDATED {
                self.audience.update(&self.viewers);
            }
        }
        self.viewers.wake(id);
    }

    pub(crate) fn is_nearby(&self) -> bool {
        self.config.nearby
    }

    #[inline]
    pub(crate) fn has_new_views(&self) -> bool {
        self.audience.has_changes()
    }

    /// The viewers whose live chunks have changed since the last call.
    pub(crate) fn take_new_views(&mut self) -> Vec<ViewerId> {
        self.audience.update(&self.viewers);
        self.audience.take_changed()
    }

    /// Those for whom one of these chunks may be live, as of [`Self::take_new_views`].
    #[inline]
    pub(crate) fn audience(
        &self,
        pos: RegionPos,
        chunks: ChunkMask,
    ) -> impl Iterator<Item = ViewerId> {
        self.audience.of(pos, chunks)
    }

    /// Gives `visit` a viewer's live chunks, by region. If they cannot be listed, it looks for them
    /// `among` these regions.
    #[inline]
    pub(crate) fn visit_live(
        &self,
        id: ViewerId,
        among: impl Iterator<Item = RegionPos>,
        mut visit: impl FnMut(RegionPos, ChunkMask),
    ) {
        let Some(holdings) = self.viewers.get(id).map(|viewer| viewer.holdings()) else { return };
        match holdings.live_regions() {
            Some(regions) => regions.for_each(|(pos, _)| visit(pos, holdings.live(pos))),
            None => among.for_each(|pos| visit(pos, holdings.live(pos))),
        }
    }
}
