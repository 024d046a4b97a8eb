//! The hub in process, on stores that can be held up and made to fail.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use chunkwire::batcher::Protection;
use chunkwire::codec::ChatFormat;
use chunkwire::hook::{SendEvent, SendHook};
use chunkwire::hub::{Closed, Connection, Hub, HubConfig};
use chunkwire::session::RoomEvent;
use chunkwire::store::{Loaded, MemoryStore, RegionUpdate, StoreError, StoreErrorKind};
use chunkwire::{Chunk, Edit, LodTile, Region, RegionPos, RegionStore, Rgb, ViewerId};
use parking_lot::Mutex;
use pollster::block_on;

use crate::support::client::chunks_in;
use crate::{RED, at, eventually};

struct Disk {
    regions: MemoryStore,
    opens: AtomicUsize,
    closes_begun: AtomicUsize,
    closes_done: AtomicUsize,
    /// Closing waits for this.
    gate: Mutex<()>,
    save_fault: Mutex<Option<StoreErrorKind>>,
}

impl RegionStore for Disk {
    fn background(&self) -> Rgb {
        Rgb::WHITE
    }

    fn load_regions(&self, positions: &[RegionPos]) -> Vec<Loaded<Region>> {
        self.regions.load_regions(positions)
    }

    fn load_tiles(&self, positions: &[RegionPos]) -> Vec<Loaded<LodTile>> {
        self.regions.load_tiles(positions)
    }

    fn save(&self, updates: &[RegionUpdate]) -> Result<(), StoreError> {
        match self.save_fault.lock().take() {
            Some(StoreErrorKind::Io) => panic!("a bug in the store, on purpose"),
            Some(kind) => Err(StoreError::new(kind, "on purpose")),
            None => self.regions.save(updates),
        }
    }

    fn list_regions(&self) -> Result<Vec<RegionPos>, StoreError> {
        self.regions.list_regions()
    }

    fn close(&self) -> Result<(), StoreError> {
        self.closes_begun.fetch_add(1, SeqCst);
        drop(self.gate.lock());
        self.closes_done.fetch_add(1, SeqCst);
        Ok(())
    }
}

/// A hub whose world `main` is on the returned disk, and whose world `broken` cannot be opened.
fn start(config: HubConfig) -> (Hub, Arc<Disk>) {
    let (opens, closes_begun, closes_done, gate, save_fault) = Default::default();
    let disk = Arc::new(Disk {
        regions: MemoryStore::new(Rgb::WHITE),
        opens,
        closes_begun,
        closes_done,
        gate,
        save_fault,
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

fn join(hub: &Hub, world: &str) -> Result<Connection, Closed> {
    let connection = hub.connect(ChatFormat::Plain)?;
    block_on(connection.handle_binary(&[world.as_bytes(), b"\xdd\x63"].concat()))?;
    // This returns once the world has opened.
    block_on(connection.handle_binary(&[1]))?;
    Ok(connection)
}

fn origin_color(connection: &Connection) -> Result<Rgb, Closed> {
    block_on(connection.handle_binary(&[0; 8]))?;
    loop {
        if let Some(message) =
            block_on(connection.outgoing())?.iter().find(|message| message.bytes()[0] == 0x02)
        {
            return Ok(chunks_in(message.bytes())[0].decode().pixel(0));
        }
    }
}

fn paint_origin(hub: &Hub) {
    let edit = Edit::Erase(at(0, 0), RED);
    let painted = hub.with_room("main".parse().unwrap(), |room| {
        room.batcher_mut().handle_edit(
            ViewerId(0),
            edit,
            Protection::Override,
            std::time::Instant::now(),
        )
    });
    assert_eq!(painted, Some(Ok(())));
}

#[test]
fn a_world_that_closes_while_a_viewer_joins_it_opens_again_after_the_close() {
    let (hub, disk) = start(HubConfig::default().idle_timeout(Duration::ZERO));
    let (first, gate) = (join(&hub, "main").unwrap(), disk.gate.lock());
    paint_origin(&hub);
    drop(first);
    eventually("the store is closing", || disk.closes_begun.load(SeqCst) == 1);
    let second = hub.connect(ChatFormat::Plain).unwrap();
    block_on(second.handle_binary(b"main\xdd\x63")).unwrap();
    drop(gate);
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
    let (hub, _) = start(HubConfig::default().max_worlds(2).max_connections(3));
    let (a, _b) = (join(&hub, "a").unwrap(), join(&hub, "b").unwrap());
    assert!(matches!(join(&hub, "c"), Err(Closed::TooManyWorlds)));
    drop(a);
    let _others = (join(&hub, "c").unwrap(), join(&hub, "b").unwrap());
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

#[test]
fn panics_in_a_hook_and_in_the_store_lose_no_edit() {
    struct Faulty;
    impl SendHook<Chunk> for Faulty {
        fn on_send(&self, _: &mut SendEvent<'_, Chunk>) {
            panic!("a bug in the hook, on purpose");
        }
    }
    let (hub, disk) = start(HubConfig::default().on_event(|room, event| {
        if let RoomEvent::Opened { .. } = event {
            room.batcher_mut().add_hook(Arc::new(Faulty));
        }
    }));
    let viewer = join(&hub, "main").unwrap();
    *disk.save_fault.lock() = Some(StoreErrorKind::Io);
    paint_origin(&hub);
    assert!(matches!(block_on(viewer.closed()), Closed::Dismissed(_)));
    drop(hub);
    assert_eq!(disk.regions.tile(at(0, 0).region()).unwrap().get(0), RED);
}
