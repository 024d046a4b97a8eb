//! How often columns are filtered and compressed.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, AtomicUsize, Ordering::Relaxed};

use chunkwire::ViewerId;
use chunkwire::hook::{SendEvent, SendHook};
use chunkwire::voxel::{Column, ColumnPos, ColumnRect, SenderConfig};

use crate::host::{ANN, BOB, Host, ORIGIN, STONE, places, stone};

/// Shows odd and even viewers a block of their own.
#[derive(Default)]
struct Teams {
    calls: AtomicUsize,
    colour: AtomicU16,
}

impl SendHook<Column> for Teams {
    fn group(&self, viewer: ViewerId, _: ColumnPos) -> Option<u64> {
        Some((viewer.0 % 2).into())
    }

    fn on_send(&self, event: &mut SendEvent<'_, Column>) {
        self.calls.fetch_add(1, Relaxed);
        let id = self.colour.load(Relaxed) + (event.viewer().0 % 2) as u16;
        if id != STONE {
            event.snapshot_mut().set_block_id(0, 0, 0, id).unwrap();
        }
    }
}

fn crowd() -> Host {
    let mut host = Host::new(SenderConfig::default(), 1);
    (0..10).for_each(|id| host.join(ViewerId(id), 1));
    host
}

fn jobs(host: &mut Host) -> usize {
    host.settle();
    std::mem::take(&mut host.jobs)
}

#[test]
fn a_column_is_compressed_once_until_it_is_edited() {
    let mut host = crowd();
    assert_eq!(jobs(&mut host), 9);
    host.set([0, 0, 0], STONE);
    host.edit(ORIGIN, |_| ());
    host.join(ViewerId(10), 1);
    assert_eq!(jobs(&mut host), 0);
    places(1).for_each(|at| host.set(at, 2));
    assert_eq!(jobs(&mut host), 1);
    host.join(ViewerId(11), 1);
    assert_eq!((jobs(&mut host), host.id(ViewerId(11), [0, 0, 0])), (1, Some(2)));
}

#[test]
fn equal_results_are_compressed_once_even_if_no_group_is_declared() {
    let mut host = crowd();
    host.hook(|event| event.snapshot_mut().set_block_id(0, 0, 0, 2).unwrap());
    assert_eq!(jobs(&mut host), 9);
    let column = stone(ORIGIN);
    (0..10).for_each(|id| assert!(host.sender.send_chunk_update(ViewerId(id), &column)));
    assert_eq!(jobs(&mut host), 1);
}

#[test]
fn a_group_shares_one_call_of_the_hook() {
    let (mut host, teams) = (crowd(), Arc::new(Teams { colour: 40.into(), ..Teams::default() }));
    host.sender.add_hook(teams.clone());
    let work = |host: &mut Host| (jobs(host), teams.calls.swap(0, Relaxed));
    assert_eq!(work(&mut host), (18, 18));
    assert_eq!([ANN, BOB].map(|viewer| host.id(viewer, [0, 0, 0])), [Some(41), Some(40)]);
    // It reads no neighbours, so an edit concerns one column.
    host.set([1, 0, 0], 2);
    assert_eq!(work(&mut host), (0, 2));
    assert_eq!(host.sender.broadcast_chunk_update(&stone(ORIGIN)), 10);
    assert_eq!(work(&mut host), (2, 2));
    // One hook without a group means an event for each viewer.
    host.hook(|_| ());
    host.set([1, 0, 0], 3);
    assert_eq!(work(&mut host), (0, 10));
}

#[test]
fn no_result_outlives_a_change_of_rule() {
    let (mut host, teams) = (Host::small(), Arc::new(Teams::default()));
    host.sender.add_hook(teams.clone());
    host.settle();
    // With nobody there, the host has nobody to resend to.
    host.sender.remove_viewer(ANN);
    teams.colour.store(10, Relaxed);
    host.join(ANN, 1);
    host.settle();
    assert_eq!(host.id(ANN, [0, 0, 0]), Some(11));
    teams.colour.store(20, Relaxed);
    host.sender.resend(ANN, ColumnRect::WORLD);
    host.settle();
    assert_eq!([ANN, BOB].map(|viewer| host.id(viewer, [0, 0, 0])), [Some(21), Some(0)]);
}
