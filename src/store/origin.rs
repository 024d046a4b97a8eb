//! What a save tells a world's history about how its pixels came to change.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, SystemTime};

use crate::canvas::Rgb;
use crate::geometry::PixelPos;

/// Milliseconds since 1970.
pub(crate) type Millis = i64;

/// Rounds down.
pub(crate) fn millis(time: SystemTime) -> Millis {
    // The limit leaves room for sums, and is about 9,000 years.
    let cut = |millis: u128| millis.min(1 << 48) as Millis;
    match time.duration_since(SystemTime::UNIX_EPOCH) {
        Ok(after) => cut(after.as_millis()),
        Err(before) => -cut(before.duration().as_nanos().div_ceil(1_000_000)),
    }
}

pub(crate) fn system_time(time: Millis) -> SystemTime {
    let (epoch, span) = (SystemTime::UNIX_EPOCH, Duration::from_millis(time.unsigned_abs()));
    if time < 0 { epoch.checked_sub(span) } else { epoch.checked_add(span) }.unwrap_or(epoch)
}

/// Where a region's changes come from.
#[derive(Clone, Debug)]
pub(crate) enum Origin {
    /// Only a comparison with the stored region tells what they are. They are this author's.
    Compared(Option<Arc<str>>),
    /// These pages list them all, oldest first.
    Listed(Vec<Arc<Page>>),
}

/// Changes to one region. After a failed save, the next one brings the same page again.
#[derive(Debug)]
pub(crate) struct Page {
    pub(crate) notes: Vec<Note>,
    /// The recorder that has stored it, if any has, so that it never does so twice.
    pub(crate) stored_by: AtomicU64,
}

impl Page {
    pub(crate) fn new(notes: Vec<Note>) -> Arc<Self> {
        Arc::new(Self { notes, stored_by: AtomicU64::new(0) })
    }
}

/// One pixel's change.
#[derive(Clone, Debug)]
pub(crate) struct Note {
    /// `None` stands for the time of the save.
    pub(crate) time: Option<Millis>,
    pub(crate) author: Option<Arc<str>>,
    pub(crate) pos: PixelPos,
    pub(crate) color: Rgb,
    pub(crate) before: Rgb,
    /// The rollback that made it, or 0.
    pub(crate) rollback: u32,
}

/// The author of a rollback's own changes.
pub(crate) fn rollback_name(number: u32) -> Arc<str> {
    format!("rollback {number}").into()
}
