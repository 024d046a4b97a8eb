//! What a canvas world is made of: colours, chunks, regions, tiles and edits.

mod chunk;
mod color;
mod edit;
pub(crate) mod kernel;
mod name;
mod overlay;
mod region;
pub(crate) mod rle;
mod shrink;
mod tile;
pub(crate) mod wire;

pub use chunk::{Chunk, ChunkRef, Pixels};
pub use color::{ParseRgbError, Rgb};
pub use edit::Edit;
pub use name::{ParseWorldNameError, WorldName};
pub use region::Region;
pub(crate) use shrink::shrink;
pub use tile::LodTile;
