//! Merges segments of like size, so that a world has a logarithmic number of them and each byte is
//! rewritten a logarithmic number of times.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::builder::Builder;
use super::layer::{Layer, Part};
use super::pool;
use super::salvage::note;
use super::segment::Segment;
use super::snapshot::Snapshot;
use super::world::{World, Writer};
use crate::geometry::RegionPos;
use crate::store::{Progress, StoreError};

const MIN_INPUTS: usize = 4;

/// Neighbouring segments, and the number of the one that will replace them.
struct Merge {
    inputs: Snapshot,
    id: u64,
    /// An input whose index has turned out to be unreadable.
    unmergeable: Option<u64>,
}

impl Merge {
    fn ids(&self) -> impl Iterator<Item = u64> {
        self.inputs.segments.iter().map(|segment| segment.summary.identity.id).chain([self.id])
    }
}

impl World {
    /// The newest segments, from the oldest that is no larger than all after it together, as long
    /// as they fit in `max_bytes`.
    fn due(&self, writer: &Writer, max_bytes: u64) -> Option<Vec<Arc<Segment>>> {
        let snapshot = self.snapshot().ok()?;
        let free = snapshot.segments.iter().rev().take_while(|segment| {
            let id = segment.summary.identity.id;
            !writer.merging.contains(&id) && writer.unmergeable != Some(id)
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

    /// Hands a merge that is due to a thread. If the threads have fallen behind, a merge that is
    /// short enough not to hold up the next save is run at once instead.
    pub(super) fn start_merge(self: &Arc<Self>) {
        let is_due = |max_bytes| {
            self.write(|writer| Ok(self.due(writer, max_bytes).is_some())).unwrap_or(false)
        };
        let segments = self.snapshot().map_or(0, |snapshot| snapshot.segments.len());
        if segments > self.limits.background_segments && is_due(self.limits.saving_merge_bytes) {
            self.merge(self.limits.saving_merge_bytes);
        } else if is_due(u64::MAX) {
            pool::schedule(self);
        }
    }

    /// Runs one merge of up to `max_bytes`, if one is due. Saves and loads go on meanwhile.
    pub(super) fn merge(&self, max_bytes: u64) {
        let _running = self.merges.read();
        let is_closing = || self.closing.load(Ordering::Relaxed);
        let begun =
            self.write(|writer| Ok(self.due(writer, max_bytes).map(|due| self.begin(writer, due))));
        let Ok(Some(mut merge)) = begun else { return };
        let output = self.build(&mut merge, |builder, pos, layers| match is_closing() {
            true => Err(StoreError::invalid("the store is closing")),
            false => builder.add(pos.into(), layers),
        });
        let ended = self.write(|writer| self.end(writer, merge, output));
        if !is_closing() {
            log_failure(ended);
        }
    }

    /// Without this, a world that is only ever open briefly would gather small segments.
    pub(super) fn merge_before_closing(&self, writer: &mut Writer) {
        if let Some(due) = self.due(writer, self.limits.closing_merge_bytes) {
            let mut merge = self.begin(writer, due);
            let output = self.build(&mut merge, |builder, pos, all| builder.add(pos.into(), all));
            log_failure(self.end(writer, merge, output));
        }
    }

    /// Rewrites everything as one segment of packed records, and gives the damage that it met. No
    /// other merge may be running.
    pub(super) fn compact(
        &self,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Vec<StoreError>, StoreError> {
        self.write(|writer| {
            self.settle(writer)?;
            self.fold(writer, &[], Default::default())?;
            let (snapshot, mut damage) = (self.snapshot()?, Vec::new());
            note(self.metadata(), &mut damage)?;
            let (mut done, total) = (0, snapshot.regions()?.len() as u64);
            if total > 0 {
                let mut merge = self.begin(writer, snapshot.segments.clone());
                drop(snapshot);
                let output = self.build(&mut merge, |builder, pos, layers| {
                    damage.extend(builder.add_packed(pos.into(), layers)?);
                    done += 1;
                    progress(Progress { done, total });
                    Ok(())
                });
                self.end(writer, merge, output)?;
            }
            Ok(damage)
        })
    }

    fn begin(&self, writer: &mut Writer, segments: Vec<Arc<Segment>>) -> Merge {
        let inputs = Snapshot { segments, ..Snapshot::empty(self.background) };
        let merge = Merge { inputs, id: writer.take_id(), unmergeable: None };
        writer.merging.extend(merge.ids());
        merge
    }

    /// Writes the output, calling `add` for each region.
    fn build(
        &self,
        Merge { inputs, id, unmergeable }: &mut Merge,
        mut add: impl FnMut(&mut Builder<'_>, RegionPos, &[Layer<'_>]) -> Result<(), StoreError>,
    ) -> Result<Option<Segment>, StoreError> {
        let [oldest, newest] = [0, inputs.segments.len() - 1].map(|at| inputs.segments[at].summary);
        let mut builder = self.builder(*id, [oldest.folds[0], newest.folds[1]], newest.time);
        let on_lost_key = |segment: &Segment| {
            *unmergeable = Some(segment.summary.identity.id);
            Err(segment.index_damage())
        };
        inputs.scan(on_lost_key, |positions| {
            let (layers, found) = inputs.find(positions, &Part::BOTH);
            let mut found = positions.iter().zip(found);
            found.try_for_each(|(&pos, range)| add(&mut builder, pos, &layers[range?]))
        })?;
        builder.finish()
    }

    fn end(
        &self,
        writer: &mut Writer,
        merge: Merge,
        output: Result<Option<Segment>, StoreError>,
    ) -> Result<(), StoreError> {
        let ids: Vec<_> = merge.ids().collect();
        writer.merging.retain(|id| !ids.contains(id));
        writer.unmergeable = merge.unmergeable.or(writer.unmergeable);
        // Windows cannot delete a file that is still mapped.
        drop(merge);
        let ended = output.and_then(|output| {
            self.commit_segments(writer, |segments| {
                let start = segments.iter().position(|live| live.summary.identity.id == ids[0]);
                let start = start.expect("only a merge removes its inputs");
                segments.splice(start..start + ids.len() - 1, output.map(Arc::new));
            })
        });
        ended.inspect_err(|_| self.sweep(writer))
    }
}

fn log_failure(merged: Result<(), StoreError>) {
    if let Err(error) = merged {
        log::warn!("a merge failed, which loses nothing: {error}");
    }
}
