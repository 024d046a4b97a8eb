//! Compression, as work for the host to run where it likes.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, OnceLock, Weak};

use crate::voxel::codec::zlib::Deflated;
use crate::voxel::content::{Content, Layout};

/// Column data that is compressed, or will be.
pub(super) struct Piece {
    content: Content,
    pub(super) layout: Layout,
    pub(super) deflated: OnceLock<Deflated>,
}

/// One column to compress. Run it on any thread, and give the result to the sender that it came
/// from. Jobs may complete in any order.
#[must_use = "viewers wait until this job is run"]
pub struct Job {
    piece: Arc<Piece>,
    level: u32,
}

/// The result of a [`Job`], for [`Sender::handle_completion`](super::Sender::handle_completion).
#[must_use = "viewers wait until the sender is given this"]
pub struct Completion {
    piece: Arc<Piece>,
    deflated: Deflated,
}

impl Job {
    /// Compresses the column.
    pub fn run(self) -> Completion {
        let deflated = Deflated::new(&self.piece.content, self.piece.layout, self.level);
        Completion { piece: self.piece, deflated }
    }
}

impl Completion {
    pub(super) fn store(self) {
        self.piece.deflated.get_or_init(|| self.deflated);
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job").field("bytes", &self.piece.layout.bytes()).finish_non_exhaustive()
    }
}

impl fmt::Debug for Completion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Completion").finish_non_exhaustive()
    }
}

/// Pieces that the host has not taken yet. One that nobody needs any more is never compressed.
#[derive(Default)]
pub(super) struct Jobs(VecDeque<Weak<Piece>>);

impl Jobs {
    pub(super) fn start(&mut self, content: &Content, layout: Layout) -> Arc<Piece> {
        if self.0.len() == self.0.capacity() {
            self.0.retain(|piece| piece.strong_count() > 0);
            self.0.reserve(self.0.len());
        }
        let piece = Arc::new(Piece { content: content.clone(), layout, deflated: OnceLock::new() });
        self.0.push_back(Arc::downgrade(&piece));
        piece
    }

    pub(super) fn pop(&mut self, level: u32) -> Option<Job> {
        let piece = std::iter::from_fn(|| self.0.pop_front()).find_map(|piece| piece.upgrade())?;
        Some(Job { piece, level })
    }
}
