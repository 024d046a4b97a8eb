//! The handles that wait for an event of a world's Batcher.

use std::collections::HashMap;

use super::mailbox::{Reply, reply};
use crate::batcher::{Event, FlushId, ReadId};
use crate::canvas::Region;
use crate::hook::ViewerId;
use crate::store::StoreError;

/// Each answer is `None` if the world closes first.
#[derive(Default)]
pub(super) struct Waiters {
    reads: HashMap<ReadId, Reply<Result<Region, StoreError>>>,
    flushes: HashMap<FlushId, Reply<Result<(), StoreError>>>,
    resumes: Vec<Reply<()>>,
}

impl Waiters {
    pub(super) fn read(
        &mut self,
        id: ReadId,
    ) -> impl Future<Output = Option<Result<Region, StoreError>>> + use<> {
        let (reply, answer) = reply();
        self.reads.insert(id, reply);
        answer
    }

    pub(super) fn flush(
        &mut self,
        id: FlushId,
    ) -> impl Future<Output = Option<Result<(), StoreError>>> + use<> {
        let (reply, answer) = reply();
        self.flushes.insert(id, reply);
        answer
    }

    /// For the host's edits, after `Busy`.
    pub(super) fn resume(&mut self) -> impl Future<Output = Option<()>> + use<> {
        let (reply, answer) = reply();
        self.resumes.push(reply);
        answer
    }

    pub(super) fn note(&mut self, event: &Event) {
        match event {
            Event::Read { id, result } => {
                self.reads.remove(id).into_iter().for_each(|reply| reply.send(result.clone()));
            }
            Event::Flushed { id, result } => {
                self.flushes.remove(id).into_iter().for_each(|reply| reply.send(result.clone()));
            }
            Event::Resume { viewer: ViewerId::HOST } => {
                self.resumes.drain(..).for_each(|reply| reply.send(()));
            }
            _ => {}
        }
    }
}
