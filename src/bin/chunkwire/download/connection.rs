//! A blocking WebSocket to an OWOP server, on which no wait is endless.

use std::fmt;
use std::io::{self, ErrorKind};
use std::net::{TcpStream, ToSocketAddrs};
use std::str::FromStr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use chunkwire::codec::{CaptchaState, ClientPacket, Codec, Cursor, ServerPacket};
use chunkwire::{Rgb, WorldName};
use tungstenite::error::ProtocolError;
use tungstenite::http::Uri;
use tungstenite::protocol::WebSocketConfig;
use tungstenite::stream::MaybeTlsStream;
use tungstenite::{Bytes, Error, HandshakeError, Message, WebSocket};

/// The longest packet, a 0x01 with full lists, is just under 1 MiB.
const MAX_MESSAGE_BYTES: usize = 2 << 20;
/// The Node server drops a user whose cursor has rested for 20 minutes.
const CURSOR_INTERVAL: Duration = Duration::from_secs(5 * 60);
const MAX_QUOTED_CHARS: usize = 300;

/// A server's URL.
#[derive(Clone)]
pub struct Address {
    uri: Uri,
    host: String,
    port: u16,
}

impl FromStr for Address {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (scheme, rest) = text.trim().split_once("://").unwrap_or_default();
        // A server's page has the same address as its socket.
        let (scheme, usual_port) = match scheme.to_ascii_lowercase().as_str() {
            "ws" | "http" => ("ws", 80),
            "wss" | "https" => ("wss", 443),
            _ => bail!("expected a URL that starts with ws:// or wss://"),
        };
        let uri: Uri = format!("{scheme}://{rest}").parse()?;
        let authority = uri.authority().filter(|at| !at.host().is_empty()).context("no host")?;
        ensure!(!authority.as_str().contains('@'), "a user name or password is not supported");
        let port = match authority.as_str() == authority.host() {
            true => usual_port,
            false => authority.port_u16().context("the port is not a number up to 65535")?,
        };
        let host = authority.host().trim_matches(['[', ']']).into();
        Ok(Self { uri, host, port })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.uri.fmt(f)
    }
}

impl Address {
    /// A URL without a path gets the world's name as one, as in a browser, for a proxy to route by.
    fn of_world(&self, world: WorldName) -> Result<Self> {
        let mut parts = self.uri.clone().into_parts();
        if self.uri.path() == "/" {
            let query = self.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
            parts.path_and_query = Some(format!("/{world}{query}").parse()?);
        }
        Ok(Self { uri: Uri::from_parts(parts)?, ..self.clone() })
    }

    fn connect(&self, patience: Duration) -> io::Result<TcpStream> {
        let mut result = Err(io::Error::other("the host has no address"));
        for address in (self.host.as_str(), self.port).to_socket_addrs()? {
            result = result.or_else(|_| TcpStream::connect_timeout(&address, patience));
        }
        result
    }
}

pub struct Connection {
    socket: WebSocket<MaybeTlsStream<TcpStream>>,
    /// The stream under `socket`, for its timeouts.
    stream: TcpStream,
    packet: Bytes,
    /// The server's text since its last packet. A refusal is a line of chat and then a close.
    last_words: String,
    cursor_moved: Instant,
    /// How long the server may keep us waiting.
    pub patience: Duration,
}

impl Connection {
    pub fn join(address: &Address, world: WorldName, patience: Duration) -> Result<Self> {
        let mut connection =
            Self::open(&address.of_world(world)?, patience).context("cannot connect")?;
        connection.enter(world).with_context(|| format!("cannot join {world}"))?;
        Ok(connection)
    }

    fn open(address: &Address, patience: Duration) -> Result<Self> {
        // Other features compile in a second provider, and then there is no default.
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange; pixels are public")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let stream = address.connect(patience)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(patience))?;
        stream.set_write_timeout(Some(patience))?;
        let limit = Some(MAX_MESSAGE_BYTES);
        let config = WebSocketConfig::default().max_message_size(limit).max_frame_size(limit);
        let opened = tungstenite::client_tls_with_config(
            &address.uri,
            stream.try_clone()?,
            Some(config),
            None,
        );
        let (socket, _) = opened.map_err(|error| match error {
            HandshakeError::Interrupted(_) => silence(patience),
            HandshakeError::Failure(error) => explain(error, patience),
        })?;
        let (packet, last_words) = Default::default();
        Ok(Self { socket, stream, packet, last_words, cursor_moved: Instant::now(), patience })
    }

    /// A world that is restricted gives no rank, so only the player id shows that the join worked.
    fn enter(&mut self, world: WorldName) -> Result<()> {
        let patience = self.patience;
        let give_up = Instant::now() + patience;
        loop {
            match self.receive(give_up)?.ok_or_else(|| silence(patience))? {
                ServerPacket::YourId(_) => return Ok(()),
                ServerPacket::Captcha(CaptchaState::Ok) => {
                    self.send([encode(ClientPacket::Join(world))])?
                }
                ServerPacket::Captcha(CaptchaState::Waiting | CaptchaState::Invalid) => {
                    bail!("the server asks for a captcha, which this command cannot answer")
                }
                _ => {}
            }
        }
    }

    pub fn send(&mut self, messages: impl IntoIterator<Item = Vec<u8>>) -> Result<()> {
        let nudge = (self.cursor_moved.elapsed() > CURSOR_INTERVAL).then(|| {
            self.cursor_moved = Instant::now();
            encode(ClientPacket::Move(Cursor { x: 0, y: 0, color: Rgb::WHITE, tool: 1 }))
        });
        for message in nudge.into_iter().chain(messages) {
            self.socket
                .write(Message::binary(message))
                .map_err(|error| explain(error, self.patience))?;
        }
        self.socket.flush().map_err(|error| explain(error, self.patience))
    }

    /// The next packet, or `None` if there is none by `until`.
    pub fn receive(&mut self, until: Instant) -> Result<Option<ServerPacket<'_>>> {
        let error = loop {
            let wait = until.saturating_duration_since(Instant::now());
            if wait.is_zero() {
                return Ok(None);
            }
            self.stream.set_read_timeout(Some(wait))?;
            match self.socket.read() {
                Ok(Message::Binary(packet)) => {
                    self.packet = packet;
                    self.last_words.clear();
                    let packet = Codec::default().decode_server(&self.packet);
                    return packet.map(Some).context("the server sent a malformed packet");
                }
                Ok(Message::Text(text)) => self.hear(&text),
                Ok(Message::Close(frame)) => {
                    frame.inspect(|frame| self.hear(&frame.reason));
                    break Error::ConnectionClosed;
                }
                Ok(_) => {}
                Err(Error::Io(error))
                    if timed_out(&error) || error.kind() == ErrorKind::Interrupted => {}
                Err(error) => break error,
            }
        };
        match self.last_words.trim() {
            "" => Err(explain(error, self.patience)),
            // Quoting escapes what could steer a terminal.
            words => bail!("{}, after saying {words:?}", explain(error, self.patience)),
        }
    }

    fn hear(&mut self, text: &str) {
        let room = MAX_QUOTED_CHARS.saturating_sub(self.last_words.chars().count());
        self.last_words.extend(text.chars().chain([' ']).take(room));
    }

    pub fn leave(mut self) {
        let _ = self.socket.close(None);
    }
}

fn encode(packet: ClientPacket<'_>) -> Vec<u8> {
    let mut message = Vec::new();
    Codec::default().encode_client(&packet, &mut message).expect("only lists can be too long");
    message
}

fn timed_out(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut)
}

pub fn silence(patience: Duration) -> anyhow::Error {
    anyhow!("the server has not answered for {} s", patience.as_secs())
}

fn explain(error: Error, patience: Duration) -> anyhow::Error {
    use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    let dropped = || anyhow!("the server dropped the connection");
    match error {
        Error::Http(response) => anyhow!("the server refused with HTTP {}", response.status()),
        Error::ConnectionClosed | Error::AlreadyClosed => {
            anyhow!("the server closed the connection")
        }
        Error::Protocol(ProtocolError::ResetWithoutClosingHandshake) => dropped(),
        Error::Io(error) if timed_out(&error) => silence(patience),
        Error::Io(error) => match error.kind() {
            BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof => dropped(),
            _ => error.into(),
        },
        error => anyhow!("{error}"),
    }
}
