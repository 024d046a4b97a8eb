//! Who may have live chunks in a region, so that news of it visits nobody else.

use super::Map;
use super::viewer::{Holdings, Viewer};
use super::viewers::Viewers;
use crate::geometry::{ChunkMask, Corners, RegionPos};
use crate::hook::ViewerId;

/// A viewer subscribes to squares of regions: the smallest of which it needs no more than this.
const MAX_CELLS: usize = 128;
/// A square's side is 2 to the power of one of these. The last is a quarter of the world.
const SCALES: [u8; 4] = [0, 2, 5, 16];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Cell {
    scale: u8,
    y: i32,
    x: i32,
}

impl Cell {
    #[inline]
    fn of(pos: RegionPos, scale: u8) -> Self {
        Self { scale, y: pos.y() >> scale, x: pos.x() >> scale }
    }
}

#[derive(Default)]
pub(super) struct Audience {
    /// Each subscriber comes with a rectangle around its live chunks in any region of the cell.
    cells: Map<Cell, Vec<(ViewerId, Corners)>>,
    /// Each viewer's, in order.
    subscriptions: Map<ViewerId, Vec<(Cell, Corners)>>,
    /// Those whose subscriptions are out of date.
    outdated: Vec<ViewerId>,
    /// Those whose live chunks have changed, until a session asks.
    changed: Option<Vec<ViewerId>>,
}

impl Audience {
    /// Call this after whatever may have changed a viewer's live chunks.
    #[inline]
    pub(super) fn note(&mut self, viewer: &mut Viewer) {
        if viewer.holdings_mut().take_change() && self.outdated.last() != Some(&viewer.id()) {
            self.outdated.push(viewer.id());
        }
    }

    pub(super) fn outdated(&self) -> usize {
        self.outdated.len()
    }

    /// Whether [`Self::take_changed`] has anybody to give.
    #[inline]
    pub(super) fn has_changes(&self) -> bool {
        !self.outdated.is_empty()
            || self.changed.as_ref().is_some_and(|changed| !changed.is_empty())
    }

    /// From the first call on, they are kept for the next.
    pub(super) fn take_changed(&mut self) -> Vec<ViewerId> {
        self.changed.replace(Vec::new()).unwrap_or_default()
    }

    /// Brings the subscriptions up to date.
    pub(super) fn update(&mut self, viewers: &Viewers) {
        let mut outdated = std::mem::take(&mut self.outdated);
        outdated.sort_unstable();
        outdated.dedup();
        for viewer in outdated.iter().filter_map(|&id| viewers.get(id)) {
            self.subscribe(viewer.id(), cells(viewer.holdings()));
        }
        self.changed.iter_mut().for_each(|changed| changed.extend(&outdated));
    }

    pub(super) fn remove(&mut self, id: ViewerId) {
        self.subscribe(id, Vec::new());
        self.subscriptions.remove(&id);
    }

    fn subscribe(&mut self, id: ViewerId, new: Vec<(Cell, Corners)>) {
        let old = self.subscriptions.remove(&id).unwrap_or_default();
        for (cell, _) in old.iter().filter(|&old| new.binary_search(old).is_err()) {
            let subscribers = self.cells.get_mut(cell).expect("it has a subscriber");
            subscribers.retain(|&(other, _)| other != id);
            if subscribers.is_empty() {
                self.cells.remove(cell);
            }
        }
        for &(cell, corners) in new.iter().filter(|&new| old.binary_search(new).is_err()) {
            self.cells.entry(cell).or_default().push((id, corners));
        }
        self.subscriptions.insert(id, new);
    }

    /// Those for whom one of these chunks may be live, each once. Call [`Self::update`] first.
    #[inline]
    pub(super) fn of(&self, pos: RegionPos, chunks: ChunkMask) -> impl Iterator<Item = ViewerId> {
        let subscribers =
            SCALES.iter().filter_map(move |&scale| self.cells.get(&Cell::of(pos, scale)));
        let cares = move |(_, corners): &&(_, Corners)| !(corners.mask() & chunks).is_empty();
        subscribers.flatten().filter(cares).map(|&(id, _)| id)
    }
}

/// The cells that cover all live chunks, in order.
fn cells(holdings: &Holdings) -> Vec<(Cell, Corners)> {
    let at_scale = |scale| {
        let mut cells = Vec::new();
        match holdings.live_regions() {
            Some(regions) => cells.extend(regions.map(|(pos, corners)| {
                (Cell::of(pos, scale), if scale == 0 { corners } else { Corners::ALL })
            })),
            None => {
                for area in holdings.areas() {
                    let (min, max) = (Cell::of(area.min(), scale), Cell::of(area.max(), scale));
                    let all = (min.y..=max.y)
                        .flat_map(|y| (min.x..=max.x).map(move |x| Cell { scale, y, x }));
                    cells.extend(all.take(MAX_CELLS + 1).map(|cell| (cell, Corners::ALL)));
                }
            }
        }
        cells.sort_unstable();
        cells.dedup();
        cells.shrink_to_fit();
        (cells.len() <= MAX_CELLS).then_some(cells)
    };
    SCALES.into_iter().find_map(at_scale).expect("the world has four of the largest")
}
