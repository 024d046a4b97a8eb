//! One world, open for writing or for reading.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;

use super::access::Access;
use super::bucket::Bucket;
use super::config::S3Config;
use super::descriptor::{Descriptor, Format};
use super::keys::{self, KeyKind};
use super::overview::Tracked;
use super::snapshot::Snapshot;
use super::writer::{Visibility, Writer};
use super::{metadata, pack, runtime};
use crate::canvas::{LodTile, Region, Rgb, WorldName};
use crate::geometry::RegionPos;
use crate::store::{Loaded, Metadata, Overview, RegionStore, RegionUpdate, StoreError};

/// A world on S3-compatible object storage. The service must honour conditional writes.
///
/// Needs the `s3` feature.
///
/// Saves are atomic, and durable on return. Every wait for the service has a
/// [time limit](S3Config::timeout). Calls block, but never panic inside an async runtime. All stores
/// of a process share one runtime and a cache of 64 MiB.
///
/// To open many worlds, use [`Worlds::open_s3`](crate::store::Worlds::open_s3), whose stores share their
/// connections too.
///
/// ```no_run
/// use chunkwire::store::{S3Config, S3Store};
/// use chunkwire::{RegionPos, RegionStore, Rgb};
///
/// let store = S3Store::open("s3://worlds/live", "main".parse()?, Rgb::WHITE, &S3Config::from_env())?;
/// let tile = store.tile(RegionPos::new(0, 0)?)?;
/// store.close()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct S3Store {
    pub(super) access: Access,
    background: Rgb,
    /// As it was before the database was opened.
    format: Format,
    pub(super) url: String,
    pub(super) timeout: Duration,
    closed: AtomicBool,
    /// `None` until an overview is asked for.
    tracked: Mutex<Option<Tracked>>,
    #[cfg(feature = "history")]
    recorder: crate::store::history::Recorder,
}

impl S3Store {
    /// Opens the world `name` under `url`, which is `s3://BUCKET/PREFIX`, as its only writer.
    ///
    /// This takes the world from any other writer, whose next save fails with
    /// [`Fenced`](crate::store::StoreErrorKind::Fenced).
    ///
    /// If there is no such world, the store is empty, has the background `background_if_new`, and
    /// creates nothing until its first save, which may have no updates. That save fails with
    /// `Fenced` if another writer has created the world meanwhile.
    ///
    /// # Errors
    /// If the settings are wrong, the service refuses or does not answer, the keys may not write
    /// and delete, or the world is damaged or has a newer format.
    pub fn open(
        url: &str,
        name: WorldName,
        background_if_new: Rgb,
        config: &S3Config,
    ) -> Result<Self, StoreError> {
        Bucket::open(url, config)?.writer(name, background_if_new)
    }

    /// Opens a world as it is now, and keeps showing that moment. This fences nobody, and works with
    /// keys that may only read.
    ///
    /// # Errors
    /// As for [`open`](Self::open), but for the right to write, and if there is no such world.
    pub fn open_read_only(
        url: &str,
        name: WorldName,
        config: &S3Config,
    ) -> Result<Self, StoreError> {
        Bucket::open(url, config)?.reader(name)
    }

    fn new(bucket: &Bucket, name: WorldName, descriptor: &Descriptor, access: Access) -> Self {
        let &Descriptor { background, format, .. } = descriptor;
        let (url, timeout) = (bucket.url_of(name), bucket.timeout);
        Self {
            access,
            background,
            format,
            url,
            timeout,
            closed: AtomicBool::new(false),
            tracked: Mutex::default(),
            #[cfg(feature = "history")]
            recorder: Default::default(),
        }
    }

    pub(super) fn writing(bucket: &Bucket, name: WorldName, writer: Arc<Writer>) -> Self {
        Self::new(bucket, name, &writer.descriptor, Access::Write(Arc::clone(&writer)))
    }

    /// Runs `work` on the shared runtime, unless the store is closed.
    pub(super) fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, StoreError>> + Send + 'static,
    ) -> Result<T, StoreError> {
        match self.closed.load(Ordering::SeqCst) {
            true => Err(StoreError::invalid("the store is closed")),
            false => runtime::run(work),
        }
        .map_err(|error| error.with_place(&self.url))
    }

    fn load<T>(
        &self,
        positions: &[RegionPos],
        kind: KeyKind,
        decode: impl Fn(RegionPos, &[u8]) -> Result<T, StoreError>,
    ) -> Vec<Loaded<T>> {
        let (access, timeout, wanted) = (self.access.clone(), self.timeout, positions.to_vec());
        let records = self.run(async move {
            Ok(match access.reader().await? {
                Some(reader) => reader.load(kind, &wanted, timeout).await,
                None => vec![Ok(None); wanted.len()],
            })
        });
        let records = records.unwrap_or_else(|error| vec![Err(error); positions.len()]);
        let finish = |(&pos, record): (&RegionPos, Loaded<Bytes>)| {
            record
                .and_then(|record| record.map(|record| decode(pos, &record)).transpose())
                .map_err(|error| error.with_place(&self.url).with_region(pos))
        };
        positions.iter().zip(records).map(finish).collect()
    }

    /// The regions of a save, if they are this world's.
    pub(super) fn regions_of(&self, updates: &[RegionUpdate]) -> Result<Vec<Region>, StoreError> {
        let regions: Vec<_> = updates.iter().map(|update| update.region.clone()).collect();
        if let Some(stray) = regions.iter().find(|region| region.background() != self.background) {
            let error = StoreError::invalid("its background is not the world's");
            return Err(error.with_place(&self.url).with_region(stray.pos()));
        }
        Ok(regions)
    }

    pub(super) fn save_pixels(&self, updates: &[RegionUpdate]) -> Result<(), StoreError> {
        let (writer, regions) = (self.writer()?, self.regions_of(updates)?);
        self.run(async move {
            let positions = regions.iter().map(Region::pos).collect();
            let (batch, bytes) = pack::pack(regions).await?;
            writer.save(batch, bytes, positions).await
        })
    }

    /// Spares the next writer a search for what has changed. Closing does not wait for a map that is
    /// being made, nor for a service that has just failed.
    fn store_overview(&self) {
        let last = self.tracked.try_lock().and_then(|mut tracked| tracked.take());
        if let (Access::Write(writer), Some(last)) = (&self.access, last)
            && last.is_stored()
            && writer.knows_changes()
            && let Ok(mut last) = Tracked::of(self, &self.access, self.timeout, Some(last))
        {
            last.store();
        }
    }

    pub(super) fn writer(&self) -> Result<Arc<Writer>, StoreError> {
        match &self.access {
            Access::Write(writer) => Ok(Arc::clone(writer)),
            Access::Read(_) => {
                Err(StoreError::invalid("the store was opened for reading").with_place(&self.url))
            }
        }
    }
}

impl Bucket {
    pub(crate) fn writer(&self, name: WorldName, background: Rgb) -> Result<S3Store, StoreError> {
        let writer = self.run(name, |bucket| async move {
            Ok(match bucket.descriptor(name).await? {
                Some(found) => Writer::open(bucket, name, found).await?,
                None => Writer::new(bucket, name, Descriptor::new(background), Visibility::New),
            })
        })?;
        Ok(S3Store::writing(self, name, writer))
    }

    pub(crate) fn reader(&self, name: WorldName) -> Result<S3Store, StoreError> {
        let (descriptor, snapshot) = self.run(name, |bucket| async move {
            let descriptor = bucket.existing(name).await?;
            let database = bucket.database(name, &descriptor);
            Ok((descriptor, Snapshot::open(database, bucket.timeout).await?))
        })?;
        Ok(S3Store::new(self, name, &descriptor, Access::Read(Arc::new(snapshot))))
    }
}

impl RegionStore for S3Store {
    fn background(&self) -> Rgb {
        self.background
    }

    fn load_regions(&self, positions: &[RegionPos]) -> Vec<Loaded<Region>> {
        self.load(positions, KeyKind::Pixels, |pos, record| {
            Region::from_record(pos, self.background, record)
        })
    }

    fn load_tiles(&self, positions: &[RegionPos]) -> Vec<Loaded<LodTile>> {
        self.load(positions, KeyKind::Tile, LodTile::from_record)
    }

    fn save(&self, updates: &[RegionUpdate]) -> Result<(), StoreError> {
        #[cfg(feature = "history")]
        return self.writer().and_then(|_| self.recorder.save(self, updates));
        #[cfg(not(feature = "history"))]
        self.save_pixels(updates)
    }

    fn list_regions(&self) -> Result<Vec<RegionPos>, StoreError> {
        self.run(self.access.clone().list(None, self.timeout))
    }

    fn overview(&self) -> Result<Overview, StoreError> {
        self.run(async { Ok(()) })?;
        let mut tracked = self.tracked.lock();
        let next = Tracked::of(self, &self.access, self.timeout, tracked.take());
        Ok(tracked.insert(next.map_err(|error| error.with_place(&self.url))?).overview.clone())
    }

    fn is_new(&self) -> Result<bool, StoreError> {
        let access = self.access.clone();
        self.run(async move { Ok(access.reader().await?.is_none()) })
    }

    fn metadata(&self) -> Result<Metadata, StoreError> {
        let (access, timeout, format) = (self.access.clone(), self.timeout, self.format);
        self.run(async move {
            match access.reader().await? {
                Some(reader) => metadata::decode(
                    reader.value(keys::METADATA.into(), timeout).await?.as_deref(),
                    format,
                ),
                None => Ok(Metadata::default()),
            }
        })
    }

    /// While a world has metadata, it has format 2, which release 0.1.0 refuses.
    fn save_metadata(&self, metadata: &Metadata) -> Result<(), StoreError> {
        self.run(self.writer()?.save_metadata(metadata.to_record(), Format::of(metadata)))
    }

    #[cfg(feature = "history")]
    fn history(&self) -> Result<crate::store::history::History<'_>, StoreError> {
        Ok(self.recorder.history(self))
    }

    /// Fails with [`Fenced`](crate::store::StoreErrorKind::Fenced) if the world has been taken over.
    fn close(&self) -> Result<(), StoreError> {
        // The entries are safe as they are, and what is wrong with the store shows below.
        #[cfg(feature = "history")]
        let _ = self.recorder.close(self);
        self.store_overview();
        if self.closed.swap(true, Ordering::SeqCst) {
            return Ok(());
        }
        match self.access.clone() {
            Access::Write(writer) => runtime::run(writer.close()),
            Access::Read(snapshot) => runtime::run(snapshot.close(self.timeout)),
        }
        .map_err(|error| error.with_place(&self.url))
    }
}

impl Drop for S3Store {
    fn drop(&mut self) {
        if let Err(error) = self.close() {
            log::warn!("closing failed, which loses no save that returned: {error}");
        }
    }
}

impl fmt::Debug for S3Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("S3Store").field(&self.url).finish()
    }
}
