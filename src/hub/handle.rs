use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use bytes::Bytes;

use super::keeper::Keeper;
use super::mailbox::reply;
use super::open::OpenWorld;
use super::world::HostedWorld;
use crate::batcher::{Batcher, Protection, Refusal, RequestError};
use crate::canvas::{Edit, Region, WorldName};
use crate::geometry::{ChunkPos, ChunkRect, PixelRect, RegionPos, RegionRect};
use crate::hook::ViewerId;
use crate::map::Map;
use crate::store::{Metadata, StoreError, StoreErrorKind};

/// A square of 8,192 pixels, which is 192 MiB.
pub(super) const MAX_READ_PIXELS: u64 = 1 << 26;
/// The work that is done in one turn at the world's lock.
const REGIONS_A_TURN: usize = 16;
const EDITS_A_TURN: usize = 256;

/// Keeps a world open, with or without players, and works on it beside them. Get one from
/// [`Hub::hold`](super::Hub::hold) or [`LiveRoom::handle`](super::LiveRoom::handle). Its futures
/// run on any executor.
///
/// ```
/// use chunkwire::hub::{Hub, HubConfig};
/// use chunkwire::store::MemoryStore;
/// use chunkwire::{Edit, PixelRect, Rgb};
///
/// let hub = Hub::new(HubConfig::default(), |_| Ok(std::sync::Arc::new(MemoryStore::new(Rgb::WHITE))))?;
/// pollster::block_on(async {
///     let world = hub.hold("main".parse()?).await?;
///     let line = PixelRect::new(-1, 0, 2, 1)?;
///     world.edit("the server", line.iter().map(|pos| Edit::SetPixel(pos, Rgb([9; 3])))).await?;
///     world.flush().await?;
///     assert_eq!(world.read(PixelRect::new(0, 0, 2, 1)?, None).await?, [9, 9, 9, 255, 255, 255]);
///     Ok::<(), Box<dyn std::error::Error>>(())
/// })?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct WorldHandle {
    pub(super) world: Arc<HostedWorld>,
    pub(super) keeper: Arc<Keeper>,
}

/// Why a [`WorldHandle`] could not do something.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WorldError {
    /// The world is closing or has closed: the host asked, the hub is shutting down, or another
    /// writer has taken it. The handle is of no more use.
    #[error("the world has been closed")]
    Closed,
    /// The store failed.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The world takes no edits at the moment.
    #[error("the edit was refused: {0}")]
    Refused(Refusal),
    /// The area has more pixels than one read may.
    #[error("an area of over {MAX_READ_PIXELS} pixels cannot be read at once")]
    TooLarge,
}

impl WorldHandle {
    pub(super) fn new(world: &Arc<HostedWorld>, keeper: &Arc<Keeper>) -> Self {
        keeper.handles.fetch_add(1, SeqCst);
        Self { world: Arc::clone(world), keeper: Arc::clone(keeper) }
    }

    /// The world's name.
    pub fn world(&self) -> WorldName {
        self.world.name
    }

    pub(super) async fn with_open<T>(
        &self,
        act: impl FnOnce(&mut OpenWorld, Instant) -> T,
    ) -> Result<T, WorldError> {
        let done =
            self.world.when_free(|state, now| Some(act(state.held(Some(&self.keeper))?.0, now)));
        done.await.ok_or(WorldError::Closed)
    }

    /// The pixels of an area, row by row, three bytes each, with every edit accepted before the
    /// call. Edits made meanwhile may show in one region and not in another.
    ///
    /// With `seen_by` they are as the hooks show them to that player. [`ViewerId::HOST`] is no
    /// player's id, so to most hooks it is a visitor without rights.
    ///
    /// # Errors
    /// If a region cannot be loaded, the world has closed, or the area has over 2^26 pixels.
    pub async fn read(
        &self,
        area: PixelRect,
        seen_by: Option<ViewerId>,
    ) -> Result<Vec<u8>, WorldError> {
        if area.area() > MAX_READ_PIXELS {
            return Err(WorldError::TooLarge);
        }
        let mut pixels = vec![0; 3 * area.area() as usize];
        let positions: Vec<_> = area.chunks().regions().iter().collect();
        for part in positions.chunks(REGIONS_A_TURN) {
            for region in self.regions(part, seen_by).await? {
                copy_pixels(&region, area, &mut pixels);
            }
        }
        Ok(pixels)
    }

    /// Like [`read`](Self::read), for one whole region with its protection.
    ///
    /// # Errors
    /// If it cannot be loaded, or the world has closed.
    pub async fn region(
        &self,
        pos: RegionPos,
        seen_by: Option<ViewerId>,
    ) -> Result<Region, WorldError> {
        Ok(self.regions(&[pos], seen_by).await?.remove(0))
    }

    async fn regions(
        &self,
        positions: &[RegionPos],
        seen_by: Option<ViewerId>,
    ) -> Result<Vec<Region>, WorldError> {
        let answers: Vec<_> = self
            .with_open(|open, _| {
                let read = |&pos| open.waiters.read(open.room.batcher_mut().read(pos, seen_by));
                positions.iter().map(read).collect()
            })
            .await?;
        let mut regions = Vec::with_capacity(answers.len());
        for answer in answers {
            regions.push(answer.await.ok_or(WorldError::Closed)??);
        }
        Ok(regions)
    }

    /// Lets the host draw the world's [map](crate::map), with the room's hooks. This blocks, and the
    /// world is not locked meanwhile. The map has an edit once it has been saved.
    ///
    /// # Errors
    /// If the world has closed.
    pub fn with_map<T>(&self, draw: impl FnOnce(&Map<'_>) -> T) -> Result<T, WorldError> {
        let parts = self.world.change(|state, _| {
            let (open, _) = state.held(Some(&self.keeper))?;
            Some((Arc::clone(&open.store), open.room.batcher().hooks().clone()))
        });
        let (store, hooks) = parts.ok_or(WorldError::Closed)?;
        Ok(draw(&Map::with_hooks(&*store, hooks)))
    }

    /// Makes edits in order, under this [author's](crate::batcher::AppliedEdit::author) name and
    /// [`ViewerId::HOST`]. Protection, quotas and the room's rules do not apply. It waits while
    /// regions load and while too much is unsaved, and returns once all are applied. They are
    /// durable after a [`flush`](Self::flush).
    ///
    /// # Errors
    /// If a region cannot be loaded, edits are refused, or the world has closed. Some of the edits
    /// may have been made.
    pub async fn edit<'a>(
        &self,
        author: &str,
        edits: impl IntoIterator<Item = Edit<'a>>,
    ) -> Result<(), WorldError> {
        let author = Arc::from(author);
        self.submit(edits.into_iter(), Edit::chunk, EDITS_A_TURN, |batcher, edit, now| {
            batcher.handle_edit_by(ViewerId::HOST, Some(&author), edit, Protection::Override, now)
        })
        .await
    }

    /// Has `give` pass the host's edits to the Batcher, some at a turn, until all are applied.
    pub(super) async fn submit<T: Copy>(
        &self,
        mut edits: impl Iterator<Item = T>,
        chunk_of: fn(&T) -> ChunkPos,
        per_turn: usize,
        give: impl Fn(&mut Batcher, T, Instant) -> Result<(), RequestError>,
    ) -> Result<(), WorldError> {
        let mut turn = Vec::new();
        loop {
            turn.extend(edits.by_ref().take(per_turn - turn.len()));
            if turn.is_empty() {
                return Ok(());
            }
            let (loads, resume) = self
                .with_open(|open, now| {
                    let (batcher, mut loads, mut taken) = (open.room.batcher_mut(), Vec::new(), 0);
                    for &edit in &turn {
                        let (chunk, pos) = (chunk_of(&edit), chunk_of(&edit).region());
                        if let Ok(Some(reason)) = batcher.admit_edit(ViewerId::HOST, chunk) {
                            return Err(WorldError::Refused(reason));
                        }
                        if give(batcher, edit, now).is_err() {
                            break;
                        }
                        taken += 1;
                        // This read ends when the edit has been applied, or fails when it is refused.
                        if !batcher.is_cached(pos) && loads.iter().all(|&(other, _)| other != pos) {
                            loads.push((pos, open.waiters.read(batcher.read(pos, None))));
                        }
                    }
                    turn.drain(..taken);
                    Ok((loads, (!turn.is_empty()).then(|| open.waiters.resume())))
                })
                .await??;
            for (_, load) in loads {
                load.await.ok_or(WorldError::Closed)??;
            }
            match resume {
                Some(resume) => resume.await.ok_or(WorldError::Closed)?,
                None => give_way().await,
            }
        }
    }

    /// Returns once every edit accepted so far, by anybody, is durable.
    ///
    /// # Errors
    /// If three saves fail, or the world has closed. The edits are kept, and saving is tried again.
    pub async fn flush(&self) -> Result<(), WorldError> {
        let flushed =
            self.with_open(|open, _| open.waiters.flush(open.room.batcher_mut().flush())).await?;
        Ok(flushed.await.ok_or(WorldError::Closed)??)
    }

    /// The world's metadata, as last saved. It may still answer once the world has closed.
    ///
    /// # Errors
    /// If the store cannot read it, or keeps none.
    pub async fn metadata(&self) -> Result<Arc<Metadata>, WorldError> {
        let ((reply, answer), keeper) = (reply(), Arc::clone(&self.keeper));
        self.world.services().tasks.spawn(move || reply.send(keeper.read()));
        Ok(answer.await.ok_or(WorldError::Closed)??)
    }

    /// Sets or removes one value of the metadata. Writes are saved in the order of the calls,
    /// whether or not their futures are awaited, and before the world closes. The future tells when
    /// this one is durable. The call does not block, so a handler may make it.
    ///
    /// # Errors
    /// If the store cannot read or save the metadata, or it would pass its [limits](Metadata). The
    /// write is not tried again.
    pub fn set_metadata(
        &self,
        name: &str,
        value: Option<Bytes>,
    ) -> impl Future<Output = Result<(), WorldError>> + Send + use<> {
        let ((reply, answer), handle) = (reply(), self.clone());
        self.keeper.queue((name.into(), value, reply));
        self.world.services().tasks.spawn(move || {
            handle.keeper.save(false).inspect(|error| handle.end_if_fenced(error));
        });
        async { Ok(answer.await.ok_or(WorldError::Closed)??) }
    }

    /// Once another writer has the world, what is cached here must not be shown any more.
    pub(super) fn end_if_fenced(&self, error: &StoreError) {
        if error.kind() == StoreErrorKind::Fenced {
            let (keeper, error) = (Arc::clone(&self.keeper), error.clone());
            self.world.soon(move |state, _| {
                if let Some(open) = state.opening(&keeper) {
                    log::error!("world {} is closed: {error}", open.room.batcher().world());
                    open.ending = Some(Err(error));
                }
            });
        }
    }

    /// Closes the players' connections, saves every edit and closes the store, whatever other
    /// handles there are. Whoever joins meanwhile or afterwards opens the world again: to keep it
    /// closed, [refuse](super::HubConfig::on_join) them.
    ///
    /// # Errors
    /// If the edits cannot be saved within 5 s. The world then stays open, and keeps them.
    pub async fn close(self) -> Result<(), WorldError> {
        let (reply, answer) = reply();
        self.world.when_free(|state, now| state.close_for_host(&self.keeper, reply, now)).await;
        Ok(answer.await.ok_or(WorldError::Closed)??)
    }
}

/// Copies what `region` has of `area` into the area's `pixels`.
pub(super) fn copy_pixels(region: &Region, area: PixelRect, pixels: &mut [u8]) {
    let chunks = RegionRect::from(region.pos()).chunks().intersection(area.chunks());
    for pos in chunks.iter().flat_map(|chunks| chunks.iter()) {
        let chunk = region.decode(pos.index());
        let Some(part) = ChunkRect::from(pos).pixels().intersection(area) else { continue };
        let (x, length) = ((part.min().x() - area.min().x()) as usize, 3 * part.width() as usize);
        for row in 0..part.height() as usize {
            let y = (part.min().y() - area.min().y()) as usize + row;
            let from = 3 * (usize::from(part.min().index()) + 16 * row);
            pixels[3 * (y * area.width() as usize + x)..][..length]
                .copy_from_slice(&chunk.pixels()[from..][..length]);
        }
    }
}

/// Lets the executor run something else, so that a long job does not keep its thread.
async fn give_way() {
    let mut has_waited = false;
    std::future::poll_fn(|context| {
        if std::mem::replace(&mut has_waited, true) {
            return std::task::Poll::Ready(());
        }
        context.waker().wake_by_ref();
        std::task::Poll::Pending
    })
    .await;
}

impl Clone for WorldHandle {
    fn clone(&self) -> Self {
        Self::new(&self.world, &self.keeper)
    }
}

impl Drop for WorldHandle {
    fn drop(&mut self) {
        // A handler may drop it, so the world's lock cannot be taken here.
        if self.keeper.handles.fetch_sub(1, SeqCst) == 1 {
            self.world.nudge();
        }
    }
}

impl fmt::Debug for WorldHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WorldHandle").field("world", &self.world()).finish_non_exhaustive()
    }
}
