//! Passes messages between one WebSocket and the hub.

use std::future::poll_fn;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use chunkwire::codec::Message;
use chunkwire::hub::{Closed, Connection};
use futures_util::{SinkExt, StreamExt};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::{sleep, timeout};
use tokio_websockets::{
    CloseCode, Error, Limits, Message as Frame, ServerBuilder, WebSocketStream,
};

use super::wire::Wire;

/// How often the hub hears that a slow client is still reading.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
/// How long the last messages and the close frame may take.
const FAREWELL_TIME: Duration = Duration::from_secs(2);

/// The loops run in one task and hold the lock only during a poll, so none waits for it.
type Socket<T> = Mutex<WebSocketStream<T>>;

pub(super) async fn run(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    connection: Result<Connection, Closed>,
    max_message_bytes: usize,
    ping_interval: Duration,
) {
    let (written, pulse) = (&AtomicUsize::new(0), &Pulse::default());
    let limits = Limits::default().max_payload_len(Some(max_message_bytes));
    let socket = Mutex::new(ServerBuilder::new().limits(limits).serve(Wire { stream, written }));
    let farewell = match connection {
        Err(reason) => Some(close_frame(&reason)),
        Ok(connection) => tokio::select! {
            biased;
            Ok(farewell) = read(&socket, &connection, pulse) => farewell,
            Ok(reason) = write(&socket, &connection, written, pulse) => Some(close_frame(&reason)),
            Ok(()) = ping(&socket, ping_interval, pulse) => {
                Some(Frame::close(Some(CloseCode::GOING_AWAY), "a ping was not answered"))
            }
            () = async { connection.closed().await; sleep(FAREWELL_TIME).await } => return,
        },
    };
    let mut socket = socket.into_inner();
    let close = async {
        if let Some(frame) = farewell {
            // This fails if the WebSocket has queued a close frame of its own.
            _ = socket.feed(frame).await;
        }
        socket.close().await
    };
    _ = timeout(FAREWELL_TIME, close).await;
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
async fn read<T: AsyncRead + AsyncWrite + Unpin>(
    socket: &Socket<T>,
    connection: &Connection,
    pulse: &Pulse,
) -> Result<Option<Frame>, Closed> {
    loop {
        let frame = match poll_fn(|context| socket.lock().poll_next_unpin(context)).await {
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
            Some(text) => connection.handle_text(text).await?,
            None if frame.is_binary() => connection.handle_binary(frame.as_payload()).await?,
            // A ping has queued its pong. Those would pile up for a client that never reads.
            None => _ = flush(socket).await,
        }
        pulse.waits.store(false, Relaxed);
        pulse.felt.store(true, Relaxed);
        // Messages that are already buffered would never let other connections have a turn.
        tokio::task::consume_budget().await;
    }
}

async fn write<T: AsyncRead + AsyncWrite + Unpin>(
    socket: &Socket<T>,
    connection: &Connection,
    written: &AtomicUsize,
    pulse: &Pulse,
) -> Result<Closed, Error> {
    loop {
        let messages = match connection.outgoing().await {
            Ok(messages) => messages,
            Err(reason) => return Ok(reason),
        };
        for message in messages {
            socket.lock().start_send_unpin(match message {
                Message::Binary(bytes) => Frame::binary(bytes),
                Message::Text(bytes) => Frame::text(bytes),
            })?;
        }
        written.store(0, Relaxed);
        while timeout(PROGRESS_INTERVAL, flush(socket)).await.ok().transpose()?.is_none() {
            let bytes = written.swap(0, Relaxed);
            pulse.felt.fetch_or(bytes > 0, Relaxed);
            connection.handle_sent(bytes);
        }
    }
}

/// Keeps proxies from closing a quiet connection, and returns once the client is dead. While a
/// ping cannot be written, it is for the hub to say whether the client has stalled.
async fn ping<T: AsyncRead + AsyncWrite + Unpin>(
    socket: &Socket<T>,
    interval: Duration,
    pulse: &Pulse,
) -> Result<(), Error> {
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

async fn flush<T: AsyncRead + AsyncWrite + Unpin>(socket: &Socket<T>) -> Result<(), Error> {
    poll_fn(|context| socket.lock().poll_flush_unpin(context)).await
}

fn close_frame(reason: &Closed) -> Frame {
    let (code, reason) = reason.close_frame();
    Frame::close(CloseCode::try_from(code).ok(), &reason)
}
