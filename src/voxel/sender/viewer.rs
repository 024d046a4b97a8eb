//! What one client holds, and what it is owed.
//!
//! Edits are never forwarded. They mark a column as due; when the viewer has room, the hooks run on
//! the column as it is then, and the viewer is sent how that differs from what it holds. So nothing
//! reaches a client that the hooks did not show, and a slow one costs one mark for each column.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;

use super::ColumnEffect::{Loaded, Replaced};
use super::hooks::{HookedColumn, NeighbourReads, VersionCache};
use super::outbox::Outbox;
use super::version::Version;
use super::world::VoxelWorld;
use crate::hook::{Route, ViewerId};
use crate::turns::Turns;
use crate::voxel::{Column, ColumnPos, ColumnRect};

/// Why the hooks must run on a column. The later reason includes the earlier.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Due {
    Changed,
    Resend,
}

/// One column in range.
#[derive(Default)]
struct Slot {
    /// What the client has once the outbox is empty.
    held: Option<Arc<Version>>,
    /// What the hooks last made of the world's column.
    shown: Option<HookedColumn>,
    due: Option<Due>,
    push: Option<Push>,
}

/// The sum of the pushes that wait for one column.
struct Push {
    version: Arc<Version>,
    /// The sections that were asked for, or `None` for a continuous send.
    sections: Option<u16>,
    bulk: bool,
}

/// A version for the client to hold, and the sections to send even if it has them.
type Target = (Arc<Version>, u16);

impl Slot {
    fn latest(&self) -> Option<&Arc<Version>> {
        self.push.as_ref().map(|push| &push.version).or(self.held.as_ref())
    }

    /// Runs the hooks if they are due. `first` is the route for a column that the client lacks.
    fn refresh(
        &mut self,
        viewer: ViewerId,
        pos: ColumnPos,
        first: Route,
        world: &mut VoxelWorld,
    ) -> Option<Target> {
        let (due, latest) = (self.due.take()?, self.latest().cloned());
        let route = match (due, &latest) {
            (Due::Resend, _) if latest.is_some() || self.shown.is_some() => Route::Resent,
            (_, Some(_)) => Route::Partial,
            (_, None) => first,
        };
        let (outcome, cache) = world.show(viewer, pos, route)?;
        let sent = outcome.version.clone();
        let before = self.shown.replace(outcome).and_then(|outcome| outcome.version);
        let sent = sent?;
        // A change that this viewer cannot see must not end a pushed column either.
        let unseen = before.is_some_and(|before| before.is(&sent.content, sent.continuous));
        let new = cache.after(latest.as_ref(), &sent)?;
        match (route, latest) {
            (Route::Partial, _) if unseen => None,
            (Route::Resent, Some(old)) if sent.continuous => {
                Some((new, sent.content.present() | old.content.present()))
            }
            (Route::Resent, _) => Some((new, sent.content.present())),
            _ => Some((new, 0)),
        }
    }
}

pub(super) struct Viewer {
    id: ViewerId,
    centre: ColumnPos,
    range: Option<ColumnRect>,
    slots: HashMap<ColumnPos, Slot>,
    /// These go first, so a client never holds more than one range's worth of columns.
    unloads: BTreeSet<ColumnPos>,
    pushes: Turns<ColumnPos>,
    /// Due columns that the client has, longest waiting first.
    updates: Turns<ColumnPos>,
    /// Due columns that it lacks, by distance.
    loads: BTreeSet<(u64, ColumnPos)>,
    pub(super) outbox: Outbox,
}

impl Viewer {
    pub(super) fn new(id: ViewerId) -> Self {
        Self {
            id,
            centre: ColumnPos::new(0, 0),
            range: None,
            slots: HashMap::default(),
            unloads: BTreeSet::new(),
            pushes: Turns::default(),
            updates: Turns::default(),
            loads: BTreeSet::new(),
            outbox: Outbox::default(),
        }
    }

    fn sees(&self, pos: ColumnPos) -> bool {
        self.range.is_some_and(|range| range.contains(pos))
    }

    fn by_distance(&self, pos: ColumnPos) -> (u64, ColumnPos) {
        (self.centre.distance_squared(pos), pos)
    }

    pub(super) fn set_range(&mut self, centre: ColumnPos, radius: u32, world: &VoxelWorld) {
        let range = ColumnRect::around(centre, radius);
        let old = self.range.replace(range);
        if (old, std::mem::replace(&mut self.centre, centre)) == (self.range, centre) {
            return;
        }
        let left = self.slots.extract_if(|&pos, _| !range.contains(pos));
        self.unloads.extend(left.filter_map(|(pos, slot)| slot.held.map(|_| pos)));
        self.pushes.retain(|&pos| range.contains(pos));
        self.updates.retain(|&pos| range.contains(pos));
        let loads = self.loads.iter().filter(|&&(_, pos)| range.contains(pos));
        self.loads = loads.map(|&(_, pos)| self.by_distance(pos)).collect();
        for pos in range.select(world.columns()) {
            if !old.is_some_and(|old| old.contains(pos)) {
                self.mark(pos, Due::Changed, world);
            }
        }
    }

    fn mark(&mut self, pos: ColumnPos, due: Due, world: &VoxelWorld) {
        let load = self.by_distance(pos);
        if !world.columns().contains_key(&pos) {
            // What is left in the queues for it is passed over.
            self.loads.remove(&load);
            self.unloads.extend(self.slots.remove(&pos).and_then(|slot| slot.held).map(|_| pos));
            return;
        }
        let slot = self.slots.entry(pos).or_default();
        slot.due = slot.due.max(Some(due));
        if slot.latest().is_some() {
            self.updates.push(pos);
        } else {
            self.loads.insert(load);
        }
    }

    /// Notes that the world's column changed, came or went. Says whether that could matter.
    pub(super) fn handle_change(&mut self, pos: ColumnPos, world: &VoxelWorld) -> bool {
        let mut matters = self.sees(pos);
        if matters {
            self.mark(pos, Due::Changed, world);
        }
        for (neighbour, read) in NeighbourReads::around(pos) {
            let shown = || self.slots.get(&neighbour)?.shown.as_ref();
            if self.sees(neighbour) && shown().is_some_and(|shown| shown.reads.includes(read)) {
                self.mark(neighbour, Due::Changed, world);
                matters = true;
            }
        }
        matters
    }

    pub(super) fn resend(&mut self, area: ColumnRect, world: &VoxelWorld) {
        let mut columns = area.select(&self.slots);
        columns.sort_unstable_by_key(|&pos| self.by_distance(pos));
        for pos in columns {
            // A push that still waits was filtered by the old rule.
            self.slots.entry(pos).and_modify(|slot| slot.push = None);
            self.mark(pos, Due::Resend, world);
        }
    }

    /// Queues `column` as the hooks leave it, if they and the range allow that.
    pub(super) fn push(
        &mut self,
        column: &Column,
        cache: &mut VersionCache,
        bulk: bool,
        world: &mut VoxelWorld,
    ) -> Option<HookedColumn> {
        let pos = column.pos;
        let outcome = self.sees(pos).then(|| world.show_pushed(self.id, column, cache))?;
        let sent = outcome.version.as_ref()?;
        let push = if sent.continuous {
            let slot = self.slots.entry(pos).or_default();
            if slot.due.take().is_some() {
                slot.shown = None;
            }
            Push { version: sent.clone(), sections: None, bulk }
        } else {
            // Earlier edits go beneath the push, or they would undo it as soon as it was sent.
            let slot = self.slots.get_mut(&pos)?;
            let beneath = slot.refresh(self.id, pos, Route::Single, world);
            let (base, forced) = beneath.or_else(|| Some((slot.latest()?.clone(), 0)))?;
            let earlier = slot.push.as_ref().map_or(Some(0), |push| push.sections);
            let sections = earlier.map(|mask| mask | forced | sent.content.present());
            Push { version: cache.after(Some(&base), sent)?, sections, bulk }
        };
        self.slots.entry(pos).or_default().push = Some(push);
        self.pushes.push(pos);
        Some(outcome)
    }

    /// Moves what is owed into the outbox, while that has room.
    pub(super) fn plan(&mut self, world: &mut VoxelWorld) {
        while self.outbox.has_room(&world.config) {
            if let Some(pos) = self.unloads.pop_first() {
                self.outbox.unload(pos);
            } else if let Some(pos) = self.pushes.pop() {
                self.plan_push(pos, world);
            } else if self.updates.is_empty() && self.loads.is_empty() {
                break;
            } else {
                self.plan_round(world);
            }
        }
    }

    /// Updates and loads take turns, so that neither starves the other.
    fn plan_round(&mut self, world: &mut VoxelWorld) {
        let share = world.config.max_bulk_columns;
        for _ in 0..share {
            let Some(pos) = self.updates.pop() else { break };
            self.plan_due(pos, Route::Single, world);
        }
        let route = if self.loads.len().min(share) > 1 { Route::Batched } else { Route::Single };
        for _ in 0..share {
            let Some((_, pos)) = self.loads.pop_first() else { break };
            self.plan_due(pos, route, world);
        }
    }

    fn plan_due(&mut self, pos: ColumnPos, first: Route, world: &mut VoxelWorld) {
        let Some(slot) = self.slots.get_mut(&pos) else { return };
        let Some((new, forced)) = slot.refresh(self.id, pos, first, world) else { return };
        match slot.held.replace(new.clone()) {
            Some(held) => self.outbox.difference(pos, &held, &new, forced, world),
            None => self.outbox.whole((pos, Loaded), &new, first == Route::Batched, world),
        }
    }

    fn plan_push(&mut self, pos: ColumnPos, world: &mut VoxelWorld) {
        let Some(slot) = self.slots.get_mut(&pos) else { return };
        let Some(Push { version, sections, bulk }) = slot.push.take() else { return };
        match (slot.held.replace(version.clone()), sections) {
            (Some(held), Some(forced)) => {
                self.outbox.difference(pos, &held, &version, forced, world)
            }
            (Some(_), None) => self.outbox.whole((pos, Replaced), &version, bulk, world),
            (None, _) => self.outbox.whole((pos, Loaded), &version, bulk, world),
        }
    }
}
