//! The chunks of a region that have changed since its wire was built.

use std::cell::RefCell;
use std::sync::Arc;

use super::wire;
use super::{Chunk, ChunkRef, Rgb};
use crate::geometry::{ChunkMask, ChunkPos};

#[derive(Clone)]
pub(super) struct Edited {
    entry: Arc<[u8]>,
    pub(super) average: Rgb,
}

impl Edited {
    pub(super) fn new(chunk: &Chunk) -> Self {
        thread_local!(static SCRATCH: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
        SCRATCH.with_borrow_mut(|entry| {
            entry.clear();
            wire::encode_entry(chunk, entry);
            Self { entry: entry[..].into(), average: chunk.average() }
        })
    }

    #[inline]
    pub(super) fn chunk(&self, pos: ChunkPos) -> ChunkRef<'_> {
        wire::read_entry(pos, &self.entry)
    }

    #[inline]
    fn bytes(&self) -> usize {
        2 * size_of::<Self>() + self.entry.len()
    }
}

/// A clone shares each chunk until it changes.
#[derive(Clone)]
pub(super) struct Overlay {
    mask: ChunkMask,
    chunks: Vec<Edited>,
    /// Where in `chunks` each member of `mask` is.
    places: [u8; 256],
    bytes: usize,
}

impl Default for Overlay {
    fn default() -> Self {
        Self {
            mask: ChunkMask::EMPTY,
            chunks: Vec::new(),
            places: [0; 256],
            bytes: size_of::<Self>(),
        }
    }
}

impl Overlay {
    #[inline]
    pub(super) fn mask(&self) -> ChunkMask {
        self.mask
    }

    #[inline]
    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    #[inline]
    pub(super) fn get(&self, index: u8) -> Option<&Edited> {
        self.mask
            .contains(index)
            .then(|| &self.chunks[usize::from(self.places[usize::from(index)])])
    }

    #[inline]
    pub(super) fn set(&mut self, index: u8, edited: Edited) {
        self.bytes += edited.bytes();
        let place = &mut self.places[usize::from(index)];
        if self.mask.contains(index) {
            self.bytes -= std::mem::replace(&mut self.chunks[usize::from(*place)], edited).bytes();
        } else {
            *place = self.chunks.len() as u8;
            self.chunks.push(edited);
            self.mask.insert(index);
        }
    }
}
