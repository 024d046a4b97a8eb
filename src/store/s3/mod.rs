//! Worlds on S3-compatible object storage, each in a SlateDB database.

mod access;
#[cfg(feature = "history")]
mod archive;
mod bucket;
mod cause;
mod clock;
mod compaction;
mod config;
mod database;
mod descriptor;
mod http;
mod keys;
mod load;
mod metadata;
mod objects;
mod overview;
mod pack;
#[cfg(feature = "history")]
mod parts;
mod probe;
mod removal;
mod runtime;
mod snapshot;
mod staging;
mod store;
mod sweep;
#[cfg(test)]
mod tests;
mod verify;
mod wal;
mod writer;

pub(super) use bucket::Bucket;
pub use config::S3Config;
pub use store::S3Store;
