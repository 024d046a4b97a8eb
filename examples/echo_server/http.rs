//! Accepts connections, and answers each request with a WebSocket, a tile or a file.

use std::convert::Infallible;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use chunkwire::hub::Hub;
use chunkwire::session::Visitor;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, watch};

use crate::moderation::TrustedProxies;
use crate::response::{Response, body};
use crate::site::Site;
use crate::tiles::{self, Tiles};
use crate::websocket;

/// No connection stays longer than this unless it becomes a WebSocket.
const LONGEST_PLAIN_CONNECTION: Duration = Duration::from_secs(120);
const MAX_REQUEST_BYTES: usize = 16 << 10;

#[derive(Clone, Copy)]
pub struct Limits {
    pub connections: usize,
    pub message_bytes: usize,
    pub handshake_time: Duration,
    pub ping_interval: Duration,
}

/// What all connections share.
pub struct Routes {
    pub hub: Arc<Hub>,
    pub site: Site,
    pub tiles: Arc<Tiles>,
    pub proxies: TrustedProxies,
    pub limits: Limits,
    /// Has a receiver for each open WebSocket.
    pub sockets: watch::Sender<()>,
}

pub async fn serve(listener: TcpListener, routes: Routes) {
    let routes = Arc::new(routes);
    accept(listener, routes.limits.connections, |stream| connection(stream, Arc::clone(&routes)))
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

async fn connection(stream: TcpStream, routes: Arc<Routes>) -> Option<()> {
    let Routes { hub, site, tiles, proxies, limits, sockets } = &*routes;
    websocket::tune(&stream);
    let (peer, accepted) = (stream.peer_addr().ok()?, Mutex::new(None));
    let respond = |mut request: Request<Incoming>| async {
        if !websocket::is_requested(&request) {
            if let Some(path) = request.uri().path().strip_prefix(tiles::PREFIX) {
                return tiles.respond(request.method(), path, request.headers()).await;
            }
            return site.respond(request).await;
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
    let _open = sockets.subscribe();
    upgrade.serve(hub, visitor).await;
    Some(())
}
