//! [`MmapStore`]: a log, and immutable segments that are mapped. `docs/storage.md` has the layout.

mod backup;
mod builder;
mod directory;
mod disk;
mod format;
mod layer;
mod limits;
mod log;
mod manifest;
mod map_file;
mod mend;
mod merge;
mod metadata;
mod overview;
#[cfg_attr(not(feature = "history"), allow(dead_code))]
mod parts;
mod pool;
pub(super) mod removal;
mod repair;
mod salvage;
mod segment;
mod snapshot;
#[cfg(test)]
mod tests;
pub(super) mod tools;
mod verify;
mod world;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

pub(super) use backup::Reader;
use directory::Directory;
pub(super) use disk::{At, check_links};
use layer::{Layer, Part};
use limits::Limits;
use parts::Changes;
#[cfg(any(feature = "history", feature = "s3"))]
pub(super) use salvage::if_sound;
#[cfg(feature = "history")]
pub(super) use salvage::note;
use world::World;

use super::{Loaded, Metadata, Overview, RegionStore, RegionUpdate, StoreError};
use crate::canvas::{LodTile, Region, Rgb};
use crate::geometry::RegionPos;

/// A world in a folder on a local disk.
///
/// Saves are atomic and durable, and neither they nor the merging that follows in the background
/// hold up a load. An open store has at most two descriptors, no thread of its own, and a heap
/// that does not grow with the world. Other files in the folder are left alone.
///
/// Files are mapped, so no other program may change or truncate them while a store has them open:
/// that could end this process with a bus error. Reading and copying them is safe.
///
/// ```
/// use chunkwire::store::MmapStore;
/// use chunkwire::{Chunk, ChunkPos, RegionStore, Rgb};
///
/// # let data = tempfile::tempdir()?;
/// # let folder = data.path().join("main");
/// let store = MmapStore::open(&folder, Rgb::WHITE)?;
/// let chunk = Chunk::filled(ChunkPos::new(3, -7)?, Rgb([200, 0, 0]));
/// let mut region = store.region(chunk.pos().region())?;
/// region.set_chunk(&chunk);
/// store.save(&[region.clone().into()])?;
///
/// assert_eq!(MmapStore::open_read_only(&folder)?.region(region.pos())?, region);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct MmapStore(Arc<World>);

impl MmapStore {
    /// Opens the world in the folder `path` as its only writer.
    ///
    /// If there is none, the store is empty, has the background `background_if_new`, and creates
    /// nothing until its first save, which may have no updates. That save fails with
    /// [`InUse`](super::StoreErrorKind::InUse) if another writer has created the world meanwhile.
    ///
    /// # Errors
    /// If the world is in use, has a newer format, or has a file that is missing, cut or unreadable.
    pub fn open(path: impl AsRef<Path>, background_if_new: Rgb) -> Result<Self, StoreError> {
        let directory = Directory::on_disk(path.as_ref())?;
        Ok(Self(Arc::new(World::open(directory, background_if_new, Limits::default())?)))
    }

    /// Opens the world in the folder `path` as it is now, and keeps showing that moment. It takes
    /// no lock and changes nothing, so it works beside a writer in any process.
    ///
    /// # Errors
    /// If there is no world, or it has a newer format, or a file that is missing, cut or unreadable.
    pub fn open_read_only(path: impl AsRef<Path>) -> Result<Self, StoreError> {
        Ok(Self(Arc::new(World::open_read_only(Directory::on_disk(path.as_ref())?)?)))
    }

    fn save_with(&self, updates: &[RegionUpdate], parts: Changes<'_>) -> Result<(), StoreError> {
        if self.0.save(updates, parts)? {
            self.0.start_merge();
        }
        Ok(())
    }

    fn load<T>(
        &self,
        positions: &[RegionPos],
        part: Part,
        decode: impl Fn(RegionPos, Rgb, &[Layer<'_>]) -> Result<T, StoreError>,
    ) -> Vec<Loaded<T>> {
        match self.0.snapshot() {
            Ok(snapshot) => snapshot
                .load(positions, &[part], |pos, layers| decode(pos, snapshot.background, layers)),
            Err(error) => positions.iter().map(|_| Err(error.clone())).collect(),
        }
    }
}

impl RegionStore for MmapStore {
    fn background(&self) -> Rgb {
        self.0.background
    }

    fn load_regions(&self, positions: &[RegionPos]) -> Vec<Loaded<Region>> {
        self.load(positions, Part::Pixels, layer::region)
    }

    fn load_tiles(&self, positions: &[RegionPos]) -> Vec<Loaded<LodTile>> {
        self.load(positions, Part::Tile, layer::tile)
    }

    fn save(&self, updates: &[RegionUpdate]) -> Result<(), StoreError> {
        #[cfg(feature = "history")]
        return self.0.recorder.save(self, updates);
        #[cfg(not(feature = "history"))]
        self.save_with(updates, Changes::default())
    }

    fn list_regions(&self) -> Result<Vec<RegionPos>, StoreError> {
        self.0.snapshot()?.regions()
    }

    fn close(&self) -> Result<(), StoreError> {
        #[cfg(feature = "history")]
        return self.0.recorder.close(self).and(self.0.close().map(drop));
        #[cfg(not(feature = "history"))]
        self.0.close().map(drop)
    }

    fn is_new(&self) -> Result<bool, StoreError> {
        self.0.is_new()
    }

    fn metadata(&self) -> Result<Metadata, StoreError> {
        self.0.metadata()
    }

    fn overview(&self) -> Result<Overview, StoreError> {
        self.0.overview()
    }

    /// While a world has metadata, it has format 2, which release 0.1.0 refuses.
    fn save_metadata(&self, metadata: &Metadata) -> Result<(), StoreError> {
        self.0.save_metadata(metadata).map(|()| self.0.start_merge())
    }

    #[cfg(feature = "history")]
    fn history(&self) -> Result<super::history::History<'_>, StoreError> {
        Ok(self.0.recorder.history(self))
    }
}

#[cfg(feature = "history")]
impl super::history::Archive for MmapStore {
    fn list_parts(&self) -> Result<Vec<super::part::Part>, StoreError> {
        Ok(self.0.snapshot()?.list_parts())
    }

    fn read_parts(
        &self,
        ranges: &[(super::part::Part, std::ops::Range<u64>)],
    ) -> Vec<Result<bytes::Bytes, StoreError>> {
        ranges.iter().map(|range| self.0.snapshot()?.read_part(&self.0.directory, range)).collect()
    }

    fn save_parts(
        &self,
        updates: &[RegionUpdate],
        put: &[(super::part::Part, bytes::Bytes)],
        delete: &[super::part::Part],
    ) -> Result<(), StoreError> {
        self.save_with(updates, Changes { put, delete })
    }
}

impl Drop for MmapStore {
    fn drop(&mut self) {
        if let Err(error) = self.close() {
            ::log::warn!("closing failed, which loses no save that returned: {error}");
        }
    }
}

impl fmt::Debug for MmapStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("MmapStore").field(&self.0.directory.path).finish()
    }
}
