//! The DATA argument, and what the commands that use a store have in common.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use chunkwire::store::{Survey, Worlds};
use chunkwire::{RegionPos, RegionRect, RegionStore, WorldName};

use crate::console::{complain, count, warn};

/// The regions in one load or save: at most about 13 MB.
pub const BATCH_REGIONS: usize = 64;

#[derive(clap::Args)]
pub struct Data {
    /// The server's --data: a folder or, in a build with the s3 feature, s3://BUCKET/PREFIX
    #[arg(value_name = "DATA")]
    pub location: OsString,
}

impl Data {
    /// Opens the location, which need not exist yet.
    pub fn open(&self) -> Result<Worlds> {
        Ok(Worlds::open(&self.location)?)
    }

    /// As [`each_world`], except that a server's folder in which nobody has drawn yet is no error.
    pub fn each_world(
        &self,
        worlds: &Worlds,
        survey: &Survey,
        work: impl FnMut(WorldName) -> Result<()>,
    ) -> Result<()> {
        if is_unused(self.location.as_ref()) {
            warn(format_args!("{worlds}: there are no worlds here yet"));
            return Ok(());
        }
        each_world(worlds, survey, work)
    }
}

/// Whether a folder holds nothing but what a system puts there by itself.
fn is_unused(folder: &Path) -> bool {
    const LITTER: [&str; 4] = [".DS_Store", "Thumbs.db", "desktop.ini", "lost+found"];
    let is_litter = |entry: std::fs::DirEntry| LITTER.iter().any(|&name| entry.file_name() == name);
    folder.read_dir().is_ok_and(|mut entries| entries.all(|entry| entry.is_ok_and(is_litter)))
}

/// What a location holds, with a warning for each world in it that is not finished.
pub fn survey(worlds: &Worlds) -> Result<Survey> {
    let survey = worlds.survey()?;
    for name in &survey.in_progress {
        warn(format_args!(
            "{worlds}: world {name} is still being imported or copied, and is left out"
        ));
    }
    for (name, folder) in &survey.incomplete {
        warn(format_args!(
            "{}: a backup or an import has not finished world {name}; if none is running, run it \
             again, or delete this folder to do without",
            folder.display()
        ));
    }
    Ok(survey)
}

/// The names of all worlds. Finding none is an error, since it usually means a mistyped location.
pub fn names<'a>(worlds: &Worlds, survey: &'a Survey) -> Result<&'a [WorldName]> {
    ensure!(!survey.worlds.is_empty(), "{worlds}: there are no worlds here");
    Ok(&survey.worlds)
}

/// Runs `work` on every world, so that one that fails does not hide the rest.
pub fn each_world(
    worlds: &Worlds,
    survey: &Survey,
    mut work: impl FnMut(WorldName) -> Result<()>,
) -> Result<()> {
    let mut failed = Vec::new();
    for &name in names(worlds, survey)? {
        if let Err(error) = work(name) {
            complain(&error.context(format!("world {name}")));
            failed.push(name.to_string());
        }
    }
    ensure!(
        failed.is_empty(),
        "{worlds}: {} failed: {}",
        count(failed.len(), "world"),
        failed.join(", ")
    );
    Ok(())
}

/// Runs `work`, and then closes the store whatever came of it.
pub fn using<T>(
    store: Arc<dyn RegionStore>,
    work: impl FnOnce(&dyn RegionStore) -> Result<T>,
) -> Result<T> {
    match (work(&*store), store.close()) {
        (Ok(value), closed) => Ok(closed.map(|()| value)?),
        (failed, closed) => {
            if let Err(error) = closed {
                complain(&error.into());
            }
            failed
        }
    }
}

pub fn batches(area: RegionRect) -> impl Iterator<Item = Vec<RegionPos>> {
    let mut positions = area.iter();
    std::iter::repeat_with(move || positions.by_ref().take(BATCH_REGIONS).collect::<Vec<_>>())
        .take_while(|batch| !batch.is_empty())
}

/// Spares a server the wait at its first tile. The pixels are saved whatever comes of it.
pub fn store_map(store: &dyn RegionStore) {
    if let Err(error) = store.overview() {
        warn(format_args!("the map will be made when it is first needed: {error}"));
    }
}
