//! Carries changed regions up through the levels. They come in Z-order, so each level has one node
//! open at a time.

use bytes::Bytes;

use super::node::{self, DEPTHS, Mean};
use crate::canvas::{LodTile, Rgb};
use crate::geometry::RegionPos;
use crate::store::StoreError;

pub(super) struct Update<R> {
    blank: Mean,
    /// Gives a node as it was.
    read: R,
    open: [Option<OpenNode>; DEPTHS.len()],
    changed: Vec<(u32, Bytes)>,
}

struct OpenNode {
    id: u32,
    means: [Mean; 256],
    has_changed: bool,
}

impl<R: Fn(u32) -> Result<Option<Bytes>, StoreError>> Update<R> {
    pub(super) fn new(background: Rgb, read: R) -> Self {
        let blank = node::mean_of(background);
        Self { blank, read, open: Default::default(), changed: Vec::new() }
    }

    pub(super) fn set_region(&mut self, pos: RegionPos, tile: &LodTile) -> Result<(), StoreError> {
        self.set(0, 4 * pos.place(), &node::quarters(tile))
    }

    /// The nodes that have changed.
    pub(super) fn finish(mut self) -> Result<Vec<(u32, Bytes)>, StoreError> {
        (0..DEPTHS.len()).try_for_each(|level| self.close(level))?;
        Ok(self.changed)
    }

    /// Sets squares of one node, from number `first` on.
    fn set(&mut self, level: usize, first: u64, means: &[Mean]) -> Result<(), StoreError> {
        let id = node::id(level, first);
        if self.open[level].as_ref().is_none_or(|open| open.id != id) {
            self.close(level)?;
            let (mut means, bytes) = ([self.blank; 256], (self.read)(id)?.unwrap_or_default());
            node::runs(level, &bytes).for_each(|(places, mean)| means[places].fill(mean));
            self.open[level] = Some(OpenNode { id, means, has_changed: false });
        }
        let open = self.open[level].as_mut().expect("it has just been opened");
        let old = &mut open.means[first as usize % 256..][..means.len()];
        open.has_changed |= old != means;
        old.copy_from_slice(means);
        Ok(())
    }

    fn close(&mut self, level: usize) -> Result<(), StoreError> {
        let Some(OpenNode { id, means, has_changed: true }) = self.open[level].take() else {
            return Ok(());
        };
        self.changed.push((id, Bytes::copy_from_slice(&node::encode(level, &means, self.blank))));
        match level + 1 < DEPTHS.len() {
            true => {
                self.set(level + 1, node::first_square(id).number / 16, &node::sixteenths(&means))
            }
            false => Ok(()),
        }
    }
}
