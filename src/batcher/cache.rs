//! The regions and tiles in memory, and which of them hold unsaved edits.

use std::cell::Cell;
use std::collections::VecDeque;

use super::Map;
use super::budget::{CacheBudget, Share};
use super::journal::{Journal, NOTE_BYTES};
use crate::canvas::{Edit, LodTile, Region, Rgb};
use crate::geometry::{ChunkMask, ChunkPos, PixelPos, RegionPos};
use crate::store::RegionUpdate;
use crate::store::origin::Note;

/// An entry's slots in the map and the queue, which may both be half empty.
const ENTRY_BYTES: usize = 2 * (size_of::<CacheSlot>() + 2 * size_of::<RegionPos>());

pub(super) enum Cached {
    /// A loaded region replaces its tile, so that the two can never disagree.
    Tile(Box<LodTile>),
    Region(Region),
}

struct CacheSlot {
    content: Cached,
    /// Chunks changed since the save in flight, or else the last save, took its snapshot.
    dirty: ChunkMask,
    saving: bool,
    recently_used: Cell<bool>,
    in_queue: bool,
}

impl CacheSlot {
    #[inline]
    fn is_unsaved(&self) -> bool {
        self.saving || !self.dirty.is_empty()
    }

    #[inline]
    fn bytes(&self) -> usize {
        ENTRY_BYTES
            + match &self.content {
                Cached::Tile(_) => size_of::<LodTile>(),
                Cached::Region(region) => region.heap_bytes(),
            }
    }
}

pub(super) struct Cache {
    entries: Map<RegionPos, CacheSlot>,
    /// Candidates for eviction, oldest first. One that was used meanwhile gets a second chance.
    queue: VecDeque<RegionPos>,
    dirty: Vec<RegionPos>,
    saving: Vec<(RegionPos, ChunkMask)>,
    bytes: usize,
    unsaved_bytes: usize,
    share: Share,
    /// Only a world with history has one. Its notes count as unsaved bytes.
    journal: Option<Journal>,
}

impl Cache {
    pub(super) fn new(budget: CacheBudget) -> Self {
        Self {
            entries: Map::default(),
            queue: VecDeque::new(),
            dirty: Vec::new(),
            saving: Vec::new(),
            bytes: 0,
            unsaved_bytes: 0,
            share: Share::new(budget),
            journal: None,
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    #[inline]
    pub(super) fn unsaved_bytes(&self) -> usize {
        self.unsaved_bytes
    }

    /// Whether this world holds `limit` bytes of unsaved regions, or holds some while all that
    /// share its budget hold twice that.
    #[inline]
    pub(super) fn is_unsaved_over(&self, limit: usize) -> bool {
        self.unsaved_bytes >= limit
            || self.unsaved_bytes > 0 && self.share.unsaved_bytes_of_all() / 2 >= limit as u64
    }

    #[inline]
    pub(super) fn get(&self, pos: RegionPos) -> Option<&Cached> {
        self.entries.get(&pos).map(|entry| &entry.content)
    }

    #[inline]
    pub(super) fn region(&self, pos: RegionPos) -> Option<&Region> {
        match self.get(pos)? {
            Cached::Region(region) => Some(region),
            Cached::Tile(_) => None,
        }
    }

    /// Like [`Self::get`], for something that is about to be sent.
    #[inline]
    pub(super) fn touch(&self, pos: RegionPos) -> Option<&Cached> {
        let entry = self.entries.get(&pos)?;
        entry.recently_used.set(true);
        Some(&entry.content)
    }

    /// Adds what a load brought. At most a tile is there already.
    pub(super) fn insert(&mut self, pos: RegionPos, content: Cached) {
        debug_assert!(self.region(pos).is_none(), "a cached region is never loaded");
        let entry = CacheSlot {
            content,
            dirty: ChunkMask::EMPTY,
            saving: false,
            recently_used: Cell::new(false),
            in_queue: true,
        };
        self.bytes += entry.bytes();
        match self.entries.insert(pos, entry) {
            Some(tile) => self.bytes -= tile.bytes(),
            None => self.queue.push_back(pos),
        }
        self.share.set(self.bytes, self.unsaved_bytes);
    }

    /// Applies an edit to a cached region, and returns whether that changed it. If so, the region
    /// stays until it is saved.
    #[inline]
    pub(super) fn apply(&mut self, edit: Edit<'_>) -> bool {
        self.change(edit.chunk(), |region| region.apply(edit))
    }

    /// Like [`Self::apply`], and returns the colour that the pixel had.
    #[inline]
    pub(super) fn set_pixel(&mut self, pos: PixelPos, color: Rgb) -> Rgb {
        let mut before = color;
        self.change(pos.chunk(), |region| {
            before = region.set_pixel(pos, color);
            before != color
        });
        before
    }

    /// Has a chunk of a cached region saved again, for the sake of its notes.
    pub(super) fn mark_dirty(&mut self, chunk: ChunkPos) {
        self.change(chunk, |_| true);
    }

    /// Every edit comes through here.
    #[inline]
    fn change(&mut self, chunk: ChunkPos, change: impl FnOnce(&mut Region) -> bool) -> bool {
        let pos = chunk.region();
        let entry = self.entries.get_mut(&pos).expect("edits wait for their region");
        let (before, was_unsaved) = (entry.bytes(), entry.is_unsaved());
        let Cached::Region(region) = &mut entry.content else {
            unreachable!("edits wait for their region")
        };
        if !change(region) {
            return false;
        }
        if entry.dirty.is_empty() {
            self.dirty.push(pos);
        }
        entry.dirty.insert(chunk.index());
        entry.recently_used.set(true);
        self.bytes = self.bytes + entry.bytes() - before;
        self.unsaved_bytes =
            self.unsaved_bytes + entry.bytes() - if was_unsaved { before } else { 0 };
        self.share.set(self.bytes, self.unsaved_bytes);
        true
    }

    /// A save's list must be whole, so this waits for a time when nothing is unsaved.
    pub(super) fn start_journal(&mut self) {
        if self.unsaved_bytes == 0 {
            self.journal.get_or_insert_default();
        }
    }

    #[inline]
    pub(super) fn has_journal(&self) -> bool {
        self.journal.is_some()
    }

    /// Notes a change to a dirty region.
    #[inline]
    pub(super) fn note(&mut self, note: Note) {
        if let Some(journal) = &mut self.journal {
            journal.add(note);
            self.unsaved_bytes += NOTE_BYTES;
        }
    }

    pub(super) fn has_dirty(&self) -> bool {
        !self.dirty.is_empty()
    }

    /// Takes a snapshot of each dirty region.
    pub(super) fn start_save(&mut self) -> Vec<RegionUpdate> {
        let mut updates = Vec::with_capacity(self.dirty.len());
        for pos in std::mem::take(&mut self.dirty) {
            let entry = self.entries.get_mut(&pos).expect("unsaved regions are not evicted");
            let Cached::Region(region) = &entry.content else {
                unreachable!("only regions are edited")
            };
            let changed = std::mem::take(&mut entry.dirty);
            entry.saving = true;
            self.saving.push((pos, changed));
            let mut update = RegionUpdate::new(region.clone(), changed);
            self.journal.iter_mut().for_each(|journal| journal.start_save(&mut update));
            updates.push(update);
        }
        updates
    }

    /// Frees the regions of a save for eviction, or makes them dirty again if it failed.
    pub(super) fn end_save(&mut self, durable: bool) {
        self.unsaved_bytes -= self.journal.as_mut().filter(|_| durable).map_or(0, Journal::saved);
        for (pos, changed) in std::mem::take(&mut self.saving) {
            let entry = self.entries.get_mut(&pos).expect("unsaved regions are not evicted");
            entry.saving = false;
            if !durable {
                if entry.dirty.is_empty() {
                    self.dirty.push(pos);
                }
                entry.dirty |= changed;
            } else if entry.dirty.is_empty() {
                self.unsaved_bytes -= entry.bytes();
                if !std::mem::replace(&mut entry.in_queue, true) {
                    self.queue.push_back(pos);
                }
            }
        }
        self.share.set(self.bytes, self.unsaved_bytes);
    }

    pub(super) fn unsaved_regions(&self) -> Vec<RegionPos> {
        let mut regions: Vec<_> =
            self.saving.iter().map(|&(pos, _)| pos).chain(self.dirty.iter().copied()).collect();
        regions.sort_unstable();
        regions.dedup();
        regions
    }

    pub(super) fn is_over_budget(&self) -> bool {
        self.share.should_evict()
    }

    /// Evicts until the budget holds, or only unsaved regions are left.
    pub(super) fn trim(&mut self) {
        while self.is_over_budget()
            && let Some(pos) = self.queue.pop_front()
        {
            let entry = self.entries.get_mut(&pos).expect("the queue names cached entries");
            if entry.is_unsaved() {
                entry.in_queue = false;
            } else if entry.recently_used.take() {
                self.queue.push_back(pos);
            } else {
                self.bytes -= entry.bytes();
                self.entries.remove(&pos);
                self.share.set(self.bytes, self.unsaved_bytes);
            }
        }
        if self.entries.capacity() > 64.max(4 * self.entries.len()) {
            self.entries.shrink_to_fit();
            self.queue.shrink_to_fit();
        }
    }
}
