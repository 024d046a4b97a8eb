use std::time::{Duration, Instant};

/// A token bucket that holds `amount` tokens and fills in `seconds`.
pub(super) struct Quota {
    /// The time that one token takes to come.
    interval: Duration,
    period: Duration,
    measured_at: Instant,
    /// What it held then, as the time that this takes to come.
    held: Duration,
}

impl Quota {
    pub(super) fn empty(amount: u16, seconds: u16, now: Instant) -> Self {
        let period = Duration::from_secs(seconds.into());
        let never = if seconds == 0 { Duration::ZERO } else { Duration::MAX };
        let interval = period.checked_div(amount.into()).unwrap_or(never);
        Self { interval, period, measured_at: now, held: Duration::ZERO }
    }

    pub(super) fn full(amount: u16, seconds: u16, now: Instant) -> Self {
        let quota = Self::empty(amount, seconds, now);
        Self { held: quota.period, ..quota }
    }

    fn level(&self, now: Instant) -> Duration {
        self.period.min(self.held + now.saturating_duration_since(self.measured_at))
    }

    pub(super) fn has_token(&self, now: Instant) -> bool {
        self.level(now) >= self.interval
    }

    /// Takes a token, and returns whether there was one.
    pub(super) fn spend(&mut self, now: Instant) -> bool {
        let Some(left) = self.level(now).checked_sub(self.interval) else { return false };
        (self.held, self.measured_at) = (left, now.max(self.measured_at));
        true
    }
}
