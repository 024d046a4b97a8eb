//! Drives a store with seeded saves, metadata, restarts and compactions, beside a model of what it may show.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;

use super::sim::{Media, SimDisk};
use super::{BACKGROUND, TINY, directory, open};
use crate::canvas::{Chunk, LodTile, Region, Rgb};
use crate::geometry::{ChunkMask, RegionPos};
use crate::store::mmap::{MmapStore, verify};
use crate::store::{Metadata, RegionStore, RegionUpdate, StoreError, StoreErrorKind};

pub(super) type Picture = Arc<BTreeMap<RegionPos, (Region, LodTile)>>;

pub(super) fn positions() -> [RegionPos; 4] {
    [(0, 0), (1, 0), (-1, 5), (7, 7)].map(|(x, y)| RegionPos::new(x, y).unwrap())
}

/// Everything that a store shows.
pub(super) fn read(store: &MmapStore) -> Result<Picture, StoreError> {
    let listed = store.list_regions()?;
    let loaded = store.load_regions(&positions()).into_iter().zip(store.load_tiles(&positions()));
    let mut state = BTreeMap::new();
    for (pos, (region, tile)) in positions().into_iter().zip(loaded) {
        let (region, tile) = (region?, tile?);
        assert_eq!([region.is_some(), tile.is_some()], [listed.contains(&pos); 2]);
        state.extend(region.zip(tile).map(|both| (pos, both)));
    }
    Ok(Arc::new(state))
}

/// Metadata that differs with `number`. That of 0 is empty.
pub(super) fn settings(number: u8) -> Metadata {
    let mut metadata = Metadata::default();
    if number > 0 {
        metadata.set("pass", vec![number; 40]).unwrap();
    }
    metadata
}

pub(super) fn damage(disk: &SimDisk) -> Vec<StoreError> {
    match verify::verify(&directory(disk), &mut |_| ()) {
        Err(error) if error.kind() == StoreErrorKind::Invalid => Vec::new(),
        report => report.unwrap().damage,
    }
}

/// The editor's side of a store: what it has drawn, and which of that is not known to be saved.
#[derive(Default)]
pub(super) struct Editor {
    pub(super) state: Picture,
    unsaved: BTreeMap<RegionPos, ChunkMask>,
}

impl Editor {
    /// Gives a chunk some pixels of one shade. Shade 0 erases it.
    pub(super) fn draw(&mut self, pos: RegionPos, index: u8, shade: u8) {
        let mut chunk = Chunk::filled(pos.chunk(index), BACKGROUND);
        (0..shade).for_each(|pixel| chunk.set_pixel(pixel, Rgb([shade, 0, 255])));
        chunk.set_protected(shade % 2 == 1);
        let blank = || (Region::new(pos, BACKGROUND), LodTile::filled(BACKGROUND));
        let (region, tile) = Arc::make_mut(&mut self.state).entry(pos).or_insert_with(blank);
        region.set_chunk(&chunk);
        region.rebuild();
        tile.set(index, chunk.average());
        self.unsaved.entry(pos).or_default().insert(index);
    }

    /// Makes the next save of a region that has been drawn in replace all of it.
    pub(super) fn replace(&mut self, pos: RegionPos) {
        self.unsaved.insert(pos, ChunkMask::FULL);
    }

    pub(super) fn save(&mut self, store: &MmapStore) -> Result<(), StoreError> {
        let update = |(pos, &mask)| RegionUpdate::new(self.state[pos].0.clone(), mask);
        store.save(&self.unsaved.iter().map(update).collect::<Vec<_>>())?;
        self.unsaved.clear();
        Ok(())
    }
}

pub(super) struct Driver {
    pub(super) disk: SimDisk,
    pub(super) rng: Rng,
    store: Option<MmapStore>,
    editor: Editor,
    /// The last save that returned, and each one tried since.
    allowed: Vec<Picture>,
    /// The same for metadata.
    allowed_metadata: Vec<Metadata>,
    /// How many calls have failed.
    pub(super) failures: usize,
    /// Steps that have been checked before keep no moments, and do not read back what they save.
    is_replaying: bool,
}

/// The disk at some moment, and what it may hold if the power fails then.
pub(super) struct Moment {
    pub(super) media: Media,
    allowed: Vec<Picture>,
    allowed_metadata: Vec<Metadata>,
}

impl Moment {
    /// Cuts the power, and checks what the next writer finds.
    pub(super) fn check_power_loss(&self, rng: &mut Rng, context: &dyn Fn() -> String) {
        let disk = self.media.after_power_loss(rng);
        let found = open(&disk, TINY).and_then(|store| {
            let found = read(&store).and_then(|state| Ok((state, store.metadata()?)));
            store.0.abandon();
            found
        });
        let (found, metadata) = found.unwrap_or_else(|error| panic!("{}: {error}", context()));
        assert!(self.allowed_metadata.contains(&metadata), "{}: {metadata:?}", context());
        assert!(self.allowed.contains(&found), "{}: a save is lost or half there", context());
        if rng.usize(..8) == 0 {
            let damage = damage(&disk);
            assert!(damage.is_empty(), "{}: {damage:?}", context());
        }
    }
}

impl Driver {
    pub(super) fn new(seed: u64) -> Self {
        let (disk, editor) = (SimDisk::default(), Editor::default());
        let allowed = vec![editor.state.clone()];
        let (rng, allowed_metadata) = (Rng::with_seed(seed), vec![Metadata::default()]);
        Self {
            disk,
            rng,
            store: None,
            editor,
            allowed,
            allowed_metadata,
            failures: 0,
            is_replaying: false,
        }
    }

    /// A driver that has taken its first `steps` again.
    pub(super) fn after(seed: u64, steps: usize) -> Self {
        let mut driver = Self { is_replaying: true, ..Self::new(seed) };
        (0..steps).for_each(|_| drop(driver.step()));
        Self { is_replaying: false, ..driver }
    }

    /// Takes a random step, and gives the moments during it. The last is after it.
    pub(super) fn step(&mut self) -> Vec<Moment> {
        self.disk.0.lock().history = (!self.is_replaying).then(Vec::new);
        let mut rng = self.rng.fork();
        let action = rng.usize(..19);
        let result = match action {
            0 | 1 => self.store.take().map_or(Ok(()), |store| store.close()),
            2 | 3 => {
                self.kill();
                Ok(())
            }
            4 => self.store().and_then(|store| store.0.compact(&mut |_| ())).map(drop),
            16.. => self.save_metadata(settings(rng.u8(..).saturating_sub(80))),
            _ => self.draw(&mut rng),
        };
        let history = self.disk.0.lock().history.take().unwrap_or_default();
        let during = |media| self.moment_of(media);
        let mut moments: Vec<_> = history.into_iter().map(during).collect();
        if action >= 16 && result.is_ok() {
            self.allowed_metadata.drain(..self.allowed_metadata.len() - 1);
        }
        if let Err(error) = result {
            assert!(error.is_transient() && error.place().is_some(), "{error:?}");
            self.failures += 1;
        } else if self.editor.unsaved.is_empty() && self.is_acknowledged() {
            self.allowed = vec![self.editor.state.clone()];
        }
        moments.push(self.moment());
        moments
    }

    /// Whether the editor's state came from its own save, and not from opening.
    fn is_acknowledged(&self) -> bool {
        self.allowed.last().is_some_and(|last| Arc::ptr_eq(last, &self.editor.state))
    }

    pub(super) fn moment(&self) -> Moment {
        self.moment_of(self.disk.0.lock().media.clone())
    }

    fn moment_of(&self, media: Media) -> Moment {
        Moment {
            media,
            allowed: self.allowed.clone(),
            allowed_metadata: self.allowed_metadata.clone(),
        }
    }

    fn save_metadata(&mut self, metadata: Metadata) -> Result<(), StoreError> {
        self.store()?;
        self.allowed_metadata.push(metadata.clone());
        self.store()?.save_metadata(&metadata)?;
        assert_eq!(self.store()?.metadata()?, metadata);
        Ok(())
    }

    fn kill(&mut self) {
        self.store.take().and_then(|store| store.0.abandon());
    }

    /// Goes on from a power loss at `moment`.
    pub(super) fn restart_from(&mut self, moment: Moment) {
        self.kill();
        (self.disk, self.allowed) = (moment.media.after_power_loss(&mut self.rng), moment.allowed);
        (self.editor, self.allowed_metadata) = (Editor::default(), moment.allowed_metadata);
    }

    fn store(&mut self) -> Result<&MmapStore, StoreError> {
        if self.store.is_none() {
            let store = open(&self.disk, TINY)?;
            self.editor = Editor { state: read(&store)?, ..Editor::default() };
            assert!(self.allowed.contains(&self.editor.state), "a save is lost or half there");
            self.store = Some(store);
        }
        Ok(self.store.as_ref().unwrap())
    }

    pub(super) fn draw(&mut self, rng: &mut Rng) -> Result<(), StoreError> {
        self.store()?;
        for _ in 0..rng.usize(1..4) {
            let pos = rng.choice(positions()).unwrap();
            self.editor.draw(pos, rng.u8(..4) * 85, rng.u8(..).saturating_sub(30));
            if rng.usize(..12) == 0 {
                self.editor.replace(pos);
            }
        }
        self.allowed.push(self.editor.state.clone());
        let store = self.store.as_ref().unwrap();
        let saved = self.editor.save(store);
        if self.is_replaying {
            return saved;
        }
        // Loads go on whether or not saves fail, unless a read itself is made to fail.
        match read(store) {
            Ok(shown) if saved.is_ok() => {
                assert!(shown == self.editor.state, "a save is not shown")
            }
            Ok(shown) => assert!(self.allowed.contains(&shown), "half of a failed save is shown"),
            Err(error) => assert!(error.to_string().contains("simulated"), "{error}"),
        }
        saved
    }

    /// Saves once more and closes, and checks that the disk is then sound, exact and tidy.
    pub(super) fn finish(mut self) {
        self.draw(&mut Rng::with_seed(0)).unwrap();
        self.store.take().unwrap().close().unwrap();
        let disk = self.moment().media.after_power_loss(&mut self.rng);
        let store = open(&disk, TINY).unwrap();
        assert!(read(&store).unwrap() == self.editor.state, "the last save is lost");
        assert!(damage(&disk).is_empty());
        let files = self.disk.files().into_keys();
        let files: Vec<_> = files.filter(|path| path.extension().unwrap() != "set-aside").collect();
        let metadata = store.metadata().unwrap();
        assert!(self.allowed_metadata.contains(&metadata), "{metadata:?}");
        let others = if metadata.is_empty() { 2 } else { 3 };
        assert_eq!(
            files.len(),
            store.0.files.snapshot().unwrap().segments.len() + others,
            "{files:?}"
        );
    }
}
