//! Finds a wrong folder or wrong keys at the start, and not when the first viewer comes.

use std::ffi::OsStr;
use std::io::{Write, stderr};
use std::path::Path;
use std::sync::Arc;

use chunkwire::store::{RegionUpdate, StoreError, Worlds};
use chunkwire::{Region, RegionRect, RegionStore, Rgb, WorldName, pattern};

use crate::args::Retention;

/// Opens `--data`, and says what is there.
pub fn open(data: Option<&OsStr>) -> anyhow::Result<Worlds> {
    let location = Path::new(data.unwrap_or("chunkwire-data".as_ref()));
    let worlds = Worlds::open(location)?;
    let has_main = worlds.contains("main".parse()?)?;
    let (survey, is_folder) = (worlds.survey()?, is_folder(&worlds));
    let place = match is_folder {
        true => std::path::absolute(location)?.display().to_string(),
        false => worlds.to_string(),
    };
    _ = match survey.worlds.len() {
        0 => writeln!(stderr(), "data in {place}: found no worlds"),
        1 => writeln!(stderr(), "data in {place}: found 1 world"),
        count => writeln!(stderr(), "data in {place}: found {count} worlds"),
    };
    for &name in survey.worlds.iter().filter(|_| is_folder) {
        _ = worlds
            .contains(name)
            .inspect_err(|error| log::warn!("world {name} cannot be reached: {error}"));
    }
    for (name, folder) in &survey.incomplete {
        log::warn!("a backup or import of world {name} did not finish: see {}", folder.display());
    }
    match worlds.check_writable() {
        // With such keys or such a service, no world would open.
        Err(error) if !error.is_transient() => return Err(error.into()),
        Err(error) => log::warn!("cannot write to the data, so edits will not be saved: {error}"),
        Ok(()) if !has_main && data.is_none() => draw_picture(&worlds)?,
        Ok(()) => {}
    }
    Ok(worlds)
}

pub fn is_folder(worlds: &Worlds) -> bool {
    !worlds.to_string().starts_with("s3://")
}

/// Opens a world to serve. One that has history goes on recording even without `--history`.
#[cfg_attr(not(feature = "history"), expect(unused_variables))]
pub fn writer(
    worlds: &Worlds,
    name: WorldName,
    history: Option<Retention>,
) -> Result<Arc<dyn RegionStore>, StoreError> {
    let store = worlds.writer(name, Rgb::WHITE)?;
    #[cfg(feature = "history")]
    if let Some(Retention(span)) = history {
        store.history()?.keep(span)?;
    }
    Ok(store)
}

/// Gives a first visitor something to see.
fn draw_picture(worlds: &Worlds) -> anyhow::Result<()> {
    let draw = |pos| {
        let mut region = Region::new(pos, Rgb::WHITE);
        (0..=u8::MAX).for_each(|index| region.set_chunk(&pattern::art(pos.chunk(index), 0)));
        RegionUpdate::from(region)
    };
    let store = worlds.writer("main".parse()?, Rgb::WHITE)?;
    store.save(&RegionRect::new(-4, -4, 8, 8)?.iter().map(draw).collect::<Vec<_>>())?;
    Ok(store.close()?)
}
