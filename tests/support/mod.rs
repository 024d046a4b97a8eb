//! What the integration tests share. Include it with `#[path = "../support/mod.rs"]`.

#![allow(dead_code, reason = "each test binary uses a part")]

pub mod client;
pub mod data;
pub mod server;
