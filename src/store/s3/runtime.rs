//! The bridge from blocking calls to the one runtime that all stores share.

use std::num::NonZero;
use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::runtime::{Builder, Runtime};

use crate::store::{StoreError, StoreErrorKind};

/// It is never dropped, which would panic inside a host's runtime.
static RUNTIME: LazyLock<Result<Runtime, StoreError>> = LazyLock::new(|| {
    let threads = std::thread::available_parallelism().map_or(2, NonZero::get).clamp(2, 8);
    let mut builder = Builder::new_multi_thread();
    Ok(builder.worker_threads(threads).thread_name("chunkwire-s3").enable_all().build()?)
});

/// Blocks until `work` is done. Unlike tokio's ways to block, this works on any thread.
pub(super) fn run<T: Send + 'static>(
    work: impl Future<Output = Result<T, StoreError>> + Send + 'static,
) -> Result<T, StoreError> {
    let (sender, receiver) = mpsc::sync_channel(1);
    // The box spares each caller a compiled copy of tokio's task.
    let task = async move { _ = sender.send(work.await) }.boxed();
    RUNTIME.as_ref().map_err(Clone::clone)?.spawn(task);
    receiver.recv().unwrap_or_else(|_| Err(panicked()))
}

/// Gives `work` up after `limit`.
pub(super) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, StoreError>>,
) -> Result<T, StoreError> {
    tokio::time::timeout(limit, work).await.unwrap_or_else(|_| Err(timed_out(limit)))
}

/// Runs `work` to its end, even if the caller stops waiting for it.
pub(super) async fn to_the_end<T: Send + 'static>(
    work: impl Future<Output = Result<T, StoreError>> + Send + 'static,
) -> Result<T, StoreError> {
    tokio::spawn(work.boxed()).await.unwrap_or_else(|_| Err(panicked()))
}

pub(super) fn timed_out(limit: Duration) -> StoreError {
    let cause = format!("the storage service did not answer for {limit:.0?}");
    StoreError::new(StoreErrorKind::Io, cause)
}

pub(super) fn panicked() -> StoreError {
    StoreError::new(StoreErrorKind::Io, "the storage client panicked")
}
