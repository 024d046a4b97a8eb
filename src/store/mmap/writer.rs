//! Saves: a frame in the log where that will do, and else a fold of the log into a segment.

use std::sync::Arc;

use super::commit::{Committer, ManifestState};
use super::format::Key;
use super::layer::Encoded;
use super::log::SaveLog;
use super::parts::Changes;
use super::segment::{Segment, now};
use super::snapshot::Snapshot;
use crate::store::{Metadata, RegionUpdate, StoreError};

pub(super) struct FolderWriter {
    pub(super) commits: Committer,
    log: LogState,
    /// The newest segment whose index is too damaged to merge.
    pub(super) unmergeable: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum LogState {
    /// It is all durable, and nothing has failed since.
    Appendable,
    /// There is none, or its end is in doubt after a crash or a failure.
    NeedsFold,
}

/// A save's regions, each once, by key.
pub(super) type SortedUpdates<'a> = [(Key, &'a RegionUpdate)];

pub(super) fn sort(updates: &[RegionUpdate]) -> Result<Box<SortedUpdates<'_>>, StoreError> {
    let mut updates: Box<[_]> =
        updates.iter().map(|update| (Key::from(update.region.pos()), update)).collect();
    updates.sort_unstable_by_key(|&(key, _)| key);
    match updates.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        Some(pair) => {
            Err(StoreError::invalid("named twice in one save").with_region(pair[0].0.pos()))
        }
        None => Ok(updates),
    }
}

impl FolderWriter {
    pub(super) fn new(commits: Committer) -> Self {
        let is_durable = |log: &SaveLog| log.end + log.tail_bytes == commits.durable_log_bytes();
        let log = match commits.files.snapshot() {
            Ok(snapshot) if snapshot.log.as_ref().is_some_and(is_durable) => LogState::Appendable,
            _ => LogState::NeedsFold,
        };
        Self { commits, log, unmergeable: None }
    }

    /// Says whether to look for a merge: after the first save, and after each new segment.
    pub(super) fn save(
        &mut self,
        updates: &SortedUpdates<'_>,
        parts: Changes<'_>,
    ) -> Result<bool, StoreError> {
        let is_first = self.commits.manifest() != ManifestState::Settled;
        self.commits.settle()?;
        let snapshot = self.commits.files.snapshot()?;
        let may_append = self.log == LogState::Appendable && parts.fit_in_log(&snapshot.parts);
        match snapshot.log.as_ref().filter(|_| may_append) {
            Some(_) if updates.is_empty() && parts.put.is_empty() => Ok(false),
            Some(log) if self.commits.files.limits.fits_in_log(log, updates) => {
                let layers: Vec<_> =
                    updates.iter().map(|&(key, update)| (key, Encoded::update(update))).collect();
                self.log = LogState::NeedsFold;
                self.commits.extend_log(&snapshot, log.append(&layers, parts.put)?);
                self.log = LogState::Appendable;
                Ok(is_first)
            }
            _ => {
                // Windows cannot delete a file that is still mapped.
                drop(snapshot);
                self.fold(updates, parts, None).map(|()| true)
            }
        }
    }

    /// Folds the log, and replaces the metadata if there is `metadata`. The next log then has the
    /// world's new format, and a higher number than the metadata's file. A repair goes by both if
    /// the manifest is lost.
    pub(super) fn fold_log(&mut self, metadata: Option<&Metadata>) -> Result<(), StoreError> {
        self.commits.settle()?;
        self.fold(&[], Changes::default(), metadata)
    }

    /// Leaves the files quick to open. It says whether this writer has written anything.
    pub(super) fn tidy(&mut self) -> Result<bool, StoreError> {
        let keeps_log = self.log == LogState::Appendable
            && self.commits.durable_log_bytes() <= self.commits.files.limits.closed_log_bytes;
        if self.commits.is_new() || keeps_log && self.commits.manifest() == ManifestState::Opened {
            return Ok(false);
        }
        self.commits.settle()?;
        if keeps_log {
            self.commits.record_log_length()?;
        } else {
            // A full disk may still have room to record how much of the log is durable.
            self.fold_log(None).inspect_err(|_| drop(self.commits.commit_segments(|_| ())))?;
        }
        Ok(true)
    }

    /// Writes the log and `updates` as a new segment, and starts a fresh log.
    fn fold(
        &mut self,
        updates: &SortedUpdates<'_>,
        changes: Changes<'_>,
        metadata: Option<&Metadata>,
    ) -> Result<(), StoreError> {
        self.log = LogState::NeedsFold;
        let commits = &mut self.commits;
        let old = commits.files.snapshot()?;
        let folded = write_folded(commits, &old, updates).and_then(|segments| {
            let metadata = match metadata {
                Some(metadata) => commits.write_metadata(metadata)?,
                None => old.metadata.clone(),
            };
            let (mut parts, mut recent) = (old.parts.clone(), old.recent_parts().to_vec());
            changes.apply(&commits.files.directory, &mut parts, &mut recent)?;
            let new = Snapshot { segments, metadata, parts, ..Snapshot::empty(old.background) };
            drop(old);
            let log = commits.start_log(&new, &recent)?;
            let log_bytes = log.end;
            commits.commit(Snapshot { log: Some(log), ..new }, log_bytes)
        });
        match folded {
            Ok(()) => self.log = LogState::Appendable,
            Err(_) => commits.sweep(),
        }
        folded
    }
}

/// Gives all the segments, with the new one.
fn write_folded(
    commits: &mut Committer,
    old: &Snapshot,
    updates: &SortedUpdates<'_>,
) -> Result<Vec<Arc<Segment>>, StoreError> {
    if let Some(log @ SaveLog { tail_bytes: 1.., .. }) = &old.log {
        log.set_tail_aside(&commits.files.directory)?;
    }
    let logged = Snapshot { log: old.log.clone(), ..Snapshot::empty(old.background) };
    let mut keys: Vec<_> =
        old.log.iter().flat_map(SaveLog::keys).chain(updates.iter().map(|&(key, _)| key)).collect();
    keys.sort();
    keys.dedup();
    let (id, mut updates) = (commits.take_id(), updates.iter().peekable());
    let mut builder = commits.files.builder(id, [id, id], now());
    for key in keys {
        let update = updates.next_if(|next| next.0 == key).map(|next| Encoded::update(next.1));
        let mut layers: Vec<_> = update.iter().map(Encoded::layer).collect();
        if !layers.iter().any(|layer| layer.whole) {
            logged.layers(key, &mut layers)?;
        }
        builder.add(key, &layers)?;
    }
    let mut segments = old.segments.clone();
    segments.extend(builder.finish()?.map(Arc::new));
    Ok(segments)
}
