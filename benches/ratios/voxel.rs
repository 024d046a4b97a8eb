//! Shared compression beside compressing for each player.

#[path = "../../examples/anti_xray/filter.rs"]
mod filter;
#[path = "../../tests/voxel/fixture.rs"]
mod fixture;
#[path = "../../examples/anti_xray/terrain.rs"]
mod terrain;

use std::collections::HashMap;
use std::hint::black_box;
use std::sync::Arc;

use chunkwire::ViewerId;
use chunkwire::voxel::{Codec, Column, ColumnPos, Sender, SenderConfig};

use crate::table::{Table, Target, race, time};
use crate::worlds::data;

const PLAYERS: u32 = 100;

pub fn run(table: &mut Table) {
    let (world, columns) = match data::find(fixture::COLUMNS) {
        Some(path) => ("49 real columns", fixture::read(&path)),
        None => ("49 generated columns, standing in for real ones", terrain::generate()),
    };
    for (name, filtered) in [
        ("100 players: compressing for each / the sender", false),
        ("100 players: filtering ore and compressing for each / the sender", true),
    ] {
        let (mut apart_bytes, mut shared_bytes) = (0, 0);
        let times = race(
            5,
            [&mut |_| time(|| apart_bytes = apart(&columns, filtered)), &mut |_| {
                time(|| shared_bytes = shared(&columns, filtered))
            }],
        );
        assert!(apart_bytes.abs_diff(shared_bytes) < apart_bytes / 100, "they did different work");
        table.row(name, world, times.map(|micros| micros / 1000.0), "ms", Target::AtLeast(30.0));
    }
}

/// Filters and compresses all the columns anew for each player. Gives the bytes sent.
fn apart(columns: &[Column], filtered: bool) -> usize {
    let world: HashMap<_, _> = columns.iter().map(|column| (column.pos(), column)).collect();
    let send = |_| {
        let (mut own, mut frames) = (columns.to_vec(), Vec::new());
        for column in own.iter_mut().filter(|_| filtered) {
            let ColumnPos { x, z } = column.pos();
            let side = |(dx, dz)| world.get(&ColumnPos::new(x + dx, z + dz)).copied().cloned();
            filter::hide_ores(column, &filter::SIDES.map(side)).unwrap();
        }
        Codec::default().encode_bulk(&own, &mut frames).unwrap();
        black_box(frames).len()
    };
    (0..PLAYERS).map(send).sum()
}

/// Starts a sender with nothing cached, and runs its jobs on this thread. Gives the bytes sent.
fn shared(columns: &[Column], filtered: bool) -> usize {
    let mut sender = Sender::new("world", SenderConfig::default()).unwrap();
    if filtered {
        sender.add_hook(Arc::new(filter::OreFilter));
    }
    columns.iter().for_each(|column| assert!(sender.handle_column(column.clone())));
    (0..PLAYERS).for_each(|id| sender.add_viewer(ViewerId(id), columns[0].pos(), 10));
    let mut bytes = 0;
    loop {
        while let Some(transmit) = sender.poll_transmit() {
            bytes += black_box(&transmit.bytes).len();
            sender.handle_sent(transmit.viewer, transmit.bytes.len());
        }
        let jobs: Vec<_> = std::iter::from_fn(|| sender.poll_job()).collect();
        if jobs.is_empty() {
            return bytes;
        }
        jobs.into_iter().for_each(|job| sender.handle_completion(job.run()));
    }
}
