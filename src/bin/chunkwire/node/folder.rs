//! A Node server's `data` folder, read a world at a time.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use chunkwire::{Region, RegionPos, Rgb, WorldName};

use super::bans::WorldBans;
use super::leveldb::Database;
use super::region;
use super::settings::Settings;

/// The number of regions in a row of the world.
const ROW_LENGTH: u64 = 0x20000;

/// A world as the databases have it, not checked yet.
pub struct NodeWorld {
    name: Vec<u8>,
    record: Option<Vec<u8>>,
}

/// Marks an error after which nothing more can be read, as against one in a single record.
#[derive(Debug, thiserror::Error)]
#[error("cannot read the Node server's regions")]
pub struct Unreadable;

pub struct NodeFolder {
    folder: PathBuf,
    /// The records of the worlds that are still to come.
    records: BTreeMap<Vec<u8>, Vec<u8>>,
    bans: WorldBans,
    /// Its keys are `NAME-ID`, so the regions of a world follow one another.
    regions: Database,
    next: Option<(Vec<u8>, Vec<u8>)>,
}

impl NodeFolder {
    /// Opens the server's folder, or its `data` folder.
    pub fn open(path: &Path) -> Result<Self> {
        path.metadata().with_context(|| path.display().to_string())?;
        let found =
            [path.join("data"), path.into()].into_iter().find(|at| at.join("regions").is_dir());
        let Some(folder) = found else {
            bail!("{}: not a Node server's folder: it has no data/regions", path.display());
        };
        let mut regions = Database::open(&folder.join("regions"))?;
        let mut worlds = Database::open(&folder.join("worlds"))?;
        let mut records: BTreeMap<_, _> =
            std::iter::from_fn(|| worlds.next().transpose()).collect::<Result<_>>()?;
        let bans = WorldBans::read(&folder)?;
        for world in bans.worlds() {
            records.entry(world.clone().into_bytes()).or_insert_with(|| b"{}".into());
        }
        Ok(Self { folder, records, bans, next: regions.next()?, regions })
    }

    pub fn path(&self) -> &Path {
        &self.folder
    }

    /// How much has been read, and how much there is.
    pub fn progress(&self) -> (u64, u64) {
        self.regions.progress()
    }

    /// The world of the next region, or after the last region, a world that has only a record.
    pub fn next_world(&mut self) -> Option<NodeWorld> {
        let Some((key, _)) = &self.next else {
            return self
                .records
                .pop_first()
                .map(|(name, record)| NodeWorld { name, record: Some(record) });
        };
        let name = split_key(key).0.to_vec();
        Some(NodeWorld { record: self.records.remove(&name), name })
    }

    /// The world's name and settings.
    pub fn describe(&self, world: &NodeWorld) -> Result<(WorldName, Settings)> {
        let text = String::from_utf8_lossy(&world.name);
        let name =
            text.parse().with_context(|| format!("{}: world {text:?}", self.folder.display()))?;
        let settings =
            world.record.as_deref().map(Settings::parse).transpose().with_context(|| {
                format!("{}: damaged record of {name}", self.folder.join("worlds").display())
            })?;
        let mut settings = settings.unwrap_or_default();
        self.bans.carry(&text, &mut settings);
        Ok((name, settings))
    }

    pub fn next_region(&mut self, world: &NodeWorld, background: Rgb) -> Result<Option<Region>> {
        let Some((key, record)) = self.next_record(world)? else { return Ok(None) };
        let place = || {
            format!(
                "{}: damaged record {}",
                self.folder.join("regions").display(),
                key.escape_ascii()
            )
        };
        let pos =
            position(split_key(&key).1).context("its key names no region").with_context(place)?;
        let region = region::decode(&record, pos, background);
        region.map(Some).with_context(|| format!("{}, region {pos}", place()))
    }

    /// Passes over the regions of `world` that have not been read.
    pub fn skip(&mut self, world: &NodeWorld) -> Result<()> {
        while self.next_record(world)?.is_some() {}
        Ok(())
    }

    fn next_record(&mut self, world: &NodeWorld) -> Result<Option<(Vec<u8>, Vec<u8>)>> {
        if self.next.as_ref().is_none_or(|(key, _)| split_key(key).0 != world.name) {
            return Ok(None);
        }
        Ok(std::mem::replace(&mut self.next, self.regions.next().context(Unreadable)?))
    }
}

/// A key's world and id.
fn split_key(key: &[u8]) -> (&[u8], &[u8]) {
    let mut parts = key.splitn(2, |&byte| byte == b'-');
    (parts.next().unwrap_or_default(), parts.next().unwrap_or_default())
}

fn position(digits: &[u8]) -> Option<RegionPos> {
    let id: u64 = str::from_utf8(digits).ok()?.parse().ok()?;
    // Another spelling of an id is a key that the server never reads.
    (id.to_string().as_bytes() == digits).then_some(())?;
    let coordinate = |offset: u64| Some(i32::try_from(offset).ok()? + RegionPos::MIN);
    RegionPos::new(coordinate(id % ROW_LENGTH)?, coordinate(id / ROW_LENGTH)?).ok()
}
