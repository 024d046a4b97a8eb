//! Worlds on object storage. Most of these tests need a service, which `.ci/s3` gives them.

#![cfg(all(feature = "s3", feature = "cli", feature = "testing", unix))]

mod answers;
mod commands;
mod figures;
mod mock;
mod outage;
mod serving;
mod settings;
mod site;
#[path = "../support/mod.rs"]
mod support;
mod takeover;
