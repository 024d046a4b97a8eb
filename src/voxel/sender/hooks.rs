//! Runs the hooks on a column, and shares what comes of it.

use std::cell::Cell;
use std::sync::{Arc, Weak};

use foldhash::HashMap;

use super::version::Version;
use crate::hook::{Route, SendEvent, SendHook, Snapshot, Verdict, ViewerId, sealed};
use crate::voxel::content::Content;
use crate::voxel::{Column, ColumnPos, RangeError};

/// How many versions of a column a new one is compared with, in the hope of sharing it.
const MAX_RECENT: usize = 8;

/// What an event may read.
#[derive(Clone, Copy, Debug)]
pub struct ColumnSource<'a> {
    pub(super) column: &'a Column,
    pub(super) captured: i64,
    pub(super) columns: &'a HashMap<ColumnPos, Column>,
    pub(super) now: i64,
    pub(super) reads: &'a Cell<NeighbourReads>,
}

impl Snapshot for Column {
    type Pos = ColumnPos;
    type Area = ColumnPos;
}

impl sealed::Load for Column {
    type Source<'a> = ColumnSource<'a>;

    fn load(source: ColumnSource<'_>) -> Self {
        Self { time: source.captured, ..source.column.clone() }
    }
}

impl SendEvent<'_, Column> {
    /// A snapshot of the world's column `dx`, `dz` away from this one, untouched by hooks, or
    /// `None` if the sender lacks it. When that column changes, arrives or goes, the hooks run on
    /// this one again, and viewers are sent the difference.
    ///
    /// # Errors
    /// Unless `dx` and `dz` are -1 to 1.
    pub fn neighbour(&self, dx: i32, dz: i32) -> Result<Option<Column>, RangeError> {
        RangeError::check("dx", dx, -1, 1)?;
        RangeError::check("dz", dz, -1, 1)?;
        let ColumnSource { columns, now, reads, .. } = self.source;
        reads.set(NeighbourReads(reads.get().0 | NeighbourReads::bit(dx, dz)));
        let column = self.pos().offset(dx, dz).and_then(|pos| columns.get(&pos));
        Ok(column.map(|column| Column { time: now, ..column.clone() }))
    }
}

/// Which of the 3 x 3 columns around one the hooks have asked for.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct NeighbourReads(u16);

impl NeighbourReads {
    fn bit(dx: i32, dz: i32) -> u16 {
        1 << (4 + dx + 3 * dz)
    }

    /// The columns next to `pos`, each with the read that would make it depend on `pos`.
    pub(super) fn around(pos: ColumnPos) -> impl Iterator<Item = (ColumnPos, Self)> {
        let offsets = (-1..=1).flat_map(|dz| (-1..=1).map(move |dx| (dx, dz)));
        offsets
            .filter(|&offset| offset != (0, 0))
            .filter_map(move |(dx, dz)| Some((pos.offset(dx, dz)?, Self(Self::bit(-dx, -dz)))))
    }

    pub(super) fn includes(self, read: Self) -> bool {
        self.0 & read.0 != 0
    }
}

/// What the hooks made of a column.
#[derive(Clone)]
pub(super) struct HookedColumn {
    /// `None` if they cancelled it.
    pub(super) version: Option<Arc<Version>>,
    pub(super) reads: NeighbourReads,
    /// Keeps a group's entry in the cache alive.
    _shared: Option<Arc<HookedColumn>>,
}

/// The index of each covering hook, and the group that it names.
type GroupKey = [(usize, Option<u64>)];

/// The versions of one column. Hooked ones last only while some viewer has them, which bounds the
/// cache, and leaves nothing behind that a changed rule's resend could miss.
#[derive(Default)]
pub(super) struct VersionCache {
    plain: Option<Arc<Version>>,
    groups: HashMap<Box<GroupKey>, Weak<HookedColumn>>,
    recent: Vec<Weak<Version>>,
}

impl VersionCache {
    pub(super) fn column_changed(&mut self) {
        self.plain = None;
        self.forget_groups();
    }

    pub(super) fn neighbour_changed(&mut self, read: NeighbourReads) {
        self.groups.retain(|_, shared| shared.upgrade().is_some_and(|it| !it.reads.includes(read)));
    }

    pub(super) fn forget_groups(&mut self) {
        self.groups.clear();
    }

    pub(super) fn is_in_use(&self) -> bool {
        self.recent.iter().any(|version| version.strong_count() > 0)
    }

    /// A version with this content: one in use, if there is one.
    pub(super) fn version(&mut self, content: Content, continuous: bool) -> Arc<Version> {
        self.recent.retain(|version| version.strong_count() > 0);
        let recent = self.recent.iter().filter_map(Weak::upgrade);
        let same =
            self.plain.clone().into_iter().chain(recent).find(|it| it.is(&content, continuous));
        same.unwrap_or_else(|| {
            let version = Arc::new(Version::new(content, continuous));
            self.recent.truncate(MAX_RECENT - 1);
            self.recent.insert(0, Arc::downgrade(&version));
            version
        })
    }

    /// What a client that holds `held` has after it is sent `sent`, unless it would ignore that.
    pub(super) fn after(
        &mut self,
        held: Option<&Arc<Version>>,
        sent: &Arc<Version>,
    ) -> Option<Arc<Version>> {
        if sent.continuous {
            return Some(sent.clone());
        }
        Some(self.version(held?.content.overlaid(&sent.content), true))
    }

    fn plain(&mut self, column: &Column) -> Arc<Version> {
        let plain = self.plain.take();
        let plain = plain.unwrap_or_else(|| self.version(column.sent_content(), column.continuous));
        self.plain.insert(plain).clone()
    }

    fn share(&mut self, key: &GroupKey, outcome: &HookedColumn) -> Arc<HookedColumn> {
        if self.groups.len() == self.groups.capacity() {
            self.groups.retain(|_, shared| shared.strong_count() > 0);
            self.groups.reserve(self.groups.len());
        }
        let shared = Arc::new(outcome.clone());
        self.groups.insert(key.into(), Arc::downgrade(&shared));
        shared
    }
}

#[derive(Default)]
pub(super) struct ColumnHooks {
    hooks: Vec<Arc<dyn SendHook<Column>>>,
    /// Kept from send to send, so that asking the hooks allocates nothing.
    key: Vec<(usize, Option<u64>)>,
}

impl ColumnHooks {
    pub(super) fn add(&mut self, hook: Arc<dyn SendHook<Column>>) {
        self.hooks.push(hook);
        self.key.reserve(self.hooks.len());
    }

    /// `cache` must be that of the source's column.
    pub(super) fn run(
        &mut self,
        viewer: ViewerId,
        route: Route,
        source: ColumnSource<'_>,
        cache: &mut VersionCache,
    ) -> HookedColumn {
        let ColumnSource { column, reads, .. } = source;
        let pos = column.pos;
        let covering = self.hooks.iter().enumerate().filter(|(_, hook)| hook.covers(viewer, pos));
        self.key.clear();
        self.key.extend(covering.map(|(index, hook)| (index, hook.group(viewer, pos))));
        let grouped = !self.key.is_empty() && self.key.iter().all(|(_, group)| group.is_some());
        if grouped && let Some(shared) = cache.groups.get(&*self.key).and_then(Weak::upgrade) {
            return HookedColumn { _shared: Some(shared.clone()), ..HookedColumn::clone(&shared) };
        }

        let mut event = SendEvent::<Column>::new(viewer, &column.world, pos, route, source);
        let version = match event.run(self.key.iter().map(|&(index, _)| &self.hooks[index])) {
            Verdict::Unchanged => Some(cache.plain(column)),
            Verdict::Changed(own) => Some(cache.version(own.sent_content(), own.continuous)),
            Verdict::Cancelled => None,
        };
        let outcome = HookedColumn { version, reads: reads.get(), _shared: None };
        HookedColumn { _shared: grouped.then(|| cache.share(&self.key, &outcome)), ..outcome }
    }
}
