//! Clients against the real `echo_server`.

mod browser;
mod load_generator;
#[path = "../support/mod.rs"]
mod support;
