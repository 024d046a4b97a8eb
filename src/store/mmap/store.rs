//! The public face of a world in a folder.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::directory::Directory;
use super::layer::{self, LayerHalf, RegionLayer};
use super::limits::Limits;
use super::parts::Changes;
use super::world::FolderWorld;
use crate::canvas::{LodTile, Region, Rgb};
use crate::geometry::RegionPos;
use crate::store::{Loaded, Metadata, Overview, RegionStore, RegionUpdate, StoreError};
#[cfg(feature = "history")]
use crate::store::{history, part::Part};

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
pub struct MmapStore(pub(super) Arc<FolderWorld>);

impl MmapStore {
    /// Opens the world in the folder `path` as its only writer.
    ///
    /// If there is none, the store is empty, has the background `background_if_new`, and creates
    /// nothing until its first save, which may have no updates. That save fails with
    /// [`InUse`](crate::store::StoreErrorKind::InUse) if another writer has created the world meanwhile.
    ///
    /// # Errors
    /// If the world is in use, has a newer format, or has a file that is missing, cut or unreadable.
    pub fn open(path: impl AsRef<Path>, background_if_new: Rgb) -> Result<Self, StoreError> {
        let directory = Directory::on_disk(path.as_ref())?;
        FolderWorld::open(directory, background_if_new, Limits::default()).map(Self)
    }

    /// Opens the world in the folder `path` as it is now, and keeps showing that moment. It takes
    /// no lock and changes nothing, so it works beside a writer in any process.
    ///
    /// # Errors
    /// If there is no world, or it has a newer format, or a file that is missing, cut or unreadable.
    pub fn open_read_only(path: impl AsRef<Path>) -> Result<Self, StoreError> {
        FolderWorld::open_read_only(Directory::on_disk(path.as_ref())?).map(Self)
    }

    fn load<T>(
        &self,
        positions: &[RegionPos],
        half: LayerHalf,
        decode: impl Fn(RegionPos, Rgb, &[RegionLayer<'_>]) -> Result<T, StoreError>,
    ) -> Vec<Loaded<T>> {
        match self.0.files.snapshot() {
            Ok(snapshot) => snapshot
                .load(positions, &[half], |pos, layers| decode(pos, snapshot.background, layers)),
            Err(error) => positions.iter().map(|_| Err(error.clone())).collect(),
        }
    }
}

impl RegionStore for MmapStore {
    fn background(&self) -> Rgb {
        self.0.files.background
    }

    fn load_regions(&self, positions: &[RegionPos]) -> Vec<Loaded<Region>> {
        self.load(positions, LayerHalf::Pixels, layer::region)
    }

    fn load_tiles(&self, positions: &[RegionPos]) -> Vec<Loaded<LodTile>> {
        self.load(positions, LayerHalf::Tile, layer::tile)
    }

    fn save(&self, updates: &[RegionUpdate]) -> Result<(), StoreError> {
        #[cfg(feature = "history")]
        return self.0.recorder.save(self, updates);
        #[cfg(not(feature = "history"))]
        self.0.save(updates, Changes::default())
    }

    fn list_regions(&self) -> Result<Vec<RegionPos>, StoreError> {
        self.0.files.snapshot()?.regions()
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
        self.0.files.metadata()
    }

    fn overview(&self) -> Result<Overview, StoreError> {
        self.0.overview()
    }

    /// While a world has metadata, it has format 2, which release 0.1.0 refuses.
    fn save_metadata(&self, metadata: &Metadata) -> Result<(), StoreError> {
        self.0.save_metadata(metadata)
    }

    #[cfg(feature = "history")]
    fn history(&self) -> Result<history::History<'_>, StoreError> {
        Ok(self.0.recorder.history(self))
    }
}

#[cfg(feature = "history")]
impl history::Archive for MmapStore {
    fn list_parts(&self) -> Result<Vec<Part>, StoreError> {
        Ok(self.0.files.snapshot()?.list_parts())
    }

    fn read_parts(
        &self,
        ranges: &[(Part, std::ops::Range<u64>)],
    ) -> Vec<Result<bytes::Bytes, StoreError>> {
        ranges
            .iter()
            .map(|range| self.0.files.snapshot()?.read_part(&self.0.files.directory, range))
            .collect()
    }

    fn save_parts(
        &self,
        updates: &[RegionUpdate],
        put: &[(Part, bytes::Bytes)],
        delete: &[Part],
    ) -> Result<(), StoreError> {
        self.0.save(updates, Changes { put, delete })
    }
}

impl Drop for MmapStore {
    fn drop(&mut self) {
        if let Err(error) = self.close() {
            log::warn!("closing failed, which loses no save that returned: {error}");
        }
    }
}

impl fmt::Debug for MmapStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("MmapStore").field(&self.0.files.directory.path).finish()
    }
}
