//! The OWOP wire format: bytes to packets and back, for servers and for clients.

mod client;
mod error;
mod list;
mod reader;
pub(crate) mod server;
mod server_text;
mod text;

use bytes::Bytes;

pub use client::{ClientPacket, Cursor, LodRequest, Phase};
pub use error::{DecodeError, EncodeError};
pub use list::{List, ListItem};
pub use server::{
    CaptchaState, CursorUpdate, PixelQuota, PixelUpdate, Rank, ServerPacket, TileRef, WorldUpdate,
};
pub use server_text::{ClientAction, PasswordType, ServerText};
pub use text::{ChatFormat, ClientText};

/// The longest message that a client may send.
pub const MAX_CLIENT_MESSAGE_BYTES: usize = 32_768;
/// The most chunks that one batch request may name.
pub const MAX_BATCH_REQUEST_CHUNKS: usize = 4_095;
/// The most regions that one LOD request may cover.
pub const MAX_LOD_REQUEST_REGIONS: usize = 1_024;
/// The longest chunk batch (0x0B).
pub const MAX_BATCH_MESSAGE_BYTES: usize = 512 << 10;
/// The longest message of tiles (0x0C) that is written.
pub const MAX_LOD_MESSAGE_BYTES: usize = 256 << 10;

/// Turns messages into packets and back. It holds no state about any connection.
///
/// Decoding a binary message checks all of it, borrows from it and allocates nothing. Encoding
/// appends to the caller's buffer.
///
/// ```
/// use chunkwire::codec::{ClientPacket, Codec, Phase};
/// use chunkwire::ChunkPos;
///
/// let codec = Codec::default();
/// let wanted = [ChunkPos::new(-1, 0)?, ChunkPos::new(0, 0)?];
/// let mut message = Vec::new();
/// codec.encode_client(&ClientPacket::ChunkBatchRequest(wanted[..].into()), &mut message)?;
///
/// let ClientPacket::ChunkBatchRequest(asked) = codec.decode_client(&message, Phase::Joined)? else {
///     unreachable!();
/// };
/// assert!(asked.iter().eq(wanted));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Codec {
    join_guard: u16,
    detailed_text: bool,
}

impl Default for Codec {
    fn default() -> Self {
        Self { join_guard: 25565, detailed_text: false }
    }
}

impl Codec {
    /// Sets the number that ends a join packet. The default is 25565; older deployments use 4321,
    /// 1234 or 1337.
    #[must_use]
    pub fn join_guard(mut self, guard: u16) -> Self {
        self.join_guard = guard;
        self
    }

    /// Has JSON chat decode to [`ServerText::Error`], and to a [`ServerText::Action`] that has a
    /// message. By default both are [`ServerText::Info`], as all the server's own words are.
    #[must_use]
    pub fn detailed_text(mut self, detailed: bool) -> Self {
        self.detailed_text = detailed;
        self
    }
}

/// One WebSocket message.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(clippy::exhaustive_enums, reason = "WebSocket has these two kinds")]
pub enum Message {
    /// A packet.
    Binary(Bytes),
    /// Chat. What this crate writes is always UTF-8.
    Text(Bytes),
}

impl Message {
    /// The payload.
    pub fn bytes(&self) -> &Bytes {
        let (Self::Binary(bytes) | Self::Text(bytes)) = self;
        bytes
    }
}

/// Runs `encode`, and takes back what it appended if it fails.
fn append(
    out: &mut Vec<u8>,
    encode: impl FnOnce(&mut Vec<u8>) -> Result<(), EncodeError>,
) -> Result<(), EncodeError> {
    let start = out.len();
    encode(out).inspect_err(|_| out.truncate(start))
}
