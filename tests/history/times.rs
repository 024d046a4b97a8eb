//! Times, as people type them.

use chunkwire::history::{format_time, parse_time};

use crate::time;

/// 2017-04-03T15:12:03Z
const NOW: u64 = 1_491_232_323_000;

#[test]
fn each_spelling_gives_its_time() {
    for (text, millis) in [
        ("2017-04-03T15:12:03Z", NOW),
        (" 2017-04-03 17:12:03.25+02:00 ", NOW + 250),
        ("2017-04-03t15:12:03z", NOW),
        ("2017-04-03 15:12:03.001 UTC", NOW + 1),
        ("2017-04-03", NOW - 54_723_000),
        ("10m", NOW - 600_000),
        ("2H", NOW - 7_200_000),
        ("1d12h", NOW - 129_600_000),
        ("2 weeks ago", NOW - 1_209_600_000),
        ("1.5h", NOW - 5_400_000),
    ] {
        assert_eq!(parse_time(text, Some(time(NOW))), Ok(time(millis)), "{text}");
    }
    assert_eq!(format!("{:.3}", format_time(time(NOW))), "2017-04-03T15:12:03.000Z");
    assert_eq!(format!("{:.0}", format_time(time(NOW + 999))), "2017-04-03T15:12:03Z");
}

#[test]
fn what_is_unclear_is_refused_with_the_cause() {
    for (text, words) in [
        ("2017-04-03 15:12:03", "no offset"),
        ("10", "such as 10m"),
        ("", "such as 10m"),
        ("03/04/2017", "a date"),
        ("2017-02-30", "a date"),
        ("17-04-04", "four digits"),
        ("15:30:00", "such as 10m"),
        ("2mo", "give days"),
        ("7000000d", "out of range"),
    ] {
        let error = parse_time(text, Some(time(NOW))).unwrap_err().to_string();
        assert!(error.contains(words), "{text}: {error}");
    }
    assert!(parse_time("10m", None).is_err());
}
