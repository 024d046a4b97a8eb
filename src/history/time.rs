//! Times, as people type and read them.

use std::fmt;
use std::time::SystemTime;

use jiff::civil::{Date, DateTime};
use jiff::tz::Offset;
use jiff::{Span, SpanRelativeTo, Timestamp};

/// Text was not a time.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ParseTimeError(&'static str);

const OUT_OF_RANGE: ParseTimeError = ParseTimeError("the time is out of range");

/// Reads a time in RFC 3339, a date, which starts at midnight in UTC, or with `now` also a span
/// before that, such as `10m`, `2h` or `1d12h`.
///
/// # Errors
/// If it is none of these. A time of day must say its offset.
pub fn parse_time(text: &str, now: Option<SystemTime>) -> Result<SystemTime, ParseTimeError> {
    let text = text.trim();
    let in_utc = text.strip_suffix("UTC").map(|rest| format!("{}Z", rest.trim_end()));
    if let Ok(time) = in_utc.as_deref().unwrap_or(text).parse::<Timestamp>() {
        return time.try_into().or(Err(OUT_OF_RANGE));
    }
    if let Ok(date) = Date::strptime("%Y-%m-%d", text) {
        if date.year() < 1000 {
            return Err(ParseTimeError("a date starts with a year of four digits"));
        }
        return Offset::UTC
            .to_timestamp(date.into())
            .and_then(TryInto::try_into)
            .or(Err(OUT_OF_RANGE));
    }
    if text.contains(':') && text.parse::<DateTime>().is_ok() {
        return Err(ParseTimeError(
            "the time has no offset: end it with Z for UTC, or such as +02:00",
        ));
    }
    let Some(now) = now else {
        return Err(ParseTimeError("expected a time such as 2017-04-03T15:12:03Z, or a date"));
    };
    // 15:30:00 would pass for a span, and more likely means a time of day.
    let span = text.to_ascii_lowercase().parse::<Span>().ok().filter(|_| !text.contains(':'));
    let span = span.ok_or(ParseTimeError(
        "expected a span ago such as 10m, 2h or 1d12h, a date, or a time such as 2017-04-03T15:12:03Z",
    ))?;
    let length = span.to_duration(SpanRelativeTo::days_are_24_hours());
    let length = length.or(Err(ParseTimeError("months and years differ in length: give days")))?;
    let then = Timestamp::try_from(now).and_then(|now| now.checked_sub(length.abs()));
    then.and_then(TryInto::try_into).or(Err(OUT_OF_RANGE))
}

/// A time in RFC 3339 and UTC. A precision gives the digits of the fraction: `{:.3}` prints
/// `2017-04-03T15:12:03.000Z`.
pub fn format_time(time: SystemTime) -> impl fmt::Display {
    let bound = if time < SystemTime::UNIX_EPOCH { Timestamp::MIN } else { Timestamp::MAX };
    Timestamp::try_from(time).unwrap_or(bound)
}
