//! `chunkwire import-node`, on databases that another implementation of LevelDB writes.

#[path = "../../cli/harness.rs"]
#[allow(dead_code, reason = "shared with the other tests of the command")]
mod harness;
#[path = "../../support/mod.rs"]
mod support;

mod databases;
mod settings;
mod worlds;
