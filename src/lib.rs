//! Streams a huge chunked world to many viewers, over the protocol of Our World of Pixels (OWOP).
//!
//! The crate opens no listening socket. Pick the level at which your server joins in:
//!
//! | Use | You get | You bring |
//! | --- | --- | --- |
//! | [`hub::Hub`] | a whole server: many worlds, threads, timers and limits | WebSockets |
//! | [`session::Room`] | one world with its handshake, ranks, quotas, cursors and chat | also threads and time |
//! | [`Batcher`] | one world's chunks, tiles, edits and saves | also the rules for players |
//! | [`Codec`] | packets to bytes and back | all else |
//!
//! Worlds are kept in a [`RegionStore`], [`hook`]s decide what each viewer is sent, [`map`] draws a
//! world at any zoom, and [`view`] is the client's half.
//! The [architecture guide](guide::architecture) shows how they fit together.
//!
//! This is one connection's life in a hub, with arrays in place of a socket:
//!
//! ```
//! use chunkwire::Rgb;
//! use chunkwire::codec::ChatFormat;
//! use chunkwire::hub::{Hub, HubConfig};
//! use chunkwire::store::Worlds;
//! use pollster::block_on; // or `.await`, on any runtime
//!
//! # let folder = tempfile::tempdir()?;
//! let worlds = Worlds::open(folder.path())?;
//! let hub = Hub::new(HubConfig::default(), move |name| worlds.writer(name, Rgb::WHITE))?;
//! let connection = hub.connect(ChatFormat::Plain)?;
//!
//! // One loop passes on what the socket receives: here a join, and a request for chunk (0, 0).
//! for message in [&b"main\xdd\x63"[..], &[0; 8]] {
//!     block_on(connection.handle_binary(message))?;
//! }
//! // The other, which runs beside it, writes to the socket.
//! let mut opcodes = Vec::new();
//! while !opcodes.contains(&0x02) {
//!     for message in block_on(connection.outgoing())? {
//!         opcodes.push(message.bytes()[0]);
//!     }
//! }
//! assert_eq!(opcodes, [0x05, 0x00, 0x06, 0x04, 0x02]); // welcome, id, quota, rank, chunk
//!
//! drop(connection);
//! hub.shutdown()?; // saves everything
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Features
//!
//! | Feature | Adds |
//! | --- | --- |
//! | `history` | the module `history`: who drew what, the world as it was, and rollbacks |
//! | `moderation` | the module `moderation`: commands, passwords, bans and limits for a public server |
//! | `websocket` | the module `websocket`, which joins a hub to hyper or axum |
//! | `s3` | `store::S3Store`, and `s3://` locations for [`store::Worlds`] |
//! | `testing` | `store::contract`, which checks a store of your own |
//! | `voxel` | the module `voxel`, for Minecraft 1.7 |
//! | `cli` | the `chunkwire` command, and nothing in the library |

#![cfg_attr(docsrs, feature(doc_cfg))]
#![warn(
    clippy::exhaustive_enums,
    clippy::exhaustive_structs,
    missing_debug_implementations,
    unreachable_pub
)]

#[cfg(any(feature = "moderation", feature = "websocket"))]
extern crate self as chunkwire;

pub mod batcher;
mod canvas;
pub mod codec;
mod geometry;
#[cfg(feature = "history")]
pub mod history;
pub mod hook;
pub mod hub;
pub mod map;
#[cfg(feature = "moderation")]
pub mod moderation;
pub mod pattern;
pub mod session;
pub mod store;
mod turns;
pub mod view;
#[cfg(feature = "voxel")]
pub mod voxel;
#[cfg(feature = "websocket")]
pub mod websocket;
pub mod worker;

pub use batcher::Batcher;
#[doc(no_inline)]
pub use bytes::Bytes;
pub use canvas::{
    Chunk, ChunkRef, Edit, LodTile, ParseRgbError, ParseWorldNameError, Pixels, Region, Rgb,
    WorldName,
};
pub use codec::Codec;
pub use geometry::{
    ChunkMask, ChunkPos, ChunkRect, GeometryError, PixelPos, PixelRect, RegionPos, RegionRect,
};
pub use hook::ViewerId;
pub use store::RegionStore;

/// Longer explanations.
#[cfg(any(doc, doctest))]
pub mod guide {
    #[doc = include_str!("../docs/architecture.md")]
    pub mod architecture {}
}

/// Has the examples of the other pages compiled and run.
#[cfg(doctest)]
mod pages {
    #[doc = include_str!("../README.md")]
    mod readme {}
    #[doc = include_str!("../docs/clients.md")]
    mod clients {}
    #[cfg(feature = "history")]
    #[doc = include_str!("../docs/history.md")]
    mod history {}
    #[cfg(feature = "moderation")]
    #[doc = include_str!("../docs/moderation.md")]
    mod moderation {}
    #[doc = include_str!("../docs/protocol.md")]
    mod protocol {}
}
