//! A pause after a crowd's long tick. A write to a socket costs the same for one edit as for ten, so
//! fewer ticks leave the processor to the readers, the saves and the other worlds.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// The end of the latest pause.
#[derive(Default)]
pub(super) struct Rest(Mutex<Option<Instant>>);

impl Rest {
    /// Ticks get five eighths of the time, as long as that makes their `interval` at most half as long again.
    pub(super) fn note_tick(&self, start: Instant, length: Duration, interval: Duration) {
        let period = (length * 8 / 5).min(interval + interval / 2);
        *self.0.lock() = (period > interval).then(|| start + period);
    }

    pub(super) fn end_after(&self, now: Instant) -> Option<Instant> {
        self.0.lock().filter(|&end| end > now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_long_tick_puts_off_the_next_and_by_no_more_than_half_an_interval() {
        let (start, rest, millis) = (Instant::now(), Rest::default(), Duration::from_millis);
        for (length, period) in [(1, None), (37, None), (50, Some(80)), (70, Some(90)), (95, None)]
        {
            rest.note_tick(start, millis(length), millis(60));
            assert_eq!(rest.end_after(start + millis(length)), period.map(|it| start + millis(it)));
        }
    }
}
