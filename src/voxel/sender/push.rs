//! Columns that the host sends of its own accord.

use std::borrow::Borrow;
use std::collections::BTreeSet;
use std::ops::RangeBounds;

use foldhash::HashMap;

use super::Sender;
use super::hooks::VersionCache;
use crate::hook::ViewerId;
use crate::voxel::codec::check_continuous;
use crate::voxel::{Column, ColumnPos, EncodeError};

/// The pushed versions that viewers still have, so that a snapshot which is pushed to one viewer
/// after another is compressed once.
#[derive(Default)]
pub(super) struct Pushed(HashMap<ColumnPos, VersionCache>);

impl Pushed {
    fn take(&mut self, pos: ColumnPos) -> VersionCache {
        self.0.remove(&pos).unwrap_or_default()
    }

    fn put(&mut self, pos: ColumnPos, mut cache: VersionCache) {
        if self.0.len() == self.0.capacity() {
            self.0.retain(|_, cache| cache.is_in_use());
            self.0.reserve(self.0.len());
        }
        // The next push may be of another snapshot.
        cache.column_changed();
        self.0.insert(pos, cache);
    }
}

impl Sender {
    /// Sends `snapshot` to one viewer, through the hooks, and leaves the world as it is.
    ///
    /// Gives false if the viewer is unknown, the column is outside its range, a hook cancels it, or
    /// it is not continuous and the viewer gets no column there to apply it to.
    ///
    /// The client shows it until the world's column is next sent: when that visibly changes, or on
    /// a [resend](Self::resend). Pushes that wait for a slow viewer are merged, column by column.
    /// A continuous snapshot detaches the entities of a column that the client has, so prefer
    /// [one that is not](Column::set_continuous).
    pub fn send_chunk_update(&mut self, viewer: ViewerId, snapshot: &Column) -> bool {
        !self.push(viewer..=viewer, snapshot, false).is_empty()
    }

    /// Pushes `snapshots` to one viewer in as few bulks as the caps allow, and says how many of
    /// them were [sent](Self::send_chunk_update).
    ///
    /// # Errors
    /// If one is not continuous. Then none is sent.
    pub fn send_bulk_chunk_update(
        &mut self,
        viewer: ViewerId,
        snapshots: &[impl Borrow<Column>],
    ) -> Result<usize, EncodeError> {
        check_continuous(snapshots)?;
        Ok(snapshots
            .iter()
            .map(|snapshot| self.push(viewer..=viewer, snapshot.borrow(), true).len())
            .sum())
    }

    /// [Pushes](Self::send_chunk_update) `snapshot` to every viewer in range, and says how many
    /// were sent it.
    pub fn broadcast_chunk_update(&mut self, snapshot: &Column) -> usize {
        self.push(.., snapshot, false).len()
    }

    /// Pushes to every viewer those `snapshots` that are in its range, in bulks, and says how many
    /// viewers were sent any.
    ///
    /// # Errors
    /// If one is not continuous. Then none is sent.
    pub fn broadcast_bulk_chunk_update(
        &mut self,
        snapshots: &[impl Borrow<Column>],
    ) -> Result<usize, EncodeError> {
        check_continuous(snapshots)?;
        let reached = snapshots.iter().flat_map(|snapshot| self.push(.., snapshot.borrow(), true));
        Ok(reached.collect::<BTreeSet<_>>().len())
    }

    /// Gives the viewers that are sent it.
    fn push(
        &mut self,
        to: impl RangeBounds<ViewerId>,
        snapshot: &Column,
        bulk: bool,
    ) -> Vec<ViewerId> {
        self.spread_changes();
        let column = self.world.adopt(snapshot.clone());
        let mut cache = self.pushed.take(column.pos);
        // A group's result is shared for as long as an outcome is held.
        let mut outcomes = Vec::new();
        for (&id, viewer) in self.viewers.range_mut(to) {
            if let Some(outcome) = viewer.push(&column, &mut cache, bulk, &mut self.world) {
                outcomes.push((id, outcome));
                self.to_plan.push(id);
            }
        }
        self.pushed.put(column.pos, cache);
        outcomes.into_iter().map(|(id, _)| id).collect()
    }
}
