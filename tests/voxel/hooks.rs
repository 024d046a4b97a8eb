//! What hooks see, and what they can do.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};

use chunkwire::hook::Route;
use chunkwire::voxel::{Column, ColumnPos, ColumnRect, SenderConfig};

use crate::filter::OreFilter;
use crate::host::{ANN, BOB, DIAMOND, Host, ORIGIN, STONE, places, stone};

#[test]
fn the_event_fires_on_every_route() {
    let (mut host, (log, logged)) = (Host::new(SenderConfig::default(), 1), mpsc::channel());
    host.sender.handle_time(77);
    host.hook(move |event| {
        let (pos, snapshot) = (event.pos(), event.snapshot().clone());
        assert_eq!((event.viewer(), event.world()), (ANN, "overworld"));
        assert_eq!((snapshot.pos(), snapshot.world()), (pos, "overworld"));
        assert_eq!(snapshot.capture_time(), 77);
        assert!(event.neighbour(2, 0).is_err());
        log.send(event.route()).unwrap();
    });
    let routes = |host: &mut Host| {
        host.settle();
        logged.try_iter().collect::<Vec<_>>()
    };
    host.join(ANN, 0);
    assert_eq!(routes(&mut host), [Route::Single]);
    host.sender.set_range(ANN, ORIGIN, 1);
    assert_eq!(routes(&mut host), [Route::Batched; 8]);
    host.set([0, 0, 0], 2);
    assert_eq!(routes(&mut host), [Route::Partial]);
    host.sender.resend(ANN, ColumnRect::WORLD);
    assert_eq!(routes(&mut host), [Route::Resent; 9]);
    host.sender.send_chunk_update(ANN, &host.sender.empty_snapshot(ORIGIN));
    assert_eq!(routes(&mut host), [Route::Pushed]);
}

#[test]
fn a_hooks_edit_reaches_neither_the_world_nor_another_viewer() {
    let mut host = Host::small();
    host.hook(|event| {
        if event.viewer() == ANN {
            event.snapshot_mut().set_block_id(0, 0, 0, 41).unwrap();
        }
    });
    host.settle();
    assert_eq!([ANN, BOB].map(|viewer| host.id(viewer, [0, 0, 0])), [Some(41), Some(STONE)]);
    assert_eq!(host.sender.snapshot(ORIGIN).unwrap().block_id(0, 0, 0), Ok(STONE));
    host.set([0, 0, 0], DIAMOND);
    assert!(host.sent().is_empty());
    assert_eq!(host.id(BOB, [0, 0, 0]), Some(DIAMOND));
}

#[test]
fn a_cancelled_column_is_never_mentioned_until_the_cancel_is_undone() {
    let (mut host, pardon) = (Host::small(), Arc::new(AtomicBool::new(false)));
    host.hook(|event| event.set_cancelled(event.viewer() == ANN && event.pos() == ORIGIN));
    let pardoned = pardon.clone();
    host.hook(move |event| event.set_cancelled(event.is_cancelled() && !pardoned.load(Relaxed)));
    assert_eq!(host.sent(), ["bulk of 8"]);
    for count in [1, 5, 100] {
        places(1).take(count).for_each(|at| host.set(at, DIAMOND));
        assert!(host.sent().is_empty());
    }
    assert!(!host.sender.send_chunk_update(ANN, &stone(ORIGIN)));
    pardon.store(true, Relaxed);
    host.sender.resend(ANN, ORIGIN);
    assert_eq!(host.sent(), ["column"]);
    assert_eq!(host.id(ANN, [0, 0, 0]), Some(DIAMOND));
}

#[test]
fn a_column_that_a_hook_empties_or_replaces_still_loads_in_its_place() {
    let edits: [fn(&mut Column); 2] = [
        |column| *column = Column::new(ColumnPos::new(9, 9)),
        |column| (0..16).for_each(|section| column.set_section_sent(section, false).unwrap()),
    ];
    for edit in edits {
        let mut host = Host::new(SenderConfig::default(), 0);
        host.hook(move |event| edit(event.snapshot_mut()));
        host.join(ANN, 0);
        assert_eq!(host.sent(), ["bulk of 1"]);
        host.set([0, 100, 0], DIAMOND);
        assert!(host.sent().is_empty());
        assert_eq!(host.id(ANN, [0, 0, 0]), Some(0));
    }
}

#[test]
fn a_hook_that_clears_continuous_changes_only_the_masked_sections() {
    let mut host = Host::small();
    host.sender.set_range(ANN, ORIGIN, 0);
    host.settle();
    host.hook(|event| {
        event.snapshot_mut().set_continuous(false);
        event.snapshot_mut().set_section_sent(0, false).unwrap();
    });
    host.sender.set_range(ANN, ORIGIN, 1);
    host.set([0, 0, 0], 2);
    host.set([0, 16, 0], 2);
    assert_eq!(host.sent(), ["block"]);
    assert_eq!([0, 16].map(|y| host.id(ANN, [0, y, 0]).unwrap()), [STONE, 2]);
}

#[test]
fn ore_shows_while_it_is_exposed_also_across_a_border() {
    let (mut host, west) = (Host::small(), ColumnPos::new(-1, 0));
    host.sender.add_hook(Arc::new(OreFilter));
    // The column to the west is outside her range, and still counts.
    host.sender.set_range(ANN, ORIGIN, 0);
    let ore = [0, 15, 5];
    let shown = |host: &mut Host| {
        host.settle();
        [ANN, BOB].map(|viewer| host.id(viewer, ore).unwrap())
    };
    host.set(ore, DIAMOND);
    assert_eq!(shown(&mut host), [STONE; 2]);
    for beside in [[0, 16, 5], [-1, 15, 5]] {
        for (id, seen) in [(0, DIAMOND), (3, STONE)] {
            host.set(beside, id);
            assert_eq!(shown(&mut host), [seen; 2]);
        }
    }
    host.sender.handle_column(Column::new(west));
    assert_eq!(shown(&mut host), [DIAMOND; 2]);
    host.sender.handle_unload(west);
    assert_eq!(shown(&mut host), [STONE; 2]);
    host.sender.handle_column(Column::new(west));
    assert_eq!(shown(&mut host), [DIAMOND; 2]);
}
