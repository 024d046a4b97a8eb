//! Passes messages between one WebSocket and the hub.

use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};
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
    let (reader, writer) = stream.split();
    let stream = tokio::io::join(io::Cursor::new(early).chain(reader), Forgiving(writer));
    let limits = Limits::default().max_payload_len(Some(max_message_bytes));
    let socket = Mutex::new(ServerBuilder::new().limits(limits).serve(stream));
    let farewell = tokio::select! {
        biased;
        None = read(&socket, &connection) => None,
        Ok(reason) = write(&socket, &connection) => Some(reason),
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

/// A writer that swallows errors. The WebSocket would stop reading at the first one, and lose the
/// edits that a client sent just before it left. The reader sees the end soon enough.
struct Forgiving<W>(W);

impl<W: AsyncWrite + Unpin> AsyncWrite for Forgiving<W> {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.0).poll_write_vectored(context, parts);
        written.map(|result| result.or_else(|_| Ok(parts.iter().map(|part| part.len()).sum())))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
