//! Merges segments of like size, so that a world has a logarithmic number of them and each byte is
//! rewritten a logarithmic number of times.

use std::sync::Arc;

use super::builder::Builder;
use super::layer::{LayerHalf, RegionLayer};
use super::live::LiveFiles;
use super::segment::Segment;
use super::snapshot::Snapshot;
use super::writer::FolderWriter;
use crate::geometry::RegionPos;
use crate::store::error::note;
use crate::store::{Progress, StoreError};

const MIN_INPUTS: usize = 4;

/// Neighbouring segments, and the number of the one that will replace them. Only beginning and
/// ending it need the writer.
pub(super) struct Merge {
    files: Arc<LiveFiles>,
    inputs: Snapshot,
    id: u64,
    /// An input whose index has turned out to be unreadable.
    unmergeable: Option<u64>,
}

impl Merge {
    /// No other merge may have any of `segments`.
    pub(super) fn begin(writer: &mut FolderWriter, segments: Vec<Arc<Segment>>) -> Self {
        let files = writer.commits.files.clone();
        let inputs = Snapshot { segments, ..Snapshot::empty(files.background) };
        let merge = Self { files, inputs, id: writer.commits.take_id(), unmergeable: None };
        writer.commits.merging.extend(merge.ids());
        merge
    }

    fn ids(&self) -> impl Iterator<Item = u64> {
        self.inputs.segments.iter().map(|segment| segment.summary.identity.id).chain([self.id])
    }

    /// Writes the output, calling `add` for each region.
    pub(super) fn build(
        &mut self,
        mut add: impl FnMut(&mut Builder<'_>, RegionPos, &[RegionLayer<'_>]) -> Result<(), StoreError>,
    ) -> Result<Option<Segment>, StoreError> {
        let Self { files, inputs, id, unmergeable } = self;
        let [oldest, newest] = [0, inputs.segments.len() - 1].map(|at| inputs.segments[at].summary);
        let mut builder = files.builder(*id, [oldest.folds[0], newest.folds[1]], newest.time);
        let on_lost_key = |segment: &Segment| {
            *unmergeable = Some(segment.summary.identity.id);
            Err(segment.index_damage())
        };
        inputs.scan(on_lost_key, |positions| {
            let (layers, found) = inputs.find(positions, &LayerHalf::BOTH);
            let mut found = positions.iter().zip(found);
            found.try_for_each(|(&pos, range)| add(&mut builder, pos, &layers[range?]))
        })?;
        builder.finish()
    }

    pub(super) fn end(
        self,
        writer: &mut FolderWriter,
        output: Result<Option<Segment>, StoreError>,
    ) -> Result<(), StoreError> {
        let ids: Vec<_> = self.ids().collect();
        writer.commits.merging.retain(|id| !ids.contains(id));
        writer.unmergeable = self.unmergeable.or(writer.unmergeable);
        // Windows cannot delete a file that is still mapped.
        drop(self);
        let ended = output.and_then(|output| {
            writer.commits.commit_segments(|segments| {
                let start = segments.iter().position(|live| live.summary.identity.id == ids[0]);
                let start = start.expect("only a merge removes its inputs");
                segments.splice(start..start + ids.len() - 1, output.map(Arc::new));
            })
        });
        ended.inspect_err(|_| writer.commits.sweep())
    }
}

/// The newest segments, from the oldest that is no larger than all after it together, as long as
/// they fit in `max_bytes`.
pub(super) fn due(writer: &FolderWriter, max_bytes: u64) -> Option<Vec<Arc<Segment>>> {
    let snapshot = writer.commits.files.snapshot().ok()?;
    let free = snapshot.segments.iter().rev().take_while(|segment| {
        let id = segment.summary.identity.id;
        !writer.commits.merging.contains(&id) && writer.unmergeable != Some(id)
    });
    let (mut newer_bytes, mut count) = (0, 0);
    for (index, segment) in free.enumerate() {
        let bytes = segment.summary.file_bytes();
        if bytes <= newer_bytes && newer_bytes + bytes <= max_bytes {
            count = index + 1;
        }
        newer_bytes += bytes;
    }
    (count >= MIN_INPUTS).then(|| snapshot.segments[snapshot.segments.len() - count..].to_vec())
}

/// Without this, a world that is only ever open briefly would gather small segments.
pub(super) fn before_closing(writer: &mut FolderWriter) {
    if let Some(due) = due(writer, writer.commits.files.limits.closing_merge_bytes) {
        let mut merge = Merge::begin(writer, due);
        let output = merge.build(|builder, pos, layers| builder.add(pos.into(), layers));
        log_failure(merge.end(writer, output));
    }
}

/// Merges the log and all segments into packed records, and gives the damage that it met. No other
/// merge may be running.
pub(super) fn compact(
    writer: &mut FolderWriter,
    progress: &mut dyn FnMut(Progress),
) -> Result<Vec<StoreError>, StoreError> {
    writer.fold_log(None)?;
    let (snapshot, mut damage) = (writer.commits.files.snapshot()?, Vec::new());
    note(writer.commits.files.metadata(), &mut damage)?;
    let (mut done, total) = (0, snapshot.regions()?.len() as u64);
    if total > 0 {
        let mut merge = Merge::begin(writer, snapshot.segments.clone());
        drop(snapshot);
        let output = merge.build(|builder, pos, layers| {
            damage.extend(builder.add_packed(pos.into(), layers)?);
            done += 1;
            progress(Progress { done, total });
            Ok(())
        });
        merge.end(writer, output)?;
    }
    Ok(damage)
}

pub(super) fn log_failure(merged: Result<(), StoreError>) {
    if let Err(error) = merged {
        log::warn!("a merge failed, which loses nothing: {error}");
    }
}
