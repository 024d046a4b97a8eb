//! A data folder with one world, and a model of what that world holds.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chunkwire::store::{Metadata, RegionUpdate, Worlds};
use chunkwire::{
    Chunk, ChunkPos, LodTile, Region, RegionPos, RegionStore, Rgb, WorldName, pattern,
};
use tempfile::TempDir;

pub const BACKGROUND: Rgb = Rgb([9, 8, 7]);

pub fn main_world() -> WorldName {
    "main".parse().unwrap()
}

pub fn at(x: i32, y: i32) -> RegionPos {
    RegionPos::new(x, y).unwrap()
}

pub fn settings() -> Metadata {
    let mut metadata = Metadata::default();
    metadata.set("pass", "secret").unwrap();
    metadata.set("bans", vec![0, 255]).unwrap();
    metadata
}

/// The chunks that have been drawn, by region.
#[derive(Clone, Default)]
pub struct Model(pub BTreeMap<RegionPos, BTreeMap<u8, Chunk>>);

impl Model {
    pub fn draw(&mut self, chunks: impl IntoIterator<Item = Chunk>) -> Vec<RegionUpdate> {
        let mut changed = BTreeMap::<_, Vec<u8>>::new();
        for chunk in chunks {
            let pos = chunk.pos();
            changed.entry(pos.region()).or_default().push(pos.index());
            self.0.entry(pos.region()).or_default().insert(pos.index(), chunk);
        }
        let update = |(pos, indices): (_, Vec<_>)| {
            RegionUpdate::new(self.region(pos), indices.into_iter().collect())
        };
        changed.into_iter().map(update).collect()
    }

    pub fn region(&self, pos: RegionPos) -> Region {
        let mut region = Region::new(pos, BACKGROUND);
        self.0[&pos].values().for_each(|chunk| region.set_chunk(chunk));
        region
    }

    pub fn tile(&self, pos: RegionPos) -> LodTile {
        let mut tile = BACKGROUND.fill();
        for (&index, chunk) in &self.0[&pos] {
            tile[3 * usize::from(index)..][..3].copy_from_slice(&mean(chunk));
        }
        tile.into()
    }

    #[track_caller]
    pub fn assert_held_by(&self, store: &dyn RegionStore) {
        assert_eq!(store.background(), BACKGROUND);
        let mut listed = store.list_regions().unwrap();
        listed.sort();
        assert_eq!(listed, self.0.keys().copied().collect::<Vec<_>>());
        for pos in listed {
            assert!(store.region(pos).unwrap() == self.region(pos), "region {pos} differs");
            assert!(store.tile(pos).unwrap() == self.tile(pos), "tile {pos} differs");
        }
    }
}

fn mean(chunk: &Chunk) -> [u8; 3] {
    [0, 1, 2].map(|channel| {
        let values = chunk.pixels().iter().skip(channel).step_by(3);
        (values.map(|&value| u32::from(value)).sum::<u32>() / 256) as u8
    })
}

pub struct Site {
    pub root: TempDir,
    pub worlds: Worlds,
    pub model: Model,
}

impl Site {
    pub fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        Self { worlds: Worlds::open(root.path()).unwrap(), root, model: Model::default() }
    }

    pub fn writer(&self) -> Arc<dyn RegionStore> {
        self.worlds.writer(main_world(), BACKGROUND).unwrap()
    }

    pub fn reader(&self) -> Arc<dyn RegionStore> {
        self.worlds.reader(main_world()).unwrap()
    }

    /// Opens the world, saves the chunks and closes it. The first save goes to a segment, as does
    /// one of 32 chunks of noise or more. Smaller ones stay in the log.
    pub fn draw(&mut self, chunks: impl IntoIterator<Item = Chunk>) {
        let store = self.writer();
        store.save(&self.model.draw(chunks)).unwrap();
        store.close().unwrap();
    }

    pub fn backed_up(&self) -> Self {
        let backup = Self { model: self.model.clone(), ..Self::new() };
        self.worlds.backup(main_world(), &backup.worlds, |_| ()).unwrap();
        backup
    }

    pub fn folder(&self) -> PathBuf {
        self.root.path().join("main")
    }

    /// The world's files with this extension, oldest first.
    pub fn files(&self, extension: &str) -> Vec<PathBuf> {
        let paths = fs::read_dir(self.folder()).unwrap().map(|entry| entry.unwrap().path());
        let mut paths: Vec<_> =
            paths.filter(|path| path.extension().is_some_and(|own| own == extension)).collect();
        paths.sort();
        paths
    }

    /// Flips a bit of a chunk of noise, in whichever file holds it, and gives that file.
    pub fn damage(&self, chunk: &Chunk) -> PathBuf {
        let found = contents(&self.folder()).into_iter().find_map(|(name, bytes)| {
            let offset = bytes.windows(32).position(|bytes| bytes == &chunk.pixels()[..32])?;
            Some((self.folder().join(name), offset))
        });
        let (path, offset) = found.expect("no file holds the chunk");
        change(&path, |bytes| bytes[offset] ^= 1);
        path
    }

    #[track_caller]
    pub fn assert_sound(&self) {
        let report = self.worlds.verify(main_world(), |_| ()).unwrap();
        assert!(report.damage.is_empty(), "{:?}", report.damage);
        assert_eq!(report.regions, self.model.0.len() as u64);
        self.model.assert_held_by(&self.reader());
    }
}

/// The first `count` chunks of a region, as noise.
pub fn noise(pos: RegionPos, count: u8, seed: u64) -> impl Iterator<Item = Chunk> {
    (0..count).map(move |index| pattern::noise(pos.chunk(index), seed))
}

pub fn dot(pos: ChunkPos, shade: u8) -> Chunk {
    let mut chunk = Chunk::filled(pos, BACKGROUND);
    chunk.set_pixel(shade, Rgb([255, shade, 0]));
    chunk
}

/// The files directly in a folder, by name.
pub fn contents(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let name = |path: &Path| path.file_name().unwrap().to_str().unwrap().to_owned();
    paths.filter(|path| path.is_file()).map(|path| (name(&path), fs::read(path).unwrap())).collect()
}

pub fn change(path: &Path, edit: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    edit(&mut bytes);
    fs::write(path, bytes).unwrap();
}
