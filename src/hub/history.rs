//! The history of a world that is being served.

use std::sync::Arc;
use std::time::SystemTime;

use pollster::block_on;

use super::handle::{MAX_READ_PIXELS, WorldError, WorldHandle, copy_pixels};
use super::mailbox::reply;
use crate::canvas::Rgb;
use crate::geometry::{PixelPos, PixelRect};
use crate::store::history::{Easel, History, Rollback, Selection, Task, Timeline};
use crate::store::origin::Millis;
use crate::store::{RegionStore, StoreError, StoreErrorKind};
use crate::worker::guarded;

const CHUNKS_A_TURN: usize = 16;
const REGIONS_A_READ: usize = 32;

/// These need the `history` feature. The work is done on the hub's own threads, away from the
/// world's lock, and goes on if its future is dropped.
impl WorldHandle {
    /// Lets `read` query the world's history, with every edit accepted before the call. It may take
    /// long, but must not wait for this method or those beside it.
    ///
    /// # Errors
    /// That of `read`; or if the world keeps no history, cannot be saved, or has closed.
    pub async fn history<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Timeline<'_>) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, WorldError> {
        self.flush().await?;
        self.with_history(|_, history| Ok(read(&history.timeline()?)?)).await
    }

    /// Like [`read`](Self::read), for the pixels after every edit up to and including `time`. No
    /// hook runs.
    ///
    /// # Errors
    /// Also if the history does not reach back that far.
    pub async fn read_at(&self, area: PixelRect, time: SystemTime) -> Result<Vec<u8>, WorldError> {
        if area.area() > MAX_READ_PIXELS {
            return Err(WorldError::TooLarge);
        }
        let read = move |timeline: &Timeline<'_>| {
            let (past, mut pixels) = (timeline.at(time)?, Vec::new());
            pixels.extend(std::iter::repeat_n(past.background().0, area.area() as usize).flatten());
            let positions: Vec<_> = area.chunks().regions().iter().collect();
            for loaded in positions.chunks(REGIONS_A_READ).flat_map(|some| past.load_regions(some))
            {
                loaded?.inspect(|region| copy_pixels(region, area, &mut pixels));
            }
            Ok(pixels)
        };
        self.history(read).await
    }

    /// Makes a [rollback](History::rollback) beside the players, who see it arrive as ordinary
    /// updates. An edit that arrives meanwhile wins, even one of the colour that its pixel has. A
    /// world's rollbacks take turns, and each is durable when it returns.
    ///
    /// # Errors
    /// If the selection has no condition, the world keeps no history, the store fails, or the world
    /// has closed. A rollback that had begun is finished when the world is next opened, and a
    /// store's error then gives its number.
    pub async fn rollback(&self, selection: Selection) -> Result<Rollback, WorldError> {
        self.with_history(|world, history| world.run(history, Task::Make(selection))).await
    }

    /// [Undoes](History::undo_rollback) a rollback, in the same way.
    ///
    /// # Errors
    /// Also if there is no such rollback in force, or some of its edits have been pruned.
    pub async fn undo_rollback(&self, number: u32) -> Result<Rollback, WorldError> {
        self.with_history(move |world, history| world.run(history, Task::Undo(number))).await
    }

    /// Finishes, in the background, the rollbacks that were cut short.
    pub(super) fn finish_rollbacks(&self, tasks: Vec<Task>) {
        drop(self.with_history(|world, history| {
            for error in tasks.into_iter().filter_map(|task| world.run(history, task).err()) {
                log::error!("world {}: a rollback could not be finished: {error}", world.world());
            }
            Ok(())
        }));
    }

    fn run(&self, history: History<'_>, task: Task) -> Result<Rollback, WorldError> {
        let mut begun = None;
        match (history.run(task, LiveEasel(self), &mut |_| (), &mut begun), begun) {
            (Err(WorldError::Store(error)), Some(number)) => {
                let cause = format!(
                    "rollback {number} was cut short, and may be finished when the world next \
                     opens: {error}"
                );
                Err(StoreError::new(error.kind(), cause).into())
            }
            (result, _) => result,
        }
    }

    fn with_history<T: Send + 'static, W>(
        &self,
        work: W,
    ) -> impl Future<Output = Result<T, WorldError>> + use<T, W>
    where
        W: FnOnce(&Self, History<'_>) -> Result<T, WorldError> + Send + 'static,
    {
        let ((reply, answer), world) = (reply(), self.clone());
        self.world.services().historians.spawn(move || {
            let store = block_on(world.with_open(|open, _| Arc::clone(&open.store)));
            let result = store.and_then(|store| guarded(|| Ok(work(&world, store.history()?)))?);
            if let Err(WorldError::Store(error)) = &result {
                world.end_if_fenced(error);
            }
            reply.send(result);
        });
        async { answer.await.ok_or(WorldError::Closed)? }
    }
}

/// Paints through the world's Batcher.
struct LiveEasel<'a>(&'a WorldHandle);

impl Easel for LiveEasel<'_> {
    type Error = WorldError;

    fn begin(&mut self, latest: Millis) -> Result<Millis, WorldError> {
        let begin =
            self.0.with_open(|open, now| open.room.batcher_mut().begin_rollback(latest, now));
        let cause = "history was turned on while the world was open: open it again";
        let time =
            block_on(begin)?.ok_or_else(|| StoreError::new(StoreErrorKind::Invalid, cause))?;
        block_on(self.0.flush()).map(|()| time)
    }

    fn paint(&mut self, rollback: u32, pixels: &[(PixelPos, Rgb)]) -> Result<u64, WorldError> {
        let mut pixels = pixels.to_vec();
        pixels.sort_unstable_by_key(|(pos, _)| (pos.chunk().region(), pos.chunk()));
        let chunks = pixels.chunk_by(|a, b| a.0.chunk() == b.0.chunk());
        block_on(async {
            self.0
                .submit(
                    chunks,
                    |changes| changes[0].0.chunk(),
                    CHUNKS_A_TURN,
                    |batcher, changes, now| batcher.handle_revert(rollback, changes, now),
                )
                .await?;
            self.0.flush().await?;
            self.0.with_open(|open, _| open.room.batcher_mut().take_reverted()).await
        })
    }
}

impl Drop for LiveEasel<'_> {
    fn drop(&mut self) {
        // A world that is closing may yet stay open.
        self.0.world.change(|state, _| {
            let own = state.opening(&self.0.keeper);
            own.into_iter().for_each(|open| open.room.batcher_mut().end_rollback());
        });
    }
}
