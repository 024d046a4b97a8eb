//! Which worlds are open, and their opening and closing.
//!
//! A world stays registered until its store has closed. Whoever joins meanwhile waits, and the
//! store is then opened again, so two stores of one world never exist side by side.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::keeper::Keeper;
use super::mailbox::Reply;
use super::open::{Opened, is_taken};
use super::world::{Guest, World};
use super::{Closed, Shared, UnsavedWorld};
use crate::batcher::Stats;
use crate::canvas::WorldName;
use crate::store::{RegionStore, StoreError, StoreErrorKind};
use crate::worker::guarded;

#[derive(Default)]
pub(super) struct Registry {
    state: Mutex<State>,
    emptied: Condvar,
    /// Only set with `state` locked.
    stopping: AtomicBool,
}

#[derive(Default)]
struct State {
    worlds: HashMap<WorldName, Arc<World>>,
    /// Worlds that another writer has taken over. Opening one again would take it back.
    fenced: HashMap<WorldName, StoreError>,
    unsaved: Vec<UnsavedWorld>,
    closed_stats: Stats,
    complained_at: Option<Instant>,
}

impl State {
    fn all(&self) -> Vec<Arc<World>> {
        self.worlds.values().cloned().collect()
    }
}

/// What is left to do for a world whose room is gone.
pub(super) struct Remains {
    pub(super) store: Arc<dyn RegionStore>,
    pub(super) keeper: Arc<Keeper>,
    pub(super) closers: Vec<Reply<Result<(), StoreError>>>,
    /// Given if it has edits that cannot be saved, or has been fenced.
    pub(super) lost: Option<UnsavedWorld>,
}

impl Registry {
    pub(super) fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::SeqCst)
    }

    /// Any client can ask for a world that does not open, so that is logged once a second at most.
    fn may_complain(&self) -> bool {
        let last = &mut self.state.lock().complained_at;
        let may = last.is_none_or(|at| at.elapsed() >= Duration::from_secs(1));
        *last = may.then(Instant::now).or(*last);
        may
    }

    pub(super) fn get(&self, name: WorldName) -> Option<Arc<World>> {
        self.state.lock().worlds.get(&name).cloned()
    }

    pub(super) fn all(&self) -> Vec<Arc<World>> {
        self.state.lock().all()
    }

    pub(super) fn stats(&self) -> Stats {
        let state = self.state.lock();
        let (mut total, worlds) = (state.closed_stats.clone(), state.all());
        drop(state);
        worlds.iter().for_each(|world| total += world.stats());
        total
    }
}

impl Shared {
    /// Lets a guest into a world, or has it wait until that is open.
    pub(super) fn admit(
        self: &Arc<Self>,
        name: WorldName,
        guest: Guest,
        joined: &OnceLock<Arc<World>>,
    ) -> Result<(), Closed> {
        let mut state = self.registry.state.lock();
        if self.registry.is_stopping() {
            return Err(Closed::ShuttingDown);
        }
        if let Some(error) = state.fenced.get(&name) {
            return Err(Closed::Unavailable(error.clone()));
        }
        if !state.worlds.contains_key(&name) && !self.make_room(&state) {
            return Err(Closed::TooManyWorlds);
        }
        let is_new = !state.worlds.contains_key(&name);
        let world = state.worlds.entry(name).or_insert_with(|| Arc::new(World::new(name)));
        let guest_of = joined.get_or_init(|| Arc::clone(world));
        guest_of.expect(guest);
        // A world that opened before its guest was there could close again as idle.
        if is_new {
            self.open_store(world);
        }
        drop(state);
        guest_of.soon(self, |_, _| {});
        Ok(())
    }

    /// Whether another world may open, if need be by closing the one that has been idle longest.
    fn make_room(self: &Arc<Self>, state: &State) -> bool {
        let limit = self.config.max_worlds;
        if state.worlds.len() < limit {
            return true;
        }
        let idle = state.worlds.values().filter_map(|world| Some((world.idle_since()?, world)));
        match idle.min_by_key(|&(since, _)| since) {
            // Worlds that are closing hold resources too, so their number is limited as well.
            _ if state.worlds.len() >= limit.saturating_mul(2) => false,
            Some((_, world)) => world.close_if_idle(self),
            None => state.worlds.values().filter(|world| !world.is_leaving()).count() < limit,
        }
    }

    fn open_store(self: &Arc<Self>, world: &Arc<World>) {
        let (hub, world) = (Arc::clone(self), Arc::clone(world));
        self.doors.spawn(move || {
            let opened = match hub.registry.is_stopping() {
                true => Err(Closed::ShuttingDown),
                false => guarded(|| Opened::new((hub.open)(world.name)?)).map_err(|error| {
                    if hub.registry.may_complain() {
                        log::error!("world {} cannot be opened: {error}", world.name);
                    }
                    Closed::Unavailable(error)
                }),
            };
            match opened {
                Ok(opened) => world.opened(&hub, opened),
                Err(reason) => hub.forget(&mut hub.registry.state.lock(), &world, &reason),
            }
        });
    }

    /// Closes a world's store, and then forgets the world, or opens it again if somebody waits.
    pub(super) fn close_store(self: &Arc<Self>, world: &Arc<World>, remains: Remains) {
        let Remains { store, keeper, closers, lost } = remains;
        let (hub, world) = (Arc::clone(self), Arc::clone(world));
        self.doors.spawn(move || {
            keeper.save(true);
            let closed = guarded(move || store.close()).inspect_err(|error| {
                log::warn!("world {} did not close cleanly: {error}", world.name)
            });
            let mut errors = lost.iter().map(|lost| lost.error.clone()).chain(closed.err());
            let outcome = errors.clone().next().map_or(Ok(()), Err);
            let fenced = errors.find(|error| error.kind() == StoreErrorKind::Fenced);
            let mut state = hub.registry.state.lock();
            state.unsaved.extend(lost.filter(|lost| lost.edits > 0 || !is_taken(&lost.error)));
            if let Some(error) = fenced {
                state.fenced.insert(world.name, error.clone());
                hub.forget(&mut state, &world, &Closed::Unavailable(error));
            } else if !hub.registry.is_stopping() && world.reopen_if_awaited() {
                hub.open_store(&world);
            } else {
                hub.forget(&mut state, &world, &Closed::ShuttingDown);
            }
            closers.into_iter().for_each(|closer| closer.send(outcome.clone()));
        });
    }

    fn forget(&self, state: &mut State, world: &World, reason: &Closed) {
        state.closed_stats += world.abandon(reason);
        state.worlds.remove(&world.name);
        self.registry.emptied.notify_all();
    }

    pub(super) fn shut_down(self: &Arc<Self>) -> Vec<UnsavedWorld> {
        let mut state = self.registry.state.lock();
        self.registry.stopping.store(true, Ordering::SeqCst);
        let worlds = state.all();
        MutexGuard::unlocked(&mut state, || worlds.iter().for_each(|world| world.shut_down(self)));
        self.registry.emptied.wait_while_for(
            &mut state,
            |state| !state.worlds.is_empty(),
            self.config.shutdown_timeout,
        );
        self.timers.stop();
        let error = StoreError::new(StoreErrorKind::Io, "the store did not answer in time");
        let (unsaved, worlds) = (state.unsaved.clone(), state.all());
        drop(state);
        let stuck = worlds.iter().map(|world| UnsavedWorld {
            world: world.name,
            edits: world.stats().unsaved_edits,
            error: error.clone(),
        });
        unsaved.into_iter().chain(stuck.filter(|stuck| stuck.edits > 0)).collect()
    }
}
