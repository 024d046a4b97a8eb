//! Where worlds are kept: the [`RegionStore`] trait and its implementations.

#[cfg(any(test, feature = "testing"))]
pub mod contract;
mod error;
mod folder;
#[cfg(feature = "history")]
pub(crate) mod history;
mod maintenance;
mod memory;
mod metadata;
mod mmap;
#[cfg_attr(not(feature = "history"), allow(dead_code, unreachable_pub))]
pub(crate) mod origin;
pub(crate) mod overview;
#[cfg_attr(not(feature = "history"), allow(dead_code, unreachable_pub))]
pub(crate) mod part;
pub(crate) mod pool;
mod record;
mod reports;
#[cfg(feature = "s3")]
mod s3;
mod worlds;

pub use error::{StoreError, StoreErrorKind};
pub use maintenance::NewWorld;
pub use memory::MemoryStore;
pub use metadata::Metadata;
pub use mmap::MmapStore;
use origin::Origin;
pub use overview::Overview;
pub use reports::{
    BackupReport, CompactReport, Progress, RemoveReport, RepairReport, Survey, VerifyReport,
};
#[cfg(feature = "s3")]
pub use s3::{S3Config, S3Store};
pub use worlds::Worlds;

use crate::canvas::{LodTile, Region, Rgb};
use crate::geometry::{ChunkMask, ChunkPos, RegionPos};

/// The outcome of loading one thing: present, absent (`Ok(None)`), or failed.
pub type Loaded<T> = Result<Option<T>, StoreError>;

/// One world's regions, on whatever medium.
///
/// Calls block, and may come from several threads at once. They work on batches, so that a store
/// can overlap its reads.
///
/// For a store of your own, keep the background, and each region's [`Region::to_record`] and
/// [`LodTile::to_record`] under its position, and for settings [`Metadata::to_record`]. Keep a
/// second writer out. Report faults that may pass as [`StoreErrorKind::Io`]: any other kind from a
/// save stops the world's edits for good.
///
/// A store that wraps another must pass on `close`, `is_new`, `metadata`, `save_metadata`, `history`
/// and `overview` too, or it does without them.
pub trait RegionStore: Send + Sync {
    /// The colour of what nobody has drawn. It never changes.
    fn background(&self) -> Rgb;

    /// Loads regions: one result for each position, in order.
    ///
    /// A region that could not be read must be an error and never absent, or it would be served
    /// blank and saved over.
    fn load_regions(&self, positions: &[RegionPos]) -> Vec<Loaded<Region>>;

    /// Loads the regions' tiles without reading their pixels: one result for each position, in
    /// order.
    fn load_tiles(&self, positions: &[RegionPos]) -> Vec<Loaded<LodTile>>;

    /// Saves all updates or none, and returns once they are durable. A call names each region at
    /// most once.
    ///
    /// # Errors
    /// After an error, the store may later show all of the updates or none of them, so the next
    /// save must name the same chunks again.
    fn save(&self, updates: &[RegionUpdate]) -> Result<(), StoreError>;

    /// The positions of all saved regions, each once, in any order.
    ///
    /// # Errors
    /// If the list cannot be read whole.
    fn list_regions(&self) -> Result<Vec<RegionPos>, StoreError>;

    /// Ends background work and lets go of the world, so that another writer can open it. Later
    /// calls may fail. Dropping a store does the same, but cannot report an error.
    ///
    /// # Errors
    /// Saves that returned stay durable even if this fails.
    fn close(&self) -> Result<(), StoreError> {
        Ok(())
    }

    /// Whether there is no such world yet: the first save creates it.
    ///
    /// # Errors
    /// By default, [`StoreErrorKind::Unsupported`].
    fn is_new(&self) -> Result<bool, StoreError> {
        Err(StoreError::unsupported("cannot tell whether its world is new"))
    }

    /// The world's metadata, which is empty until some is saved.
    ///
    /// # Errors
    /// If it cannot be read: never empty instead. By default, [`StoreErrorKind::Unsupported`].
    fn metadata(&self) -> Result<Metadata, StoreError> {
        Err(StoreError::unsupported("keeps no metadata"))
    }

    /// Replaces all of the metadata at once, and returns once that is durable. It creates a world
    /// that is new.
    ///
    /// # Errors
    /// After an error, the store may later show the old metadata or the new. By default,
    /// [`StoreErrorKind::Unsupported`].
    fn save_metadata(&self, metadata: &Metadata) -> Result<(), StoreError> {
        let _ = metadata;
        Err(StoreError::unsupported("keeps no metadata"))
    }

    /// The world's [history](crate::history), which may be off. Needs the `history` feature.
    ///
    /// # Errors
    /// By default, [`StoreErrorKind::Unsupported`].
    #[cfg(feature = "history")]
    fn history(&self) -> Result<history::History<'_>, StoreError> {
        Err(StoreError::unsupported("keeps no history"))
    }

    /// The coarse levels of the [map](crate::map), with every save that has returned. A writer stores
    /// what it has to work out for this, so only the first call on a large world takes long.
    ///
    /// A store that wraps another passes this on. Without it, a map reads the tile of every region
    /// that it shows.
    ///
    /// # Errors
    /// If the world cannot be read. By default, [`StoreErrorKind::Unsupported`].
    fn overview(&self) -> Result<Overview, StoreError> {
        Err(StoreError::unsupported("keeps no overview"))
    }

    /// One region, blank if it is absent.
    ///
    /// # Errors
    /// If the region could not be read.
    fn region(&self, pos: RegionPos) -> Result<Region, StoreError> {
        Ok(only(self.load_regions(&[pos]))?.unwrap_or_else(|| Region::new(pos, self.background())))
    }

    /// One chunk's [RLE](crate::ChunkRef::rle), blank if its region is absent.
    ///
    /// # Errors
    /// If its region could not be read.
    fn chunk_rle(&self, pos: ChunkPos) -> Result<Vec<u8>, StoreError> {
        Ok(self.region(pos.region())?.chunk(pos.index()).rle().to_vec())
    }

    /// One region's tile, blank if it is absent.
    ///
    /// # Errors
    /// If the tile could not be read.
    fn tile(&self, pos: RegionPos) -> Result<LodTile, StoreError> {
        Ok(only(self.load_tiles(&[pos]))?.unwrap_or_else(|| LodTile::filled(self.background())))
    }
}

fn only<T>(mut results: Vec<Loaded<T>>) -> Loaded<T> {
    results
        .pop()
        .unwrap_or_else(|| Err(StoreError::new(StoreErrorKind::Io, "the store returned no result")))
}

/// A region to save.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RegionUpdate {
    /// The whole region as it should be after the save.
    pub region: Region,
    /// The chunks that may differ from what the store holds. A store may write only these.
    pub changed: ChunkMask,
    #[cfg_attr(not(feature = "history"), allow(dead_code))]
    pub(crate) origin: Origin,
}

impl RegionUpdate {
    /// An update in which the chunks in `changed` differ from what is stored.
    pub fn new(region: Region, changed: ChunkMask) -> Self {
        Self { region, changed, origin: Origin::Compared(None) }
    }

    /// Names the author of its changes, in case the world keeps history.
    #[must_use]
    pub fn by(self, author: &str) -> Self {
        Self { origin: Origin::Compared(Some(author.into())), ..self }
    }
}

/// An update that replaces the whole region.
impl From<Region> for RegionUpdate {
    fn from(region: Region) -> Self {
        Self::new(region, ChunkMask::FULL)
    }
}

/// A shared store is a store.
impl<S: RegionStore + ?Sized> RegionStore for std::sync::Arc<S> {
    fn background(&self) -> Rgb {
        (**self).background()
    }

    fn load_regions(&self, positions: &[RegionPos]) -> Vec<Loaded<Region>> {
        (**self).load_regions(positions)
    }

    fn load_tiles(&self, positions: &[RegionPos]) -> Vec<Loaded<LodTile>> {
        (**self).load_tiles(positions)
    }

    fn save(&self, updates: &[RegionUpdate]) -> Result<(), StoreError> {
        (**self).save(updates)
    }

    fn list_regions(&self) -> Result<Vec<RegionPos>, StoreError> {
        (**self).list_regions()
    }

    fn close(&self) -> Result<(), StoreError> {
        (**self).close()
    }

    fn is_new(&self) -> Result<bool, StoreError> {
        (**self).is_new()
    }

    fn metadata(&self) -> Result<Metadata, StoreError> {
        (**self).metadata()
    }

    fn save_metadata(&self, metadata: &Metadata) -> Result<(), StoreError> {
        (**self).save_metadata(metadata)
    }

    #[cfg(feature = "history")]
    fn history(&self) -> Result<history::History<'_>, StoreError> {
        (**self).history()
    }

    fn overview(&self) -> Result<Overview, StoreError> {
        (**self).overview()
    }

    fn region(&self, pos: RegionPos) -> Result<Region, StoreError> {
        (**self).region(pos)
    }

    fn chunk_rle(&self, pos: ChunkPos) -> Result<Vec<u8>, StoreError> {
        (**self).chunk_rle(pos)
    }

    fn tile(&self, pos: RegionPos) -> Result<LodTile, StoreError> {
        (**self).tile(pos)
    }
}
