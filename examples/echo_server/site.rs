//! What a browser is served: the built-in page, or the files of `--static`.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};
use chunkwire::WorldName;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, HeaderValue, LOCATION, X_CONTENT_TYPE_OPTIONS,
};
use hyper::{Method, Request, StatusCode, Uri};
use percent_encoding::percent_decode_str;
use tokio::sync::Semaphore;
use tower_http::services::ServeFile;

use crate::page::{self, NearMiss};
use crate::response::{self, Response};

pub enum Site {
    BuiltIn,
    Folder {
        /// It has no links in it.
        root: PathBuf,
        /// A permit for each file that may be open.
        files: Arc<Semaphore>,
    },
}

impl Site {
    pub fn new(folder: Option<&Path>, open_files: usize) -> anyhow::Result<Self> {
        let Some(folder) = folder else { return Ok(Self::BuiltIn) };
        let root =
            folder.canonicalize().with_context(|| format!("--static {}", folder.display()))?;
        ensure!(root.is_dir(), "--static {}: not a folder", folder.display());
        Ok(Self::Folder { root, files: Arc::new(Semaphore::new(open_files)) })
    }

    /// Also helps whoever has mistyped an address of the built-in page.
    pub async fn respond(&self, mut request: Request<Incoming>) -> Response {
        let reads = matches!(*request.method(), Method::GET | Method::HEAD);
        match page::near_miss(request.uri()).filter(|_| reads && matches!(self, Self::BuiltIn)) {
            None => self.look_up(request).await,
            Some(NearMiss::Slash(address)) => {
                let mut response = response::text(StatusCode::FOUND, format!("see {address}\n"));
                let location =
                    HeaderValue::try_from(address).expect("a URI has no control characters");
                response.headers_mut().insert(LOCATION, location);
                response
            }
            Some(NearMiss::BadName) => {
                *request.uri_mut() = Uri::from_static("/");
                let mut response = self.look_up(request).await;
                *response.status_mut() = StatusCode::NOT_FOUND;
                response
            }
        }
    }

    async fn look_up(&self, request: Request<Incoming>) -> Response {
        if !matches!(*request.method(), Method::GET | Method::HEAD) {
            return response::wrong_method("GET, HEAD");
        }
        let path = percent_decode_str(request.uri().path()).decode_utf8_lossy().into_owned();
        let name = path.strip_prefix('/').unwrap_or(&path);
        let is_world = name.is_empty() || name.to_ascii_lowercase().parse::<WorldName>().is_ok();
        let response = match self {
            Self::BuiltIn => built_in(if is_world { "/" } else { &path }),
            Self::Folder { root, files } => match find(root, name).await {
                None if is_world => send(find(root, "index.html").await, files, request).await,
                file => send(file, files, request).await,
            },
        };
        response.unwrap_or_else(|| response::text(StatusCode::NOT_FOUND, "not found\n"))
    }
}

fn built_in(path: &str) -> Option<Response> {
    let (content_type, bytes) = page::asset(path)?;
    let mut response = response::file(content_type, bytes);
    let policy = "default-src 'self'; img-src 'self' data:";
    for (name, value) in [
        (CONTENT_SECURITY_POLICY, policy),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CACHE_CONTROL, "no-cache"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    Some(response)
}

/// The file `name`, if it lies inside `root` once all links have been followed.
async fn find(root: &Path, name: &str) -> Option<PathBuf> {
    if !Path::new(name).components().all(|part| matches!(part, Component::Normal(_))) {
        return None;
    }
    let mut path = root.join(name);
    if tokio::fs::metadata(&path).await.ok()?.is_dir() {
        path.push("index.html");
    }
    let inside = tokio::fs::canonicalize(&path).await.ok()?.starts_with(root);
    (inside && tokio::fs::metadata(&path).await.ok()?.is_file()).then_some(path)
}

async fn send(
    file: Option<PathBuf>,
    files: &Arc<Semaphore>,
    request: Request<Incoming>,
) -> Option<Response> {
    let (file, permit) = (file?, Arc::clone(files).acquire_owned().await.ok()?);
    let response = ServeFile::new(file).try_call(request).await.ok()?;
    // The body keeps the file open, so it keeps the permit too.
    let keep_permit = move |frame| (frame, &permit).0;
    Some(response.map(|body| body.map_frame(keep_permit).boxed_unsync()))
}
