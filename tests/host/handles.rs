//! A host that holds a world, on the stores of `hub`.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use chunkwire::batcher::{BatcherConfig, CacheBudget, Event};
use chunkwire::hook::{SendEvent, SendHook};
use chunkwire::hub::{Closed, Hub, HubConfig, WorldError, WorldHandle};
use chunkwire::session::RoomEvent;
use chunkwire::store::{MemoryStore, StoreErrorKind};
use chunkwire::{Chunk, Edit, PixelPos, PixelRect, RegionStore, Rgb, ViewerId};
use parking_lot::Mutex;

use crate::hub::{join, origin_color, start, stored_origin};
use crate::{RED, at, block_on, eventually};

fn hold(hub: &Hub) -> WorldHandle {
    block_on(hub.hold("main".parse().unwrap())).unwrap()
}

fn paint(world: &WorldHandle) -> Result<(), WorldError> {
    block_on(world.edit("host", [Edit::Erase(at(0, 0), RED)]))
}

fn color_of(pos: PixelPos) -> Rgb {
    Rgb([pos.x() as u8, pos.y() as u8, (pos.x() >> 8) as u8])
}

#[test]
fn a_handle_keeps_an_empty_world_open_and_shares_it_with_whoever_joins() {
    let (hub, disk) = start(HubConfig::default().idle_timeout(Duration::ZERO));
    let world = hold(&hub);
    paint(&world).unwrap();
    block_on(world.flush()).unwrap();
    assert_eq!(stored_origin(&disk), RED);
    assert_eq!(origin_color(&join(&hub, "main").unwrap()).unwrap(), RED);
    assert_eq!((disk.opens.load(SeqCst), disk.closes_begun.load(SeqCst)), (1, 0));
    drop(world);
    eventually("the world is closed", || hub.worlds().is_empty());
}

#[test]
fn a_stamp_far_past_every_limit_is_whole_and_reads_back_cached_or_not() {
    let tight = BatcherConfig::default().cache(CacheBudget::new(1)).max_unsaved_bytes(20_000);
    let (hub, _) = start(HubConfig::default().batcher(tight.max_queued_edits(7)));
    let (world, stamp) = (hold(&hub), PixelRect::new(-9_000, -2, 18_001, 3).unwrap());
    block_on(world.edit("host", stamp.iter().map(|pos| Edit::SetPixel(pos, color_of(pos)))))
        .unwrap();
    let area = PixelRect::new(-9_003, -19, 18_011, 37).unwrap();
    let model = |pos| if stamp.contains(pos) { color_of(pos).0 } else { [255; 3] };
    assert!(block_on(world.read(area, None)).unwrap().into_iter().eq(area.iter().flat_map(model)));
    assert!(matches!(block_on(world.read(PixelRect::WORLD, None)), Err(WorldError::TooLarge)));
}

#[test]
fn a_read_is_raw_or_as_the_hooks_show_it_to_somebody() {
    struct OnlySeven;
    impl SendHook<Chunk> for OnlySeven {
        fn on_send(&self, event: &mut SendEvent<'_, Chunk>) {
            event.set_cancelled(event.viewer() != ViewerId(7));
        }
    }
    let (hub, _) = start(HubConfig::default());
    let (world, pixel) = (hold(&hub), PixelRect::new(0, 0, 1, 1).unwrap());
    world.with_room(|room| room.batcher_mut().add_hook(Arc::new(OnlySeven))).unwrap();
    paint(&world).unwrap();
    let seen = [None, Some(ViewerId(7)), Some(ViewerId::HOST)];
    assert_eq!(seen.map(|by| block_on(world.read(pixel, by)).unwrap()), [RED.0, RED.0, [255; 3]]);
}

#[test]
fn a_region_that_cannot_be_loaded_fails_reads_and_edits() {
    let (hub, disk) = start(HubConfig::default());
    disk.is_damaged.store(true, SeqCst);
    let world = hold(&hub);
    for error in [paint(&world).err(), block_on(world.region(at(0, 0).region(), None)).err()] {
        assert!(
            matches!(error, Some(WorldError::Store(error)) if error.kind() == StoreErrorKind::Damaged)
        );
    }
}

#[test]
fn a_close_saves_dismisses_the_players_and_ends_the_other_handles() {
    let (hub, disk) = start(HubConfig::default());
    let (world, other, player) = (hold(&hub), hold(&hub), join(&hub, "main").unwrap());
    paint(&world).unwrap();
    block_on(world.close()).unwrap();
    assert_eq!((stored_origin(&disk), disk.closes_done.load(SeqCst)), (RED, 1));
    assert!(matches!(block_on(player.closed()), Closed::ByHost));
    let _reopened = join(&hub, "main").unwrap();
    assert!(matches!(paint(&other), Err(WorldError::Closed)));
}

#[test]
fn a_close_that_cannot_save_fails_and_loses_nothing() {
    let (hub, disk) = start(HubConfig::default());
    let world = hold(&hub);
    disk.failing_saves.store(usize::MAX, SeqCst);
    paint(&world).unwrap();
    assert!(matches!(block_on(world.clone().close()), Err(WorldError::Store(_))));
    disk.failing_saves.store(0, SeqCst);
    block_on(world.flush()).unwrap();
    assert_eq!((stored_origin(&disk), disk.closes_begun.load(SeqCst)), (RED, 0));
}

#[test]
fn a_handlers_task_edits_the_world_before_the_players_next_message_is_read() {
    let authors = Arc::new(Mutex::new(Vec::new()));
    let heard = Arc::clone(&authors);
    let config = HubConfig::default().batcher_for(|_, batcher| batcher.report_edits(true));
    let (hub, _) = start(config.on_world(move |room, event| match event {
        &RoomEvent::Command { viewer, .. } => {
            let world = room.handle();
            room.spawn_for(viewer, async move {
                world.edit("stamp", [Edit::Erase(at(0, 0), RED)]).await.unwrap();
            });
        }
        RoomEvent::Batcher(Event::Applied(edit)) => heard.lock().push(edit.clone()),
        _ => {}
    }));
    let (player, before) = (join(&hub, "main").unwrap(), std::time::SystemTime::now());
    block_on(player.handle_text("/stamp\n")).unwrap();
    let [edit] = &authors.lock()[..] else { panic!("the edit was not applied once") };
    assert!(edit.author.as_deref() == Some("stamp") && edit.time >= before);
}

#[test]
fn metadata_is_saved_in_order_before_a_shutdown_and_is_there_when_the_world_opens() {
    let store = Arc::new(MemoryStore::new(Rgb::WHITE));
    let seen = Arc::new(Mutex::new(Vec::new()));
    for _ in 0..2 {
        let (store, seen) = (Arc::clone(&store), Arc::clone(&seen));
        let config = HubConfig::default().on_world(move |room, event| {
            if let RoomEvent::Opened { .. } = event {
                let count = room.metadata().unwrap().get("count").map(<[u8]>::to_vec);
                seen.lock().push((room.is_new(), count));
                for count in 0..100 {
                    drop(room.handle().set_metadata("count", Some(vec![count].into())));
                }
            }
        });
        let hub = Hub::new(config, move |_| Ok(store.clone())).unwrap();
        let _world = hold(&hub);
        hub.shutdown().unwrap();
    }
    assert_eq!(*seen.lock(), [(true, None), (false, Some(vec![99]))]);
    assert_eq!(store.metadata().unwrap().iter().count(), 1);
}

#[test]
fn a_store_without_metadata_says_so_and_is_still_served() {
    let (hub, _) = start(HubConfig::default().on_world(|_, _| {}));
    let world = hold(&hub);
    for error in [block_on(world.metadata()).err(), block_on(world.set_metadata("a", None)).err()] {
        assert!(
            matches!(error, Some(WorldError::Store(error)) if error.kind() == StoreErrorKind::Unsupported)
        );
    }
    paint(&world).unwrap();
}
