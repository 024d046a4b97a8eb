//! `chunkwire history`.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result};
use chunkwire::history::{Entry, Selection, Timeline, format_time};

use super::{Conditions, WorldArgs, log};
use crate::console::Progress;

#[derive(clap::Args)]
pub struct List {
    #[command(flatten)]
    world: WorldArgs,
    #[command(flatten)]
    conditions: Conditions,
}

impl List {
    pub fn run(&self) -> Result<()> {
        let selection = self.conditions.selection()?;
        self.world.read(|timeline| match print(timeline, &selection) {
            // A reader that has left, as `head` does, wants no more.
            Err(error) if error.downcast_ref().is_some_and(is_broken_pipe) => Ok(()),
            result => result,
        })
    }
}

fn is_broken_pipe(error: &csv::Error) -> bool {
    matches!(error.kind(), csv::ErrorKind::Io(error) if error.kind() == io::ErrorKind::BrokenPipe)
}

fn print(timeline: &Timeline<'_>, selection: &Selection) -> Result<()> {
    const CANNOT_WRITE: &str = "cannot write to standard output";
    let mut csv = csv::Writer::from_writer(io::stdout().lock());
    csv.write_record(["time", "author", "x", "y", "color", "before"]).context(CANNOT_WRITE)?;
    // Rows on the terminal show their own progress, and would break the bar.
    let span =
        timeline.summary().ok().and_then(|it| it.span).filter(|_| !io::stdout().is_terminal());
    let progress = span.map(|span| (Progress::new("listing", 1), span));
    for (count, entry) in timeline.entries(selection).enumerate() {
        let Entry { time, author, pos, color, before, .. } = entry?;
        if let Some((progress, span)) = progress.as_ref().filter(|_| count % 4096 == 0) {
            let since_first = |time: std::time::SystemTime| {
                time.duration_since(span.0).unwrap_or_default().as_secs()
            };
            progress.set(since_first(time), since_first(span.1));
        }
        let (time, [x, y]) =
            (format!("{:.3}", format_time(time)), [pos.x(), pos.y()].map(|it| it.to_string()));
        let [color, before] = [color, before].map(|it| it.to_string());
        csv.write_record([&time, &*log::guard(&author), &x, &y, &color, &before])
            .context(CANNOT_WRITE)?;
    }
    csv.flush().map_err(csv::Error::from).context(CANNOT_WRITE)
}
