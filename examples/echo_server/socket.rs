//! Passes messages between one WebSocket and the hub.

use std::future::poll_fn;
use std::io;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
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
/// Pings keep proxies from closing a quiet connection, and let TCP notice a dead one.
const PING_INTERVAL: Duration = Duration::from_secs(30);
/// How long the last messages and the close frame may take.
const FAREWELL_TIME: Duration = Duration::from_secs(2);

/// Both loops run in one task and hold the lock only during a poll, so neither waits for it.
type Socket<T> = Mutex<WebSocketStream<T>>;

/// `early` is what the client sent behind its HTTP request.
pub async fn serve(
    mut stream: TcpStream,
    early: Vec<u8>,
    connection: Connection,
    max_message_bytes: usize,
) {
    // Otherwise the kernel queues megabytes for a slow client. Announcements would wait behind
    // them, and the socket would take nothing more for so long that the client seems stalled.
    #[cfg(target_os = "linux")]
    let _ = socket2::SockRef::from(&stream).set_tcp_notsent_lowat(128 << 10);
    let ((reader, writer), written) = (stream.split(), &AtomicUsize::new(0));
    let stream =
        tokio::io::join(io::Cursor::new(early).chain(reader), Writer { socket: writer, written });
    let limits = Limits::default().max_payload_len(Some(max_message_bytes));
    let socket = Mutex::new(ServerBuilder::new().limits(limits).serve(stream));
    let farewell = tokio::select! {
        biased;
        None = read(&socket, &connection) => None,
        Ok(reason) = write(&socket, &connection, written) => Some(reason),
        () = async { connection.closed().await; sleep(FAREWELL_TIME).await } => return,
    };
    drop(connection);
    let mut socket = socket.into_inner();
    let close = async {
        if let Some(reason) = farewell {
            socket.feed(close_frame(&reason)).await?;
        }
        socket.close().await
    };
    _ = timeout(FAREWELL_TIME, close).await;
}

/// Returns `None` if the client ended the connection, and the reason if the hub did. Not reading
/// on until the hub has taken a message is what slows a client that sends too much.
async fn read<T: AsyncRead + AsyncWrite + Unpin>(
    socket: &Socket<T>,
    connection: &Connection,
) -> Option<Closed> {
    loop {
        let frame = poll_fn(|context| socket.lock().poll_next_unpin(context)).await?.ok()?;
        let taken = match frame.as_text() {
            Some(text) => connection.handle_text(text).await,
            None if frame.is_binary() => connection.handle_binary(frame.as_payload()).await,
            // A ping has queued its pong. Those would pile up for a client that never reads.
            None => Ok(flush(socket).await.ok()?),
        };
        if let Err(reason) = taken {
            return Some(reason);
        }
        // Messages that are already buffered would never let other connections have a turn.
        tokio::task::consume_budget().await;
    }
}

async fn write<T: AsyncRead + AsyncWrite + Unpin>(
    socket: &Socket<T>,
    connection: &Connection,
    written: &AtomicUsize,
) -> Result<Closed, Error> {
    loop {
        match timeout(PING_INTERVAL, connection.outgoing()).await {
            Err(_quiet) => socket.lock().start_send_unpin(Frame::ping(""))?,
            Ok(Err(reason)) => return Ok(reason),
            Ok(Ok(messages)) => {
                for message in messages {
                    socket.lock().start_send_unpin(match message {
                        Message::Binary(bytes) => Frame::binary(bytes),
                        Message::Text(bytes) => Frame::text(bytes),
                    })?;
                }
            }
        }
        written.store(0, Relaxed);
        while timeout(PROGRESS_INTERVAL, flush(socket)).await.ok().transpose()?.is_none() {
            connection.handle_sent(written.swap(0, Relaxed));
        }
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
