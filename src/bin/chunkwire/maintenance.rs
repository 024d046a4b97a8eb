//! `chunkwire verify`, `backup`, `compact` and `repair`.

use std::ffi::OsString;

use anyhow::{Result, bail, ensure};
use chunkwire::store::{RepairReport, StoreError, Worlds};
use chunkwire::{ChunkMask, RegionPos, WorldName};

use crate::console::{bar, count, say, warn};
use crate::data::{self, Data};

#[derive(clap::Args)]
pub struct Verify {
    #[command(flatten)]
    data: Data,
}

impl Verify {
    pub fn run(&self) -> Result<()> {
        let worlds = self.data.open()?;
        let survey = data::survey(&worlds)?;
        let checked = self.data.each_world(&worlds, &survey, |name| {
            let report = worlds.verify(name, bar("verifying", name))?;
            require_sound(name, &report.damage)?;
            say(format_args!("{name}: sound, {}", count(report.regions, "region")))
        });
        let names: Vec<_> = survey.incomplete.iter().map(|(name, _)| name.as_str()).collect();
        ensure!(
            names.is_empty(),
            "{worlds}: {} incomplete: {}",
            count(names.len(), "world"),
            names.join(", ")
        );
        checked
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
        let survey = data::survey(&worlds)?;
        // Wherever this stops, `verify` can tell which worlds the copy lacks. A mark fails only
        // where the copy will, which then says why.
        let mark = |name| drop(destination.mark_incomplete(name));
        let missing = survey.incomplete.iter().map(|&(name, _)| name);
        survey.worlds.iter().copied().chain(missing).for_each(mark);
        data::each_world(&worlds, &survey, |name| {
            let copied = worlds.backup(name, &destination, bar("copying", name));
            let report = copied.inspect_err(|_| mark(name))?;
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
        self.data.each_world(&worlds, &data::survey(&worlds)?, |name| {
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
    /// Take damaged regions, metadata and history from this backup
    #[arg(long, value_name = "BACKUP")]
    from: Option<OsString>,
}

impl Repair {
    pub fn run(&self) -> Result<()> {
        let worlds = self.data.open()?;
        let backup = self.from.as_ref().map(Worlds::open).transpose()?;
        let (survey, mut lacking) = (data::survey(&worlds)?, Vec::new());
        if let Some(backup) = &backup {
            let copies = data::survey(backup)?;
            for name in data::names(backup, &copies)? {
                if !survey.worlds.contains(name) {
                    warn(format_args!(
                        "world {name} is in {backup} but not in {worlds}, and is not copied"
                    ));
                }
            }
            lacking
                .extend(copies.incomplete.iter().map(|&(name, _)| name).chain(copies.in_progress));
            lacking.retain(|name| !copies.worlds.contains(name));
        }
        self.data.each_world(&worlds, &survey, |name| {
            ensure!(
                !lacking.contains(&name)
                    || worlds.verify(name, bar("verifying", name))?.damage.is_empty(),
                "it is damaged, and its backup is incomplete; give another backup, or none"
            );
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
    ] {
        regions.iter().try_for_each(|pos| say(format_args!("{name}: region {pos} {outcome}")))?;
    }
    for (&pos, &chunks) in &report.uncertain_chunks {
        say(format_args!("{name}: region {pos} kept, but {}", describe_doubt(pos, chunks)))?;
    }
    if report.metadata_restored {
        say(format_args!("{name}: metadata restored from the backup"))?;
    }
    if report.metadata_lost {
        say(format_args!(
            "{name}: metadata lost: its settings and bans are now the backup's, if any, and are \
             marked as lost, so that a server keeps the world locked"
        ))?;
    }
    if report.history_restored {
        say(format_args!("{name}: history restored from the backup"))?;
    }
    if let Some(time) = report.history_lost_until.map(chunkwire::history::format_time) {
        say(format_args!(
            "{name}: history has lost entries up to {time:.3}, and shows no picture from before that"
        ))?;
    }
    if report.history_added > 0 {
        let edits = count(report.history_added, "edit");
        say(format_args!(
            "{name}: history has {edits} by `repair`, so that it agrees with the pixels"
        ))?;
    }
    let Some(folder) = report.originals.as_ref().map(|folder| folder.display()) else {
        return say(format_args!("{name}: nothing to repair"));
    };
    if let Some(error) = &report.history_error {
        bail!("its history needs another repair: {error}; its old files are in {folder}");
    }
    say(format_args!("{name}: repaired; its old files are in {folder}"))
}

/// Names the chunks that are in doubt, or the others if those are fewer.
fn describe_doubt(pos: RegionPos, chunks: ChunkMask) -> String {
    let list = |chunks: ChunkMask| {
        chunks.iter().map(|index| pos.chunk(index).to_string()).collect::<Vec<_>>().join(", ")
    };
    match chunks {
        ChunkMask::FULL => "may lack changes that were in a lost file or a damaged record".into(),
        _ if chunks.len() > (!chunks).len() => {
            format!("all its chunks may be out of date or blank, except {}", list(!chunks))
        }
        _ => format!(
            "{} may be out of date or blank: {}",
            count(chunks.len(), "chunk"),
            list(chunks)
        ),
    }
}

fn list_damage(name: WorldName, damage: &[StoreError]) -> Result<()> {
    damage.iter().try_for_each(|fault| say(format_args!("{name}: {fault}")))
}

fn require_sound(name: WorldName, damage: &[StoreError]) -> Result<()> {
    list_damage(name, damage)?;
    ensure!(
        damage.is_empty(),
        "damaged in {}; mend a folder with `chunkwire repair`, or restore a copy with `chunkwire backup`",
        count(damage.len(), "place")
    );
    Ok(())
}
