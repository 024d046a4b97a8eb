//! Accepts connections, and answers each request with a WebSocket or a file.

use std::convert::Infallible;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use chunkwire::hub::Hub;
use chunkwire::session::Visitor;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::header::{ALLOW, CONTENT_TYPE, HeaderValue, LOCATION};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, StatusCode, Uri};
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;

use crate::moderation::TrustedProxies;
use crate::page::{self, NearMiss};
use crate::site::Site;
use crate::websocket;

/// No connection stays longer than this unless it becomes a WebSocket.
const LONGEST_PLAIN_CONNECTION: Duration = Duration::from_secs(120);
const MAX_REQUEST_BYTES: usize = 16 << 10;

pub type Response = hyper::Response<UnsyncBoxBody<Bytes, io::Error>>;

#[derive(Clone, Copy)]
pub struct Limits {
    pub connections: usize,
    pub message_bytes: usize,
    pub handshake_time: Duration,
    pub ping_interval: Duration,
}

pub async fn serve(
    listener: TcpListener,
    hub: Arc<Hub>,
    site: Site,
    proxies: TrustedProxies,
    limits: Limits,
) {
    let (site, proxies) = (Arc::new(site), Arc::new(proxies));
    accept(listener, limits.connections, |stream| {
        connection(stream, Arc::clone(&hub), Arc::clone(&site), Arc::clone(&proxies), limits)
    })
    .await;
}

/// Spawns `serve` for each connection, and turns away those past `limit`.
pub async fn accept<F>(listener: TcpListener, limit: usize, serve: impl Fn(TcpStream) -> F)
where
    F: Future<Output: Send> + Send + 'static,
{
    let places = Arc::new(Semaphore::new(limit));
    loop {
        match (listener.accept().await, Arc::clone(&places).try_acquire_owned()) {
            (Ok((stream, _)), Ok(place)) => {
                let served = serve(stream);
                tokio::spawn(async move { drop((served.await, place)) });
            }
            // This is done here and now, so that refusals never hold more than one descriptor.
            (Ok((stream, _)), Err(_)) => {
                let refusal = b"HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\n\r\ntoo many connections\n";
                _ = stream.into_std().and_then(|mut stream| stream.write_all(refusal));
            }
            (Err(error), _) => {
                log::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

/// Speaks HTTP on `stream` until it closes, is upgraded, or has had its time.
pub async fn speak<F>(
    stream: TcpStream,
    handshake_time: Duration,
    respond: impl Fn(Request<Incoming>) -> F,
) where
    F: Future<Output = Response>,
{
    let service = service_fn(|request| {
        let response = respond(request);
        async { Ok::<_, Infallible>(response.await) }
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(handshake_time)
        .max_buf_size(MAX_REQUEST_BYTES);
    let connection = http.serve_connection(TokioIo::new(stream), service).with_upgrades();
    _ = tokio::time::timeout(LONGEST_PLAIN_CONNECTION + handshake_time, connection).await;
}

async fn connection(
    stream: TcpStream,
    hub: Arc<Hub>,
    site: Arc<Site>,
    proxies: Arc<TrustedProxies>,
    limits: Limits,
) -> Option<()> {
    websocket::tune(&stream);
    let (peer, accepted) = (stream.peer_addr().ok()?, Mutex::new(None));
    let respond = |mut request: Request<Incoming>| async {
        if !websocket::is_requested(&request) {
            return browse(&site, request).await;
        }
        let (response, upgrade) = websocket::accept(&mut request);
        let address = proxies.client(peer.ip(), request.headers().get_all("x-forwarded-for"));
        *accepted.lock() = upgrade.map(|upgrade| (upgrade, Visitor::new(address)));
        response.map(body)
    };
    // Boxed, so that a WebSocket does not carry HTTP's state for the rest of its life.
    Box::pin(speak(stream, limits.handshake_time, respond)).await;
    let (upgrade, visitor) = accepted.into_inner()?;
    let upgrade =
        upgrade.max_message_bytes(limits.message_bytes).ping_interval(limits.ping_interval);
    upgrade.serve(&hub, visitor).await;
    Some(())
}

/// Answers from the site, and helps whoever has mistyped an address of the built-in page.
async fn browse(site: &Site, mut request: Request<Incoming>) -> Response {
    let reads = matches!(*request.method(), Method::GET | Method::HEAD);
    match page::near_miss(request.uri()).filter(|_| reads && matches!(site, Site::BuiltIn)) {
        None => site.respond(request).await,
        Some(NearMiss::Slash(address)) => {
            let mut response = text(StatusCode::FOUND, format!("see {address}\n"));
            let location = HeaderValue::try_from(address).expect("a URI has no control characters");
            response.headers_mut().insert(LOCATION, location);
            response
        }
        Some(NearMiss::BadName) => {
            *request.uri_mut() = Uri::from_static("/");
            let mut response = site.respond(request).await;
            *response.status_mut() = StatusCode::NOT_FOUND;
            response
        }
    }
}

fn body(bytes: impl Into<Bytes>) -> UnsyncBoxBody<Bytes, io::Error> {
    Full::new(bytes.into()).map_err(|never| match never {}).boxed_unsync()
}

pub fn wrong_method(allowed: &'static str) -> Response {
    let mut response = text(StatusCode::METHOD_NOT_ALLOWED, format!("only {allowed} is served\n"));
    response.headers_mut().insert(ALLOW, HeaderValue::from_static(allowed));
    response
}

pub fn text(status: StatusCode, body: impl Into<Bytes>) -> Response {
    let mut response = file("text/plain; charset=utf-8", body);
    *response.status_mut() = status;
    response
}

pub fn file(content_type: &'static str, bytes: impl Into<Bytes>) -> Response {
    let mut response = Response::new(body(bytes));
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
