//! A world's history, on top of any store that can keep some more bytes with a save.
//!
//! Each save's entries are one *recent* part. Those are sealed into *runs* of Parquet, which the
//! *head* lists. `docs/storage.md` has the layout.

mod archive;
mod batch;
mod draft;
mod fields;
mod group;
mod head;
mod mend;
mod pair;
mod past;
mod plan;
mod recorder;
mod rollback;
mod run;
mod selection;
mod source;
mod state;
mod table;
mod timeline;
mod upkeep;

pub use archive::Archive;
pub use head::{Effect, Rollback};
pub use recorder::{History, Recorder};
pub(crate) use rollback::{Easel, Task};
pub use selection::Selection;
pub(crate) use state::Limits;
pub use timeline::{Entry, Summary, Timeline};
