//! The sans-IO state machine that keeps players' columns up to date.

mod config;
mod hooks;
mod job;
mod outbox;
mod push;
mod transmit;
mod version;
mod viewer;
mod world;

use std::collections::btree_map::{BTreeMap, Entry};
use std::fmt;
use std::sync::Arc;

use super::{BlockChange, Column, ColumnPos, ColumnRect, RangeError};
use crate::hook::{SendHook, ViewerId};
use crate::turns::Turns;
pub use config::SenderConfig;
pub use job::{Completion, Job};
use push::Pushed;
pub use transmit::{ColumnEffect, Transmit};
use viewer::Viewer;
use world::VoxelWorld;

/// Holds one world's loaded columns, and works out the packets that keep each viewer up to date.
///
/// It opens no socket, starts no thread and reads no clock. Tell it what happened, in any order.
/// Then call [`poll_transmit`](Self::poll_transmit) until it gives `None`, and after that
/// [`poll_job`](Self::poll_job) likewise. Edits made between two polls travel together, so poll
/// once a tick and after completions. The [module's page](super) shows the loop.
///
/// A call about a viewer that is not there does nothing.
pub struct Sender {
    world: VoxelWorld,
    viewers: BTreeMap<ViewerId, Viewer>,
    pushed: Pushed,
    /// Viewers whose outbox may have something to gain.
    to_plan: Turns<ViewerId>,
    /// Viewers whose outbox may have a frame ready.
    to_send: Turns<ViewerId>,
    /// Whether a job has completed since the outboxes were last looked at.
    completed: bool,
}

impl Sender {
    /// A sender for the world of this name, with no columns and no viewers.
    ///
    /// # Errors
    /// If a setting is out of range.
    pub fn new(world: &str, config: SenderConfig) -> Result<Self, RangeError> {
        config.check()?;
        Ok(Self {
            world: VoxelWorld::new(world.into(), config),
            viewers: BTreeMap::new(),
            pushed: Pushed::default(),
            to_plan: Turns::default(),
            to_send: Turns::default(),
            completed: false,
        })
    }

    /// Adds a hook, to run after those added before. To apply it to columns that viewers already
    /// have, [resend](Self::resend) them.
    pub fn add_hook(&mut self, hook: Arc<dyn SendHook<Column>>) {
        self.world.hooks.add(hook);
    }

    /// Admits a viewer whose client holds no columns, with its [range](Self::set_range). Does
    /// nothing if it is there already.
    pub fn add_viewer(&mut self, viewer: ViewerId, centre: ColumnPos, radius: u32) {
        if let Entry::Vacant(entry) = self.viewers.entry(viewer) {
            entry.insert(Viewer::new(viewer));
            self.set_range(viewer, centre, radius);
        }
    }

    /// Forgets a viewer and all that it is owed. It is sent no unloads: a client drops its columns
    /// when it changes dimension.
    pub fn remove_viewer(&mut self, viewer: ViewerId) {
        self.to_plan.remove(viewer);
        self.to_send.remove(viewer);
        self.viewers.remove(&viewer);
    }

    /// Lets a viewer see the square that reaches `radius` columns each way from `centre`. Columns
    /// that leave it are unloaded, and those that enter are sent nearest first, as the sender gets
    /// them. The game's server uses 10, and moves the centre when the player is 8 blocks from it.
    pub fn set_range(&mut self, viewer: ViewerId, centre: ColumnPos, radius: u32) {
        self.with_viewer(viewer, |viewer, world| viewer.set_range(centre, radius, world));
    }

    /// Runs the hooks on `area` again and sends it to one viewer, as is needed when their rule has
    /// changed. This ends pushed columns there, and drops the results that groups share.
    ///
    /// A column that is now cancelled stays as the client has it. To take one away, empty it.
    pub fn resend(&mut self, viewer: ViewerId, area: impl Into<ColumnRect>) {
        let area = area.into();
        self.world.forget_groups(area);
        self.with_viewer(viewer, |viewer, world| viewer.resend(area, world));
    }

    /// Puts a column into the world, or replaces one, and sends viewers what differs. So to change
    /// light, biomes or many blocks, edit a [snapshot](Self::snapshot) and hand it back.
    ///
    /// As on a client, a column that is not continuous replaces only the sections in its send
    /// mask, and gives false if the world has none there.
    pub fn handle_column(&mut self, column: Column) -> bool {
        self.world.insert(column)
    }

    /// Changes one block, and leaves the light as it is. Gives false if the world lacks its column.
    pub fn handle_block_change(&mut self, change: BlockChange) -> bool {
        self.world.set_block(change)
    }

    /// Takes a column out of the world, and unloads it for those who have it.
    pub fn handle_unload(&mut self, pos: ColumnPos) -> Option<Column> {
        let column = self.world.remove(pos)?;
        self.spread_changes();
        Some(Column { time: self.world.time, ..column })
    }

    /// Sets the world's full time in ticks, which snapshots give as their capture time.
    pub fn handle_time(&mut self, ticks: i64) {
        self.world.time = ticks;
    }

    /// Reports that `bytes` of a viewer's frames have been written, which reopens its
    /// [window](SenderConfig::window_bytes).
    pub fn handle_sent(&mut self, viewer: ViewerId, bytes: usize) {
        self.with_viewer(viewer, |viewer, _| viewer.outbox.handle_sent(bytes));
    }

    /// Takes the result of one of this sender's jobs.
    pub fn handle_completion(&mut self, completion: Completion) {
        completion.store();
        self.completed = true;
    }

    /// The world's column as it is now, untouched by hooks. No blocks are copied.
    pub fn snapshot(&self, pos: ColumnPos) -> Option<Column> {
        let column = self.world.columns().get(&pos)?;
        Some(Column { time: self.world.time, ..column.clone() })
    }

    /// A column of air with this world's name, sky and time.
    pub fn empty_snapshot(&self, pos: ColumnPos) -> Column {
        Column { time: self.world.time, ..self.world.adopt(Column::new(pos)) }
    }

    /// The next frame to send. Viewers take turns. This runs hooks, and may make new jobs.
    pub fn poll_transmit(&mut self) -> Option<Transmit> {
        if std::mem::take(&mut self.completed) {
            let waiting = self.viewers.iter().filter(|(_, viewer)| !viewer.outbox.is_empty());
            waiting.for_each(|(&id, _)| self.to_plan.push(id));
        }
        loop {
            while let Some(viewer) = self.to_send.pop() {
                let outbox = self.viewers.get_mut(&viewer).map(|viewer| &mut viewer.outbox);
                if let Some((frame, columns)) =
                    outbox.and_then(|outbox| outbox.pop(&self.world.config))
                {
                    self.to_plan.push(viewer);
                    return Some(Transmit { viewer, bytes: frame.into(), columns });
                }
            }
            self.plan_next()?;
        }
    }

    /// The next column to compress. Every job must be run and [handed back](Self::handle_completion),
    /// since a viewer's later packets wait for it. This runs hooks too.
    pub fn poll_job(&mut self) -> Option<Job> {
        loop {
            if let Some(job) = self.world.jobs.pop(self.world.config.compression_level) {
                return Some(job);
            }
            self.plan_next()?;
        }
    }

    fn with_viewer(&mut self, id: ViewerId, change: impl FnOnce(&mut Viewer, &VoxelWorld)) {
        if let Some(viewer) = self.viewers.get_mut(&id) {
            change(viewer, &self.world);
            self.to_plan.push(id);
        }
    }

    /// Tells viewers of the columns that changed: once each, however many edits there were.
    fn spread_changes(&mut self) {
        while let Some(pos) = self.world.pop_changed() {
            for (&id, viewer) in &mut self.viewers {
                if viewer.handle_change(pos, &self.world) {
                    self.to_plan.push(id);
                }
            }
        }
    }

    /// Fills the outbox of the next viewer in turn, if there is one.
    fn plan_next(&mut self) -> Option<()> {
        self.spread_changes();
        let id = self.to_plan.pop()?;
        self.viewers.entry(id).and_modify(|viewer| viewer.plan(&mut self.world));
        self.to_send.push(id);
        Some(())
    }
}

impl fmt::Debug for Sender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sender")
            .field("world", &self.world.name)
            .field("columns", &self.world.columns().len())
            .field("viewers", &self.viewers.len())
            .finish_non_exhaustive()
    }
}
