//! The bucket as one database sees it.
//!
//! SlateDB retries a failed request for ever, and tells nobody why. So the causes are noted here,
//! for the calls that are waiting.

use std::fmt;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use parking_lot::Mutex;
use slatedb::object_store::path::Path;
use slatedb::object_store::{
    CopyOptions, Error, GetOptions, GetResult, GetResultPayload, ListResult, MultipartUpload,
    ObjectMeta, ObjectStore, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};
use tokio::time::{Instant, timeout_at};

use super::cause::describe;
use super::runtime::timed_out;
use crate::store::{StoreError, StoreErrorKind};

/// How often a waiting call looks for a refusal. One that passes sooner, as when an instance's
/// credentials are renewed, does not fail it.
const LOOK: Duration = Duration::from_secs(1);

/// The requests that a call depends on.
#[derive(Clone, Copy)]
pub(super) enum Needs {
    Reads,
    ReadsAndWrites,
}

#[derive(Debug)]
pub(super) struct Objects {
    inner: Arc<dyn ObjectStore>,
    reads: LastFailure,
    writes: LastFailure,
    /// Objects that read as empty if they are absent.
    gaps: Mutex<Vec<Path>>,
}

/// When and why the latest request of a kind failed, if it did.
#[derive(Clone, Debug, Default)]
struct LastFailure(Arc<Mutex<Option<(Instant, StoreError)>>>);

impl LastFailure {
    fn note<T>(&self, result: Result<T>) -> Result<T> {
        *self.0.lock() = match &result {
            Ok(_)
            | Err(
                Error::NotFound { .. }
                | Error::AlreadyExists { .. }
                | Error::Precondition { .. }
                | Error::NotModified { .. },
            ) => None,
            Err(error) => Some((Instant::now(), describe(error))),
        };
        result
    }

    fn note_each(&self, listing: Listing) -> Listing {
        let failure = self.clone();
        listing.map(move |object| failure.note(object)).boxed()
    }

    fn since(&self, start: Instant) -> Option<StoreError> {
        self.0.lock().clone().filter(|(time, _)| *time >= start).map(|(_, error)| error)
    }
}

impl Objects {
    pub(super) fn new(inner: Arc<dyn ObjectStore>) -> Arc<Self> {
        let (reads, writes, gaps) = Default::default();
        Arc::new(Self { inner, reads, writes, gaps })
    }

    pub(super) fn read_as_empty(&self, gaps: Vec<Path>) {
        *self.gaps.lock() = gaps;
    }

    /// Gives `work` up after `limit`, or soon if the service refuses what it needs, and names the
    /// cause. That is always `Io`, as the keys may yet be given their rights back.
    pub(super) async fn within<T>(
        &self,
        limit: Duration,
        needs: Needs,
        work: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        let (start, mut work) = (Instant::now(), pin!(work));
        let deadline = start + limit;
        loop {
            let look = deadline.min(Instant::now() + LOOK);
            if let Ok(result) = timeout_at(look, &mut work).await {
                return result;
            }
            let failure = match needs {
                Needs::Reads => self.reads.since(start),
                Needs::ReadsAndWrites => self.writes.since(start).or(self.reads.since(start)),
            };
            let cause = match failure {
                Some(refusal) if !refusal.is_transient() => refusal.to_string(),
                _ if look < deadline => continue,
                Some(error) => {
                    format!("requests to the storage service failed for {limit:.0?}: {error}")
                }
                None => return Err(timed_out(limit)),
            };
            return Err(StoreError::new(StoreErrorKind::Io, cause));
        }
    }
}

impl fmt::Display for Objects {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.inner, f)
    }
}

type Listing = BoxStream<'static, Result<ObjectMeta>>;

impl ObjectStore for Objects {
    fn put_opts<'own: 'call, 'path: 'call, 'call>(
        &'own self,
        path: &'path Path,
        body: PutPayload,
        options: PutOptions,
    ) -> BoxFuture<'call, Result<PutResult>> {
        Box::pin(async move { self.writes.note(self.inner.put_opts(path, body, options).await) })
    }

    fn put_multipart_opts<'own: 'call, 'path: 'call, 'call>(
        &'own self,
        path: &'path Path,
        options: PutMultipartOptions,
    ) -> BoxFuture<'call, Result<Box<dyn MultipartUpload>>> {
        Box::pin(
            async move { self.writes.note(self.inner.put_multipart_opts(path, options).await) },
        )
    }

    fn get_opts<'own: 'call, 'path: 'call, 'call>(
        &'own self,
        path: &'path Path,
        options: GetOptions,
    ) -> BoxFuture<'call, Result<GetResult>> {
        Box::pin(async move {
            match self.reads.note(self.inner.get_opts(path, options).await) {
                Err(Error::NotFound { .. }) if self.gaps.lock().contains(path) => Ok(empty(path)),
                result => result,
            }
        })
    }

    /// Closing waits for the garbage collector, so its deletes must not be retried for ever. It
    /// logs a failure, and comes back to the object at its next round.
    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        let never_retried = |error| match error {
            Error::NotFound { .. } => error,
            _ => Error::NotSupported { source: error.into() },
        };
        self.inner.delete_stream(paths).map_err(never_retried).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> Listing {
        self.reads.note_each(self.inner.list(prefix))
    }

    fn list_with_offset(&self, prefix: Option<&Path>, offset: &Path) -> Listing {
        self.reads.note_each(self.inner.list_with_offset(prefix, offset))
    }

    fn list_with_delimiter<'own: 'call, 'path: 'call, 'call>(
        &'own self,
        prefix: Option<&'path Path>,
    ) -> BoxFuture<'call, Result<ListResult>> {
        Box::pin(async move { self.reads.note(self.inner.list_with_delimiter(prefix).await) })
    }

    fn copy_opts<'own: 'call, 'from: 'call, 'to: 'call, 'call>(
        &'own self,
        from: &'from Path,
        to: &'to Path,
        options: CopyOptions,
    ) -> BoxFuture<'call, Result<()>> {
        self.inner.copy_opts(from, to, options)
    }
}

fn empty(path: &Path) -> GetResult {
    let (last_modified, attributes, extensions) = Default::default();
    GetResult {
        payload: GetResultPayload::Stream(stream::empty().boxed()),
        meta: ObjectMeta {
            location: path.clone(),
            last_modified,
            size: 0,
            e_tag: None,
            version: None,
        },
        range: 0..0,
        attributes,
        extensions,
    }
}
