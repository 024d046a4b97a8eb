//! A client with the browser client's habits.

use std::collections::{BTreeMap, BTreeSet};

use chunkwire::codec::ServerPacket;
use chunkwire::{Chunk, ChunkPos};

use crate::support::client::{chunks_in, decode};

#[derive(Default)]
pub struct Browser {
    held: BTreeMap<ChunkPos, Chunk>,
    awaited: BTreeSet<ChunkPos>,
}

impl Browser {
    /// Asks for a chunk, having scrolled away from it if it was held.
    pub fn ask(&mut self, pos: ChunkPos) {
        self.held.remove(&pos);
        self.awaited.insert(pos);
    }

    /// Updates to chunks that it does not hold are dropped, and so is the protected byte of a
    /// chunk that it did not ask for.
    pub fn receive(&mut self, message: &[u8]) {
        for chunk in chunks_in(message).into_iter().map(|chunk| chunk.decode()) {
            if self.awaited.remove(&chunk.pos()) {
                self.held.insert(chunk.pos(), chunk);
            } else if let Some(held) = self.held.get_mut(&chunk.pos()) {
                *held.pixels_mut() = *chunk.pixels();
            }
        }
        match decode(message) {
            ServerPacket::Protection(pos, protected) => {
                self.held.entry(pos).and_modify(|chunk| chunk.set_protected(protected));
            }
            ServerPacket::WorldUpdate(update) => update.pixels.iter().for_each(|pixel| {
                self.held
                    .entry(pixel.pos.chunk())
                    .and_modify(|chunk| chunk.set_pixel(pixel.pos.index(), pixel.color));
            }),
            _ => {}
        }
    }

    pub fn assert_converged(
        &self,
        is_live: impl Fn(ChunkPos) -> bool,
        shown: impl Fn(ChunkPos) -> Chunk,
    ) {
        for (&pos, chunk) in self.held.iter().filter(|(pos, _)| is_live(**pos)) {
            assert_eq!(
                chunk.is_protected(),
                shown(pos).is_protected(),
                "guarantee 5: protection of {pos}"
            );
            assert!(*chunk == shown(pos), "guarantee 5: pixels of {pos}");
        }
    }
}
