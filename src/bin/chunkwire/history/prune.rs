//! `chunkwire prune`.

use std::time::SystemTime;

use anyhow::Result;
use chunkwire::history::format_time;

use super::WorldArgs;
use crate::console::{Progress, count, say};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("reach").required(true))]
pub struct Prune {
    #[command(flatten)]
    world: WorldArgs,
    /// Drop the edits before this time: RFC 3339, a date, or a span ago such as 30d
    #[arg(long, value_name = "T", value_parser = super::time, group = "reach")]
    before: Option<SystemTime>,
    /// Drop all of the history, and turn it off
    #[arg(long, group = "reach")]
    all: bool,
}

impl Prune {
    pub fn run(&self) -> Result<()> {
        let outcome = self.world.write(|store| {
            let history = store.history()?;
            if self.before.is_some() {
                // What they void could not be found afterwards.
                super::rollback::finish(history, self.world.name);
            }
            let _spinner = Progress::spinner("pruning");
            match self.before {
                Some(time) => {
                    let dropped = count(history.prune(time)?, "edit");
                    Ok(format!("dropped {dropped} from before {:.3}", format_time(time)))
                }
                None if history.is_on()? => {
                    Ok(history.clear().map(|()| "history is dropped, and off".into())?)
                }
                None => Ok("history was off already".into()),
            }
        })?;
        say(format_args!("{}: {outcome}", self.world.name))
    }
}
