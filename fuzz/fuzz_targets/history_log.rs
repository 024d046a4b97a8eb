//! The CSV that `replay` reads, and times as people type them. The input is tried as a file, and as
//! the rows under a header.

#![no_main]

use std::time::{Duration, UNIX_EPOCH};

use chunkwire::history::{format_time, parse_time};

#[path = "../../src/bin/chunkwire/history/log.rs"]
mod log;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let now = UNIX_EPOCH + Duration::from_secs(1 << 31);
    for file in [input, &[b"time,author,x,y,color\n", input].concat()] {
        let mut last = (1, UNIX_EPOCH);
        let _ = log::read(file, now, |log::Row { line, time, author, pos, color }| {
            assert!(line > last.0 && (last.1..=now).contains(&time), "{author}, {pos}, {color}");
            last = (line, time);
            Ok(())
        });
    }
    if let Ok(text) = str::from_utf8(input) {
        assert_eq!(log::unguard(&log::guard(text)), text);
        if let Ok(time) = parse_time(text, Some(now)) {
            assert_eq!(parse_time(&format_time(time).to_string(), None), Ok(time));
        }
    }
});
