use std::time::{Duration, Instant};

/// So many tokens in so many seconds. 0 seconds means no limit.
pub(super) type Rate = (u16, u16);

/// A token bucket. Its rate comes with each call, and so may change.
#[derive(Debug)]
pub(super) struct Quota {
    measured_at: Instant,
    /// What it held then, as the time that this takes to come.
    held: Duration,
}

impl Quota {
    pub(super) fn empty(now: Instant) -> Self {
        Self { measured_at: now, held: Duration::ZERO }
    }

    pub(super) fn full(now: Instant) -> Self {
        Self { measured_at: now, held: Duration::MAX }
    }

    /// What it would hold after giving a token, if it has one.
    fn less_one(&self, (amount, seconds): Rate, now: Instant) -> Option<Duration> {
        let period = Duration::from_secs(seconds.into());
        let token = if seconds == 0 { period } else { period.checked_div(amount.into())? };
        let level = self.held.saturating_add(now.saturating_duration_since(self.measured_at));
        level.min(period).checked_sub(token)
    }

    pub(super) fn has_token(&self, rate: Rate, now: Instant) -> bool {
        self.less_one(rate, now).is_some()
    }

    /// Takes a token, and returns whether there was one.
    pub(super) fn spend(&mut self, rate: Rate, now: Instant) -> bool {
        let Some(left) = self.less_one(rate, now) else { return false };
        (self.held, self.measured_at) = (left, now.max(self.measured_at));
        true
    }
}
