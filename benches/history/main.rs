//! Measures history beside DuckDB and SQLite, whose programs `duckdb` and `sqlite3` must be on the
//! path. `docs/history.md` has the figures.
//!
//! ```sh
//! cargo bench --features cli --bench history -- LOG.csv.gz [size|queries|recording|live|memory]...
//! ```
//!
//! The log has the columns `time,author,x,y,color`, with times in milliseconds and no quotes. What
//! is made from it stays in `target/tmp/history` for the next run: delete that for another log.

mod live;
mod logs;
mod memory;
mod queries;
mod recording;

use anyhow::{Context, Result, bail};

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1).filter(|argument| argument != "--bench");
    let Some(file) = arguments.next() else {
        println!("history: skipped, since no log was named");
        return Ok(());
    };
    let rows = logs::read(file.as_ref()).context(file)?;
    let mut parts: Vec<_> = arguments.collect();
    if parts.is_empty() {
        parts.extend(["size", "queries", "recording", "live", "memory"].map(String::from));
    }
    let real = logs::Log::prepare(&rows, None)?;
    let large = logs::Log::prepare(&rows, Some(10_000_000))?;
    for part in parts {
        match &*part {
            "size" => [&real, &large].into_iter().try_for_each(queries::size)?,
            "queries" => {
                [&real, &large].into_iter().try_for_each(|log| queries::run(log, &rows))?
            }
            "recording" => recording::run(&rows)?,
            "live" => live::run()?,
            "memory" => memory::run(&logs::Log::prepare(&rows, Some(1_000_000))?, &large, &rows)?,
            _ => bail!("there is no part `{part}`"),
        }
    }
    Ok(())
}
