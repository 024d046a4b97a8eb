//! Running send hooks on the canvas. Every chunk that a hook covers is written here.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use bytes::Bytes;

use crate::canvas::wire::{self, MAX_ENTRY_BYTES};
use crate::canvas::{Chunk, ChunkRef, LodTile, Region, Rgb, WorldName, rle};
use crate::codec::ServerPacket;
use crate::geometry::{ChunkMask, ChunkPos, RegionPos, RegionRect};
use crate::hook::{Coverage, Route, SendEvent, SendHook, Snapshot, Verdict, ViewerId, sealed};

#[derive(Clone, Copy, Debug)]
pub enum ChunkSource<'a> {
    World(&'a Region, u8),
    Pushed(&'a Chunk),
}

impl Snapshot for Chunk {
    type Pos = ChunkPos;
    type Area = RegionPos;
}

impl sealed::Load for Chunk {
    type Source<'a> = ChunkSource<'a>;

    fn load(source: ChunkSource<'_>) -> Self {
        match source {
            ChunkSource::World(region, index) => region.decode(index),
            ChunkSource::Pushed(chunk) => chunk.clone(),
        }
    }
}

/// A panic must not unwind through the Batcher, which may be halfway through other viewers' edits.
/// It is taken to hide the chunk.
#[inline]
fn covers(hook: &Arc<dyn SendHook<Chunk>>, viewer: ViewerId, region: RegionPos) -> bool {
    catch_unwind(AssertUnwindSafe(|| hook.covers(viewer, region))).unwrap_or(true)
}

#[derive(Clone)]
pub(crate) struct ChunkHooks {
    world: WorldName,
    background: Rgb,
    all: Vec<Arc<dyn SendHook<Chunk>>>,
    /// Those that cover the latest selection, kept to spare an allocation.
    selected: Vec<Arc<dyn SendHook<Chunk>>>,
}

impl ChunkHooks {
    pub(crate) fn new(world: WorldName, background: Rgb) -> Self {
        Self { world, background, all: Vec::new(), selected: Vec::new() }
    }

    pub(super) fn world(&self) -> WorldName {
        self.world
    }

    pub(crate) fn add(&mut self, hook: Arc<dyn SendHook<Chunk>>) {
        self.all.push(hook);
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    #[inline]
    pub(crate) fn covers(&self, viewer: ViewerId, region: RegionPos) -> bool {
        self.all.iter().any(|hook| covers(hook, viewer, region))
    }

    /// What all do together: the last one that has a say may undo what the others did.
    pub(crate) fn coverage(&self, viewer: ViewerId, area: RegionRect) -> Coverage {
        let mut answers = self.all.iter().rev().map(|hook| {
            catch_unwind(AssertUnwindSafe(|| hook.coverage(viewer, area.min(), area.max())))
                .unwrap_or(Coverage::Mixed)
        });
        answers.find(|&answer| answer != Coverage::Untouched).unwrap_or(Coverage::Untouched)
    }

    /// The hooks that cover this viewer and region, if any do.
    #[inline]
    pub(crate) fn select(
        &mut self,
        viewer: ViewerId,
        region: RegionPos,
        route: Route,
    ) -> Option<CoveringHooks<'_>> {
        self.selected.clear();
        self.selected.extend(self.all.iter().filter(|hook| covers(hook, viewer, region)).cloned());
        let (hooks, background) = (&self.selected[..], self.background);
        (!hooks.is_empty()).then(|| CoveringHooks {
            hooks,
            viewer,
            world: self.world.as_str(),
            route,
            background,
        })
    }

    /// The 0x02 that `viewer` gets for a chunk of the world.
    pub(super) fn lone_packet(
        &mut self,
        viewer: ViewerId,
        region: &Region,
        index: u8,
        route: Route,
    ) -> Bytes {
        let mut entry = Vec::new();
        if let Some(selection) = self.select(viewer, region.pos(), route) {
            selection.replace(
                region.pos().chunk(index),
                ChunkSource::World(region, index),
                &mut entry,
            );
        }
        match entry.is_empty() {
            true => ServerPacket::Chunk(region.chunk(index)).to_bytes(),
            false => Bytes::copy_from_slice(&entry[wire::LENGTH_BYTES..]),
        }
    }

    /// Appends the 0x0B entry that `viewer` gets for a pushed chunk.
    pub(super) fn write_pushed(&mut self, viewer: ViewerId, chunk: &Chunk, out: &mut Vec<u8>) {
        let selection = self.select(viewer, chunk.pos().region(), Route::Pushed);
        if !selection.is_some_and(|selection| {
            selection.replace(chunk.pos(), ChunkSource::Pushed(chunk), out)
        }) {
            wire::encode_entry(chunk, out);
        }
    }
}

/// The hooks that cover one viewer and one region.
pub(crate) struct CoveringHooks<'a> {
    hooks: &'a [Arc<dyn SendHook<Chunk>>],
    viewer: ViewerId,
    world: &'a str,
    route: Route,
    background: Rgb,
}

impl CoveringHooks<'_> {
    /// Runs the hooks, and passes on what they made of the chunk. A panic cancels the send.
    #[inline(always)]
    fn judge<T>(
        &self,
        pos: ChunkPos,
        source: ChunkSource<'_>,
        then: impl FnOnce(Verdict<'_, Chunk>) -> T,
    ) -> T {
        let mut event = SendEvent::new(self.viewer, self.world, pos, self.route, source);
        if catch_unwind(AssertUnwindSafe(|| _ = event.run(self.hooks))).is_err() {
            event.set_cancelled(true);
        }
        then(event.run([]))
    }

    /// Runs the hooks. If they change or cancel the chunk, appends its entry and returns true.
    #[inline(always)]
    fn replace(&self, pos: ChunkPos, source: ChunkSource<'_>, out: &mut Vec<u8>) -> bool {
        self.judge(pos, source, |verdict| {
            match verdict {
                Verdict::Unchanged => return false,
                Verdict::Changed(chunk) => wire::encode_entry_at(pos, chunk, out),
                Verdict::Cancelled => wire::write_entry(
                    ChunkRef::trusted(pos, false, &rle::uniform(self.background)),
                    out,
                ),
            }
            true
        })
    }

    /// Appends entries for chunks of `mask` while any entry would fit below `cap`, since a hook
    /// must not run twice for one send. Returns the chunks written.
    pub(super) fn write_entries(
        &self,
        region: &Region,
        mask: ChunkMask,
        cap: usize,
        out: &mut Vec<u8>,
    ) -> ChunkMask {
        let mut left = mask;
        while !left.is_empty() && cap - out.len() >= MAX_ENTRY_BYTES {
            let round = left.first((cap - out.len()) / MAX_ENTRY_BYTES);
            let mut untouched = round;
            round.iter().for_each(|index| {
                if self.replace(region.pos().chunk(index), ChunkSource::World(region, index), out) {
                    untouched.remove(index);
                }
            });
            region.write_entries(untouched, out);
            left = left & !round;
        }
        mask & !left
    }

    /// The region as the hooks show it.
    pub(crate) fn region(&self, region: &Region) -> Region {
        let mut shown = region.clone();
        for index in 0..=u8::MAX {
            let pos = region.pos().chunk(index);
            self.judge(pos, ChunkSource::World(region, index), |verdict| match verdict {
                Verdict::Unchanged => {}
                Verdict::Changed(chunk) => {
                    let mut placed = Chunk::new(pos, *chunk.pixels());
                    placed.set_protected(chunk.is_protected());
                    shown.set_chunk(&placed);
                }
                Verdict::Cancelled => shown.set_chunk(&Chunk::filled(pos, self.background)),
            });
        }
        shown
    }

    /// The region's tile, averaged from its chunks as the hooks show them.
    pub(crate) fn tile(&self, region: &Region) -> LodTile {
        let mut tile = region.tile();
        for index in 0..=u8::MAX {
            self.judge(region.pos().chunk(index), ChunkSource::World(region, index), |verdict| {
                match verdict {
                    Verdict::Unchanged => {}
                    Verdict::Changed(chunk) => tile.set(index, chunk.average()),
                    Verdict::Cancelled => tile.set(index, self.background),
                }
            });
        }
        tile
    }
}
