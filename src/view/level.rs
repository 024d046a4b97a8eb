use std::fmt;
use std::iter::Peekable;

use foldhash::{HashMap, HashSet};

use super::rings::{Bounds, Cell};

/// The cells of a view, in the order in which to ask for them.
pub(super) type Order = Box<dyn Iterator<Item = Cell> + Send + Sync>;

/// One level of detail, chunks or tiles: which are wanted, awaited and held.
pub(super) struct DetailLevel<T> {
    held: HashMap<Cell, Box<T>>,
    /// Covers all that is held. Most updates of a busy world lie outside, and cost no lookup.
    extent: Option<Bounds>,
    awaited: HashSet<Cell>,
    wanted: Option<Bounds>,
    /// Every wanted cell that this has passed is held or awaited.
    order: Peekable<Order>,
    /// How many wanted cells are not held.
    missing: usize,
}

impl<T> DetailLevel<T> {
    pub(super) fn new() -> Self {
        Self {
            held: HashMap::default(),
            extent: None,
            awaited: HashSet::default(),
            wanted: None,
            order: (Box::new(std::iter::empty()) as Order).peekable(),
            missing: 0,
        }
    }

    pub(super) fn want(&mut self, wanted: Option<Bounds>, order: impl FnOnce(Bounds) -> Order) {
        if wanted != self.wanted {
            self.wanted = wanted;
            self.order = wanted.map_or_else(|| Box::new(std::iter::empty()) as _, order).peekable();
            let cells = wanted.into_iter().flat_map(Bounds::cells);
            self.missing = cells.filter(|&cell| self.get(cell).is_none()).count();
        }
    }

    pub(super) fn wants(&self, cell: Cell) -> bool {
        self.wanted.is_some_and(|wanted| wanted.contains(cell))
    }

    /// Whether a cell is wanted, and neither held nor awaited.
    pub(super) fn needs(&self, cell: Cell) -> bool {
        self.wants(cell) && self.get(cell).is_none() && !self.awaited.contains(&cell)
    }

    /// The next cell to ask for. It stays so until it is [awaited](Self::expect).
    pub(super) fn next_needed(&mut self) -> Option<Cell> {
        loop {
            let cell = *self.order.peek()?;
            if self.needs(cell) {
                return Some(cell);
            }
            self.order.next();
        }
    }

    pub(super) fn expect(&mut self, cell: Cell) {
        self.awaited.insert(cell);
    }

    /// Stops awaiting a cell, and returns whether it was awaited.
    pub(super) fn answered(&mut self, cell: Cell) -> bool {
        self.awaited.remove(&cell)
    }

    /// Holds a cell that was not held.
    pub(super) fn hold(&mut self, cell: Cell, item: T) {
        let own = Bounds::between(cell, cell);
        self.extent = Some(self.extent.map_or(own, |extent| extent.union(own)));
        self.missing -= usize::from(self.wants(cell));
        self.held.insert(cell, Box::new(item));
    }

    /// The held cells that are not wanted.
    pub(super) fn spare(&self) -> impl Iterator<Item = Cell> {
        self.held.keys().copied().filter(|&cell| !self.wants(cell))
    }

    /// Forgets cells that are [spare](Self::spare).
    pub(super) fn forget(&mut self, cells: impl Iterator<Item = Cell>) {
        cells.for_each(|cell| drop(self.held.remove(&cell)));
        self.extent =
            self.held.keys().map(|&cell| Bounds::between(cell, cell)).reduce(Bounds::union);
    }

    #[inline]
    pub(super) fn get(&self, cell: Cell) -> Option<&T> {
        self.extent?.contains(cell).then(|| self.held.get(&cell).map(Box::as_ref))?
    }

    #[inline]
    pub(super) fn get_mut(&mut self, cell: Cell) -> Option<&mut T> {
        self.extent?.contains(cell).then(|| self.held.get_mut(&cell).map(Box::as_mut))?
    }

    pub(super) fn held(&self) -> impl ExactSizeIterator<Item = &T> {
        self.held.values().map(Box::as_ref)
    }

    pub(super) fn in_flight(&self) -> usize {
        self.awaited.len()
    }

    pub(super) fn missing(&self) -> usize {
        self.missing
    }
}

impl<T> fmt::Debug for DetailLevel<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DetailLevel")
            .field("wanted", &self.wanted)
            .field("held", &self.held.len())
            .field("awaited", &self.awaited.len())
            .field("missing", &self.missing)
            .finish_non_exhaustive()
    }
}
