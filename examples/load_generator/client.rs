//! A connection with a view loader.

use std::net::SocketAddr;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use chunkwire::WorldName;
use chunkwire::codec::{CaptchaState, ClientPacket, Codec, PixelQuota, Rank, ServerPacket};
use chunkwire::view::ViewLoader;
use futures_util::{SinkExt, StreamExt};
use tokio::net::TcpStream;
use tokio_websockets::{ClientBuilder, Message, WebSocketStream};

pub struct Client {
    socket: WebSocketStream<TcpStream>,
    pub loader: ViewLoader,
    pub id: u32,
    pub quota: Option<PixelQuota>,
    pub bytes_received: u64,
}

impl Client {
    /// Connects, enters the world, and logs in if there is a password.
    pub async fn join(
        server: SocketAddr,
        world: WorldName,
        password: Option<&str>,
        loader: ViewLoader,
    ) -> Result<Self> {
        let stream = TcpStream::connect(server).await?;
        stream.set_nodelay(true)?;
        let builder = ClientBuilder::new().uri(&format!("ws://{server}/{world}"))?;
        let (socket, _) = builder.connect_on(stream).await?;
        let mut client = Self { socket, loader, id: 0, quota: None, bytes_received: 0 };
        let mut rank = None;
        while rank.is_none() || password.is_some() && rank < Some(Rank::Admin) {
            let message = client.next().await?;
            if let Some(text) = message.as_text() {
                // A locked world speaks of its own password too.
                if password.is_some() && text.to_lowercase().contains("wrong password") {
                    bail!("the server refused CHUNKWIRE_ADMIN_PASSWORD");
                }
                continue;
            }
            match client.handle(&message)? {
                Some(ServerPacket::Captcha(CaptchaState::Ok)) => {
                    client.queue(ClientPacket::Join(world)).await?;
                }
                Some(ServerPacket::Captcha(_)) => bail!("the server wants a captcha"),
                Some(ServerPacket::YourId(id)) => client.id = id,
                Some(ServerPacket::PixelQuota(quota)) => client.quota = Some(quota),
                Some(ServerPacket::Rank(given)) => {
                    if let (None, Some(password)) = (rank.replace(given), password) {
                        let line = format!("/adminlogin {password}\n");
                        client.socket.feed(Message::text(line)).await?;
                    }
                }
                _ => {}
            }
            client.socket.flush().await?;
        }
        Ok(client)
    }

    /// The next message. Dropping the future loses none.
    pub async fn next(&mut self) -> Result<Message> {
        let message = self.socket.next().await.context("dropped by the server")?;
        let message = message.context("dropped by the server")?;
        if let Some((_, reason)) = message.as_close() {
            bail!("dropped by the server: {reason}");
        }
        Ok(message)
    }

    /// Gives the loader a message's packet, if it has one, and returns that.
    pub fn handle<'a>(&mut self, message: &'a Message) -> Result<Option<ServerPacket<'a>>> {
        self.bytes_received += message.as_payload().len() as u64;
        if !message.is_binary() {
            return Ok(None);
        }
        let packet = Codec::default().decode_server(message.as_payload())?;
        self.loader.handle_packet(&packet);
        Ok(Some(packet))
    }

    /// Queues a packet for the next [`flush`](Self::flush).
    pub async fn queue(&mut self, packet: ClientPacket<'_>) -> Result<()> {
        let mut bytes = Vec::new();
        Codec::default().encode_client(&packet, &mut bytes)?;
        self.socket.feed(Message::binary(bytes)).await.context("dropped by the server")
    }

    /// Sends what is queued, and the loader's requests.
    pub async fn flush(&mut self) -> Result<()> {
        while let Some(request) = self.loader.poll_request(Instant::now()) {
            self.socket.feed(Message::binary(request)).await.context("dropped by the server")?;
        }
        self.socket.flush().await.context("dropped by the server")
    }

    /// Asks and reads until the view is complete.
    pub async fn load_view(&mut self) -> Result<()> {
        while !self.loader.is_complete() {
            self.flush().await?;
            let message = self.next().await?;
            self.handle(&message)?;
        }
        Ok(())
    }
}
