//! When a ban ends.

use std::fmt;
use std::time::{SystemTime, UNIX_EPOCH};

const MINUTE: u64 = 60_000;
/// The Node server's units, in minutes.
const UNITS: [(&[&str], u64); 6] = [
    (&["", "m", "min", "minute", "minutes"], 1),
    (&["h", "hr", "hour", "hours"], 60),
    (&["d", "day", "days"], 24 * 60),
    (&["w", "week", "weeks"], 7 * 24 * 60),
    (&["mo", "month", "months"], 30 * 24 * 60),
    (&["y", "year", "years"], 365 * 24 * 60),
];
/// As milliseconds this is in 1973, and as seconds in the year 5138.
const LEAST_MILLISECONDS: u64 = 100_000_000_000;
const LEAST_SECONDS: u64 = LEAST_MILLISECONDS / 1000;

/// Milliseconds of Unix time. It is shown as what is left, such as "for 3 days".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Expiry(u64);

impl Expiry {
    pub(super) const NEVER: Self = Self(u64::MAX);

    pub(super) fn at(time: Option<SystemTime>) -> Self {
        let since = time.map(|time| time.duration_since(UNIX_EPOCH).unwrap_or_default());
        // An earlier end would be read back as seconds, and so lie in the future.
        let millis = since.map(|since| since.as_millis().max(LEAST_MILLISECONDS.into()));
        millis.and_then(|millis| millis.try_into().ok()).map_or(Self::NEVER, Self)
    }

    fn now() -> Self {
        Self::at(Some(SystemTime::now()))
    }

    /// From minutes, a time such as `4d`, or -1 for never.
    pub(super) fn after(text: &str) -> Option<Self> {
        if text == "-1" {
            return Some(Self::NEVER);
        }
        let digits = text.find(|char: char| !char.is_ascii_digit()).unwrap_or(text.len());
        let (number, unit) = (text[..digits].parse::<u64>().ok()?, text[digits..].to_lowercase());
        let (_, minutes) = UNITS.iter().find(|(names, _)| names.contains(&&*unit))?;
        let length = number.saturating_mul(minutes * MINUTE);
        (number > 0).then(|| Self(Self::now().0.saturating_add(length)))
    }

    /// From Unix time in milliseconds or in seconds, or -1 for never. A small number is more likely
    /// a length or a date, such as 60 or 20300101.
    pub(super) fn from_unix(text: &str) -> Option<Self> {
        match text.parse() {
            Ok(..LEAST_SECONDS) => None,
            Ok(seconds @ ..LEAST_MILLISECONDS) => Some(Self(seconds * 1000)),
            Ok(milliseconds) => Some(Self(milliseconds)),
            Err(_) => (text == "-1").then_some(Self::NEVER),
        }
    }

    pub(super) fn to_unix(self) -> Option<u64> {
        (self != Self::NEVER).then_some(self.0)
    }

    pub(super) fn is_past(self) -> bool {
        self <= Self::now()
    }
}

impl fmt::Display for Expiry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.to_unix().map(|end| end.saturating_sub(Self::now().0).div_ceil(MINUTE)) {
            None => f.write_str("for ever"),
            Some(..=1) => f.write_str("for 1 minute"),
            Some(minutes @ ..120) => write!(f, "for {minutes} minutes"),
            Some(minutes @ ..2880) => write!(f, "for {} hours", minutes.div_ceil(60)),
            Some(minutes) => write!(f, "for {} days", minutes.div_ceil(24 * 60)),
        }
    }
}
