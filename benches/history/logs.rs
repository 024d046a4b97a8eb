//! The logs, and each as a world, a plain Parquet file and an SQLite database.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use chunkwire::{PixelPos, Rgb};

pub struct Row {
    pub time: u64,
    pub author: Arc<str>,
    pub pos: PixelPos,
    pub color: Rgb,
}

pub fn read(path: &Path) -> Result<Vec<Row>> {
    let mut text = String::new();
    flate2::read::GzDecoder::new(File::open(path)?).read_to_string(&mut text)?;
    let row = |line: &str| {
        let [time, author, x, y, color] = line.split(',').collect::<Vec<_>>()[..] else {
            bail!("{line}")
        };
        let pos = PixelPos::new(x.parse()?, y.parse()?)?;
        Ok(Row { time: time.parse()?, author: author.into(), pos, color: color.parse()? })
    };
    text.lines().skip(1).map(row).collect()
}

/// A folder with `log.csv`, the world in `data`, `plain.parquet` and `indexed.sqlite`.
pub struct Log {
    pub name: String,
    pub folder: PathBuf,
}

impl Log {
    /// With a number of edits, the log is repeated until it has them: by the same authors, one copy
    /// after the other in time, on four canvases in turn.
    pub fn prepare(rows: &[Row], edits: Option<usize>) -> Result<Self> {
        let name = edits.map_or("real".into(), |edits| format!("{}M", edits / 1_000_000));
        let log = Self {
            folder: Path::new(env!("CARGO_TARGET_TMPDIR")).join("history").join(&name),
            name,
        };
        if !log.folder.join("indexed.sqlite").exists() {
            _ = fs::remove_dir_all(&log.folder);
            fs::create_dir_all(&log.folder)?;
            write_csv(&log.folder.join("log.csv"), rows, edits)?;
            log.sql(
                "duckdb",
                "COPY (SELECT epoch_ms(time) AS time, author, x::INT AS x, y::INT AS y,
                    ('0x' || color[2:])::INT AS color FROM 'log.csv')
                 TO 'plain.parquet' (COMPRESSION zstd, COMPRESSION_LEVEL 9);",
            )?;
            log.sql(
                "sqlite3 partial.sqlite",
                "CREATE TABLE edits (time INT, author TEXT, x INT, y INT, color TEXT);\n\
                 .import --csv --skip 1 log.csv edits\n\
                 CREATE INDEX pixels ON edits (x, y, time);",
            )?;
            fs::rename(log.folder.join("partial.sqlite"), log.folder.join("indexed.sqlite"))?;
        }
        if !log.folder.join("data").exists() {
            for arguments in ["replay partial main log.csv", "compact partial"] {
                ensure!(log.chunkwire(arguments).status()?.success(), "{arguments} failed");
            }
            fs::rename(log.folder.join("partial"), log.folder.join("data"))?;
        }
        Ok(log)
    }

    pub fn chunkwire(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_chunkwire"));
        command.args(arguments.split(' ')).current_dir(&self.folder).stdout(Stdio::null());
        command
    }

    /// Runs a script, and gives what it prints.
    pub fn sql(&self, program: &str, script: &str) -> Result<String> {
        let (path, mut words) = (self.folder.join("script.sql"), program.split(' '));
        fs::write(&path, format!(".bail on\n.mode csv\n.headers off\n{script}\n"))?;
        let mut command = Command::new(words.next().unwrap_or_default());
        command
            .args(words)
            .current_dir(&self.folder)
            .stdin(File::open(path)?)
            .stderr(Stdio::inherit());
        let output = command.output().with_context(|| format!("cannot run {program}"))?;
        ensure!(output.status.success(), "{program} failed");
        Ok(String::from_utf8(output.stdout)?)
    }
}

/// Leaves out the rows that change nothing, so that the other programs hold just what history does.
fn write_csv(path: &Path, rows: &[Row], edits: Option<usize>) -> Result<()> {
    let (mut csv, mut canvas) = (BufWriter::new(File::create(path)?), HashMap::new());
    let period = rows[rows.len() - 1].time - rows[0].time + 1000;
    let copies =
        (0..edits.map_or(1, |_| u64::MAX)).flat_map(|copy| rows.iter().map(move |row| (copy, row)));
    let changes = copies.filter_map(|(copy, row)| {
        let (x, y) =
            (row.pos.x() + 1024 * (copy % 2) as i32, row.pos.y() + 1024 * (copy / 2 % 2) as i32);
        let is_change = canvas.insert((x, y), row.color).unwrap_or(Rgb::WHITE) != row.color;
        is_change.then(|| (row.time + copy * period, row, x, y))
    });
    writeln!(csv, "time,author,x,y,color")?;
    for (time, Row { author, color, .. }, x, y) in changes.take(edits.unwrap_or(usize::MAX)) {
        writeln!(csv, "{time},{author},{x},{y},{color}")?;
    }
    Ok(csv.flush()?)
}

/// The value that most rows have.
pub fn busiest<T: Ord + std::hash::Hash>(values: impl Iterator<Item = T>) -> T {
    let mut counts = HashMap::<T, usize>::new();
    values.for_each(|value| *counts.entry(value).or_default() += 1);
    counts.into_iter().map(|(value, count)| (count, value)).max().expect("the log has rows").1
}
