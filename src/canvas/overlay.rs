//! The chunks of a region that have changed since its wire was built.

use std::cell::RefCell;
use std::sync::{Arc, OnceLock};

use super::wire::{self, MAX_ENTRY_BYTES};
use super::{Chunk, ChunkRef, Rgb};
use crate::geometry::{ChunkMask, ChunkPos};

#[derive(Clone)]
pub(super) enum Edited {
    /// Its entry, and its average.
    Encoded(Arc<[u8]>, Rgb),
    Draft(Arc<Draft>),
}

/// A chunk that is drawn on again and again. It stays decoded, so that another pixel costs next to nothing,
/// and is encoded by whoever needs that first. That is mostly a save, on another thread.
#[derive(Clone)]
pub(super) struct Draft {
    chunk: Chunk,
    entry: OnceLock<Arc<[u8]>>,
}

fn encode(chunk: &Chunk) -> Arc<[u8]> {
    thread_local!(static SCRATCH: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
    SCRATCH.with_borrow_mut(|entry| {
        entry.clear();
        wire::encode_entry(chunk, entry);
        entry[..].into()
    })
}

impl Edited {
    pub(super) fn encoded(chunk: &Chunk) -> Self {
        Self::Encoded(encode(chunk), chunk.average())
    }

    #[inline]
    pub(super) fn draft(chunk: Chunk) -> Self {
        Self::Draft(Arc::new(Draft { chunk, entry: OnceLock::new() }))
    }

    #[inline]
    pub(super) fn chunk(&self, pos: ChunkPos) -> ChunkRef<'_> {
        wire::read_entry(
            pos,
            match self {
                Self::Encoded(entry, _) => entry,
                Self::Draft(draft) => draft.entry.get_or_init(|| encode(&draft.chunk)),
            },
        )
    }

    /// The decoded chunk, if it is a draft.
    #[inline]
    pub(super) fn decoded(&self) -> Option<&Chunk> {
        match self {
            Self::Encoded(..) => None,
            Self::Draft(draft) => Some(&draft.chunk),
        }
    }

    pub(super) fn average(&self) -> Rgb {
        match self {
            Self::Encoded(_, average) => *average,
            Self::Draft(draft) => draft.chunk.average(),
        }
    }

    /// A draft counts as if it had been encoded, so that its size never changes unnoticed.
    #[inline]
    fn bytes(&self) -> usize {
        2 * size_of::<Self>()
            + match self {
                Self::Encoded(entry, _) => entry.len(),
                Self::Draft(_) => size_of::<Draft>() + MAX_ENTRY_BYTES,
            }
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

    /// Keeps only the encoding of each draft that has one.
    pub(super) fn finish_drafts(&mut self) {
        for edited in &mut self.chunks {
            if let Edited::Draft(draft) = edited
                && let Some(entry) = draft.entry.get()
            {
                let finished = Edited::Encoded(Arc::clone(entry), draft.chunk.average());
                self.bytes = self.bytes + finished.bytes() - edited.bytes();
                *edited = finished;
            }
        }
    }

    /// A draft's chunk, to change. Its encoding is dropped.
    #[inline]
    pub(super) fn draft_mut(&mut self, index: u8) -> Option<&mut Chunk> {
        let place = self.mask.contains(index).then_some(self.places[usize::from(index)])?;
        let Edited::Draft(draft) = &mut self.chunks[usize::from(place)] else { return None };
        let draft = Arc::make_mut(draft);
        draft.entry.take();
        Some(&mut draft.chunk)
    }
}
