use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::rings::Cell;

/// Limits the distinct regions that are asked about in any period.
#[derive(Debug)]
pub(super) struct Pace {
    rate: Option<(usize, Duration)>,
    /// When each region that still counts was last asked about.
    asked: HashMap<Cell, Instant>,
    /// No entry of `asked` is older.
    oldest: Option<Instant>,
}

impl Pace {
    pub(super) fn new(rate: Option<(usize, Duration)>) -> Self {
        Self { rate, asked: HashMap::default(), oldest: None }
    }

    /// The earliest time at which a region may stop counting.
    pub(super) fn next_expiry(&self) -> Option<Instant> {
        self.oldest?.checked_add(self.rate?.1)
    }

    pub(super) fn expire(&mut self, now: Instant) {
        if let Some((_, period)) = self.rate
            && self.next_expiry().is_some_and(|expiry| expiry <= now)
        {
            self.asked.retain(|_, asked| now.saturating_duration_since(*asked) < period);
            self.oldest = self.asked.values().copied().min();
        }
    }

    /// How many regions may be asked about now, if `first` is one of them.
    pub(super) fn room(&self, first: Cell) -> usize {
        self.rate.map_or(usize::MAX, |(regions, _)| {
            regions - self.asked.len() + usize::from(self.asked.contains_key(&first))
        })
    }

    pub(super) fn count(&mut self, region: Cell, now: Instant) {
        if self.rate.is_some() {
            self.asked.insert(region, now);
            self.oldest = Some(self.oldest.map_or(now, |oldest| oldest.min(now)));
        }
    }
}
