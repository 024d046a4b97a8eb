//! `chunkwire verify`, `backup`, `compact` and `repair`.

use std::ffi::OsString;

use anyhow::{Result, ensure};
use chunkwire::WorldName;
use chunkwire::store::{self, RepairReport, StoreError, Worlds};

use crate::console::{Progress, count, say, warn};
use crate::data::{self, Data};

#[derive(clap::Args)]
pub struct Verify {
    #[command(flatten)]
    data: Data,
}

impl Verify {
    pub fn run(&self) -> Result<()> {
        let worlds = self.data.open()?;
        self.data.each_world(&worlds, |name| {
            let report = worlds.verify(name, bar("verifying", name))?;
            require_sound(name, &report.damage)?;
            say(format_args!("{name}: sound, {}", count(report.regions, "region")))
        })
    }
}

#[derive(clap::Args)]
pub struct Backup {
    #[command(flatten)]
    data: Data,
    /// Where the copy goes, in either form of DATA. No world in it is overwritten
    dest: OsString,
}

impl Backup {
    pub fn run(&self) -> Result<()> {
        let (worlds, destination) = (self.data.open()?, Worlds::open(&self.dest)?);
        data::each_world(&worlds, |name| {
            let report = worlds.backup(name, &destination, bar("copying", name))?;
            say(format_args!("{name}: copied {}", count(report.regions, "region")))
        })
    }
}

#[derive(clap::Args)]
pub struct Compact {
    #[command(flatten)]
    data: Data,
}

impl Compact {
    pub fn run(&self) -> Result<()> {
        let worlds = self.data.open()?;
        self.data.each_world(&worlds, |name| {
            let report = worlds.compact(name, bar("compacting", name))?;
            say(format_args!(
                "{name}: {} bytes, from {}",
                report.bytes_after, report.bytes_before
            ))?;
            require_sound(name, &report.damage)
        })
    }
}

#[derive(clap::Args)]
pub struct Repair {
    #[command(flatten)]
    data: Data,
    /// Take damaged regions from this backup
    #[arg(long, value_name = "BACKUP")]
    from: Option<OsString>,
}

impl Repair {
    pub fn run(&self) -> Result<()> {
        let worlds = self.data.open()?;
        let backup = self.from.as_ref().map(Worlds::open).transpose()?;
        if let Some(backup) = &backup {
            for name in data::names(backup)? {
                if !worlds.contains(name)? {
                    warn(format_args!(
                        "world {name} is in {backup} but not in {worlds}, and is not copied"
                    ));
                }
            }
        }
        self.data.each_world(&worlds, |name| {
            let report = worlds.repair(name, backup.as_ref(), bar("repairing", name))?;
            describe_repair(name, &report)
        })
    }
}

fn describe_repair(name: WorldName, report: &RepairReport) -> Result<()> {
    list_damage(name, &report.damage)?;
    for (regions, outcome) in [
        (&report.restored, "restored from the backup"),
        (&report.set_aside, "set aside, and now blank"),
        (&report.retiled, "given a new tile"),
        (&report.uncertain, "kept, but may lack changes that were in a lost file"),
    ] {
        regions.iter().try_for_each(|pos| say(format_args!("{name}: region {pos} {outcome}")))?;
    }
    match &report.originals {
        Some(folder) => {
            say(format_args!("{name}: repaired; its old files are in {}", folder.display()))
        }
        None => say(format_args!("{name}: nothing to repair")),
    }
}

fn list_damage(name: WorldName, damage: &[StoreError]) -> Result<()> {
    damage.iter().try_for_each(|fault| say(format_args!("{name}: {fault}")))
}

fn require_sound(name: WorldName, damage: &[StoreError]) -> Result<()> {
    list_damage(name, damage)?;
    ensure!(
        damage.is_empty(),
        "damaged in {}; see `chunkwire repair`",
        count(damage.len(), "place")
    );
    Ok(())
}

/// A progress bar that ends with the call that is given it.
fn bar(verb: &str, name: WorldName) -> impl FnMut(store::Progress) + use<> {
    let bar = Progress::new(format_args!("{verb} {name}"), 1);
    move |progress| bar.set(progress.done, progress.total)
}
