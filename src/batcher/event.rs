use super::AppliedEdit;
use crate::canvas::Region;
use crate::geometry::{ChunkPos, RegionPos};
use crate::hook::ViewerId;
use crate::store::StoreError;

/// Why a request or edit was not taken. Nothing has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RequestError {
    /// A limit is reached. Stop reading that viewer's socket, keep writing to it, and make the
    /// same call again after [`Event::Resume`].
    #[error("busy: try again when told to resume")]
    Busy,
    /// The viewer was never added, or has been removed or closed.
    #[error("no such viewer")]
    UnknownViewer,
    /// The request is larger than the protocol allows.
    #[error("the request is larger than the protocol allows")]
    TooLarge,
}

/// Names one call of [`Batcher::flush`](super::Batcher::flush).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FlushId(pub(super) u64);

/// Names one call of [`Batcher::read`](super::Batcher::read).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ReadId(pub(super) u64);

/// What a [`Batcher`](super::Batcher) tells its host.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// A call that returned [`RequestError::Busy`] is worth making again.
    #[non_exhaustive]
    Resume {
        /// Whose call it was.
        viewer: ViewerId,
    },
    /// A viewer cannot be kept up to date, and has been removed. Close its connection, so that it
    /// connects and asks again.
    #[non_exhaustive]
    Close {
        /// The viewer.
        viewer: ViewerId,
        /// Why.
        reason: CloseReason,
    },
    /// An edit was not applied.
    #[non_exhaustive]
    EditRefused {
        /// Its author.
        viewer: ViewerId,
        /// The chunk that it would have changed.
        chunk: ChunkPos,
        /// Why.
        reason: Refusal,
    },
    /// A region or its tile is damaged, or kept failing to load. Requests for it stay unanswered.
    #[non_exhaustive]
    LoadFailed {
        /// The region.
        region: RegionPos,
        /// The last error.
        error: StoreError,
    },
    /// Saves have begun to fail. The edits are kept, and saving is retried until it works.
    #[non_exhaustive]
    SavesFailing {
        /// The first error.
        error: StoreError,
    },
    /// Saves work again.
    #[non_exhaustive]
    SavesResumed {},
    /// The store can never save again, for instance because another writer has fenced it. All
    /// further edits are refused.
    #[non_exhaustive]
    Halted {
        /// Why.
        error: StoreError,
        /// The regions whose newest edits may not be in the store.
        unsaved: Vec<RegionPos>,
    },
    /// The edits before a flush are durable, or could not be made so.
    #[non_exhaustive]
    Flushed {
        /// Which flush.
        id: FlushId,
        /// The outcome.
        result: Result<(), StoreError>,
    },
    /// An edit has changed the world. This comes only to a host that
    /// [asks for it](super::BatcherConfig::report_edits).
    Applied(AppliedEdit),
    /// The answer to a [`read`](super::Batcher::read).
    #[non_exhaustive]
    Read {
        /// Which read.
        id: ReadId,
        /// The region, or why it could not be loaded.
        result: Result<Region, StoreError>,
    },
}

/// Why a viewer should be closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CloseReason {
    /// Its socket took nothing for the stall timeout.
    #[error("the connection stopped taking data")]
    Stalled,
    /// It has missed too many updates.
    #[error("the connection fell too far behind")]
    TooStale,
    /// Something that it asked for kept failing to load.
    #[error("a part of the world could not be loaded")]
    LoadFailed,
}

/// Why an edit was not applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// The chunk is protected.
    #[error("the chunk is protected")]
    Protected,
    /// Its region could not be loaded.
    #[error("that part of the world could not be loaded")]
    LoadFailed,
    /// Saves are failing, and unsaved edits have reached their limit.
    #[error("the server cannot save at the moment, and holds as many unsaved edits as it can")]
    SavesFailing,
    /// The store can never save again.
    #[error("the server can no longer save this world")]
    Halted,
}
