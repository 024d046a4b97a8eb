//! The one way in which a history changes: together with a save.

use std::fmt;
use std::net::IpAddr;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use hmac::{Hmac, KeyInit, Mac};
use parking_lot::{Mutex, MutexGuard};

use super::archive::Archive;
use super::draft::Draft;
use super::head::Head;
use super::run::Run;
use super::selection::Selection;
use super::state::{HistoryState, Limits, now};
use crate::store::origin::{Millis, Origin, system_time};
use crate::store::part::Part;
use crate::store::{RegionUpdate, StoreError};

/// Old entries are dropped once they are this far past their time, and not at every save.
const PRUNING_SLACK: Millis = 3_600_000;

/// What an open store remembers of its world's history. A store that keeps history has one.
pub struct Recorder {
    /// Unique in the process, and never 0.
    id: u64,
    pub(super) limits: Limits,
    /// Set once the parts have been read. Loads ask it, and must not wait for a save.
    is_on: OnceLock<AtomicBool>,
    books: Mutex<Books>,
    /// Held during a rollback.
    pub(super) rolling: Mutex<()>,
}

#[derive(Default)]
struct Books {
    /// `None` while history is off.
    state: Option<HistoryState>,
    /// A write that failed, and may or may not have been stored. Repeating it settles that.
    doubt: Option<Write>,
    /// Runs that have been replaced, and that a query may still be reading.
    retired: Vec<Arc<Run>>,
    /// For how long entries are kept, unless that is for ever.
    span: Option<Millis>,
    next_pruning: Millis,
    has_written: bool,
}

struct Write {
    updates: Vec<RegionUpdate>,
    put: Vec<(Part, Bytes)>,
    delete: Vec<Part>,
    state: Option<HistoryState>,
    retired: Vec<Arc<Run>>,
}

impl Default for Recorder {
    fn default() -> Self {
        Self::with_limits(Limits::default())
    }
}

impl Recorder {
    pub(crate) fn with_limits(limits: Limits) -> Self {
        static LAST_ID: AtomicU64 = AtomicU64::new(0);
        let (is_on, books, rolling) = Default::default();
        Self { id: LAST_ID.fetch_add(1, Relaxed) + 1, limits, is_on, books, rolling }
    }

    /// The history of the store that holds this recorder.
    pub fn history<'a>(&'a self, store: &'a dyn Archive) -> History<'a> {
        History { recorder: self, archive: store }
    }

    /// The store's [`save`](crate::RegionStore::save): it adds the entries, if the world has
    /// history, and calls [`Archive::save_parts`].
    ///
    /// # Errors
    /// As for `save`.
    pub fn save(&self, store: &dyn Archive, updates: &[RegionUpdate]) -> Result<(), StoreError> {
        if !self.history(store).is_on()? {
            return store.save_parts(updates, &[], &[]);
        }
        let mut turn = self.history(store).turn()?;
        // It may have been cleared meanwhile, also by a failed write that the turn has repeated.
        if turn.books.state.is_none() {
            return store.save_parts(updates, &[], &[]);
        }
        turn.change(updates, |draft| draft.record(updates, self.id))?;
        turn.prune_if_due();
        Ok(())
    }

    /// The first step of the store's [`close`](crate::RegionStore::close): it moves the newest
    /// entries to Parquet.
    ///
    /// # Errors
    /// If that cannot be saved, which loses nothing.
    pub fn close(&self, store: &dyn Archive) -> Result<(), StoreError> {
        let mut turn = Turn { history: self.history(store), books: self.books.lock() };
        // After a failure, another try would only hold up the close.
        let Books { has_written, state, doubt, .. } = &*turn.books;
        let closed =
            if *has_written && state.is_some() && doubt.is_none() { turn.tidy() } else { Ok(()) };
        turn.books.has_written = false;
        closed
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder").finish_non_exhaustive()
    }
}

/// A world's history, from [`RegionStore::history`](crate::RegionStore::history). Calls block.
///
/// For a world that a hub serves, go through its [handle](crate::hub::WorldHandle) instead.
#[derive(Clone, Copy)]
pub struct History<'a> {
    pub(super) recorder: &'a Recorder,
    pub(super) archive: &'a dyn Archive,
}

impl<'a> History<'a> {
    /// Turns history on, as of the next save, so that a world that is only looked at stays as it is.
    /// Call it before the store is put to use.
    ///
    /// A world with history goes on recording, whoever opens it, until it is
    /// [cleared](Self::clear). With a `span`, this store also drops entries that are older than
    /// that by over an hour: now, and as it saves, unless a rollback is
    /// [unfinished](Self::finish_rollbacks). The span is not stored, so give it at each opening.
    ///
    /// # Errors
    /// If the store cannot be read.
    pub fn keep(self, span: Option<Duration>) -> Result<(), StoreError> {
        let mut turn = self.turn()?;
        if turn.books.state.is_none() {
            let since = (!self.archive.is_new().unwrap_or(false)).then(now);
            turn.set_state(Some(HistoryState::new(Head::new(1, since)?)));
        }
        turn.books.span = span.map(|span| span.as_millis().min(1 << 48) as Millis);
        turn.prune_if_due();
        Ok(())
    }

    /// Whether saves are recorded.
    ///
    /// # Errors
    /// If the store cannot be read. Damage is no error here.
    pub fn is_on(self) -> Result<bool, StoreError> {
        match self.recorder.is_on.get() {
            Some(is_on) => Ok(is_on.load(SeqCst)),
            None => Ok(self.look()?.books.state.is_some()),
        }
    }

    /// Names authors by a keyed hash of their address, or of its /64 for IPv6.
    pub(crate) fn pseudonyms(self) -> Result<impl Fn(IpAddr) -> Arc<str> + use<>, StoreError> {
        let secret = self.look()?.state()?.head.secret;
        let keyed = Hmac::<sha2::Sha256>::new_from_slice(&secret).expect("any length will do");
        Ok(move |address: IpAddr| {
            let hash = match address.to_canonical() {
                IpAddr::V4(address) => keyed.clone().chain_update(address.octets()),
                IpAddr::V6(address) => keyed.clone().chain_update(&address.octets()[..8]),
            };
            let bytes = hash.finalize().into_bytes();
            let number = bytes[..6].iter().fold(0, |number, &byte| number << 8 | u64::from(byte));
            // The letter keeps it from passing for a player's id, or for a number in a spreadsheet.
            format!("a{number:012x}").into()
        })
    }

    /// Waits for any save. What is remembered may lack one that has failed.
    pub(super) fn look(self) -> Result<Turn<'a>, StoreError> {
        let mut turn = Turn { history: self, books: self.recorder.books.lock() };
        if self.recorder.is_on.get().is_none() {
            let state = HistoryState::load(self.archive)?;
            turn.set_state(state);
        }
        Ok(turn)
    }

    /// Waits for any save, and makes sure that what is remembered is what is stored.
    pub(super) fn turn(self) -> Result<Turn<'a>, StoreError> {
        let mut turn = self.look()?;
        if let Some(write) = turn.books.doubt.take() {
            turn.write(write)?;
        }
        Ok(turn)
    }
}

impl fmt::Debug for History<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("History").finish_non_exhaustive()
    }
}

/// The sole right to change a history.
pub(super) struct Turn<'a> {
    history: History<'a>,
    books: MutexGuard<'a, Books>,
}

impl Turn<'_> {
    pub(super) fn state(&self) -> Result<&HistoryState, StoreError> {
        self.books.state.as_ref().ok_or_else(|| StoreError::invalid("this world keeps no history"))
    }

    fn set_state(&mut self, state: Option<HistoryState>) {
        self.history
            .recorder
            .is_on
            .get_or_init(|| state.is_some().into())
            .store(state.is_some(), SeqCst);
        self.books.state = state;
    }

    /// Saves `updates` together with what `change` makes of the history.
    pub(super) fn change<T>(
        &mut self,
        updates: &[RegionUpdate],
        change: impl FnOnce(&mut Draft<'_>) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let History { recorder, archive } = self.history;
        let mut draft = Draft::new(archive, recorder.limits, self.state()?.clone());
        let outcome = change(&mut draft)?;
        self.commit(updates, draft).map(|()| outcome)
    }

    fn commit(&mut self, updates: &[RegionUpdate], draft: Draft<'_>) -> Result<(), StoreError> {
        let (old, (state, put)) = (self.state()?, draft.finish()?);
        let (mut delete, mut retired) = (Vec::new(), Vec::new());
        if state.head_parts == old.head_parts {
            retired.clone_from(&self.books.retired);
        } else {
            let mut needed: foldhash::HashSet<_> = state.parts().collect();
            for run in old.head.runs.iter().chain(&self.books.retired) {
                // Timelines are only made during a turn, so the count cannot rise meanwhile.
                if !needed.contains(&run.parts()[0]) && Arc::strong_count(run) > 1 {
                    needed.extend(run.parts());
                    retired.push(Arc::clone(run));
                }
            }
            delete.extend(self.stored_parts().filter(|part| !needed.contains(part)));
        }
        self.write(Write { updates: updates.into(), put, delete, state: Some(state), retired })
    }

    fn stored_parts(&self) -> impl Iterator<Item = Part> {
        let live =
            self.books.state.iter().flat_map(|state| state.parts().chain(state.strays.clone()));
        live.chain(self.books.retired.iter().flat_map(|run| run.parts()))
    }

    fn write(&mut self, write: Write) -> Result<(), StoreError> {
        let History { recorder, archive } = self.history;
        if let Err(error) = archive.save_parts(&write.updates, &write.put, &write.delete) {
            self.books.doubt = error.is_transient().then_some(write);
            return Err(error);
        }
        for update in &write.updates {
            if let Origin::Listed(pages) = &update.origin {
                pages.iter().for_each(|page| page.stored_by.store(recorder.id, Relaxed));
            }
        }
        (self.books.retired, self.books.has_written) = (write.retired, true);
        self.set_state(write.state);
        Ok(())
    }

    /// Seals the recent entries, and deletes what nothing needs.
    pub(super) fn tidy(&mut self) -> Result<(), StoreError> {
        let state = self.state()?;
        let is_tidy = state.recent.is_empty() && !state.needs_head && self.books.retired.is_empty();
        if is_tidy {
            return Ok(());
        }
        self.change(&[], |draft| {
            // A close waits for this, so a large merge is left to the next seal.
            draft.limits.run_rows = draft.limits.recent_rows;
            draft.seal()
        })
    }

    /// Deletes every part.
    pub(super) fn clear(&mut self) -> Result<(), StoreError> {
        let (updates, put, retired) = Default::default();
        let delete = self.stored_parts().collect();
        self.write(Write { updates, put, delete, state: None, retired })
    }

    /// Drops the entries from before a time, and gives their number.
    pub(super) fn prune(&mut self, before: Millis) -> Result<u64, StoreError> {
        self.tidy()?;
        self.change(&[], |draft| {
            let head = &mut draft.state.head;
            // A time to come must not keep out the edits until then.
            let before = before.min(now().max(head.latest.map_or(0, |latest| latest + 1)));
            head.since = head.since.max(Some(before));
            if head.lost_until.take_if(|lost| *lost < before).is_some() {
                head.orphans.clear();
            }
            Arc::make_mut(&mut head.rollbacks).retain(|it| it.time >= system_time(before));
            let gone = head.runs.partition_point(|run| run.extent.times[1] < before);
            let mut dropped: usize = head.runs.drain(..gone).map(|run| run.rows()).sum();
            let cut = head.runs.first().filter(|run| run.extent.times[0] < before);
            if let Some((rows, is_packed)) = cut.map(|run| (run.rows(), run.is_packed)) {
                let kept = draft.collect(0..1, &Selection::default().since(system_time(before)))?;
                dropped += rows - kept.rows.len();
                draft.replace(0..1, kept, is_packed)?;
            }
            draft.state.needs_head = true;
            Ok(dropped as u64)
        })
    }

    fn prune_if_due(&mut self) {
        let (Some(span), now) = (self.books.span, now()) else { return };
        let Some(state) = &self.books.state else { return };
        if now >= self.books.next_pruning
            && state.oldest().is_some_and(|it| it < now - span - PRUNING_SLACK)
            // A rollback finds its pixels by their entries.
            && state.head.rollbacks.iter().all(|it| it.is_finished)
        {
            self.books.next_pruning = now + PRUNING_SLACK;
            if let Err(error) = self.prune(now - span) {
                log::warn!("old history could not be dropped: {error}");
            }
        }
    }
}
