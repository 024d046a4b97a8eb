//! What `chunkwire info` says of a history.

use std::fmt;
use std::time::SystemTime;

use chunkwire::RegionStore;
use chunkwire::history::{Summary, format_time};
use chunkwire::store::StoreError;
use serde_json::{Value, json};

use crate::console::count;

pub struct HistoryInfo {
    summary: Summary,
    rollbacks: usize,
    unfinished: usize,
}

impl HistoryInfo {
    /// `None` if history is off.
    pub fn read(store: &dyn RegionStore) -> Result<Option<Self>, StoreError> {
        if !store.history()?.is_on()? {
            return Ok(None);
        }
        let timeline = store.history()?.timeline()?;
        let (summary, all) = (timeline.summary()?, timeline.rollbacks());
        let unfinished = all.iter().filter(|it| !it.is_finished).count();
        Ok(Some(Self { summary, rollbacks: all.len(), unfinished }))
    }

    pub fn to_json(&self) -> Value {
        let Summary { entries, bytes, span, since, .. } = self.summary;
        json!({
            "edits": entries,
            "bytes": bytes,
            "oldest": span.map(|(oldest, _)| show(oldest)),
            "newest": span.map(|(_, newest)| show(newest)),
            "since": since.map(show),
            "rollbacks": self.rollbacks,
            "unfinished_rollbacks": self.unfinished,
        })
    }
}

fn show(time: SystemTime) -> String {
    format!("{:.3}", format_time(time))
}

impl fmt::Display for HistoryInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&count(self.summary.entries, "edit"))?;
        if let Some((oldest, newest)) = self.summary.span {
            write!(f, " from {} to {}", show(oldest), show(newest))?;
        }
        write!(
            f,
            ", {}, {}",
            count(self.summary.bytes, "byte"),
            count(self.rollbacks, "rollback")
        )?;
        if self.unfinished > 0 { write!(f, " ({} unfinished)", self.unfinished) } else { Ok(()) }
    }
}
