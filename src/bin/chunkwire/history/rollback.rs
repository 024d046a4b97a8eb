//! `chunkwire rollback`.

use anyhow::Result;
use chunkwire::WorldName;
use chunkwire::history::{self, Effect, History, Selection, format_time};

use super::{Conditions, WorldArgs};
use crate::console::{bar, count, say, warn};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("task").required(true).multiple(true)
    .args(["author", "pixels", "since", "until", "undo", "list"]))]
pub struct Rollback {
    #[command(flatten)]
    world: WorldArgs,
    /// Only count what it would do. This works beside a server
    #[arg(long)]
    preview: bool,
    /// Undo the rollback of this number
    #[arg(long, value_name = "N", conflicts_with_all = ["selection", "preview", "list"])]
    undo: Option<u32>,
    /// List the rollbacks. This works beside a server
    #[arg(long, conflicts_with_all = ["selection", "preview"])]
    list: bool,
    #[command(flatten)]
    conditions: Conditions,
}

impl Rollback {
    pub fn run(&self) -> Result<()> {
        let (name, selection) = (self.world.name, self.conditions.selection()?);
        if self.list {
            return self
                .world
                .read(|timeline| timeline.rollbacks().iter().try_for_each(|it| say(describe(it))));
        }
        if self.preview {
            let Effect { edits, pixels, .. } = self
                .world
                .read(|timeline| Ok(timeline.preview(&selection, bar("counting", name))?))?;
            let (edits, pixels) = (count(edits, "edit"), count(pixels, "pixel"));
            return say(format_args!("preview: would void {edits} and change {pixels}"));
        }
        let done = self.world.write(|store| {
            let (history, bar) = (store.history()?, bar("rolling back", name));
            let done = match self.undo {
                Some(number) => history.undo_rollback(number, bar)?,
                None => history.rollback(&selection, bar)?,
            };
            finish(history, name);
            Ok(done)
        })?;
        say(format_args!("rollback {}: {}", done.number, outcome(&done)))
    }
}

/// Finishes the rollbacks that were cut short. One that cannot be must not keep others from working.
pub(super) fn finish(history: History<'_>, name: WorldName) {
    match history.is_on().and_then(|is_on| {
        is_on.then(|| history.finish_rollbacks(bar("finishing", name))).transpose()
    }) {
        Ok(finished) => finished.iter().flatten().for_each(|it| {
            warn(format_args!("rollback {} had been cut short, and is now finished", it.number));
        }),
        Err(error) => {
            warn(format_args!("a rollback that was cut short cannot be finished: {error}"))
        }
    }
}

fn outcome(rollback: &history::Rollback) -> String {
    let Effect { edits, pixels, .. } = rollback.effect;
    let (edits, pixels) = (count(edits, "edit"), count(pixels, "pixel"));
    match (rollback.is_undone, rollback.is_finished) {
        (false, true) => format!("voided {edits} and changed {pixels}"),
        (true, true) => format!("undone, which changed {pixels}"),
        (false, false) => "unfinished".into(),
        (true, false) => "being undone, unfinished".into(),
    }
}

fn describe(rollback: &history::Rollback) -> String {
    let Selection { authors, area, since, until, .. } = &rollback.selection;
    let time =
        |flag, time: &Option<_>| time.map(|time| format!("--{flag} {:.3}", format_time(time)));
    let authors = authors.iter().map(|name| format!("--author {name:?}"));
    let others =
        [area.map(|area| format!("--pixels {area}")), time("since", since), time("until", until)];
    let flags: Vec<_> = authors.chain(others.into_iter().flatten()).collect();
    let (number, made) = (rollback.number, format_time(rollback.time));
    format!("rollback {number}: {}; made at {made:.3} with {}", outcome(rollback), flags.join(" "))
}
