//! An object store in memory that counts requests, and fails on demand.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use parking_lot::Mutex;
use pollster::block_on;
use slatedb::object_store::memory::InMemory;
use slatedb::object_store::path::Path;
use slatedb::object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, ObjectStoreExt, PutMode, PutMultipartOptions, PutOptions, PutPayload, PutResult,
    Result,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Mood {
    #[default]
    Well,
    Down,
    /// Writes are applied, but seem to fail.
    LosingAnswers,
    /// Writes fail in a way that SlateDB does not retry.
    LosingTheBucket,
    ReadOnly,
    IgnoringConditions,
    IgnoringVersions,
    KeepingEverything,
}

type Hook = (&'static str, Box<dyn FnOnce() + Send>);

#[derive(Default)]
pub(super) struct Service {
    hook: Mutex<Option<Hook>>,
    memory: InMemory,
    mood: Mutex<Mood>,
    requests: AtomicUsize,
    bytes_read: AtomicUsize,
}

impl Service {
    pub(super) fn set(&self, mood: Mood) {
        *self.mood.lock() = mood;
    }

    /// Runs `action` once, between the next write that has `part` in its path and its answer.
    pub(super) fn after_write(&self, part: &'static str, action: impl FnOnce() + Send + 'static) {
        *self.hook.lock() = Some((part, Box::new(action)));
    }

    /// The objects as they would stay if every writer died now.
    pub(super) fn copy(&self) -> Arc<Self> {
        Arc::new(Self { memory: self.memory.fork(), ..Self::default() })
    }

    pub(super) fn requests(&self) -> usize {
        self.requests.load(Ordering::SeqCst)
    }

    pub(super) fn bytes_read(&self) -> usize {
        self.bytes_read.load(Ordering::SeqCst)
    }

    /// The objects that have `part` in their path.
    pub(super) fn objects(&self, part: &str) -> BTreeMap<String, Bytes> {
        let read = |path: Path| {
            let bytes = block_on(block_on(self.memory.get(&path)).ok()?.bytes()).ok()?;
            Some((path.to_string(), bytes))
        };
        let all: Vec<_> = block_on(self.memory.list(None).try_collect()).unwrap();
        let paths = all.into_iter().map(|object| object.location);
        paths.filter(|path| path.as_ref().contains(part)).filter_map(read).collect()
    }

    pub(super) fn write(&self, path: &str, bytes: Vec<u8>) {
        block_on(self.memory.put(&path.into(), bytes.into())).unwrap();
    }

    pub(super) fn remove(&self, path: &str) {
        block_on(self.memory.delete(&path.into())).unwrap();
    }

    fn admit(&self) -> Result<Mood> {
        self.requests.fetch_add(1, Ordering::SeqCst);
        Some(*self.mood.lock()).filter(|&mood| mood != Mood::Down).ok_or_else(|| failure("down"))
    }
}

fn denied() -> Error {
    failure("403 Forbidden: <Code>AccessDenied</Code>")
}

fn failure(text: &str) -> Error {
    Error::Generic { store: "test", source: text.into() }
}

impl fmt::Debug for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("test")
    }
}

#[async_trait]
impl ObjectStore for Service {
    async fn put_opts(
        &self,
        path: &Path,
        body: PutPayload,
        options: PutOptions,
    ) -> Result<PutResult> {
        match self.admit()? {
            Mood::ReadOnly => Err(denied()),
            Mood::LosingTheBucket => {
                Err(Error::NotFound { path: path.to_string(), source: "no bucket".into() })
            }
            Mood::LosingAnswers => {
                self.memory.put_opts(path, body, options).await.and(Err(failure("no answer")))
            }
            Mood::IgnoringConditions => {
                self.memory.put_opts(path, body, PutMode::Overwrite.into()).await
            }
            Mood::IgnoringVersions if matches!(options.mode, PutMode::Update(_)) => {
                self.memory.put(path, body).await
            }
            _ => {
                let result = self.memory.put_opts(path, body, options).await;
                let hook = self.hook.lock().take_if(|(part, _)| path.as_ref().contains(*part));
                if let Some((_, action)) = hook {
                    tokio::task::spawn_blocking(action).await.unwrap();
                }
                result
            }
        }
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.admit()?;
        self.memory.put_multipart_opts(path, options).await
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        self.admit()?;
        let head = options.head;
        let result = self.memory.get_opts(path, options).await?;
        let bytes = if head { 0 } else { result.range.end - result.range.start };
        self.bytes_read.fetch_add(bytes as usize, Ordering::SeqCst);
        Ok(result)
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        match *self.mood.lock() {
            Mood::KeepingEverything => paths.map(|_| Err(denied())).boxed(),
            _ => self.memory.delete_stream(paths),
        }
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.admit()
            .map_or_else(|error| stream::iter([Err(error)]).boxed(), |_| self.memory.list(prefix))
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.admit()?;
        self.memory.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.memory.copy_opts(from, to, options).await
    }
}
