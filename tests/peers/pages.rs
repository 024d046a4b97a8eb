//! Runs the code in the page of the manual that needs axum.

#[cfg(all(doctest, feature = "websocket"))]
#[doc = include_str!("../../docs/hosting.md")]
mod hosting {}
