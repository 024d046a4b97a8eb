//! Moderation, as players meet it: on a hub in this process, and in the real `echo_server`.

#![cfg(feature = "moderation")]

#[path = "../support/mod.rs"]
mod support;

mod addresses;
mod bans;
mod commands;
#[cfg(feature = "history")]
mod history;
mod passwords;
mod rig;
mod serving;
mod settings;
