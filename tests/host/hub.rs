//! The hub in process, on stores that can be held up and made to fail.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use chunkwire::batcher::Protection;
use chunkwire::codec::ChatFormat;
use chunkwire::hook::{SendEvent, SendHook};
use chunkwire::hub::{Closed, Connection, Hub, HubConfig};
use chunkwire::session::{Room, RoomEvent};
use chunkwire::store::{Loaded, MemoryStore, RegionUpdate, StoreError, StoreErrorKind};
use chunkwire::{Chunk, Edit, LodTile, Region, RegionPos, RegionStore, Rgb, ViewerId};
use parking_lot::Mutex;

use crate::support::client::chunks_in;
use crate::{DEADLINE, RED, at, block_on, eventually};

pub struct Disk {
    regions: MemoryStore,
    pub opens: AtomicUsize,
    pub closes_begun: AtomicUsize,
    pub closes_done: AtomicUsize,
    /// Closing waits for this.
    gate: Mutex<()>,
    save_fault: Mutex<Option<StoreErrorKind>>,
    pub failing_saves: AtomicUsize,
    pub is_damaged: AtomicBool,
}

impl RegionStore for Disk {
    fn background(&self) -> Rgb {
        Rgb::WHITE
    }

    fn load_regions(&self, positions: &[RegionPos]) -> Vec<Loaded<Region>> {
        if self.is_damaged.load(SeqCst) {
            return vec![
                Err(StoreError::new(StoreErrorKind::Damaged, "on purpose"));
                positions.len()
            ];
        }
        self.regions.load_regions(positions)
    }

    fn load_tiles(&self, positions: &[RegionPos]) -> Vec<Loaded<LodTile>> {
        self.regions.load_tiles(positions)
    }

    fn save(&self, updates: &[RegionUpdate]) -> Result<(), StoreError> {
        match self.save_fault.lock().take() {
            Some(StoreErrorKind::Io) => panic!("a bug in the store, on purpose"),
            Some(kind) => Err(StoreError::new(kind, "on purpose")),
            None if self.failing_saves.update(SeqCst, SeqCst, |left| left.saturating_sub(1))
                > 0 =>
            {
                Err(StoreError::new(StoreErrorKind::Io, "on purpose"))
            }
            None => self.regions.save(updates),
        }
    }

    fn list_regions(&self) -> Result<Vec<RegionPos>, StoreError> {
        self.regions.list_regions()
    }

    fn close(&self) -> Result<(), StoreError> {
        self.closes_begun.fetch_add(1, SeqCst);
        drop(self.gate.try_lock_for(DEADLINE).expect("the gate was never opened"));
        self.closes_done.fetch_add(1, SeqCst);
        Ok(())
    }
}

/// A hub whose world `main` is on the returned disk, and whose world `broken` cannot be opened.
pub fn start(config: HubConfig) -> (Hub, Arc<Disk>) {
    let (opens, closes_begun, closes_done, gate, save_fault, failing_saves) = Default::default();
    let disk = Arc::new(Disk {
        regions: MemoryStore::new(Rgb::WHITE),
        opens,
        closes_begun,
        closes_done,
        gate,
        save_fault,
        failing_saves,
        is_damaged: AtomicBool::new(false),
    });
    let main = Arc::clone(&disk);
    let hub = Hub::new(config, move |name| match name.as_str() {
        "main" if main.opens.fetch_add(1, SeqCst) == main.closes_done.load(SeqCst) => {
            Ok(main.clone())
        }
        "main" | "broken" => Err(StoreError::new(StoreErrorKind::InUse, "it is open")),
        _ => Ok(Arc::new(MemoryStore::new(Rgb::WHITE))),
    });
    (hub.unwrap(), disk)
}

pub fn join(hub: &Hub, world: &str) -> Result<Connection, Closed> {
    let connection = hub.connect(ChatFormat::Plain)?;
    block_on(connection.handle_binary(&[world.as_bytes(), b"\xdd\x63"].concat()))?;
    Ok(connection)
}

pub fn origin_color(connection: &Connection) -> Result<Rgb, Closed> {
    block_on(connection.handle_binary(&[0; 8]))?;
    loop {
        if let Some(message) =
            block_on(connection.outgoing())?.iter().find(|message| message.bytes()[0] == 0x02)
        {
            return Ok(chunks_in(message.bytes())[0].decode().pixel(0));
        }
    }
}

fn paint(room: &mut Room) {
    let (edit, now) = (Edit::Erase(at(0, 0), RED), std::time::Instant::now());
    room.batcher_mut().handle_edit(ViewerId(0), edit, Protection::Override, now).unwrap();
}

fn paint_origin(hub: &Hub) {
    hub.with_room("main".parse().unwrap(), paint).unwrap();
}

#[test]
fn a_world_that_closes_while_a_viewer_joins_it_opens_again_after_the_close() {
    let (hub, disk) = start(HubConfig::default().idle_timeout(Duration::ZERO));
    let (first, gate) = (join(&hub, "main").unwrap(), disk.gate.lock());
    paint_origin(&hub);
    drop(first);
    eventually("the store is closing", || disk.closes_begun.load(SeqCst) == 1);
    let second = hub.connect(ChatFormat::Plain).unwrap();
    let mut joining = Box::pin(second.handle_binary(b"main\xdd\x63"));
    assert!(futures_util::FutureExt::now_or_never(&mut joining).is_none());
    drop(gate);
    block_on(joining).unwrap();
    assert_eq!(
        (origin_color(&second).unwrap(), disk.opens.load(SeqCst), hub.stats().edits),
        (RED, 2, 1)
    );
}

#[test]
fn viewers_that_come_and_go_never_meet_a_closed_world() {
    let (hub, _) = start(HubConfig::default().idle_timeout(Duration::ZERO));
    let visit = || {
        (0..300).for_each(|_| {
            assert_eq!(origin_color(&join(&hub, "main").unwrap()).unwrap(), Rgb::WHITE)
        })
    };
    std::thread::scope(|scope| (0..2).for_each(|_| _ = scope.spawn(visit)));
    eventually("the world is closed", || hub.worlds().is_empty());
}

#[test]
fn at_the_limit_of_worlds_an_idle_one_makes_room_and_a_busy_one_does_not() {
    let config = HubConfig::default().idle_timeout(Duration::MAX);
    let (hub, _) = start(config.max_worlds(2).max_connections(3));
    let (a, _b) = (join(&hub, "a").unwrap(), join(&hub, "b").unwrap());
    assert!(matches!(join(&hub, "c"), Err(Closed::TooManyWorlds)));
    drop(a);
    // A world that is locked for a tick is not idle.
    let mut c = None;
    eventually("there is room", || c.insert(join(&hub, "c")).is_ok());
    let _other = join(&hub, "b").unwrap();
    eventually("the idle world is closed", || hub.worlds().len() == 2);
    assert!(matches!(join(&hub, "b"), Err(Closed::TooManyConnections)));
}

#[test]
fn closing_a_connection_frees_the_threads_that_wait_on_it() {
    let (hub, _) = start(HubConfig::default());
    let connection = join(&hub, "main").unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| while block_on(connection.outgoing()).is_ok() {});
        scope.spawn(|| assert!(matches!(block_on(connection.closed()), Closed::ByHost)));
        connection.close();
    });
    assert_eq!(hub.stats().viewers, 0);
    assert!(matches!(block_on(connection.handle_binary(&[0; 8])), Err(Closed::ByHost)));
}

#[test]
fn a_world_that_cannot_be_opened_turns_its_viewers_away() {
    let (hub, _) = start(HubConfig::default());
    assert!(matches!(join(&hub, "broken"), Err(Closed::Unavailable(_))));
    assert!(hub.worlds().is_empty() && hub.shutdown().is_ok());
    assert!(matches!(join(&hub, "main"), Err(Closed::ShuttingDown)));
}

#[test]
fn a_fenced_world_closes_its_viewers_and_is_not_taken_back() {
    let (hub, disk) = start(HubConfig::default());
    let viewer = join(&hub, "main").unwrap();
    *disk.save_fault.lock() = Some(StoreErrorKind::Fenced);
    paint_origin(&hub);
    assert!(matches!(block_on(viewer.closed()), Closed::Unavailable(_)));
    for _ in 0..2 {
        assert!(matches!(join(&hub, "main"), Err(Closed::Unavailable(_))));
    }
    let lost = hub.shutdown().unwrap_err().worlds;
    assert_eq!((lost[0].world.as_str(), lost[0].edits, disk.opens.load(SeqCst)), ("main", 1, 1));
}

pub fn stored_origin(disk: &Disk) -> Rgb {
    disk.regions.tile(at(0, 0).region()).unwrap().get(0)
}

#[test]
fn panics_in_a_hook_and_in_the_store_lose_no_edit_and_show_nothing() {
    struct Faulty;
    impl SendHook<Chunk> for Faulty {
        fn covers(&self, _: ViewerId, _: RegionPos) -> bool {
            panic!("a bug in the hook, on purpose");
        }

        fn on_send(&self, _: &mut SendEvent<'_, Chunk>) {
            panic!("another bug in the hook, on purpose");
        }
    }
    let (hub, disk) = start(HubConfig::default());
    let viewer = join(&hub, "main").unwrap();
    *disk.save_fault.lock() = Some(StoreErrorKind::Io);
    // The answer is built while the queued edits are being applied.
    hub.with_room("main".parse().unwrap(), |room| {
        let (batcher, now) = (room.batcher_mut(), std::time::Instant::now());
        batcher.add_hook(Arc::new(Faulty));
        batcher.handle_chunk_request(viewer.id(), at(1, 0)).unwrap();
        for (author, x) in [(viewer.id(), 1), (ViewerId(0), 0)] {
            batcher
                .handle_edit(author, Edit::Erase(at(x, 0), RED), Protection::Override, now)
                .unwrap();
        }
    });
    eventually("the edits are saved", || stored_origin(&disk) == RED);
    assert_eq!(origin_color(&viewer).unwrap(), Rgb::WHITE);
}

#[test]
fn a_room_whose_handler_panicked_before_adding_its_hook_admits_nobody() {
    let openings = AtomicUsize::new(0);
    let (hub, disk) = start(HubConfig::default().on_event(move |_, event| {
        assert!(
            !matches!(event, RoomEvent::Opened { .. }) || openings.fetch_add(1, SeqCst) > 0,
            "on purpose"
        );
    }));
    assert!(matches!(join(&hub, "main"), Err(Closed::ByHost)));
    join(&hub, "main").unwrap();
    assert_eq!(disk.opens.load(SeqCst), 2);
}

#[test]
fn a_shutdown_saves_what_a_handler_draws_as_the_players_leave() {
    let (hub, disk) = start(HubConfig::default().on_event(|room, event| {
        if let RoomEvent::Left { .. } = event {
            paint(room);
        }
    }));
    let _viewer = join(&hub, "main").unwrap();
    hub.shutdown().unwrap();
    assert_eq!(stored_origin(&disk), RED);
}

#[test]
fn a_shutdown_outlasts_a_passing_fault() {
    let (hub, disk) = start(HubConfig::default());
    let _viewer = join(&hub, "main").unwrap();
    disk.failing_saves.store(7, SeqCst);
    paint_origin(&hub);
    drop(hub);
    assert_eq!(stored_origin(&disk), RED);
}

#[test]
fn a_panic_over_a_worlds_settings_turns_its_viewers_away() {
    let (hub, _) = start(HubConfig::default().batcher_for(|name, batcher| {
        assert_ne!(name.as_str(), "odd", "on purpose");
        batcher
    }));
    assert!(matches!(join(&hub, "odd"), Err(Closed::Unavailable(_))));
    assert!(hub.worlds().is_empty());
    join(&hub, "main").unwrap();
}

#[test]
fn what_the_host_drew_before_it_panicked_is_saved() {
    let (hub, disk) = start(HubConfig::default());
    let world = block_on(hub.hold("main".parse().unwrap())).unwrap();
    let act = || {
        world.with_room(|room| {
            paint(room);
            panic!("a bug in the host, on purpose");
        })
    };
    assert!(catch_unwind(AssertUnwindSafe(act)).is_err());
    eventually("the edit is saved", || stored_origin(&disk) == RED);
}

#[test]
fn a_hub_that_has_given_up_on_a_store_lets_go_of_it() {
    let (hub, disk) = start(HubConfig::default().shutdown_timeout(Duration::ZERO));
    let viewer = join(&hub, "main").unwrap();
    disk.failing_saves.store(usize::MAX, SeqCst);
    paint_origin(&hub);
    drop((viewer, hub));
    eventually("the store is dropped", || Arc::strong_count(&disk) == 1);
}
