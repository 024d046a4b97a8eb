//! The coarse levels of the map. They are derived from the regions' tiles, and can always be made
//! again. Each store keeps them in its own way, and knows which regions have changed since.

pub(crate) mod node;
mod update;

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use node::{DEPTHS, Mean};
use update::Update;

use super::{Loaded, StoreError};
use crate::canvas::{LodTile, Rgb};
use crate::geometry::{RegionPos, Square};

/// Fewer regions than this are quicker to average again than their nodes are to store.
pub(super) const MIN_STORED_REGIONS: usize = 1024;
const TILES_A_LOAD: usize = 1024;

/// Nodes by id. An empty one is all background, and hides an older one.
pub(super) type Nodes = BTreeMap<u32, Bytes>;

/// Where a store keeps nodes.
pub(super) trait StoredNodes: Send + Sync {
    /// Puts those with these ids into `found`, over any that are there.
    fn read(&self, ids: Range<u32>, found: &mut Nodes) -> Result<(), StoreError>;
}

/// A world from afar, which a [`Map`](crate::map::Map) gets from its store. Only this crate's
/// stores make one, and a store that wraps one of them passes it on.
#[derive(Clone)]
pub struct Overview {
    background: Rgb,
    /// Oldest first.
    stored: Vec<Arc<dyn StoredNodes>>,
    /// Newer than all that are stored.
    unstored: Arc<Nodes>,
    /// The regions whose tiles are damaged, by place. Whatever shows one is an error.
    unread: Arc<BTreeMap<u64, StoreError>>,
}

impl Overview {
    /// That of a blank world.
    pub(crate) fn new(background: Rgb) -> Self {
        Self { background, stored: Vec::new(), unstored: Arc::default(), unread: Arc::default() }
    }

    /// Takes in the regions that have changed. After an error it is as it was.
    pub(crate) fn refresh(
        &mut self,
        mut changed: Vec<RegionPos>,
        load_tiles: impl Fn(&[RegionPos]) -> Vec<Loaded<LodTile>>,
    ) -> Result<(), StoreError> {
        changed.extend(self.unread.keys().map(|&place| RegionPos::at_place(place)));
        changed.sort_by_cached_key(|pos| pos.place());
        changed.dedup();
        let (blank, mut unread) = (LodTile::filled(self.background), BTreeMap::new());
        let mut update = Update::new(self.background, |id| Ok(self.read(id..id + 1)?.remove(&id)));
        for batch in changed.chunks(TILES_A_LOAD) {
            for (pos, loaded) in batch.iter().zip(load_tiles(batch)) {
                match loaded {
                    Ok(tile) => update.set_region(*pos, tile.as_ref().unwrap_or(&blank))?,
                    Err(error) if error.is_transient() => return Err(error),
                    Err(damage) => _ = unread.insert(pos.place(), damage),
                }
            }
        }
        let nodes = update.finish()?;
        if !nodes.is_empty() {
            Arc::make_mut(&mut self.unstored).extend(nodes);
        }
        self.unread = Arc::new(unread);
        Ok(())
    }

    /// What a store must keep: nodes, and the regions to refresh when it has read them again.
    pub(super) fn unstored(&self) -> (&Nodes, impl Iterator<Item = RegionPos>) {
        (&self.unstored, self.unread.keys().map(|&place| RegionPos::at_place(place)))
    }

    /// Lays `nodes` over those that are stored, in place of those that were not.
    pub(super) fn stack(&mut self, nodes: Arc<dyn StoredNodes>) {
        self.stored.retain(|older| !Arc::ptr_eq(older, &nodes));
        self.stored.push(nodes);
        self.unstored = Arc::default();
    }

    fn read(&self, ids: Range<u32>) -> Result<Nodes, StoreError> {
        let mut found = Nodes::new();
        self.stored.iter().try_for_each(|nodes| nodes.read(ids.clone(), &mut found))?;
        found.extend(self.unstored.range(ids).map(|(&id, node)| (id, node.clone())));
        Ok(found)
    }

    /// Visits squares that fill `within`, apart from those that are background. They have `depth`
    /// or more, and neither that nor the depth of `within` may pass the first of [`DEPTHS`].
    pub(crate) fn visit(
        &self,
        within: Square,
        depth: u32,
        mut visit: impl FnMut(Square, Mean),
    ) -> Result<(), StoreError> {
        if let Some((_, damage)) = self.unread.range(within.numbers_at(Square::REGION)).next() {
            return Err(damage.clone());
        }
        let level = DEPTHS.iter().rposition(|&own| own >= depth.max(within.depth)).unwrap_or(0);
        let wanted = within.numbers_at(DEPTHS[level]);
        let ids = node::id(level, wanted.start)..node::id(level, wanted.end - 1) + 1;
        for (id, bytes) in self.read(ids)? {
            let Square { depth, number: first } = node::first_square(id);
            for (places, mean) in node::runs(level, &bytes) {
                let [start, end] = [places.start, places.end].map(|place| first + place as u64);
                for number in start.max(wanted.start)..end.min(wanted.end) {
                    visit(Square { depth, number }, mean);
                }
            }
        }
        Ok(())
    }

    /// Fails unless it is what the tiles of `all` the world's regions give.
    pub(super) fn verify(
        &self,
        all: Vec<RegionPos>,
        load_tiles: impl Fn(&[RegionPos]) -> Vec<Loaded<LodTile>>,
    ) -> Result<(), StoreError> {
        let (mut found, mut right) = (self.read(node::IDS)?, Self::new(self.background));
        found.retain(|_, node| !node.is_empty());
        right.refresh(all, load_tiles)?;
        match found == *right.unstored {
            true => Ok(()),
            false => Err(StoreError::damaged("the map does not match the pixels")),
        }
    }
}

impl fmt::Debug for Overview {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Overview").finish_non_exhaustive()
    }
}
