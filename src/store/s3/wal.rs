//! Checks a database for lost objects that SlateDB would pass over: without a manifest it starts an
//! empty database, and at a gap in the log it may drop all later saves.
//!
//! The log has an object for each save, and an empty one, a fence, for each opening. Saves also
//! have numbers of their own, without gaps, which show whether a missing object held one.

use futures_util::TryStreamExt;
use slatedb::object_store::path::Path;
use slatedb::object_store::{Error, ObjectStore, PutMode};
use slatedb::{VersionedManifest, WalReader};

use super::cause::service_fault;
use super::database::{Database, fault};
use crate::store::{StoreError, StoreErrorKind};

/// No run of conflicts leaves a wider gap.
const MAX_GAP: u64 = 1000;

/// The part of a log that is not yet in tables.
#[derive(Default)]
pub(super) struct WalTail {
    pub(super) objects: usize,
    /// Missing objects that held no save.
    pub(super) gaps: Vec<Path>,
    pub(super) newest: SaveStamp,
}

#[derive(Clone, Copy, Default)]
pub(super) struct SaveStamp {
    pub(super) number: u64,
    /// By its writer's clock, in milliseconds since 1970.
    pub(super) time: i64,
}

struct WalObject {
    id: u64,
    is_fence: bool,
}

impl WalTail {
    pub(super) async fn check(database: &Database) -> Result<Self, StoreError> {
        let mut suspect = String::new();
        loop {
            match Self::read(database, &database.manifest().await?).await {
                // A running writer may have merged and removed what seemed lost, so look twice.
                Err(error)
                    if error.kind() == StoreErrorKind::Damaged && suspect != error.to_string() =>
                {
                    suspect = error.to_string();
                }
                result => return result,
            }
        }
    }

    /// Puts fences in the gaps. A writer that was paused might otherwise save there.
    pub(super) async fn fill_gaps(&self, database: &Database) -> Result<(), StoreError> {
        for gap in &self.gaps {
            match database.objects.put_opts(gap, "".into(), PutMode::Create.into()).await {
                Ok(_) => log::warn!("{gap} was missing from the log, with no sign of a lost save"),
                Err(Error::AlreadyExists { .. }) => {}
                Err(error) => return Err(service_fault(error)),
            }
        }
        Ok(())
    }

    async fn read(database: &Database, manifest: &VersionedManifest) -> Result<Self, StoreError> {
        let merged = manifest.replay_after_wal_id();
        let entries = list(database, merged).await?;
        let (mut gaps, mut due) = (Vec::new(), merged + 1);
        for (at, entry) in entries.iter().enumerate() {
            if entry.id > due {
                let (before, after) = entries.split_at(at);
                let is_harmless = match after.iter().find(|entry| !entry.is_fence) {
                    Some(next) => {
                        let newest = newest(database, manifest, before).await?;
                        saves(database, next).await?.0.number <= newest.number + 1
                    }
                    // An opening that takes a conflict for an object puts its fence further on, and
                    // fails. So nothing follows, and the manifest does not know the gap as written.
                    None => after.len() == 1 && due >= manifest.next_wal_sst_id(),
                };
                if !is_harmless || entry.id - due > MAX_GAP {
                    let lost = path(database, due);
                    return Err(StoreError::damaged(format!("{lost} is missing from the log")));
                }
                gaps.extend((due..entry.id).map(|id| path(database, id)));
            }
            due = entry.id.saturating_add(1);
        }
        let newest = newest(database, manifest, &entries).await?;
        Ok(Self { objects: entries.len(), gaps, newest })
    }
}

/// The objects after the one with the id `merged`, in order.
async fn list(database: &Database, merged: u64) -> Result<Vec<WalObject>, StoreError> {
    let folder = database.path.clone().join("wal");
    let listing = database.objects.list_with_offset(Some(&folder), &path(database, merged));
    let objects: Vec<_> = listing.try_collect().await.map_err(service_fault)?;
    let mut entries: Vec<_> = objects
        .iter()
        .filter_map(|object| {
            let id = object.location.filename()?.strip_suffix(".sst")?.parse().ok()?;
            (id > merged).then_some(WalObject { id, is_fence: object.size == 0 })
        })
        .collect();
    entries.sort_unstable_by_key(|entry| entry.id);
    Ok(entries)
}

/// The newest save in the tables and `entries`.
async fn newest(
    database: &Database,
    manifest: &VersionedManifest,
    entries: &[WalObject],
) -> Result<SaveStamp, StoreError> {
    let merged = SaveStamp { number: manifest.last_l0_seq(), time: manifest.last_l0_clock_tick() };
    let Some(entry) = entries.iter().rfind(|entry| !entry.is_fence) else { return Ok(merged) };
    let (_, logged) = saves(database, entry).await?;
    Ok(if logged.number > merged.number { logged } else { merged })
}

/// The first and the last save in an object.
async fn saves(
    database: &Database,
    entry: &WalObject,
) -> Result<(SaveStamp, SaveStamp), StoreError> {
    let file = WalReader::new(database.path.clone(), database.objects.clone()).get(entry.id);
    let (mut rows, mut found) = (file.iterator().await.map_err(fault)?, None);
    while let Some(row) = rows.next().await.map_err(fault)? {
        let save = SaveStamp { number: row.seq, time: row.create_ts.unwrap_or_default() };
        found.get_or_insert((save, save)).1 = save;
    }
    found.ok_or_else(|| StoreError::damaged(format!("{} has no save", path(database, entry.id))))
}

fn path(database: &Database, id: u64) -> Path {
    database.path.clone().join("wal").join(format!("{id:020}.sst"))
}
