//! Streams a huge chunked world to many viewers.

#![warn(
    clippy::exhaustive_enums,
    clippy::exhaustive_structs,
    missing_debug_implementations,
    unreachable_pub
)]

pub mod batcher;
mod canvas;
pub mod codec;
mod geometry;
pub mod hook;
pub mod hub;
pub mod pattern;
pub mod session;
pub mod store;
pub mod view;
#[cfg(feature = "voxel")]
pub mod voxel;
pub mod worker;

pub use batcher::Batcher;
pub use canvas::{
    Chunk, ChunkRef, Edit, LodTile, ParseRgbError, Pixels, Region, Rgb, WorldName, WorldNameError,
};
pub use codec::Codec;
pub use geometry::{
    ChunkMask, ChunkPos, ChunkRect, GeometryError, PixelPos, PixelRect, RegionPos, RegionRect,
};
pub use hook::ViewerId;
pub use store::RegionStore;
