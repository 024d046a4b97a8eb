//! The real `echo_server` over loopback, timed from outside by the `stopwatch` script that comes
//! with the test data.

use std::path::{Path, PathBuf};
use std::process::Command;

use chunkwire::Rgb;
use chunkwire::store::{RegionUpdate, Worlds};

use crate::served::canvas;
use crate::server::Server;
use crate::table::{Table, Target, percentile};
use crate::worlds::{World, data};

/// The first view's time, the median warm one's, and the floor, in microseconds.
fn start_and_time(stopwatch: &Path, data: &Path) -> [f64; 3] {
    let server = Server::start(data);
    let output = Command::new("python3")
        .arg(stopwatch)
        .args([&server.port.to_string(), "main", "chunks", "64"])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let result: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    // The ratios have more digits than the times.
    let [floor, cold, warm] = ["floor_ms", "first_over_floor", "warm_over_floor"]
        .map(|key| result[key].as_f64().unwrap());
    [cold, warm, 1.0].map(|ratio| ratio * floor * 1e3)
}

/// Of five starts, the one with the median ratio of each kind: cold, then warm.
fn medians(stopwatch: &Path, data: &Path) -> [[f64; 2]; 2] {
    let starts = [(); 5].map(|()| start_and_time(stopwatch, data));
    [0, 1].map(|kind| {
        let ratio = |times: &[f64; 3]| times[kind] / times[2];
        let median = percentile(starts.iter().map(ratio).collect(), 50);
        starts
            .iter()
            .find(|times| ratio(times) == median)
            .map(|times| [times[kind], times[2]])
            .unwrap()
    })
}

fn build_server() -> Option<PathBuf> {
    let stopwatch = data::find("../probe/stopwatch")?;
    let mut build = Command::new(env!("CARGO"));
    build
        .args(["build", "--quiet", "--release", "--example", "echo_server"])
        .current_dir(data::checkout());
    assert!(build.status().unwrap().success());
    Some(stopwatch)
}

pub fn run(worlds: &[World], table: &mut Table) {
    let Some(stopwatch) = build_server() else { return };
    for world in worlds {
        let (data, name) = (tempfile::tempdir().unwrap(), "main".parse().unwrap());
        let folder = Worlds::open(data.path()).unwrap();
        let store = folder.writer(name, Rgb::WHITE).unwrap();
        store
            .save(
                &canvas().iter().map(|pos| world.region(pos).into()).collect::<Vec<RegionUpdate>>(),
            )
            .unwrap();
        store.close().unwrap();
        let [cold, warm] = medians(&stopwatch, data.path());
        table.row("warm view over loopback / floor", world.name, warm, "µs", Target::AtMost(1.25));
        table.row(
            "cold view over loopback, as imported / floor",
            world.name,
            cold,
            "µs",
            Target::AtMost(3.0),
        );
        folder.compact(name, |_| {}).unwrap();
        let [cold, _] = medians(&stopwatch, data.path());
        table.row(
            "cold view over loopback, compacted / floor",
            world.name,
            cold,
            "µs",
            Target::AtMost(6.0),
        );
    }
}
