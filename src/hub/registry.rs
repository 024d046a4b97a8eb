//! Which worlds are open, and their opening and closing.
//!
//! A world stays registered until its store has closed. Whoever joins meanwhile waits, and the
//! store is then opened again, so two stores of one world never exist side by side.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::time::{Duration, Instant};
use std::{io, thread};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::config::HubConfig;
use super::error::{Closed, UnsavedWorld};
use super::guests::Guest;
use super::keeper::Keeper;
use super::live::LiveRoom;
use super::open::{OpenWorld, OpenedStore, is_taken};
use super::services::Services;
use super::state::{Mailboxes, Teardown};
use super::world::{HostedWorld, Owner};
use crate::batcher::{Batcher, Stats};
use crate::canvas::WorldName;
use crate::hook::ViewerId;
use crate::session::{Room, RoomEvent};
use crate::store::{RegionStore, StoreError, StoreErrorKind};
use crate::worker::{Pool, guarded};

type Opener = Box<dyn Fn(WorldName) -> Result<Arc<dyn RegionStore>, StoreError> + Send + Sync>;

/// What a hub, its connections and its worlds share. Locks are taken in the order listing,
/// world, timers, mailbox.
pub(super) struct Registry {
    pub(super) config: HubConfig,
    pub(super) services: Services,
    open: Opener,
    /// Opens and closes stores, which can take long.
    doors: Pool,
    listing: Mutex<WorldList>,
    emptied: Condvar,
    /// Only set with `listing` locked.
    stopping: AtomicBool,
    connections: AtomicUsize,
    last_id: AtomicU32,
}

#[derive(Default)]
struct WorldList {
    worlds: HashMap<WorldName, Arc<HostedWorld>>,
    /// Worlds that another writer has taken over. Opening one again would take it back.
    fenced: HashMap<WorldName, StoreError>,
    unsaved: Vec<UnsavedWorld>,
    closed_stats: Stats,
    complained_at: Option<Instant>,
}

impl WorldList {
    fn all(&self) -> Vec<Arc<HostedWorld>> {
        self.worlds.values().cloned().collect()
    }
}

impl Registry {
    /// Starts the hub's threads.
    pub(super) fn start(config: HubConfig, open: Opener) -> io::Result<Arc<Self>> {
        let services =
            Services::new(config.threads, config.batcher.cache.clone(), config.idle_timeout)?;
        let doors = Pool::new("chunkwire-open", config.threads)?;
        let (listing, emptied, stopping, connections, last_id) = Default::default();
        let hub = Arc::new(Self {
            config,
            services,
            open,
            doors,
            listing,
            emptied,
            stopping,
            connections,
            last_id,
        });
        let own = Arc::clone(&hub);
        let keep_time =
            move || own.services.timers.run(|| own.all().iter().for_each(HostedWorld::nudge));
        thread::Builder::new().name("chunkwire-timer".into()).spawn(keep_time)?;
        Ok(hub)
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.stopping.load(SeqCst)
    }

    pub(super) fn get(&self, name: WorldName) -> Option<Arc<HostedWorld>> {
        self.listing.lock().worlds.get(&name).cloned()
    }

    pub(super) fn all(&self) -> Vec<Arc<HostedWorld>> {
        self.listing.lock().all()
    }

    pub(super) fn stats(&self) -> Stats {
        let listing = self.listing.lock();
        let (mut total, worlds) = (listing.closed_stats.clone(), listing.all());
        drop(listing);
        worlds.iter().for_each(|world| total += world.stats());
        total
    }

    /// Returns the id for a new connection, if there may be one.
    pub(super) fn count_connection(&self) -> Result<ViewerId, Closed> {
        if self.is_stopping() {
            return Err(Closed::ShuttingDown);
        }
        let admit = |count| (count < self.config.max_connections).then_some(count + 1);
        self.connections
            .fetch_update(Relaxed, Relaxed, admit)
            .map_err(|_| Closed::TooManyConnections)?;
        // Ids start at 1 and skip 0 when they wrap, which leaves 0 for the host's own edits.
        Ok(ViewerId(self.last_id.fetch_add(1, Relaxed) % u32::MAX + 1))
    }

    pub(super) fn forget_connection(&self) {
        self.connections.fetch_sub(1, Relaxed);
    }

    /// Lets a guest into a world, or has it wait until that is open.
    pub(super) fn admit(
        self: &Arc<Self>,
        name: WorldName,
        guest: impl FnOnce(&Arc<HostedWorld>) -> Guest,
    ) -> Result<(), Closed> {
        let mut listing = self.listing.lock();
        if self.is_stopping() {
            return Err(Closed::ShuttingDown);
        }
        if let Some(error) = listing.fenced.get(&name) {
            return Err(Closed::Unavailable(error.clone()));
        }
        let is_new = !listing.worlds.contains_key(&name);
        if is_new && !self.make_room(&listing) {
            return Err(Closed::TooManyWorlds);
        }
        let new = || Arc::new(HostedWorld::new(name, Arc::<Self>::clone(self)));
        let world = Arc::clone(listing.worlds.entry(name).or_insert_with(new));
        world.guests.push(guest(&world));
        // A world that opened before its guest was there could close again as idle.
        if is_new {
            self.open_store(&world);
        }
        drop(listing);
        world.soon(|_, _| {});
        Ok(())
    }

    /// Whether another world may open, if need be by closing the one that has been idle longest.
    fn make_room(&self, listing: &WorldList) -> bool {
        let (limit, worlds) = (self.config.max_worlds, || listing.worlds.values());
        if worlds().len() < limit {
            return true;
        }
        // Worlds that are closing hold resources too, so their number is limited as well.
        if worlds().len() >= limit.saturating_mul(2) {
            return false;
        }
        let mut idle: Vec<_> =
            worlds().filter_map(|world| Some((world.idle_since()?, world))).collect();
        idle.sort_unstable_by_key(|&(since, _)| since);
        // The first may be locked by now, for a tick.
        idle.iter().any(|(_, world)| world.close_if_idle())
            || worlds().filter(|world| !world.is_leaving()).count() < limit
    }

    fn open_store(self: &Arc<Self>, world: &Arc<HostedWorld>) {
        let (hub, world) = (Arc::clone(self), Arc::clone(world));
        self.doors.spawn(move || match hub.call_host(world.name) {
            Ok((opened, batcher)) => hub.serve(&world, opened, batcher),
            Err(reason) => hub.forget(&mut hub.listing.lock(), &world, &reason),
        });
    }

    /// Does the part of an opening that runs the host's code, and so may fail or panic.
    fn call_host(&self, name: WorldName) -> Result<(OpenedStore, Batcher), Closed> {
        if self.is_stopping() {
            return Err(Closed::ShuttingDown);
        }
        let opened = guarded(|| {
            let opened = OpenedStore::new((self.open)(name)?)?;
            let batcher =
                Batcher::new(name, opened.store.background(), self.config.batcher_of(name));
            Ok((opened, batcher))
        });
        opened.map_err(|error| {
            if self.may_complain() {
                log::error!("world {name} cannot be opened: {error}");
            }
            Closed::Unavailable(error)
        })
    }

    /// Any client can ask for a world that does not open, so that is logged once a second at most.
    fn may_complain(&self) -> bool {
        let last = &mut self.listing.lock().complained_at;
        let may = last.is_none_or(|at| at.elapsed() >= Duration::from_secs(1));
        *last = may.then(Instant::now).or(*last);
        may
    }

    fn serve(&self, world: &Arc<HostedWorld>, opened: OpenedStore, batcher: Batcher) {
        let keeper = Arc::new(Keeper::new(&opened.store));
        // The handle comes first, so that the world is not closed as idle before they have begun.
        #[cfg(feature = "history")]
        let (unfinished, opened) = {
            let mut opened = opened;
            let tasks = std::mem::take(&mut opened.unfinished);
            (
                (!tasks.is_empty())
                    .then(|| (super::handle::WorldHandle::new(world, &keeper), tasks)),
                opened,
            )
        };
        if self.config.callbacks.reads_metadata
            && let Err(error) = keeper.read()
            && error.kind() != StoreErrorKind::Unsupported
        {
            log::error!("world {}: its metadata cannot be read: {error}", world.name);
        }
        world.opened(OpenWorld::new(
            Room::new(batcher, self.config.session.clone()),
            opened,
            keeper,
        ));
        #[cfg(feature = "history")]
        unfinished.into_iter().for_each(|(handle, tasks)| handle.finish_rollbacks(tasks));
        if self.is_stopping() {
            world.shut_down();
        }
    }

    /// Blocks, and then forgets the world, or opens it again if somebody waits.
    fn tear_down(self: &Arc<Self>, world: &Arc<HostedWorld>, teardown: Teardown) {
        let Teardown { store, keeper, closers, lost } = teardown;
        keeper.save(true);
        let closed = guarded(move || store.close())
            .inspect_err(|error| log::warn!("world {} did not close cleanly: {error}", world.name));
        let mut errors = lost.iter().map(|lost| lost.error.clone()).chain(closed.err());
        let outcome = errors.clone().next().map_or(Ok(()), Err);
        let fenced = errors.find(|error| error.kind() == StoreErrorKind::Fenced);
        let mut listing = self.listing.lock();
        listing.unsaved.extend(lost.filter(|lost| lost.edits > 0 || !is_taken(&lost.error)));
        if let Some(error) = fenced {
            listing.fenced.insert(world.name, error.clone());
            self.forget(&mut listing, world, &Closed::Unavailable(error));
        } else if !self.is_stopping() && world.reopen_if_awaited() {
            self.open_store(world);
        } else {
            self.forget(&mut listing, world, &Closed::ShuttingDown);
        }
        drop(listing);
        closers.into_iter().for_each(|closer| closer.send(outcome.clone()));
    }

    fn forget(&self, listing: &mut WorldList, world: &HostedWorld, reason: &Closed) {
        listing.closed_stats += world.abandon(reason);
        listing.worlds.remove(&world.name);
        self.emptied.notify_all();
    }

    pub(super) fn shut_down(&self) -> Vec<UnsavedWorld> {
        let mut listing = self.listing.lock();
        self.stopping.store(true, SeqCst);
        let worlds = listing.all();
        MutexGuard::unlocked(&mut listing, || worlds.iter().for_each(HostedWorld::shut_down));
        self.emptied.wait_while_for(
            &mut listing,
            |listing| !listing.worlds.is_empty(),
            self.config.shutdown_timeout,
        );
        let (unsaved, worlds) = (listing.unsaved.clone(), listing.all());
        drop(listing);
        self.services.timers.stop();
        let error = StoreError::new(StoreErrorKind::Io, "the store did not answer in time");
        let stuck = worlds.iter().map(|world| UnsavedWorld {
            world: world.name,
            edits: world.stats().unsaved_edits,
            error: error.clone(),
        });
        unsaved.into_iter().chain(stuck.filter(|stuck| stuck.edits > 0)).collect()
    }

    /// Lets go of the worlds that a shutdown has left stuck. Each keeps its owner alive.
    pub(super) fn forget_all(&self) {
        let stuck = std::mem::take(&mut self.listing.lock().worlds);
        drop(stuck);
    }
}

impl Owner for Registry {
    fn services(&self) -> &Services {
        &self.services
    }

    fn worlds(&self) -> Vec<Arc<HostedWorld>> {
        self.all()
    }

    fn run_handlers(
        &self,
        world: &Arc<HostedWorld>,
        open: &mut OpenWorld,
        mailboxes: &Mailboxes,
        event: &RoomEvent,
    ) {
        let mut room = LiveRoom::new(world, open, mailboxes);
        self.config.callbacks.handlers.iter().for_each(|handler| handler(&mut room, event));
    }

    fn close_store(self: Arc<Self>, world: Arc<HostedWorld>, teardown: Teardown) {
        let hub = Arc::clone(&self);
        self.doors.spawn(move || hub.tear_down(&world, teardown));
    }
}
