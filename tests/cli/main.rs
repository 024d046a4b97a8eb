//! The `chunkwire` command, run as an operator would run it.

#![cfg(feature = "cli")]

#[path = "../support/mod.rs"]
mod support;

mod bad_pictures;
mod download;
mod exports;
mod harness;
mod history;
mod maintenance;
mod maps;
mod metadata;
mod pictures;
mod real_data;
mod removal;
mod usage;
