//! The codec against bytes that were written by hand or by the Node server.

mod malformed;
mod packets;
mod round_trip;
mod server_text;
#[path = "../support/mod.rs"]
mod support;
mod values;
mod vectors;

/// Bytes from hexadecimal, in which spaces part the fields.
fn bytes(text: &str) -> Vec<u8> {
    hex::decode(text.replace(' ', "")).unwrap()
}
