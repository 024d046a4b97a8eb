//! Merges segments of like size, so that a world has a logarithmic number of them and each byte is
//! rewritten a logarithmic number of times.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::layer::Part;
use super::segment::Segment;
use super::snapshot::Snapshot;
use super::world::{World, Writer};
use crate::store::{StoreError, StoreErrorKind};

const MIN_INPUTS: usize = 4;

/// Neighbouring segments, and the number of the one that will replace them.
struct Merge {
    inputs: Snapshot,
    id: u64,
}

impl World {
    /// The newest segments, from the oldest that is no larger than all after it together.
    fn due(&self, writer: &Writer) -> Option<Vec<Arc<Segment>>> {
        let snapshot = self.snapshot().ok()?;
        let free = snapshot.segments.iter().rev().take_while(|segment| {
            let id = segment.summary.identity.id;
            !writer.merging.contains(&id) && writer.unmergeable != Some(id)
        });
        let (mut newer_bytes, mut count) = (0, 0);
        for (index, segment) in free.enumerate() {
            if segment.summary.file_bytes() <= newer_bytes {
                count = index + 1;
            }
            newer_bytes += segment.summary.file_bytes();
        }
        (count >= MIN_INPUTS).then(|| snapshot.segments[snapshot.segments.len() - count..].to_vec())
    }

    pub(super) fn is_merge_due(&self) -> bool {
        self.write(|writer| Ok(self.due(writer).is_some())).unwrap_or(false)
    }

    /// Runs one merge, if one is due. Saves and loads go on meanwhile. A failure loses nothing, so
    /// it is only logged.
    pub(super) fn merge(&self) {
        let _running = self.merges.read();
        let is_closing = || self.closing.load(Ordering::Relaxed);
        let begun = self.write(|writer| Ok(self.due(writer).map(|due| self.begin(writer, due))));
        if let Ok(Some(merge)) = begun {
            let output = self.build(&merge, is_closing);
            let _ = self.write(|writer| {
                self.end(writer, &merge, output);
                Ok(())
            });
        }
    }

    /// Without this, a world that is only ever open briefly would gather small segments.
    pub(super) fn merge_before_closing(&self, writer: &mut Writer) {
        let Some(due) = self.due(writer) else { return };
        let bytes: u64 = due.iter().map(|segment| segment.summary.file_bytes()).sum();
        if bytes <= self.limits.closing_merge_bytes {
            let merge = self.begin(writer, due);
            self.end(writer, &merge, self.build(&merge, || false));
        }
    }

    fn begin(&self, writer: &mut Writer, segments: Vec<Arc<Segment>>) -> Merge {
        let inputs = Snapshot { segments, ..Snapshot::empty(self.background) };
        let merge = Merge { inputs, id: writer.take_id() };
        writer.merging.extend(merge.ids());
        merge
    }

    fn build(&self, merge: &Merge, is_cancelled: impl Fn() -> bool) -> Outcome {
        let inputs = &merge.inputs.segments;
        let folds = [inputs[0].summary.folds[0], inputs[inputs.len() - 1].summary.folds[1]];
        let (mut builder, mut unmergeable) = (self.builder(merge.id, folds), None);
        let on_lost_key = |segment: &Segment| {
            unmergeable = Some(segment.summary.identity.id);
            Err(segment.index_damage())
        };
        let scanned = merge.inputs.scan(on_lost_key, |positions| {
            let added =
                merge.inputs.load(positions, &Part::BOTH, |pos, layers| match is_cancelled() {
                    true => Err(StoreError::invalid("the store is closing")),
                    false => builder.add(pos.into(), layers),
                });
            added.into_iter().try_for_each(|result| result.map(drop))
        });
        match scanned.and_then(|()| builder.finish()) {
            Ok(segment) => Outcome::Built(segment),
            Err(_) if is_cancelled() => Outcome::Cancelled,
            Err(error) if error.kind() == StoreErrorKind::Damaged => {
                let newest = inputs[inputs.len() - 1].summary.identity.id;
                Outcome::Failed(error, unmergeable.or(Some(newest)))
            }
            Err(error) => Outcome::Failed(error, None),
        }
    }

    fn end(&self, writer: &mut Writer, merge: &Merge, outcome: Outcome) {
        let is_merged = |id: u64| merge.ids().any(|merged| merged == id);
        writer.merging.retain(|&id| !is_merged(id));
        let ended = match outcome {
            Outcome::Built(output) => self.commit_segments(writer, |segments| {
                let is_input = |segment: &Arc<Segment>| is_merged(segment.summary.identity.id);
                let start = segments.iter().position(is_input).expect("inputs stay live");
                segments.splice(start..start + merge.inputs.segments.len(), output.map(Arc::new));
            }),
            Outcome::Cancelled => Ok(()),
            Outcome::Failed(error, unmergeable) => {
                writer.unmergeable = unmergeable.or(writer.unmergeable);
                Err(error)
            }
        };
        if let Err(error) = ended {
            log::warn!("a merge failed, which loses nothing: {error}");
        }
        self.sweep(writer);
    }
}

enum Outcome {
    Built(Option<Segment>),
    Cancelled,
    /// With the segment that later merges must leave alone, if there is one.
    Failed(StoreError, Option<u64>),
}

impl Merge {
    fn ids(&self) -> impl Iterator<Item = u64> {
        self.inputs.segments.iter().map(|segment| segment.summary.identity.id).chain([self.id])
    }
}
