//! Messages from a server, binary and text.

#![no_main]

mod round_trip;

libfuzzer_sys::fuzz_target!(|message: &[u8]| round_trip::server(message));
