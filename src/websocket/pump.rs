//! Runs one WebSocket to its end: reading, waiting for a slow client, pings and the close frame.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use chunkwire::hub::{Closed, Connection};
use futures_util::{FutureExt, SinkExt, StreamExt};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};
use tokio_websockets::{CloseCode, Error, Limits, Message as Frame, ServerBuilder};

use super::link::{Link, Socket, Stop};
use super::wire::Wire;

/// How often the hub hears that a slow client is still reading.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
/// How long the last messages and the close frame may take.
const FAREWELL_TIME: Duration = Duration::from_secs(2);

pub(super) async fn run(
    stream: TokioIo<Upgraded>,
    connection: Result<Connection, Closed>,
    max_message_bytes: usize,
    ping_interval: Duration,
) {
    let limits = Limits::default().max_payload_len(Some(max_message_bytes));
    let socket = ServerBuilder::new().limits(limits).serve(Wire::new(stream));
    let link = match connection {
        Ok(connection) => Ending(Link::new(socket, connection)),
        Err(reason) => {
            return Box::pin(close(&Mutex::new(socket), Some(close_frame(&reason)))).await;
        }
    };
    let (link, pulse) = (&link.0, &Pulse::default());
    let farewell = tokio::select! {
        biased;
        Ok(farewell) = read(link, pulse) => farewell,
        reason = write(link, pulse) => Some(close_frame(&reason)),
        Ok(()) = ping(&link.socket, ping_interval, pulse) => {
            Some(Frame::close(Some(CloseCode::GOING_AWAY), "a ping was not answered"))
        }
    };
    link.connection.close();
    Box::pin(close(&link.socket, farewell)).await;
}

/// The hub has the link as a waker, and lets go of it when the connection is closed.
struct Ending(Arc<Link>);

impl Drop for Ending {
    fn drop(&mut self) {
        self.0.connection.close();
    }
}

/// Signs that the client lives.
#[derive(Default)]
struct Pulse {
    /// Since the last ping it has sent something, or taken some of a backlog.
    felt: AtomicBool,
    /// The hub keeps its message waiting, so a pong behind that cannot be read.
    waits: AtomicBool,
}

/// Returns when the client ends the connection, with the close frame that it has earned, if any.
/// Fails if the hub ends it. Not reading on until the hub has taken a message is what slows a
/// client that sends too much.
async fn read(link: &Link, pulse: &Pulse) -> Result<Option<Frame>, Closed> {
    loop {
        let frame = match poll_fn(|context| link.socket.lock().poll_next_unpin(context)).await {
            Some(Ok(frame)) => frame,
            // The WebSocket answers a long frame by itself, but not a long message of short ones.
            Some(Err(Error::PayloadTooLong { max_len, .. })) => {
                let reason = format!("max length: {max_len}");
                return Ok(Some(Frame::close(Some(CloseCode::MESSAGE_TOO_BIG), &reason)));
            }
            _ => return Ok(None),
        };
        pulse.waits.store(true, Relaxed);
        match frame.as_text() {
            Some(text) => link.connection.handle_text(text).await?,
            None if frame.is_binary() => link.connection.handle_binary(frame.as_payload()).await?,
            // A ping has queued its pong. Those would pile up for a client that never reads.
            None => _ = flush(&link.socket).await,
        }
        pulse.waits.store(false, Relaxed);
        pulse.felt.store(true, Relaxed);
        // Messages that are already buffered would never let other connections have a turn.
        tokio::task::consume_budget().await;
    }
}

/// Returns when the hub has ended the connection.
async fn write(link: &Arc<Link>, pulse: &Pulse) -> Closed {
    loop {
        if let Stop::Closed(reason) = link.write().await {
            return reason;
        }
        while Box::pin(timeout(PROGRESS_INTERVAL, flush(&link.socket))).await.is_err() {
            if let Some(reason) = link.connection.closed().now_or_never() {
                return reason;
            }
            let bytes = link.socket.lock().get_mut().take_written();
            pulse.felt.fetch_or(bytes > 0, Relaxed);
            link.connection.handle_sent(bytes);
        }
    }
}

/// Keeps proxies from closing a quiet connection, and returns once the client is dead. While a
/// ping cannot be written, it is for the hub to say whether the client has stalled.
async fn ping(socket: &Mutex<Socket>, interval: Duration, pulse: &Pulse) -> Result<(), Error> {
    pulse.felt.store(true, Relaxed);
    loop {
        sleep(interval).await;
        if !pulse.felt.swap(false, Relaxed) && !pulse.waits.load(Relaxed) {
            return Ok(());
        }
        socket.lock().start_send_unpin(Frame::ping(""))?;
        flush(socket).await?;
    }
}

async fn flush(socket: &Mutex<Socket>) -> Result<(), Error> {
    poll_fn(|context| socket.lock().poll_flush_unpin(context)).await
}

async fn close(socket: &Mutex<Socket>, farewell: Option<Frame>) {
    // This fails if the WebSocket has queued a close frame of its own.
    _ = farewell.map(|frame| socket.lock().start_send_unpin(frame));
    _ = timeout(FAREWELL_TIME, poll_fn(|context| socket.lock().poll_close_unpin(context))).await;
}

fn close_frame(reason: &Closed) -> Frame {
    let (code, reason) = reason.close_frame();
    Frame::close(CloseCode::try_from(code).ok(), &reason)
}
