//! [`MmapStore`]: a log, and immutable segments that are mapped. `docs/storage.md` has the layout.

mod backup;
mod builder;
mod commit;
mod directory;
mod disk;
mod format;
mod layer;
mod limits;
mod live;
mod log;
mod manifest;
mod map_file;
mod mend;
mod merge;
mod metadata;
mod overview;
#[cfg_attr(not(feature = "history"), allow(dead_code))]
mod parts;
pub(super) mod removal;
mod repair;
mod salvage;
mod segment;
mod snapshot;
mod source;
mod store;
#[cfg(test)]
mod tests;
pub(super) mod tools;
mod verify;
mod world;
mod writer;

pub(super) use disk::{At, check_links};
pub(super) use source::CopySource;
pub use store::MmapStore;
