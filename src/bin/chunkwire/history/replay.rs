//! `chunkwire replay`.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, bail};
use chunkwire::batcher::{BatcherConfig, CacheBudget, JobKind, Protection};
use chunkwire::history::format_time;
use chunkwire::{Batcher, Edit, RegionStore, Rgb, ViewerId};

use super::WorldArgs;
use super::log::{self, Row};
use crate::console::{Progress, count, say};
use crate::data;

const CACHE_BYTES: usize = 128 << 20;
const ROWS_A_SAVE: u64 = 1 << 17;
/// Times never go backwards, so one far ahead would be that of every edit until then.
const MAX_AHEAD: Duration = Duration::from_hours(24);

#[derive(clap::Args)]
pub struct Replay {
    #[command(flatten)]
    world: WorldArgs,
    /// The columns are time, author, x, y and color. The rows are in order of time
    #[arg(value_name = "LOG.csv")]
    file: PathBuf,
}

impl Replay {
    pub fn run(&self) -> Result<()> {
        let (name, file_name) = (self.world.name, || self.file.display().to_string());
        let (file, mut first) = (self.open().with_context(file_name)?, None);
        // The whole file is checked before the world is touched.
        let note_first = |row: Row<'_>| Ok(_ = first.get_or_insert((row.line, row.time)));
        self.read(&file, "checking", note_first).with_context(file_name)?;

        let (rows, edits) = data::using(
            self.world.data.open()?.writer(name, Rgb::WHITE)?,
            |store| {
                store.history()?.keep(None)?;
                let latest = super::timeline(store, name)?.summary()?.latest;
                if let Some(((line, time), latest)) =
                    first.zip(latest).filter(|((_, time), latest)| time < latest)
                {
                    let [time, latest] = [time, latest].map(format_time);
                    bail!(
                        "{}: line {line}: {time:.3} is before {latest:.3}, which the history of world {name} has reached",
                        file_name()
                    );
                }
                let config = BatcherConfig::default().cache(CacheBudget::new(CACHE_BYTES));
                let mut batcher = Batcher::new(name, store.background(), config);
                batcher.list_edits_in_saves();
                let mut replayer = Replayer { store, batcher, now: Instant::now(), rows: 0 };
                self.read(&file, "replaying", |row| replayer.play(&row))?;
                replayer.save()?;
                // Even a log without edits creates the world, and turns history on.
                store.save(&[])?;
                Ok((replayer.rows, replayer.batcher.stats().edits))
            },
        )?;
        say(format_args!(
            "{name}: replayed {}, which made {}",
            count(rows, "row"),
            count(edits, "edit")
        ))
    }

    /// It is read twice, so what comes from a pipe is copied first.
    fn open(&self) -> io::Result<File> {
        let mut file = File::open(&self.file)?;
        if file.metadata()?.is_file() {
            return Ok(file);
        }
        let mut copy = tempfile::tempfile()?;
        io::copy(&mut file, &mut copy).map(|_| copy)
    }

    fn read(
        &self,
        mut file: &File,
        label: &str,
        visit: impl FnMut(Row<'_>) -> Result<()>,
    ) -> Result<()> {
        file.rewind()?;
        let progress = Progress::new(label, file.metadata()?.len());
        let mut text: Box<dyn Read> = Box::new(progress.counting(file));
        if self.file.extension().is_some_and(|it| it.eq_ignore_ascii_case("gz")) {
            text = Box::new(flate2::read::MultiGzDecoder::new(text));
        }
        log::read(text, SystemTime::now() + MAX_AHEAD, visit)
    }
}

/// Drives a Batcher whose clock is the log's.
struct Replayer<'a> {
    store: &'a dyn RegionStore,
    batcher: Batcher,
    now: Instant,
    rows: u64,
}

impl Replayer<'_> {
    fn play(&mut self, row: &Row<'_>) -> Result<()> {
        let (author, edit) = (Arc::from(row.author), Edit::SetPixel(row.pos, row.color));
        self.batcher.set_clock(self.now, row.time);
        let give = |replayer: &mut Self| {
            replayer.batcher.handle_edit_by(
                ViewerId::HOST,
                Some(&author),
                edit,
                Protection::Override,
                replayer.now,
            )
        };
        if give(self).is_err() {
            self.save()?;
            give(self)?;
        }
        self.rows += 1;
        // An edit that waits for its region is applied before the clock moves on.
        if self.rows.is_multiple_of(ROWS_A_SAVE) { self.save() } else { self.work() }
    }

    fn save(&mut self) -> Result<()> {
        self.batcher.flush();
        self.work()
    }

    /// Runs the jobs, and stops at the first failure.
    fn work(&mut self) -> Result<()> {
        while let Some(job) = self.batcher.poll_job() {
            let completion = match job.kind() {
                JobKind::LoadRegions(positions) => {
                    let loaded = self.store.load_regions(positions).into_iter();
                    job.regions_loaded(
                        loaded.map(|region| region.map(Ok)).collect::<Result<_, _>>()?,
                    )
                }
                JobKind::Save(updates) => self.store.save(updates).map(|()| job.saved())?,
                _ => job.run(self.store),
            };
            self.batcher.handle_completion(completion, self.now);
            while self.batcher.poll_event().is_some() {}
        }
        Ok(())
    }
}
