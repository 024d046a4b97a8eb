//! Passes messages between one WebSocket and the hub.

use std::future::poll_fn;
use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use chunkwire::codec::Message;
use chunkwire::hub::{Closed, Connection};
use futures_util::{SinkExt, StreamExt};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_websockets::{
    CloseCode, Error, Limits, Message as Frame, ServerBuilder, WebSocketStream,
};

use crate::writer::Writer;

/// How often the hub hears that a slow client is still reading.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
/// How long the last messages and the close frame may take.
const FAREWELL_TIME: Duration = Duration::from_secs(2);

/// The loops run in one task and hold the lock only during a poll, so none waits for it.
type Socket<T> = Mutex<WebSocketStream<T>>;

/// `early` is what the client sent behind its HTTP request.
pub async fn serve(
    mut stream: TcpStream,
    early: Vec<u8>,
    connection: Connection,
    limits: crate::http::Limits,
) {
    // Otherwise the kernel queues megabytes for a slow client. Announcements would wait behind
    // them, and the socket would take nothing more for so long that the client seems stalled.
    #[cfg(target_os = "linux")]
    let _ = socket2::SockRef::from(&stream).set_tcp_notsent_lowat(128 << 10);
    let ((reader, writer), written) = (stream.split(), &AtomicUsize::new(0));
    let stream =
        tokio::io::join(io::Cursor::new(early).chain(reader), Writer { socket: writer, written });
    let payload = Limits::default().max_payload_len(Some(limits.message_bytes));
    let socket = Mutex::new(ServerBuilder::new().limits(payload).serve(stream));
    let pulse = &Pulse::default();
    let farewell = tokio::select! {
        biased;
        Ok(farewell) = read(&socket, &connection, pulse) => farewell,
        Ok(reason) = write(&socket, &connection, written, pulse) => Some(close_frame(&reason)),
        Ok(()) = ping(&socket, limits.ping_interval, pulse) => {
            Some(Frame::close(Some(CloseCode::GOING_AWAY), "a ping was not answered"))
        }
        () = async { connection.closed().await; sleep(FAREWELL_TIME).await } => return,
    };
    drop(connection);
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
    let code = match reason {
        Closed::ShuttingDown => CloseCode::GOING_AWAY,
        Closed::Dismissed(_) | Closed::JoinTimeout => CloseCode::POLICY_VIOLATION,
        _ => CloseCode::SERVICE_OVERLOAD,
    };
    let text = reason.to_string();
    // A control frame holds 125 bytes, of which the code takes two.
    Frame::close(Some(code), &text[..text.floor_char_boundary(123)])
}
