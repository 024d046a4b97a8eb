//! The changes that the next save will bring to the world's history.

use std::sync::Arc;

use super::Map;
use crate::geometry::RegionPos;
use crate::store::RegionUpdate;
use crate::store::origin::{Note, Origin, Page};

/// What a note counts for among the unsaved bytes.
pub(super) const NOTE_BYTES: usize = size_of::<Note>();

#[derive(Default)]
pub(super) struct Journal {
    /// Since the last save began.
    open: Map<RegionPos, Vec<Note>>,
    /// Those of the save in flight, and of the failed ones before it.
    pages: Map<RegionPos, Vec<Arc<Page>>>,
}

impl Journal {
    #[inline]
    pub(super) fn add(&mut self, note: Note) {
        self.open.entry(note.pos.chunk().region()).or_default().push(note);
    }

    pub(super) fn start_save(&mut self, update: &mut RegionUpdate) {
        let pages = self.pages.entry(update.region.pos()).or_default();
        pages.extend(self.open.remove(&update.region.pos()).map(Page::new));
        update.origin = Origin::Listed(pages.clone());
    }

    /// Forgets what a save has made durable, and gives its bytes.
    pub(super) fn saved(&mut self) -> usize {
        let pages = self.pages.drain().flat_map(|(_, pages)| pages);
        pages.map(|page| page.notes.len() * NOTE_BYTES).sum()
    }
}
