//! What all viewers share: the columns, the hooks, and the compression that is under way.

use std::cell::Cell;
use std::sync::Arc;

use foldhash::HashMap;

use super::SenderConfig;
use super::hooks::{ColumnHooks, ColumnSource, HookedColumn, NeighbourReads, VersionCache};
use super::job::Jobs;
use crate::hook::{Route, ViewerId};
use crate::turns::Turns;
use crate::voxel::content::sections_in;
use crate::voxel::{BlockChange, Column, ColumnPos, ColumnRect};

pub(super) struct VoxelWorld {
    pub(super) name: Arc<str>,
    pub(super) config: SenderConfig,
    pub(super) time: i64,
    pub(super) hooks: ColumnHooks,
    pub(super) jobs: Jobs,
    columns: HashMap<ColumnPos, Column>,
    caches: HashMap<ColumnPos, VersionCache>,
    changed: Turns<ColumnPos>,
}

impl VoxelWorld {
    pub(super) fn new(name: Arc<str>, config: SenderConfig) -> Self {
        Self {
            name,
            config,
            time: 0,
            hooks: ColumnHooks::default(),
            jobs: Jobs::default(),
            columns: HashMap::default(),
            caches: HashMap::default(),
            changed: Turns::default(),
        }
    }

    pub(super) fn columns(&self) -> &HashMap<ColumnPos, Column> {
        &self.columns
    }

    /// `column` as a part of this world.
    pub(super) fn adopt(&self, column: Column) -> Column {
        Column { world: self.name.clone(), sky: self.config.sky, ..column }
    }

    pub(super) fn insert(&mut self, column: Column) -> bool {
        let mut new = self.adopt(column);
        let old = self.columns.get(&new.pos);
        if !new.continuous {
            let Some(old) = old else { return false };
            new.included |= old.included & !new.send_mask();
            new.content = old.content.overlaid(&new.sent_content());
        } else {
            sections_in(new.excluded).for_each(|at| new.content.sections[at] = None);
        }
        (new.continuous, new.excluded) = (true, 0);
        if old.is_none_or(|old| old.content != new.content || old.included != new.included) {
            self.changed.push(new.pos);
            self.columns.insert(new.pos, new);
        }
        true
    }

    pub(super) fn set_block(&mut self, change: BlockChange) -> bool {
        let Some(column) = self.columns.get_mut(&change.column()) else { return false };
        let (x, y, z) = (change.x & 15, change.y(), change.z & 15);
        let old = (column.block_id(x, y, z), column.block_data(x, y, z));
        if old != (Ok(change.id), Ok(change.data)) {
            let set = column.set_block_id(x, y, z, change.id);
            set.and(column.set_block_data(x, y, z, change.data)).expect("a change is in range");
            self.changed.push(column.pos);
        }
        true
    }

    pub(super) fn remove(&mut self, pos: ColumnPos) -> Option<Column> {
        let column = self.columns.remove(&pos)?;
        self.caches.remove(&pos);
        self.changed.push(pos);
        Some(column)
    }

    /// Takes a column that has changed, and drops all that was cached from it. The changes must
    /// all be taken before anything is shown.
    pub(super) fn pop_changed(&mut self) -> Option<ColumnPos> {
        let pos = self.changed.pop()?;
        self.caches.entry(pos).and_modify(VersionCache::column_changed);
        for (neighbour, read) in NeighbourReads::around(pos) {
            self.caches.entry(neighbour).and_modify(|cache| cache.neighbour_changed(read));
        }
        Some(pos)
    }

    pub(super) fn forget_groups(&mut self, area: ColumnRect) {
        for pos in area.select(&self.caches) {
            self.caches.entry(pos).and_modify(VersionCache::forget_groups);
        }
    }

    /// Runs the hooks on the column at `pos`, if there is one.
    pub(super) fn show(
        &mut self,
        viewer: ViewerId,
        pos: ColumnPos,
        route: Route,
    ) -> Option<(HookedColumn, &mut VersionCache)> {
        let (columns, now, reads) = (&self.columns, self.time, &Cell::default());
        let source =
            ColumnSource { column: columns.get(&pos)?, captured: now, columns, now, reads };
        let cache = self.caches.entry(pos).or_default();
        Some((self.hooks.run(viewer, route, source, cache), cache))
    }

    /// Runs the hooks on a column that the host pushes.
    pub(super) fn show_pushed(
        &mut self,
        viewer: ViewerId,
        column: &Column,
        cache: &mut VersionCache,
    ) -> HookedColumn {
        let (columns, now, reads) = (&self.columns, self.time, &Cell::default());
        let source = ColumnSource { column, captured: column.time, columns, now, reads };
        self.hooks.run(viewer, Route::Pushed, source, cache)
    }
}
