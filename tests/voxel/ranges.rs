//! Loading and unloading, and players who are slow.

use chunkwire::voxel::{BlockChange, Column, ColumnPos, ColumnRect, SenderConfig};

use crate::host::{ANN, BOB, Host, ORIGIN, describe, noise, stone};

#[test]
fn the_square_is_sent_nearest_first_in_bulks() {
    let mut host = Host::new(SenderConfig::default().max_bulk_columns(20), 4);
    host.join(ANN, 3);
    let frames = host.settle();
    let described: Vec<_> = frames.iter().map(describe).collect();
    assert_eq!(described, ["bulk of 20", "bulk of 20", "bulk of 9"]);
    let sent = frames.iter().flat_map(|frame| &frame.entries).map(|entry| entry.pos);
    assert!(sent.clone().all(|pos| pos.x.abs() <= 3 && pos.z.abs() <= 3));
    assert!(sent.is_sorted_by_key(|pos| pos.x * pos.x + pos.z * pos.z));
    assert_eq!(host.clients[&ANN].columns.len(), 49);
}

#[test]
fn a_move_unloads_what_is_behind_and_loads_what_is_ahead() {
    let mut host = Host::new(SenderConfig::default(), 3);
    host.join(ANN, 1);
    host.settle();
    // Columns that she passes before the next poll are never sent.
    host.sender.set_range(ANN, ORIGIN, 3);
    host.sender.set_range(ANN, ColumnPos::new(-1, 0), 1);
    assert_eq!(host.sent(), ["unload", "unload", "unload", "bulk of 3"]);
    let area = ColumnRect::spanning(ColumnPos::new(0, -1), ColumnPos::new(-2, 1));
    assert!(host.clients[&ANN].columns.keys().all(|&pos| area.contains(pos)));
}

#[test]
fn columns_come_and_go_with_the_worlds() {
    let mut host = Host::small();
    host.settle();
    let column = host.sender.handle_unload(ORIGIN).unwrap();
    assert_eq!(host.sent(), ["unload"]);
    assert!(!host.sender.handle_block_change(BlockChange::new(0, 0, 0, 1, 0).unwrap()));
    host.sender.handle_column(column);
    assert_eq!(host.sent(), ["column"]);
    host.sender.handle_unload(ORIGIN);
    host.sender.handle_column(Column::new(ORIGIN));
    assert_eq!(host.sent(), ["unload", "bulk of 1"]);
    assert_eq!(host.id(ANN, [0, 0, 0]), Some(0));
}

#[test]
fn the_ends_of_the_coordinates_work() {
    let mut host = Host::new(SenderConfig::default(), 0);
    let corner = ColumnPos::new(i32::MAX, i32::MIN);
    host.hook(|event| drop(event.neighbour(1, -1).unwrap()));
    host.sender.handle_column(stone(corner));
    host.join(ANN, u32::MAX);
    assert_eq!(host.sent(), ["bulk of 2"]);
    // No block change can name a block that far out.
    host.edit(corner, |column| column.set_block_id(0, 0, 0, 2).unwrap());
    assert_eq!(host.sent(), ["sections 0b1"]);
    host.sender.resend(ANN, ColumnRect::WORLD);
    assert_eq!(host.sent(), ["sections 0b11", "sections 0b11"]);
}

#[test]
fn bulks_stay_under_the_frame_limit_at_any_level() {
    let columns = noise(22);
    for level in [0, 1, 9] {
        let mut host = Host::new(SenderConfig::default().compression_level(level), 0);
        columns.iter().for_each(|column| assert!(host.sender.handle_column(column.clone())));
        host.join(ANN, 30);
        assert_eq!(host.settle().len(), 3);
        assert_eq!(host.clients[&ANN].columns.len(), 22);
    }
}

#[test]
fn a_stalled_player_holds_up_nobody_and_catches_up_in_one_step() {
    let mut host = Host::new(SenderConfig::default().window_bytes(1), 0);
    host.join(ANN, 0);
    host.settle();
    host.set([0, 0, 0], 2);
    let unsent = host.sender.poll_transmit().unwrap();
    host.join(BOB, 0);
    for id in 3..200 {
        host.set([0, 0, 0], id);
        assert!(host.sent().is_empty());
        assert_eq!(host.id(BOB, [0, 0, 0]), Some(id));
    }
    host.sender.handle_sent(ANN, unsent.bytes.len());
    assert_eq!(host.sent(), ["block"]);
    assert_eq!(host.id(ANN, [0, 0, 0]), Some(199));
}

#[test]
fn a_packet_waits_for_the_compression_of_those_before_it() {
    let mut host = Host::new(SenderConfig::default(), 0);
    host.join(ANN, 0);
    let job = host.sender.poll_job().unwrap();
    host.set([0, 0, 0], 2);
    assert!(host.sent().is_empty());
    host.sender.handle_completion(std::thread::spawn(|| job.run()).join().unwrap());
    assert_eq!(host.sent(), ["column", "block"]);
}
