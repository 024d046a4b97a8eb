//! Sending what a viewer did not ask for: pushed chunks, and areas whose hooks have changed.

use std::borrow::Borrow;

use bytes::Bytes;

use super::{Batcher, CloseReason};
use crate::canvas::{Chunk, wire};
use crate::codec::server::{CHUNK_BATCH, LIST_HEADER_BYTES, finish_list, start_list};
use crate::geometry::ChunkRect;
use crate::hook::ViewerId;

impl Batcher {
    /// Sets where chunks may be pushed to a viewer. It starts as the whole world, and does not
    /// limit the viewer's requests or the announcements that it gets.
    pub fn set_range(&mut self, viewer: ViewerId, range: ChunkRect) {
        if let Some(viewer) = self.viewers.get_mut(viewer) {
            viewer.set_range(range);
        }
    }

    /// Sends a viewer again the chunks and tiles of `area` that it has had. Call this when a
    /// hook's rule changes, or to take back pushed chunks.
    ///
    /// It may be sent chunks beside those. A viewer is closed if what it has had there is too much
    /// to list: more than 16,384 tiles, or an area of more than 3,584 regions when it has had chunks
    /// of more than that many.
    pub fn resend(&mut self, viewer: ViewerId, area: impl Into<ChunkRect>) {
        match self.viewers.get_mut(viewer).map(|viewer| viewer.resend(area.into())) {
            Some(false) => self.close_viewer(viewer, CloseReason::TooStale),
            _ => self.viewers.wake(viewer),
        }
    }

    /// Shows one viewer `chunk` in place of the world's, through the hooks, until that chunk is
    /// next sent. The world does not change. Clients ignore a pushed chunk's protection.
    ///
    /// Returns whether it was sent: not outside the viewer's [range](Self::set_range), nor to a
    /// viewer that is unknown or has [too much queued](super::BatcherConfig::max_queued_bytes).
    pub fn send_chunk_update(&mut self, viewer: ViewerId, chunk: &Chunk) -> bool {
        self.push(viewer, std::slice::from_ref(chunk), false) == 1
    }

    /// Pushes many chunks, in as few messages as the caps and the viewer's client allow. Returns
    /// how many were sent.
    pub fn send_bulk_chunk_update(
        &mut self,
        viewer: ViewerId,
        chunks: &[impl Borrow<Chunk>],
    ) -> usize {
        self.push(viewer, chunks, true)
    }

    /// Pushes a chunk to every viewer whose range holds it. Returns how many viewers that was.
    pub fn broadcast_chunk_update(&mut self, chunk: &Chunk) -> usize {
        self.broadcast(std::slice::from_ref(chunk), false)
    }

    /// Pushes to every viewer those chunks that its range holds. Returns how many viewers got any.
    pub fn broadcast_bulk_chunk_update(&mut self, chunks: &[impl Borrow<Chunk>]) -> usize {
        self.broadcast(chunks, true)
    }

    fn broadcast(&mut self, chunks: &[impl Borrow<Chunk>], bulk: bool) -> usize {
        let viewers: Vec<_> = self.viewers.iter().map(|viewer| viewer.id()).collect();
        viewers.into_iter().filter(|&viewer| self.push(viewer, chunks, bulk) > 0).count()
    }

    fn push(&mut self, id: ViewerId, chunks: &[impl Borrow<Chunk>], bulk: bool) -> usize {
        chunks.iter().for_each(|chunk| self.announce_pixels_of(chunk.borrow().pos()));
        let has_room = |bytes| bytes < self.config.max_queued_bytes;
        let Some(viewer) =
            self.viewers.get_mut(id).filter(|viewer| has_room(viewer.outbox().bytes()))
        else {
            return 0;
        };
        let (after, new_batch) =
            (self.log.end(), || (start_list(CHUNK_BATCH, LIST_HEADER_BYTES), 0));
        let (mut batch, mut entry, mut sent) = (new_batch(), Vec::new(), 0);
        let range = viewer.range();
        for chunk in chunks.iter().map(Borrow::borrow).filter(|chunk| range.contains(chunk.pos())) {
            viewer.note_sent(chunk.pos());
            sent += 1;
            entry.clear();
            self.hooks.write_pushed(id, chunk, &mut entry);
            if !(bulk && viewer.reads_batches()) {
                viewer
                    .outbox_mut()
                    .push(after, Bytes::copy_from_slice(&entry[wire::LENGTH_BYTES..]));
                continue;
            }
            if batch.0.len() + entry.len() > self.config.max_message_bytes {
                let (message, count) = std::mem::replace(&mut batch, new_batch());
                viewer.outbox_mut().push(after, finish_list(message, count));
            }
            batch.0.extend_from_slice(&entry);
            batch.1 += 1;
        }
        if let (message, count @ 1..) = batch {
            viewer.outbox_mut().push(after, finish_list(message, count));
        }
        self.note_holdings(id);
        sent
    }
}
