//! Which regions are live for a viewer of a world that is `nearby`, and so what it may hear.

use std::collections::{BTreeMap, BTreeSet};

use chunkwire::RegionPos;

use super::model;

#[derive(Default)]
pub struct Gaze {
    cursor: Option<RegionPos>,
    latest_request: Vec<RegionPos>,
    /// The regions of which it has asked for, been sent or itself replaced a chunk.
    pub held: BTreeSet<RegionPos>,
    /// For each region that is not live, the serial of the last edit before it ceased to be.
    left_at: BTreeMap<RegionPos, u32>,
}

impl Gaze {
    pub fn is_live(&self, pos: RegionPos) -> bool {
        let is_near = |to: &RegionPos| to.x().abs_diff(pos.x()).max(to.y().abs_diff(pos.y())) <= 16;
        self.cursor.is_none() || self.cursor.iter().chain(&self.latest_request).any(is_near)
    }

    /// Returns whether it has come back to something that it holds.
    pub fn point(&mut self, cursor: RegionPos, serial: u32) -> bool {
        self.cursor = Some(cursor);
        self.update(serial)
    }

    pub fn ask(&mut self, regions: Vec<RegionPos>, serial: u32) {
        self.latest_request = regions;
        self.update(serial);
    }

    fn update(&mut self, serial: u32) -> bool {
        let mut has_returned = false;
        for pos in model::regions() {
            match self.is_live(pos) {
                true => {
                    has_returned |= self.left_at.remove(&pos).is_some() && self.held.contains(&pos)
                }
                false => _ = self.left_at.entry(pos).or_insert(serial),
            }
        }
        has_returned
    }

    /// Whether it may hear of another's pixel, which the edit of this serial drew.
    pub fn may_hear(&self, pos: RegionPos, serial: u32) -> bool {
        self.held.contains(&pos) && self.left_at.get(&pos).is_none_or(|&left| serial <= left)
    }
}
