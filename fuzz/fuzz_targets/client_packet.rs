//! Messages from a client, binary and text.

#![no_main]

#[path = "../../tests/codec/round_trip.rs"]
mod round_trip;

libfuzzer_sys::fuzz_target!(|message: &[u8]| round_trip::client(message));
