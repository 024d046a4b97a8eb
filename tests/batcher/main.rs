//! The Batcher, driven through its public API on a simulated clock.

mod batching;
mod hooks;
mod known_faults;
mod limits;
mod loading;
mod nearby;
mod pushing;
mod reading;
mod rig;
mod saving;
mod simulation;
#[path = "../support/mod.rs"]
mod support;
