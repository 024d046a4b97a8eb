//! The client's half: what to ask a server for, and what has arrived.
//!
//! Join first: answer [`Captcha(Ok)`](crate::codec::CaptchaState::Ok) with a
//! [`Join`](crate::codec::ClientPacket::Join), and wait for [`YourId`](crate::codec::ServerPacket::YourId).
//!
//! ```
//! use std::time::Instant;
//!
//! use chunkwire::codec::{ClientPacket, Codec, Phase, ServerPacket};
//! use chunkwire::view::ViewLoader;
//! use chunkwire::{Chunk, PixelPos, PixelRect, Rgb};
//!
//! let mut loader = ViewLoader::default();
//! loader.set_view(PixelRect::new(-320, -240, 640, 480)?, 1.0)?;
//!
//! while let Some(request) = loader.poll_request(Instant::now()) {
//!     // A client sends `request` as a binary message. Here, a white world answers at once.
//!     let packet = Codec::default().decode_client(&request, Phase::Joined)?;
//!     let ClientPacket::ChunkBatchRequest(asked) = packet else { unreachable!() };
//!     for pos in asked.iter() {
//!         let mut rle = Vec::new();
//!         let answer = Chunk::filled(pos, Rgb::WHITE).encode(&mut rle);
//!         loader.handle_packet(&ServerPacket::Chunk(answer));
//!     }
//! }
//! assert!(loader.is_complete());
//! assert_eq!(loader.pixel(PixelPos::new(-1, -1)?), Some(Rgb::WHITE));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod config;
mod level;
mod loader;
mod pace;
mod rings;

pub use config::ViewConfig;
pub use loader::ViewLoader;

/// What to load of an area.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Detail {
    /// Every pixel.
    Chunks,
    /// Only the tiles of its regions: one colour for each chunk.
    Tiles,
    /// Tiles for a first picture, then every pixel.
    TilesThenChunks,
}

/// Why a view could not be set. The loader keeps the view that it had.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ViewError {
    /// The view does not fit under [`ViewConfig::max_memory_bytes`].
    #[error("the view needs {needed_bytes} bytes of memory, and the limit is {limit_bytes}")]
    #[non_exhaustive]
    TooLarge {
        /// What the view would take.
        needed_bytes: u64,
        /// The limit.
        limit_bytes: u64,
    },
    /// Tiles were asked for with [`ViewConfig::batching`] off.
    #[error("tiles need a server with the batching extension, and batching is off")]
    TilesNeedBatching,
}
