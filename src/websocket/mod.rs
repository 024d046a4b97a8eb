//! The WebSocket side of a host on tokio and hyper, or on a framework such as axum that is built on
//! them: the handshake, pings, the progress of slow readers, and close frames.
//!
//! Needs the `websocket` feature. `examples/community_server.rs` uses it with axum.

// This module uses the crate's public API alone, and names it as another crate would.

mod link;
mod pump;
mod wire;

use std::time::Duration;

use chunkwire::codec::{ChatFormat, MAX_CLIENT_MESSAGE_BYTES};
use chunkwire::hub::Hub;
use chunkwire::session::Visitor;
use hyper::header::{ALLOW, HeaderValue, SEC_WEBSOCKET_PROTOCOL, SEC_WEBSOCKET_VERSION, UPGRADE};
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

/// Sets a new socket up for small, prompt messages. Call it as each is accepted.
pub fn tune(stream: &TcpStream) {
    _ = stream.set_nodelay(true);
    // Otherwise the kernel queues megabytes for a slow client. Announcements would wait behind
    // them, and the socket would take nothing more for so long that the client seems stalled.
    #[cfg(target_os = "linux")]
    let _ = socket2::SockRef::from(stream).set_tcp_notsent_lowat(128 << 10);
}

/// Whether a request asks for a WebSocket. The official client does so on its page's own path.
pub fn is_requested<B>(request: &Request<B>) -> bool {
    let protocol = request.headers().get(UPGRADE);
    protocol.is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket"))
}

/// Answers a request for a WebSocket. Send the response in any case. Unless that is a refusal, also
/// [serve](Upgrade::serve) the upgrade, in a task of its own or once HTTP is done with the socket.
pub fn accept<B>(request: &mut Request<B>) -> (Response<String>, Option<Upgrade>) {
    let refuse = |status, cause: String, name, value| {
        let mut response = Response::new(cause + "\n");
        *response.status_mut() = status;
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        (response, None)
    };
    if request.method() != Method::GET {
        return refuse(
            StatusCode::METHOD_NOT_ALLOWED,
            "a WebSocket needs GET".into(),
            ALLOW,
            "GET",
        );
    }
    let mut response =
        match tungstenite::handshake::server::create_response_with_body(request, String::new) {
            Ok(response) => response,
            Err(error) => {
                return refuse(
                    StatusCode::BAD_REQUEST,
                    error.to_string(),
                    SEC_WEBSOCKET_VERSION,
                    "13",
                );
            }
        };
    // A client that offers subprotocols gives up unless one is chosen. Any will do.
    let offers = request.headers().get(SEC_WEBSOCKET_PROTOCOL);
    let first = offers.and_then(|offers| {
        offers.to_str().ok()?.split(',').map(str::trim).find(|name| !name.is_empty())
    });
    if let Some(Ok(protocol)) = first.map(HeaderValue::from_str) {
        response.headers_mut().insert(SEC_WEBSOCKET_PROTOCOL, protocol);
    }
    let upgrade = Upgrade {
        chat: ChatFormat::from_query(request.uri().query().unwrap_or("")),
        socket: hyper::upgrade::on(request),
        max_message_bytes: MAX_CLIENT_MESSAGE_BYTES,
        ping_interval: Duration::from_secs(30),
    };
    (response, Some(upgrade))
}

/// A WebSocket that has been [accepted](accept).
#[derive(Debug)]
#[must_use = "the client waits to be served"]
pub struct Upgrade {
    socket: OnUpgrade,
    chat: ChatFormat,
    max_message_bytes: usize,
    ping_interval: Duration,
}

impl Upgrade {
    /// A longer message ends the connection. Default: the protocol's 32,768.
    pub fn max_message_bytes(self, bytes: usize) -> Self {
        Self { max_message_bytes: bytes, ..self }
    }

    /// The time between pings. A client that gives no sign of life from one to the next is closed.
    /// Default: 30 s.
    pub fn ping_interval(self, interval: Duration) -> Self {
        Self { ping_interval: interval, ..self }
    }

    /// Passes messages between the client and the hub, until either ends the connection.
    pub async fn serve(self, hub: &Hub, visitor: Visitor) {
        let Ok(socket) = self.socket.await else { return };
        let connection = hub.connect_as(self.chat, visitor);
        pump::run(TokioIo::new(socket), connection, self.max_message_bytes, self.ping_interval)
            .await;
    }
}
