//! Who drew what and when, the world as it was, and rollbacks. Needs the `history` feature.
//! `docs/history.md` is the guide.
//!
//! Every store of this crate but [`MemoryStore`](crate::store::MemoryStore) can keep a
//! [`History`]. Once that is on, the store records each save, whoever makes it. In a hub, use
//! [`WorldHandle::history`](crate::hub::WorldHandle::history) and the methods beside it.
//!
//! ```
//! use chunkwire::history::Selection;
//! use chunkwire::store::{MmapStore, RegionUpdate};
//! use chunkwire::{Chunk, ChunkPos, RegionStore, Rgb};
//!
//! # let data = tempfile::tempdir()?;
//! let store = MmapStore::open(data.path().join("main"), Rgb::WHITE)?;
//! store.history()?.keep(None)?;
//!
//! let blot = Chunk::filled(ChunkPos::new(0, 0)?, Rgb([0; 3]));
//! let mut region = store.region(blot.pos().region())?;
//! region.set_chunk(&blot);
//! store.save(&[RegionUpdate::from(region).by("a vandal")])?;
//!
//! let (timeline, theirs) = (store.history()?.timeline()?, Selection::default().author("a vandal"));
//! let newest = timeline.entries(&theirs).next_back().expect("they drew")?;
//! let rollback = store.history()?.rollback(&theirs, |_| ())?;
//! assert_eq!((rollback.number, rollback.effect.pixels), (1, 256));
//!
//! let then = timeline.at(newest.time)?.region(blot.pos().region())?;
//! assert_eq!(then.chunk(blot.pos().index()).decode().pixel(0), Rgb([0; 3]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod time;

pub use time::{ParseTimeError, format_time, parse_time};

pub use crate::store::history::{
    Archive, Effect, Entry, History, Recorder, Rollback, Selection, Summary, Timeline,
};
pub use crate::store::part::Part;
