use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// Memory for cached regions and tiles. Clones are the same budget, so worlds can share one.
///
/// When it is spent, the worlds that hold the most evict first. Regions with unsaved edits count
/// against it, but are never evicted.
#[derive(Clone, Debug)]
pub struct CacheBudget(Arc<Totals>);

/// Sums over all worlds, in KiB.
#[derive(Debug, Default)]
struct Totals {
    limit: u64,
    used: AtomicU64,
    used_squared: AtomicU64,
    unsaved: AtomicU64,
}

impl CacheBudget {
    /// A budget of `bytes`. Any size works, even 0: a world keeps what it is about to send.
    pub fn new(bytes: usize) -> Self {
        Self(Arc::new(Totals { limit: bytes as u64 >> 10, ..Totals::default() }))
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.0.used.load(Relaxed) > self.0.limit
    }
}

/// One world's part of a budget, which it gives back when dropped.
#[derive(Debug)]
pub(super) struct Share {
    budget: CacheBudget,
    used: u64,
    unsaved: u64,
}

impl Share {
    pub(super) fn new(budget: CacheBudget) -> Self {
        Self { budget, used: 0, unsaved: 0 }
    }

    #[inline]
    pub(super) fn set(&mut self, used_bytes: usize, unsaved_bytes: usize) {
        let [used, unsaved] =
            [used_bytes, unsaved_bytes].map(|bytes| (bytes as u64).div_ceil(1 << 10));
        if (used, unsaved) != (self.used, self.unsaved) {
            let totals = &self.budget.0;
            let square = |value: u64| value.wrapping_mul(value);
            totals.used.fetch_add(used.wrapping_sub(self.used), Relaxed);
            totals.used_squared.fetch_add(square(used).wrapping_sub(square(self.used)), Relaxed);
            totals.unsaved.fetch_add(unsaved.wrapping_sub(self.unsaved), Relaxed);
            (self.used, self.unsaved) = (used, unsaved);
        }
    }

    /// Whether the budget is spent, and this world is one of its large holders: it has at least
    /// half of the size-weighted mean. The largest always does, however many small ones there are.
    pub(super) fn should_evict(&self) -> bool {
        let totals = &self.budget.0;
        self.budget.is_spent()
            && self.used.saturating_mul(2 * totals.used.load(Relaxed))
                >= totals.used_squared.load(Relaxed)
    }

    #[inline]
    pub(super) fn unsaved_bytes_of_all(&self) -> u64 {
        self.budget.0.unsaved.load(Relaxed) << 10
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.set(0, 0);
    }
}
