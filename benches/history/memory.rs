//! The peak of each command's resident memory, which Linux reports.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::logs::{Log, Row, busiest};

pub fn run(small: &Log, large: &Log, rows: &[Row]) -> Result<()> {
    let (author, canvas) = (busiest(rows.iter().map(|row| &row.author)), "--pixels 0,0,2048,2048");
    let soon = std::time::UNIX_EPOCH + Duration::from_millis(rows[rows.len() / 2].time);
    let soon = chunkwire::history::format_time(soon);
    for log in [small, large] {
        ["copy", "backup"]
            .into_iter()
            .for_each(|name| _ = fs::remove_dir_all(log.folder.join(name)));
    }
    for arguments in [
        "replay copy main log.csv",
        "compact copy",
        "verify copy",
        "backup copy backup",
        "history copy main",
        &format!("export copy main out.png {canvas} --at {soon}"),
        &format!("timelapse copy main out.png {canvas} --frames 4"),
        &format!("rollback copy main --author {author}"),
        &format!("rollback copy main {canvas}"),
        "rollback copy main --undo 2",
        &format!("prune copy main --before {soon}"),
    ] {
        let [(less, _), (more, seconds)] = [peak(small, arguments)?, peak(large, arguments)?];
        println!(
            "memory: {less} MB at {}, {more} MB at {} ({seconds:.1} s): {arguments}",
            small.name, large.name
        );
    }
    Ok(())
}

/// In MB, with the seconds that it took.
fn peak(log: &Log, arguments: &str) -> Result<(u64, f64)> {
    let (start, mut child, mut kilobytes) = (Instant::now(), log.chunkwire(arguments).spawn()?, 0);
    loop {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id()))?;
        let line =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"));
        kilobytes = line.map_or(Ok(kilobytes), str::parse)?;
        if let Some(status) = child.try_wait()? {
            ensure!(status.success(), "{arguments} failed");
            return Ok((kilobytes * 1024 / 1_000_000, start.elapsed().as_secs_f64()));
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}
