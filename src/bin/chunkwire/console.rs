//! What the command prints. Unlike `println!`, none of it panics when nobody is reading.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

use anyhow::{Context, Result};
use chunkwire::{WorldName, store};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Prints a line of results. A reader that has left, as `head` does, stops no work.
pub fn say(line: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{line}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

pub fn warn(line: impl Display) {
    let _ = writeln!(io::stderr(), "warning: {line}");
}

/// Prints an error with its causes, on one line.
pub fn complain(error: &anyhow::Error) {
    let mut line = String::from("error");
    for cause in error.chain().map(ToString::to_string) {
        // A store's error says its cause itself.
        if !line.ends_with(&format!(": {cause}")) {
            line = format!("{line}: {cause}");
        }
    }
    let _ = writeln!(io::stderr(), "{line}");
}

/// `1 region`, `2 regions`.
pub fn count(number: impl TryInto<u8> + Display + Copy, noun: &str) -> String {
    format!("{number} {noun}{}", if matches!(number.try_into(), Ok(1)) { "" } else { "s" })
}

/// A bar on standard error, if that is a terminal. It is cleared when dropped.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn new(label: impl Display, total: u64) -> Self {
        Self::styled(ProgressBar::new(total), label, "{msg} {wide_bar} {percent:>3}% {eta:>3} left")
    }

    /// For work that is a single step. It moves by itself, and shows the time so far.
    pub fn spinner(label: impl Display) -> Self {
        let spinner = Self::styled(ProgressBar::new_spinner(), label, "{msg} {spinner} {elapsed}");
        spinner.0.enable_steady_tick(Duration::from_millis(100));
        spinner
    }

    fn styled(bar: ProgressBar, label: impl Display, template: &str) -> Self {
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let bar = bar.with_style(style).with_message(label.to_string());
        Self(bar.with_finish(ProgressFinish::AndClear))
    }

    pub fn advance(&self, steps: u64) {
        self.0.inc(steps);
    }

    /// Advances by the bytes that are read.
    pub fn counting<R: io::Read>(&self, reader: R) -> impl io::Read + use<R> {
        self.0.wrap_read(reader)
    }

    pub fn set(&self, done: u64, total: u64) {
        self.0.set_length(total);
        self.0.set_position(done);
    }
}

/// A progress bar that ends with the call that is given it.
pub fn bar(verb: &str, name: WorldName) -> impl FnMut(store::Progress) + use<> {
    let bar = Progress::new(format_args!("{verb} {name}"), 1);
    move |progress| bar.set(progress.done, progress.total)
}
