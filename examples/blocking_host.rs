//! A whole server on plain threads, with no async runtime.
//!
//! ```sh
//! CHUNKWIRE_ADMIN_PASSWORD=secret cargo run --example blocking_host -- [ADDRESS] [FOLDER]
//! ```
//!
//! The defaults are `127.0.0.1:13374` and `chunkwire-data`. Ending the process loses the edits of
//! the last 250 ms; a host that catches signals calls `Hub::shutdown` first, and loses none.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::Duration;
use std::{env, thread};

use chunkwire::Rgb;
use chunkwire::codec::{self, ChatFormat, MAX_CLIENT_MESSAGE_BYTES};
use chunkwire::hub::{Connection, Hub, HubConfig};
use chunkwire::session::{SessionConfig, Visitor};
use chunkwire::store::Worlds;
use pollster::block_on;
use tungstenite::handshake::server::Request;
use tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tungstenite::{Message, WebSocket};

type Outcome = Result<(), Box<dyn std::error::Error>>;

fn main() -> Outcome {
    let mut args = env::args().skip(1);
    let listener = TcpListener::bind(args.next().as_deref().unwrap_or("127.0.0.1:13374"))?;
    let worlds = Worlds::open(args.next().as_deref().unwrap_or("chunkwire-data"))?;
    let password = env::var("CHUNKWIRE_ADMIN_PASSWORD").unwrap_or_default();
    let config = HubConfig::default().session(SessionConfig::default().admin_password(&password));
    let hub = Arc::new(Hub::new(config, move |name| worlds.writer(name, Rgb::WHITE))?);

    println!("listening on ws://{}", listener.local_addr()?);
    loop {
        let hub = Arc::clone(&hub);
        let started = listener.accept().and_then(|(stream, _)| {
            thread::Builder::new().spawn(move || drop(serve(&hub, &stream)))
        });
        if let Err(error) = started {
            eprintln!("cannot take a client: {error}");
            thread::sleep(Duration::from_millis(100));
        }
    }
}

/// Runs one client to its end: a thread reads, a thread writes, and this one watches them.
#[allow(clippy::result_large_err, reason = "tungstenite sets the callback's type")]
fn serve(hub: &Hub, stream: &TcpStream) -> Outcome {
    let wire = Wire(stream, &Mutex::new(()));
    let limit = Some(MAX_CLIENT_MESSAGE_BYTES);
    let config = Some(WebSocketConfig::default().max_message_size(limit).max_frame_size(limit));
    let mut chat = ChatFormat::Plain;
    let read_query = |request: &Request, response| {
        chat = ChatFormat::from_query(request.uri().query().unwrap_or_default());
        Ok(response)
    };
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(Duration::from_secs(10)))?;
    let reader = tungstenite::accept_hdr_with_config(wire, read_query, config)
        .map_err(|error| error.to_string())?;
    stream.set_read_timeout(None)?;
    let writer = WebSocket::from_raw_socket(wire, Role::Server, config);

    let connection = &hub.connect_as(chat, Visitor::new(stream.peer_addr()?.ip()))?;
    let (written, until_written) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(|| (drop(block_on(read(connection, reader))), connection.close()));
        scope.spawn(|| (drop(block_on(write(connection, writer))), drop(written)));
        block_on(connection.closed());
        // The last messages get a moment. Then both threads are freed, even from a stalled client.
        let _ = until_written.recv_timeout(Duration::from_secs(1));
        Ok(stream.shutdown(Shutdown::Both)?)
    })
}

async fn read(connection: &Connection, mut socket: WebSocket<Wire<'_>>) -> Outcome {
    loop {
        match socket.read()? {
            Message::Binary(bytes) => connection.handle_binary(&bytes).await?,
            Message::Text(text) => connection.handle_text(&text).await?,
            _ => {} // The next read answers a ping or a close.
        }
    }
}

async fn write(connection: &Connection, mut socket: WebSocket<Wire<'_>>) -> Outcome {
    let (code, reason) = loop {
        let messages = match connection.outgoing().await {
            Ok(messages) => messages,
            Err(why) => break why.close_frame(),
        };
        for message in messages {
            socket.write(match message {
                codec::Message::Binary(bytes) => Message::Binary(bytes),
                codec::Message::Text(bytes) => Message::Text(bytes.try_into()?),
            })?;
        }
        socket.flush()?;
    };
    Ok(socket.close(Some(CloseFrame { code: code.into(), reason: reason.into() }))?)
}

/// A socket that both threads write to, since the reader answers pings. tungstenite hands over
/// whole frames, so writing all of them under a lock keeps the two threads' frames apart.
#[derive(Clone, Copy)]
struct Wire<'a>(&'a TcpStream, &'a Mutex<()>);

impl Read for Wire<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Write for Wire<'_> {
    fn write(&mut self, frames: &[u8]) -> io::Result<usize> {
        let _turn = self.1.lock().unwrap_or_else(PoisonError::into_inner);
        self.0.write_all(frames).map(|()| frames.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
