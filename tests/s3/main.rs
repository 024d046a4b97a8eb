//! Worlds on object storage. Most of these tests need a service, which `.ci/s3` gives them.

#![cfg(all(feature = "s3", feature = "cli", feature = "testing", unix))]

mod commands;
mod figures;
mod outage;
mod serving;
mod settings;
mod site;
#[path = "../support/mod.rs"]
mod support;
mod takeover;
