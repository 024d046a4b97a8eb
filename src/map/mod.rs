#![doc = include_str!("../../docs/map.md")]

mod coarse;
mod drawn;
mod error;
mod fine;
mod position;
mod shown;

use std::fmt;
use std::sync::Arc;

pub use error::MapError;
pub use position::TilePos;
use shown::Shown;

use crate::batcher::hooks::ChunkHooks;
use crate::canvas::{Chunk, WorldName};
use crate::geometry::PixelRect;
use crate::hook::SendHook;
use crate::store::RegionStore;

/// A world at any zoom, as its hooks show it to [`ViewerId::HOST`](crate::ViewerId::HOST). Its calls
/// block. For a world in a hub, use [`WorldHandle::with_map`](crate::hub::WorldHandle::with_map).
pub struct Map<'a> {
    store: &'a dyn RegionStore,
    hooks: ChunkHooks,
}

impl<'a> Map<'a> {
    /// The map of what `store` has saved. Hooks are told the name `world`.
    pub fn new(world: WorldName, store: &'a dyn RegionStore) -> Self {
        Self::with_hooks(store, ChunkHooks::new(world, store.background()))
    }

    pub(crate) fn with_hooks(store: &'a dyn RegionStore, hooks: ChunkHooks) -> Self {
        Self { store, hooks }
    }

    /// Adds a hook, after those that it has.
    pub fn add_hook(&mut self, hook: Arc<dyn SendHook<Chunk>>) {
        self.hooks.add(hook);
    }

    /// A tile's 256 x 256 pixels as RGB, row by row from the top. Where nothing is drawn, they are
    /// the background.
    ///
    /// # Errors
    /// If a region in it cannot be read, or hooks cover too much of it.
    pub fn tile(&self, pos: TilePos) -> Result<Vec<u8>, MapError> {
        let mut shown = Shown::new(self.store, self.hooks.clone());
        match pos.zoom() {
            ..=coarse::MAX_ZOOM => coarse::draw(&mut shown, pos.square()),
            _ => Ok(fine::draw(&mut shown, pos.square())?),
        }
    }

    /// The smallest rectangle around the saved pixels that are not shown as background, or `None`
    /// if there are none. This lists the world, and loads its outermost regions.
    ///
    /// # Errors
    /// If those cannot be read.
    pub fn drawn(&self) -> Result<Option<PixelRect>, MapError> {
        Ok(drawn::find(&mut Shown::new(self.store, self.hooks.clone()))?)
    }
}

impl fmt::Debug for Map<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Map").finish_non_exhaustive()
    }
}
