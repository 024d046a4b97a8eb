//! A set of chunks in bounded memory. It may come to stand for more than was put in, never less.

use crate::batcher::Map;
use crate::batcher::stamps::scatter;
use crate::geometry::{ChunkMask, ChunkRect, Corners, RegionPos, RegionRect};

/// As many as fit in a table of 128 slots.
const MAX_EXACT: usize = 112;
const FORGOTTEN_BITS: usize = 1 << 15;
/// When it is full, it keeps the regions this close to the latest.
const KEPT_REGIONS: i32 = 16;

/// A region costs 12 bytes, since screens are rectangles.
#[derive(Default)]
pub(super) struct Shelf {
    /// By position.
    entries: Vec<ShelvedRegion>,
    /// The masks of some of the entries that are not rectangles. The rest stand for the whole of theirs.
    exact: Map<RegionPos, ChunkMask>,
    forgotten: Option<Box<Forgotten>>,
}

#[derive(Clone, Copy)]
pub(super) struct ShelvedRegion {
    /// The region's y and x, each above the index of a corner.
    packed: [i32; 2],
    /// The owner's own.
    pub(super) stamp: u32,
}

/// A Bloom filter of the regions that had to make room. Each stands for all its chunks.
struct Forgotten {
    bits: [u64; FORGOTTEN_BITS / 64],
    /// The least of their stamps.
    stamp: u32,
}

impl ShelvedRegion {
    #[inline]
    fn key(self) -> [i32; 2] {
        self.packed.map(|packed| packed >> 8)
    }

    #[inline]
    pub(super) fn pos(self) -> RegionPos {
        let [y, x] = self.key();
        RegionPos::new(x, y).expect("it was a region's")
    }

    #[inline]
    pub(super) fn corners(self) -> Corners {
        Corners(self.packed.map(|packed| packed as u8))
    }
}

impl Forgotten {
    fn places(pos: RegionPos) -> [usize; 2] {
        let hash = scatter(pos);
        [hash % FORGOTTEN_BITS, (hash >> 16) % FORGOTTEN_BITS]
    }

    fn add(&mut self, entry: ShelvedRegion) {
        Self::places(entry.pos()).iter().for_each(|bit| self.bits[bit / 64] |= 1 << (bit % 64));
        self.stamp = self.stamp.min(entry.stamp);
    }

    fn may_have(&self, pos: RegionPos) -> bool {
        Self::places(pos).iter().all(|bit| self.bits[bit / 64] >> (bit % 64) & 1 == 1)
    }
}

impl Shelf {
    #[inline]
    fn find(&self, pos: RegionPos) -> Result<usize, usize> {
        self.entries.binary_search_by_key(&[pos.y(), pos.x()], |entry| entry.key())
    }

    #[inline]
    pub(super) fn mask(&self, pos: RegionPos) -> ChunkMask {
        self.mask_at(pos, self.find(pos))
    }

    #[inline]
    fn mask_at(&self, pos: RegionPos, found: Result<usize, usize>) -> ChunkMask {
        match found {
            Ok(at) => self.mask_of(self.entries[at]),
            Err(_) if self.may_have_forgotten(pos) => ChunkMask::FULL,
            Err(_) => ChunkMask::EMPTY,
        }
    }

    #[inline]
    pub(super) fn mask_of(&self, entry: ShelvedRegion) -> ChunkMask {
        self.exact.get(&entry.pos()).copied().unwrap_or_else(|| entry.corners().mask())
    }

    /// Whether this region is in the set only because it may have been forgotten.
    pub(super) fn is_forgotten(&self, pos: RegionPos) -> bool {
        self.may_have_forgotten(pos) && self.find(pos).is_err()
    }

    fn may_have_forgotten(&self, pos: RegionPos) -> bool {
        self.forgotten.as_ref().is_some_and(|forgotten| forgotten.may_have(pos))
    }

    pub(super) fn has_forgotten(&self) -> bool {
        self.forgotten.is_some()
    }

    pub(super) fn forgotten_stamp(&mut self) -> Option<&mut u32> {
        Some(&mut self.forgotten.as_mut()?.stamp)
    }

    /// Adds chunks, and returns whether any was new. A new region gets `stamp`. `limit` is that of
    /// the regions that are listed.
    pub(super) fn add(
        &mut self,
        pos: RegionPos,
        mask: ChunkMask,
        stamp: u32,
        limit: usize,
    ) -> bool {
        let mut found = self.find(pos);
        let old = self.mask_at(pos, found);
        let new = old | mask;
        if found.is_ok() && new == old {
            return false;
        }
        if found.is_err() && self.entries.len() >= limit {
            self.forget(pos, limit);
            found = self.find(pos);
        }
        let corners @ Corners([first, last]) = Corners::around(new);
        let packed = [pos.y() << 8 | i32::from(first), pos.x() << 8 | i32::from(last)];
        match found {
            Ok(at) => self.entries[at].packed = packed,
            Err(at) => {
                if self.entries.len() == self.entries.capacity() {
                    self.entries.reserve_exact(
                        (self.entries.len() / 2 + 4).min(limit - self.entries.len()),
                    );
                }
                self.entries.insert(at, ShelvedRegion { packed, stamp });
            }
        }
        self.exact.remove(&pos);
        if corners.mask() != new && self.exact.len() < MAX_EXACT {
            self.exact.insert(pos, new);
        }
        true
    }

    /// Frees at least half of the room.
    #[cold]
    fn forget(&mut self, latest: RegionPos, limit: usize) {
        let is_near = |entry: &ShelvedRegion| {
            let [y, x] = entry.key();
            (x - latest.x()).abs().max((y - latest.y()).abs()) <= KEPT_REGIONS
        };
        let keeps_near = self.entries.iter().filter(|entry| is_near(entry)).count() <= limit / 2;
        let blank = || Box::new(Forgotten { bits: [0; FORGOTTEN_BITS / 64], stamp: u32::MAX });
        let forgotten = self.forgotten.get_or_insert_with(blank);
        for entry in self.entries.extract_if(.., |entry| !(keeps_near && is_near(entry))) {
            self.exact.remove(&entry.pos());
            forgotten.add(entry);
        }
    }

    /// The listed regions.
    pub(super) fn entries(&self) -> &[ShelvedRegion] {
        &self.entries
    }

    /// The listed regions in the rows of `area`, as places for [`Self::entry_mut`].
    pub(super) fn rows(&self, area: RegionRect) -> std::ops::Range<usize> {
        let before = |y| self.entries.partition_point(|entry| entry.key()[0] < y);
        before(area.min().y())..before(area.max().y() + 1)
    }

    pub(super) fn entry_mut(&mut self, at: usize) -> &mut ShelvedRegion {
        &mut self.entries[at]
    }

    /// The members in `area`, by region. `None` if regions have been forgotten and the area has
    /// more than `limit`.
    pub(super) fn within(
        &self,
        area: ChunkRect,
        limit: usize,
    ) -> Option<Vec<(RegionPos, ChunkMask)>> {
        let regions = area.regions();
        let found: Vec<_> = match self.forgotten {
            None => self
                .entries
                .iter()
                .map(|entry| entry.pos())
                .filter(|&pos| regions.contains(pos))
                .collect(),
            Some(_) if regions.area() > limit as u64 => return None,
            Some(_) => regions.iter().collect(),
        };
        let inside = |pos: RegionPos| {
            let part = RegionRect::from(pos).chunks().intersection(area)?;
            let mask = self.mask(pos) & Corners([part.min().index(), part.max().index()]).mask();
            (!mask.is_empty()).then_some((pos, mask))
        };
        Some(found.into_iter().filter_map(inside).collect())
    }
}
