//! The stores, through their public interface and on real files.

#[cfg(feature = "testing")]
mod contract;
