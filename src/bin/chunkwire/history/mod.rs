//! The commands that work on a world's history, and what they share.

mod info;
mod list;
mod log;
mod prune;
mod replay;
mod rollback;
mod timelapse;

use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use chunkwire::history::{ParseTimeError, Selection, Timeline, format_time, parse_time};
use chunkwire::{PixelRect, RegionStore, Rgb, WorldName};
pub use info::HistoryInfo;
pub use list::List;
pub use prune::Prune;
pub use replay::Replay;
pub use rollback::Rollback;
pub use timelapse::Timelapse;

use crate::data::{self, Data};

pub fn time(text: &str) -> Result<SystemTime, ParseTimeError> {
    parse_time(text, Some(SystemTime::now()))
}

pub fn timeline(store: &dyn RegionStore, world: WorldName) -> Result<Timeline<'_>> {
    store.history()?.timeline().with_context(|| format!("world {world}"))
}

#[derive(clap::Args)]
struct WorldArgs {
    #[command(flatten)]
    data: Data,
    /// The world's name
    #[arg(value_name = "WORLD")]
    name: WorldName,
}

impl WorldArgs {
    /// This works beside a server.
    fn read<T>(&self, work: impl FnOnce(&Timeline<'_>) -> Result<T>) -> Result<T> {
        data::using(self.data.open()?.reader(self.name)?, |store| {
            work(&timeline(store, self.name)?)
        })
    }

    /// Opens a world that must exist as its writer.
    fn write<T>(&self, work: impl FnOnce(&dyn RegionStore) -> Result<T>) -> Result<T> {
        let (worlds, name) = (self.data.open()?, self.name);
        ensure!(worlds.contains(name)?, "{worlds}: there is no world `{name}`");
        data::using(worlds.writer(name, Rgb::WHITE)?, |store| {
            work(store).with_context(|| format!("world {name}"))
        })
    }
}

#[derive(clap::Args)]
#[group(id = "selection")]
#[command(next_help_heading = "Selection")]
struct Conditions {
    /// Edits by this author; may be repeated
    #[arg(long, value_name = "A", allow_hyphen_values = true)]
    author: Vec<String>,
    /// Edits within these pixels: the top left one, the width and the height
    #[arg(long, value_name = "X,Y,W,H", allow_hyphen_values = true)]
    pixels: Option<PixelRect>,
    /// Edits from this time on: RFC 3339, a date, or a span ago such as 2h
    #[arg(long, value_name = "T", value_parser = time)]
    since: Option<SystemTime>,
    /// Edits before this time
    #[arg(long, value_name = "T", value_parser = time)]
    until: Option<SystemTime>,
}

impl Conditions {
    fn selection(&self) -> Result<Selection> {
        check_order(self.since, self.until)?;
        let mut selection = Selection::default();
        // A name is found as it was given, and also as `history` prints it.
        for name in &self.author {
            selection = selection.author(name);
            if log::unguard(name) != name {
                selection = selection.author(log::unguard(name));
            }
        }
        (selection.area, selection.since, selection.until) = (self.pixels, self.since, self.until);
        Ok(selection)
    }
}

fn check_order(since: Option<SystemTime>, until: Option<SystemTime>) -> Result<()> {
    if let Some((since, until)) = since.zip(until).filter(|(since, until)| since > until) {
        let [since, until] = [since, until].map(format_time);
        anyhow::bail!("--since {since:.3} is after --until {until:.3}");
    }
    Ok(())
}
