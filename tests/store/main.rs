//! The stores, through their public interface and on real files.

#[cfg(feature = "testing")]
mod contract;
#[path = "../support/data.rs"]
#[allow(dead_code, reason = "shared with other tests")]
mod data;
mod fixture;
mod maintenance;
mod map;
mod map_hooks;
mod metadata;
mod records;
mod removal;
mod repair;
#[cfg(unix)]
mod scale;
mod site;
mod worlds;
