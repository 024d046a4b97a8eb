//! The view loader, against a simple model of a server.

mod model;
mod moving;
mod pacing;
mod requests;
#[path = "../support/mod.rs"]
mod support;
mod updates;
