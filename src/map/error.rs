use crate::store::StoreError;

/// Why a [`Map`](super::Map) could not answer.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum MapError {
    /// A region that it needs cannot be read.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// Hooks cover more of the tile than can be worked out for one request.
    #[error("too much of this tile is filtered for it to be shown; zoom in")]
    TooCostly,
}
