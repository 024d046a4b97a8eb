//! The room that a history takes, and the time of its queries.

use std::time::Instant;

use anyhow::{Result, ensure};
use chunkwire::history::Selection;
use chunkwire::store::MmapStore;
use chunkwire::{PixelPos, RegionStore};

use crate::logs::{Log, Row, busiest};

const QUERIES: usize = 12;
/// SQLite answers so soon that its clock needs many more.
const SQLITE_ROUNDS: usize = 100;

pub fn size(log: &Log) -> Result<()> {
    let mut ours = 0;
    for file in log.folder.join("data/main").read_dir()? {
        let path = file?.path();
        if path.extension().is_some_and(|it| it == "parquet" || it == "history") {
            ours += path.metadata()?.len();
        }
    }
    let store = MmapStore::open_read_only(log.folder.join("data/main"))?;
    let edits = store.history()?.timeline()?.summary()?.entries;
    let [plain, sqlite] =
        ["plain.parquet", "indexed.sqlite"].map(|name| log.folder.join(name).metadata());
    let [ours, plain, sqlite] =
        [ours, plain?.len(), sqlite?.len()].map(|bytes| bytes as f64 / edits as f64);
    println!(
        "{}: {edits} edits at {ours:.2} bytes, {:.2} x plain Parquet ({plain:.2}); SQLite {sqlite:.0}",
        log.name,
        ours / plain
    );
    Ok(())
}

pub fn run(log: &Log, rows: &[Row]) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(0);
    let sample: Vec<_> = (0..QUERIES).map(|_| &rows[random.usize(..rows.len())]).collect();
    let some: Vec<_> = sample.iter().map(|row| row.pos).collect();
    pixels(log, "the pixel of a random row", &some)?;
    pixels(log, "the busiest pixel", &[busiest(rows.iter().map(|row| row.pos)); QUERIES])?;
    let some: Vec<_> = sample.iter().map(|row| &*row.author).collect();
    previews(log, "the author of a random row", &some)?;
    previews(log, "the busiest author", &[busiest(rows.iter().map(|row| &*row.author)); QUERIES])
}

fn pixels(log: &Log, label: &str, pixels: &[PixelPos]) -> Result<()> {
    let (ours, found) = time_ours(log, pixels, |store, &pos| {
        let (timeline, selection) = (store.history()?.timeline()?, Selection::default().area(pos));
        Ok(timeline.entries(&selection).collect::<Result<Vec<_>, _>>()?.len())
    })?;
    let queries = |table| -> String {
        let query = |pos: &PixelPos| {
            format!(
                "SELECT * FROM {table} WHERE x = {} AND y = {} ORDER BY time;\n",
                pos.x(),
                pos.y()
            )
        };
        pixels.iter().map(query).collect()
    };
    let duckdb = time_sql(log, "duckdb", &queries("'plain.parquet'"), 1, found)?;
    let sqlite = time_sql(log, "sqlite3 indexed.sqlite", &queries("edits"), SQLITE_ROUNDS, found)?;
    println!(
        "{}: {label}, {} edits: {ours:.2} ms, {:.1} x faster than DuckDB ({duckdb:.1} ms); SQLite {sqlite:.2} ms",
        log.name,
        found / QUERIES,
        duckdb / ours
    );
    Ok(())
}

fn previews(log: &Log, label: &str, authors: &[&str]) -> Result<()> {
    let (ours, found) = time_ours(log, authors, |store, author| {
        let selection = Selection::default().author(author);
        Ok(store.history()?.timeline()?.preview(&selection, |_| ())?.edits as usize)
    })?;
    let query = |author| format!("SELECT * FROM 'plain.parquet' WHERE author = '{author}';\n");
    let duckdb = time_sql(log, "duckdb", &authors.iter().map(query).collect::<String>(), 1, found)?;
    println!(
        "{}: a preview for {label}, {} edits: {ours:.1} ms, {:.2} x DuckDB's scan ({duckdb:.1} ms)",
        log.name,
        found / QUERIES,
        ours / duckdb
    );
    Ok(())
}

/// The milliseconds of one query on an open store, in a second round, and the edits that all found.
fn time_ours<T>(
    log: &Log,
    subjects: &[T],
    query: impl Fn(&MmapStore, &T) -> Result<usize>,
) -> Result<(f64, usize)> {
    let store = MmapStore::open_read_only(log.folder.join("data/main"))?;
    let round = || subjects.iter().map(|subject| query(&store, subject)).sum::<Result<usize>>();
    let (found, start) = (round()?, Instant::now());
    round()?;
    Ok((start.elapsed().as_secs_f64() * 1e3 / QUERIES as f64, found))
}

/// The same for another program, by its own clock.
fn time_sql(
    log: &Log,
    program: &str,
    queries: &str,
    rounds: usize,
    expected: usize,
) -> Result<f64> {
    let (setup, clock) = match program {
        "duckdb" => ("SET parquet_metadata_cache = true;\n", "epoch_us(now()) / 1e3"),
        _ => ("", "(julianday('now') - 2440587.5) * 864e5"),
    };
    let (clock, timed) = (format!("SELECT 'clock', {clock};\n"), queries.repeat(rounds));
    let output = log.sql(program, &format!("{setup}{queries}{clock}{timed}{clock}"))?;
    let readings = output.lines().filter_map(|line| line.strip_prefix("clock,"));
    let readings = readings.map(str::parse).collect::<Result<Vec<f64>, _>>()?;
    let (found, expected) = (output.lines().count() - readings.len(), (1 + rounds) * expected);
    ensure!(found == expected, "{program} found {found} edits, not {expected}");
    Ok((readings[1] - readings[0]) / (rounds * QUERIES) as f64)
}
