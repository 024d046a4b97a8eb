//! `chunkwire import-node`.

mod bans;
mod folder;
mod leveldb;
mod region;
mod settings;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use chunkwire::moderation::{ServerBans, WorldSettings};
use chunkwire::store::{StoreError, Worlds};
use chunkwire::{Region, RegionStore, Rgb, WorldName};

use crate::console::{Progress, complain, count, say};
use crate::data::{self, BATCH_REGIONS, Data};
use bans::AddressBans;
use folder::{NodeFolder, NodeWorld, Unreadable};
use settings::Settings;

#[derive(clap::Args)]
pub struct ImportNode {
    /// The stopped Node server's folder, or its data folder. It is only read
    node_data: PathBuf,
    #[command(flatten)]
    data: Data,
    /// Add the bans from the whole server to this file, for the server's --bans
    #[arg(long, value_name = "FILE")]
    bans: Option<PathBuf>,
}

impl ImportNode {
    pub fn run(&self) -> Result<()> {
        let (mut node, worlds) = (NodeFolder::open(&self.node_data)?, self.data.open()?);
        ensure!(
            !lies_inside(self.data.location.as_ref(), node.path()),
            "{worlds} is inside the Node server's data, {}: choose another folder",
            node.path().display()
        );
        let bans = AddressBans::read(node.path())?;
        let (mut total, mut failed) = (0, 0);
        while let Some(world) = node.next_world() {
            total += 1;
            match convert(&mut node, &world, &worlds) {
                Ok(()) => {}
                // Such a fault is not this world's alone.
                Err(error) if error.is::<Unreadable>() => return Err(error),
                Err(error) if error.downcast_ref().is_some_and(StoreError::is_transient) => {
                    return Err(error);
                }
                Err(error) => {
                    complain(&error);
                    failed += 1;
                    node.skip(&world)?;
                }
            }
        }
        ensure!(total > 0, "{}: there are no worlds here", node.path().display());
        // This comes last, since the file may be meant to lie in a DATA that has just been made.
        bans.carry(self.bans.as_ref().map(ServerBans::open).transpose()?.as_ref())?;
        say("Not carried over, for any world: the whitelist and the server's settings.")?;
        ensure!(failed == 0, "{failed} of {} could not be imported", count(total, "world"));
        Ok(())
    }
}

fn convert(node: &mut NodeFolder, world: &NodeWorld, worlds: &Worlds) -> Result<()> {
    let (name, mut settings) = node.describe(world)?;
    let background = settings.background;
    let progress = Progress::new(format_args!("converting, at {name}"), 1);
    let regions = std::iter::from_fn(move || {
        let (done, total) = node.progress();
        progress.set(done, total);
        node.next_region(world, background).transpose()
    });
    if worlds.contains(name)? {
        // An earlier run may have come this far.
        let same =
            data::using(worlds.reader(name)?, |store| holds_exactly(store, background, regions))?;
        ensure!(
            same,
            "{worlds}: world {name} already exists, with other contents, and is left as it is"
        );
        say(format_args!("{name}: already exists, with the same contents"))?;
        if !settings.carried.is_empty()
            && !data::using(worlds.writer(name, background)?, |store| {
                add_settings(store, &settings)
            })?
        {
            say(format_args!("{name}: has settings already, which are left as they are"))?;
            settings.carried.clear();
        }
    } else {
        let new = worlds.create(name, background)?;
        let saved = save_all(&*new.store(), regions)?;
        add_settings(&*new.store(), &settings)?;
        data::store_map(&*new.store());
        new.publish()?;
        say(format_args!("{name}: imported {}, on {background}", count(saved, "region")))?;
    }
    list_settings(name, &settings)
}

/// Returns whether there were any to add, and the world had none.
fn add_settings(store: &dyn RegionStore, settings: &Settings) -> Result<bool> {
    let Some(value) = settings.moderation.to_bytes() else { return Ok(false) };
    let mut metadata = store.metadata()?;
    if metadata.get(WorldSettings::NAME).is_some() {
        return Ok(false);
    }
    metadata.set(WorldSettings::NAME, value)?;
    store.save_metadata(&metadata)?;
    Ok(true)
}

fn save_all(
    store: &dyn RegionStore,
    regions: impl Iterator<Item = Result<Region>>,
) -> Result<usize> {
    let (mut updates, mut saved) = (Vec::new(), 0);
    for region in regions {
        updates.push(region?.into());
        saved += 1;
        if updates.len() == BATCH_REGIONS {
            store.save(&std::mem::take(&mut updates))?;
        }
    }
    store.save(&updates)?;
    Ok(saved)
}

fn holds_exactly(
    store: &dyn RegionStore,
    background: Rgb,
    regions: impl Iterator<Item = Result<Region>>,
) -> Result<bool> {
    let mut matched = 0;
    for region in regions {
        let region = region?;
        if store.load_regions(&[region.pos()]).pop().transpose()?.flatten() != Some(region) {
            return Ok(false);
        }
        matched += 1;
    }
    Ok(store.background() == background && store.list_regions()?.len() == matched)
}

fn list_settings(name: WorldName, settings: &Settings) -> Result<()> {
    for (what, list) in [("carried", &settings.carried), ("not carried", &settings.dropped)] {
        if !list.is_empty() {
            say(format_args!("{name}: {what} over: {}", list.join(", ")))?;
        }
    }
    Ok(())
}

/// Whether `path`, which need not exist, is `folder` or lies below it.
fn lies_inside(path: &Path, folder: &Path) -> bool {
    let existing = path.ancestors().find_map(|part| Path::new(".").join(part).canonicalize().ok());
    existing.zip(folder.canonicalize().ok()).is_some_and(|(path, folder)| path.starts_with(folder))
}
