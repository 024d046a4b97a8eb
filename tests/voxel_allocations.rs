//! What the Minecraft sender allocates. The counts are the whole process's, so there is one test.

#![cfg(feature = "voxel")]

use std::alloc::System;
use std::sync::Arc;

use chunkwire::ViewerId;
use chunkwire::hook::{SendEvent, SendHook};
use chunkwire::voxel::{BlockChange, Column, ColumnPos, ColumnRect, Sender, SenderConfig};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, Stats, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const ORIGIN: ColumnPos = ColumnPos::new(0, 0);
const COLUMNS: usize = 49;
/// The smallest of a section's arrays.
const ARRAY_BYTES: usize = 2048;

type OnSend = fn(&mut SendEvent<'_, Column>);

struct Hook(OnSend);

impl SendHook<Column> for Hook {
    fn on_send(&self, event: &mut SendEvent<'_, Column>) {
        self.0(event);
    }
}

/// 49 columns of 16 sections.
fn world(config: SenderConfig) -> Sender {
    let mut sender = Sender::new("world", config).unwrap();
    for pos in ColumnRect::around(ORIGIN, 3).iter() {
        let mut column = Column::new(pos);
        (0..256).for_each(|y| column.set_block_id(0, y, 0, 1).unwrap());
        sender.handle_column(column);
    }
    sender
}

fn count(work: impl FnOnce()) -> Stats {
    let region = Region::new(ALLOCATOR);
    work();
    region.change()
}

/// What it takes to get a viewer's columns past the hook, up to where compression starts. The test
/// runner's own thread may allocate meanwhile, so this is the least of three tries.
fn planning(hook: Option<OnSend>) -> (usize, usize) {
    let measure = |_| {
        let mut sender = world(SenderConfig::default());
        hook.into_iter().for_each(|hook| sender.add_hook(Arc::new(Hook(hook))));
        sender.add_viewer(ViewerId(1), ORIGIN, 3);
        let mut jobs = 0;
        let stats = count(|| jobs = std::iter::from_fn(|| sender.poll_job()).count());
        assert_eq!(jobs, COLUMNS);
        (stats.allocations, stats.bytes_allocated)
    };
    (0..3).map(measure).min().unwrap()
}

fn only_what_a_hook_writes_is_copied() {
    let (allocations, bytes) = planning(None);
    println!("no hook: {allocations} allocations, {bytes} bytes");
    assert!(bytes < COLUMNS * ARRAY_BYTES, "{bytes} bytes is enough for an array of each column");
    assert_eq!(planning(Some(|_| ())), (allocations, bytes));
    let reading: OnSend = |event| {
        assert_eq!(event.snapshot().block_id(0, 0, 0), Ok(1));
        event.neighbour(1, 0).unwrap();
    };
    assert_eq!(planning(Some(reading)), (allocations, bytes));
    // One section's handle and its ids.
    let writing = planning(Some(|event| event.snapshot_mut().set_block_id(0, 0, 0, 2).unwrap()));
    assert_eq!(writing.0, allocations + 2 * COLUMNS);
    assert!((4096 * COLUMNS..4300 * COLUMNS).contains(&(writing.1 - bytes)));
}

/// The viewer stalls because its socket does or, with `run_jobs` off, because compression does.
fn a_stalled_viewer_stops_costing_memory(run_jobs: bool) {
    let (mut sender, viewer) = (world(SenderConfig::default().window_bytes(1)), ViewerId(1));
    sender.add_viewer(viewer, ORIGIN, 3);
    let mut busy_ticks = |ticks: std::ops::Range<i32>| {
        for tick in ticks {
            let pos = ColumnPos::new(tick % 7 - 3, tick / 7 % 7 - 3);
            let change = BlockChange::new(pos.x * 16, 9, pos.z * 16, (tick % 200) as u16, 0);
            sender.handle_block_change(change.unwrap());
            sender.send_chunk_update(viewer, &sender.snapshot(pos).unwrap());
            sender.broadcast_chunk_update(&Column::new(ColumnPos::new(tick, 1000)));
            sender.resend(viewer, ColumnPos::new(pos.z, pos.x));
            sender.set_range(viewer, ColumnPos::new(tick % 3, 0), 3);
            while sender.poll_transmit().is_some() {}
            while run_jobs && let Some(job) = sender.poll_job() {
                sender.handle_completion(job.run());
            }
        }
    };
    busy_ticks(0..1000);
    let stats = count(|| busy_ticks(1000..21_000));
    let grown = stats.bytes_allocated.saturating_sub(stats.bytes_deallocated);
    assert!(grown < 100_000, "{grown} bytes more after 20,000 ticks");
}

#[test]
fn the_sender_allocates_only_what_it_must() {
    only_what_a_hook_writes_is_copied();
    a_stalled_viewer_stops_costing_memory(true);
    a_stalled_viewer_stops_costing_memory(false);
}
