//! When chunks last changed, for viewers that come back to them. So what a viewer has left behind
//! costs an edit nothing more than one write here.

use crate::geometry::{ChunkMask, ChunkPos, RegionPos};

const FEWEST_SLOTS: usize = 1 << 13;
const SLOTS_FOR_A_VIEWER: usize = 512;

/// Chunks share slots, so one may seem to have changed when it has not, but never the reverse.
#[derive(Default)]
pub(super) struct Stamps {
    /// Empty until a viewer first leaves something behind.
    slots: Vec<u32>,
    now: u32,
    /// Whether no slot has `now` yet, so that another departure can share it.
    is_unused: bool,
}

/// Mixes a position's bits. It is the same in every run, since a clash costs only a resend.
#[inline]
pub(super) fn scatter(pos: RegionPos) -> usize {
    const GOLDEN: u64 = 0x9E37_79B9_7F4A_7C15;
    let mixed = (u64::from(pos.x() as u32) << 32 | u64::from(pos.y() as u32)).wrapping_mul(GOLDEN);
    ((mixed ^ mixed >> 32).wrapping_mul(GOLDEN) >> 32) as usize
}

impl Stamps {
    /// A stamp that later changes reach and earlier ones do not, in a world of so many viewers.
    pub(super) fn depart(&mut self, viewers: usize) -> u32 {
        self.slots.resize(self.slots.len().max(FEWEST_SLOTS), 0);
        while self.slots.len() < viewers * SLOTS_FOR_A_VIEWER {
            self.slots.extend_from_within(..);
        }
        if !std::mem::replace(&mut self.is_unused, true) {
            // Once they have run out, all that has ever changed since is sent again.
            self.now = (self.now + 1).min(u32::MAX - 1);
        }
        self.now
    }

    #[inline]
    fn slot(&self, pos: RegionPos, index: u8) -> usize {
        scatter(pos).wrapping_add(index.into()) & self.slots.len().wrapping_sub(1)
    }

    #[inline]
    pub(super) fn note(&mut self, pos: ChunkPos) {
        let slot = self.slot(pos.region(), pos.index());
        if let Some(stamp) = self.slots.get_mut(slot) {
            (*stamp, self.is_unused) = (self.now, false);
        }
    }

    /// Those of `mask` that may have changed since that departure. With 0 that is all.
    pub(super) fn changed_since(&self, pos: RegionPos, mask: ChunkMask, stamp: u32) -> ChunkMask {
        mask.iter()
            .filter(|&index| self.slots.get(self.slot(pos, index)).unwrap_or(&0) >= &stamp)
            .collect()
    }
}
