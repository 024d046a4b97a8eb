//! A warm view through the hub, while its store merges in the background.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use chunkwire::codec::ChatFormat;
use chunkwire::hub::{Connection, Hub, HubConfig};
use chunkwire::store::{MmapStore, RegionUpdate};
use chunkwire::{RegionRect, RegionStore, Rgb};
use pollster::block_on;

use crate::served::{VIEW_CHUNKS, canvas, requests};
use crate::table::{Table, Target, percentile, time};
use crate::worlds::World;

/// Times views, a millisecond apart, for as long as `go_on` says.
fn views(connection: &Connection, mut go_on: impl FnMut() -> bool) -> Vec<f64> {
    let all: Vec<_> = (0..33).map(requests).collect();
    let timed = all.iter().cycle().take_while(|_| go_on()).map(|requests| {
        std::thread::sleep(Duration::from_millis(1));
        let elapsed = time(|| {
            requests
                .iter()
                .for_each(|request| block_on(connection.handle_binary(request)).unwrap());
            let mut left = VIEW_CHUNKS;
            while left > 0 {
                for message in block_on(connection.outgoing()).unwrap() {
                    if let [0x0B, low, high, ..] = message.bytes()[..] {
                        left -= usize::from(u16::from_le_bytes([low, high]));
                    }
                }
            }
        });
        elapsed.as_secs_f64() * 1e6
    });
    timed.collect()
}

fn segments(folder: &Path) -> usize {
    folder
        .read_dir()
        .unwrap()
        .filter(|entry| {
            entry.as_ref().unwrap().path().extension().is_some_and(|ending| ending == "segment")
        })
        .count()
}

pub fn run(worlds: &[World], table: &mut Table) {
    let (world, folder) = (&worlds[2], tempfile::tempdir().unwrap());
    let store = Arc::new(MmapStore::open(folder.path(), Rgb::WHITE).unwrap());
    let updates = |area: RegionRect| {
        area.iter().map(|pos| world.region(pos).into()).collect::<Vec<RegionUpdate>>()
    };
    store.save(&updates(canvas())).unwrap();
    let served = Arc::clone(&store);
    let hub = Hub::new(HubConfig::default(), move |_| Ok(served.clone())).unwrap();
    let connection = hub.connect(ChatFormat::Plain).unwrap();
    block_on(connection.handle_binary(b"main\xdd\x63")).unwrap();
    let for_a_while = |time| {
        let end = Instant::now() + time;
        move || Instant::now() < end
    };
    views(&connection, for_a_while(Duration::from_millis(200)));
    let at_rest = views(&connection, for_a_while(Duration::from_secs(3)));

    // Each save makes a segment of about 120 MB. Only the time while they merge is counted.
    let mut merging = Vec::new();
    for row in 1..=8 {
        store.save(&updates(RegionRect::new(0, 8 * row, 128, 8).unwrap())).unwrap();
        let (before, patience) = (segments(folder.path()), for_a_while(Duration::from_secs(3)));
        let times = views(&connection, || segments(folder.path()) >= before && patience());
        if segments(folder.path()) < before {
            merging.extend(times);
        }
    }
    assert!(merging.len() >= 100, "only {} views met a merge", merging.len());
    let p99 = [merging, at_rest].map(|times| percentile(times, 99));
    table.row(
        "99th percentile of a warm view, in a merge / at rest",
        world.name,
        p99,
        "µs",
        Target::Stated,
    );
}
