//! Rollbacks in a hub, on a store of one's own that lets a test step in.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use chunkwire::batcher::{BatcherConfig, CacheBudget};
use chunkwire::codec::{ChatFormat, ClientPacket, Message, ServerPacket};
use chunkwire::history::{Archive, History, Part, Recorder, Selection};
use chunkwire::hub::{Hub, HubConfig, WorldHandle};
use chunkwire::store::{Loaded, MmapStore, RegionUpdate, StoreError, StoreErrorKind};
use chunkwire::{Bytes, Codec, Edit, LodTile, PixelRect, Region, RegionPos, RegionStore, Rgb};
use parking_lot::Mutex;

use crate::{BLUE, RED, at, block_on, color, draw, entries};

type Hook = Box<dyn FnMut(&[RegionUpdate]) -> Result<(), StoreError> + Send>;

struct Hooked {
    inner: MmapStore,
    recorder: Recorder,
    /// Runs after each write, and gives its outcome.
    hook: Mutex<Hook>,
}

impl RegionStore for Hooked {
    fn background(&self) -> Rgb {
        Rgb::WHITE
    }
    fn load_regions(&self, positions: &[RegionPos]) -> Vec<Loaded<Region>> {
        self.inner.load_regions(positions)
    }
    fn load_tiles(&self, positions: &[RegionPos]) -> Vec<Loaded<LodTile>> {
        self.inner.load_tiles(positions)
    }
    fn save(&self, updates: &[RegionUpdate]) -> Result<(), StoreError> {
        self.recorder.save(self, updates)
    }
    fn list_regions(&self) -> Result<Vec<RegionPos>, StoreError> {
        self.inner.list_regions()
    }
    fn history(&self) -> Result<History<'_>, StoreError> {
        Ok(self.recorder.history(self))
    }
    fn close(&self) -> Result<(), StoreError> {
        self.recorder.close(self).and(self.inner.close())
    }
}

impl Archive for Hooked {
    fn list_parts(&self) -> Result<Vec<Part>, StoreError> {
        self.inner.list_parts()
    }
    fn read_parts(&self, ranges: &[(Part, Range<u64>)]) -> Vec<Result<Bytes, StoreError>> {
        self.inner.read_parts(ranges)
    }
    fn save_parts(
        &self,
        updates: &[RegionUpdate],
        put: &[(Part, Bytes)],
        delete: &[Part],
    ) -> Result<(), StoreError> {
        self.inner.save_parts(updates, put, delete).and_then(|()| self.hook.lock()(updates))
    }
}

fn recording(folder: &Path) -> Arc<Hooked> {
    let (inner, hook) = (MmapStore::open(folder, Rgb::WHITE).unwrap(), Box::new(|_: &_| Ok(())));
    let store = Arc::new(Hooked { inner, recorder: Recorder::default(), hook: Mutex::new(hook) });
    store.history().unwrap().keep(None).unwrap();
    store
}

fn start(folder: &Path, batcher: BatcherConfig) -> (Hub, WorldHandle, Arc<Hooked>) {
    let store = recording(folder);
    let served = Arc::clone(&store);
    let hub = Hub::new(HubConfig::default().batcher(batcher), move |_| Ok(served.clone())).unwrap();
    let world = block_on(hub.hold("main".parse().unwrap())).unwrap();
    (hub, world, store)
}

fn fill(world: &WorldHandle, author: &str, area: PixelRect, color: Rgb) {
    block_on(world.edit(author, area.iter().map(|pos| Edit::SetPixel(pos, color)))).unwrap();
}

fn row(x: i32, width: u32) -> PixelRect {
    PixelRect::new(x, 0, width, 1).unwrap()
}

fn colors(world: &WorldHandle, area: PixelRect) -> Vec<Rgb> {
    block_on(world.read(area, None)).unwrap().as_chunks().0.iter().map(|&rgb| Rgb(rgb)).collect()
}

fn by(author: &str) -> Selection {
    Selection::default().author(author)
}

#[test]
fn an_edit_during_a_rollback_wins_even_with_the_same_colour() {
    let folder = tempfile::tempdir().unwrap();
    let (_hub, world, store) = start(folder.path(), BatcherConfig::default());
    let (whole, editor) = (at(16, 0).chunk(), world.clone());
    fill(&world, "vandal", row(0, 4), RED);
    block_on(world.edit("vandal", [Edit::Erase(whole, RED)])).unwrap();
    block_on(world.flush()).unwrap();
    // The next write is the rollback's record, by when its plan has been made.
    let mut edits = Some(move || {
        fill(&editor, "ann", row(0, 1), BLUE);
        fill(&editor, "bob", row(1, 1), RED);
        fill(&editor, "vandal", row(2, 1), RED);
        block_on(editor.edit("cy", [Edit::Erase(whole, RED)])).unwrap();
    });
    *store.hook.lock() = Box::new(move |_| {
        edits.take().into_iter().for_each(|edits| edits());
        Ok(())
    });
    let effect = block_on(world.rollback(by("vandal"))).unwrap().effect;
    assert_eq!((effect.edits, effect.pixels), (260, 1));
    assert_eq!(colors(&world, row(0, 4)), [BLUE, RED, RED, Rgb::WHITE]);
    assert_eq!(colors(&world, row(16, 1)), [RED]);

    // They are edits like any other, which a later rollback keeps or voids.
    fill(&world, "dee", row(0, 17), Rgb([1; 3]));
    block_on(world.rollback(by("dee").author("bob"))).unwrap();
    assert_eq!(colors(&world, row(0, 4)), [BLUE, Rgb::WHITE, RED, Rgb::WHITE]);
    assert_eq!(colors(&world, row(16, 1)), [RED]);
}

#[test]
fn a_rollback_that_finds_the_world_taken_closes_it() {
    let folder = tempfile::tempdir().unwrap();
    let (_hub, world, store) = start(folder.path(), BatcherConfig::default());
    fill(&world, "vandal", row(0, 1), RED);
    block_on(world.flush()).unwrap();
    *store.hook.lock() = Box::new(|_| Err(StoreError::new(StoreErrorKind::Fenced, "taken")));
    assert!(block_on(world.rollback(by("vandal"))).is_err());
    assert!(block_on(world.read(row(0, 1), None)).is_err());
}

#[test]
fn a_rollback_that_was_cut_short_is_finished_when_the_world_opens() {
    let folder = tempfile::tempdir().unwrap();
    let (hub, world, store) = start(folder.path(), BatcherConfig::default());
    fill(&world, "vandal", row(-1, 3), RED);
    block_on(world.flush()).unwrap();
    *store.hook.lock() = Box::new(|_| Err(StoreError::new(StoreErrorKind::Io, "no answer")));
    let error = block_on(world.rollback(by("vandal"))).unwrap_err().to_string();
    assert!(error.contains("rollback 1 was cut short") && error.ends_with("no answer"), "{error}");
    *store.hook.lock() = Box::new(|_| Ok(()));
    fill(&world, "ann", row(0, 1), BLUE);
    hub.shutdown().unwrap();

    let (_hub, world, _) = start(folder.path(), BatcherConfig::default());
    let deadline = Instant::now() + Duration::from_secs(60);
    while !block_on(world.history(|past| Ok(past.rollbacks()[0].is_finished))).unwrap() {
        assert!(Instant::now() < deadline);
    }
    assert_eq!(colors(&world, row(-1, 3)), [Rgb::WHITE, BLUE, Rgb::WHITE]);
}

#[test]
fn old_edits_are_kept_until_their_rollback_is_finished() {
    let (folder, span) = (tempfile::tempdir().unwrap(), Duration::from_hours(24));
    let store = recording(folder.path());
    draw(&*store, &[(SystemTime::now() - 2 * span, "vandal", Edit::SetPixel(at(0, 0), RED))]);
    *store.hook.lock() = Box::new(|_| Err(StoreError::new(StoreErrorKind::Io, "no answer")));
    assert!(store.history().unwrap().rollback(&by("vandal"), |_| ()).is_err());
    drop(store);

    let store = MmapStore::open(folder.path(), Rgb::WHITE).unwrap();
    let history = store.history().unwrap();
    history.keep(Some(span)).unwrap();
    assert_eq!(history.finish_rollbacks(|_| ()).unwrap().len(), 1);
    assert_eq!(color(&store, at(0, 0)), Rgb::WHITE);
    store.save(&[]).unwrap();
    assert_eq!(entries(&store, &by("vandal")), []);
}

#[test]
fn a_world_is_still_saved_after_a_clearing_that_seemed_to_fail() {
    let folder = tempfile::tempdir().unwrap();
    let (_hub, world, store) = start(folder.path(), BatcherConfig::default());
    fill(&world, "ann", row(0, 1), RED);
    block_on(world.flush()).unwrap();
    *store.hook.lock() = Box::new(|_| Err(StoreError::new(StoreErrorKind::Io, "no answer")));
    assert!(store.history().unwrap().clear().is_err());
    *store.hook.lock() = Box::new(|_| Ok(()));
    fill(&world, "ann", row(0, 1), BLUE);
    block_on(world.flush()).unwrap();
    assert_eq!((color(&*store, at(0, 0)), store.list_parts().unwrap()), (BLUE, vec![]));
}

#[test]
fn a_rollback_far_past_every_limit_is_whole() {
    let tight = BatcherConfig::default().cache(CacheBudget::new(1)).max_unsaved_bytes(200_000);
    deface_and_roll_back(tight.max_queued_edits(7), Box::new(|_| Ok(())));
}

#[test]
fn a_save_that_seems_to_fail_is_recorded_once() {
    let mut saves = 0;
    let fail_some = move |updates: &[RegionUpdate]| {
        saves += usize::from(!updates.is_empty());
        let seems_to_fail = !updates.is_empty() && saves % 3 == 1;
        if seems_to_fail { Err(StoreError::new(StoreErrorKind::Io, "no answer")) } else { Ok(()) }
    };
    deface_and_roll_back(BatcherConfig::default(), Box::new(fail_some));
}

fn deface_and_roll_back(batcher: BatcherConfig, hook: Hook) {
    let (folder, area) =
        (tempfile::tempdir().unwrap(), PixelRect::new(-3_000, -2, 6_001, 4).unwrap());
    let (_hub, world, store) = start(folder.path(), batcher);
    *store.hook.lock() = hook;
    fill(&world, "ann", row(-5, 10), BLUE);
    let drawn = block_on(world.read(area, None)).unwrap();
    let (_, before) = block_on(world.history(|past| past.summary())).unwrap().span.unwrap();
    std::thread::sleep(Duration::from_millis(2));
    fill(&world, "vandal", area, RED);
    assert_eq!(block_on(world.read_at(area, before)).unwrap(), drawn);
    assert_eq!(block_on(world.rollback(by("vandal"))).unwrap().effect.pixels, area.area());
    assert_eq!(block_on(world.read(area, None)).unwrap(), drawn);
    assert_eq!(
        block_on(world.history(|past| past.summary())).unwrap().entries,
        10 + 2 * area.area()
    );
}

#[test]
fn a_viewer_sees_a_rollback_as_ordinary_updates_and_protection_stays() {
    let folder = tempfile::tempdir().unwrap();
    let (hub, world, _) = start(folder.path(), BatcherConfig::default());
    let (whole, single) = (at(0, 0).chunk(), at(-7, 3));
    let edits = [Edit::Erase(whole, RED), Edit::Protect(whole, true), Edit::SetPixel(single, RED)];
    block_on(world.edit("vandal", edits)).unwrap();
    let (viewer, mut join) = (hub.connect(ChatFormat::Plain).unwrap(), Vec::new());
    Codec::default().encode_client(&ClientPacket::Join(world.world()), &mut join).unwrap();
    block_on(viewer.handle_binary(&join)).unwrap();
    assert_eq!(block_on(world.rollback(by("vandal"))).unwrap().effect.edits, 257);
    let (mut has_chunk, mut has_pixel) = (false, false);
    while !(has_chunk && has_pixel) {
        for message in block_on(viewer.outgoing()).unwrap() {
            match (&message, Codec::default().decode_server(message.bytes())) {
                (Message::Text(_), _) => {}
                (_, Ok(ServerPacket::Chunk(chunk))) => {
                    has_chunk =
                        chunk.is_protected() && *chunk.decode().pixels() == Rgb::WHITE.fill();
                    assert!(has_chunk);
                }
                (_, Ok(ServerPacket::WorldUpdate(update))) => {
                    has_pixel |=
                        update.pixels.iter().any(|it| (it.pos, it.color) == (single, Rgb::WHITE));
                }
                _ => {}
            }
        }
    }
}
