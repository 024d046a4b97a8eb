//! Minecraft 1.7: columns, packets, the sender and the `anti_xray` example.

#![cfg(feature = "voxel")]

#[path = "../../examples/anti_xray/filter.rs"]
mod filter;
#[path = "../support/mod.rs"]
mod support;

mod client;
mod fixture;
mod host;
mod wire;

mod anti_xray;
mod bad_frames;
mod columns;
mod hooks;
mod interop;
mod packets;
mod pushes;
mod ranges;
mod sharing;
mod simulation;
mod updates;
