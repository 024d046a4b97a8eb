//! The threads that merge, shared by all worlds. They exist only while there is work.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::world::World;

/// Two, so that one long merge does not keep all others waiting.
const MAX_THREADS: usize = 2;

struct Pool {
    waiting: VecDeque<Weak<World>>,
    threads: usize,
}

static POOL: Mutex<Pool> = Mutex::new(Pool { waiting: VecDeque::new(), threads: 0 });

/// Has a thread run one of the world's merges.
pub(super) fn schedule(world: &Arc<World>) {
    let (mut pool, world) = (POOL.lock(), Arc::downgrade(world));
    if !pool.waiting.iter().any(|waiting| waiting.ptr_eq(&world)) {
        pool.waiting.push_back(world);
    }
    if pool.threads < MAX_THREADS {
        match std::thread::Builder::new().name("chunkwire-merge".into()).spawn(work) {
            Ok(_) => pool.threads += 1,
            Err(error) => log::warn!("could not start a thread to merge segments: {error}"),
        }
    }
}

fn work() {
    while let Some(world) = next() {
        if let Some(world) = world.upgrade() {
            world.merge(u64::MAX);
        }
    }
}

fn next() -> Option<Weak<World>> {
    let mut pool = POOL.lock();
    let world = pool.waiting.pop_front();
    pool.threads -= usize::from(world.is_none());
    world
}
