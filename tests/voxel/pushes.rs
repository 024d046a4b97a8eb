//! Columns that the host sends.

use std::sync::Arc;

use chunkwire::ViewerId;
use chunkwire::voxel::{Column, ColumnPos, ColumnRect, EncodeError, SenderConfig};

use crate::filter::OreFilter;
use crate::host::{ANN, BOB, DIAMOND, Host, ORIGIN, STONE, noise, stone};

/// One section, with gold at the corner of layer `y`.
fn gold_section(y: i32) -> Column {
    let mut column = Column::new(ORIGIN);
    column.set_continuous(false);
    column.set_block_id(0, y, 0, 41).unwrap();
    column
}

#[test]
fn a_push_reaches_one_viewer_in_range_until_the_column_is_next_sent() {
    let mut host = Host::small();
    host.sender.add_hook(Arc::new(OreFilter));
    host.settle();
    let mut preview = stone(ORIGIN);
    preview.set_block_id(0, 0, 0, 41).unwrap();
    preview.set_block_id(5, 5, 5, DIAMOND).unwrap();
    assert!(host.sender.send_chunk_update(ANN, &preview));
    assert!(!host.sender.send_chunk_update(ANN, &stone(ColumnPos::new(2, 0))));
    assert!(!host.sender.send_chunk_update(ViewerId(9), &preview));
    assert_eq!(host.sent(), ["column"]);
    assert_eq!([ANN, BOB].map(|viewer| host.id(viewer, [0, 0, 0])), [Some(41), Some(STONE)]);
    assert_eq!(host.id(ANN, [5, 5, 5]), Some(STONE));

    // Neither a neighbour's edit nor a hidden one ends it.
    host.set([-5, 5, 5], 2);
    host.set([8, 8, 8], DIAMOND);
    assert_eq!((host.sent(), host.id(ANN, [0, 0, 0])), (vec!["block".into()], Some(41)));
    host.set([9, 31, 9], 2);
    assert_eq!((host.sent(), host.id(ANN, [0, 0, 0])), (vec!["2 blocks".into()], Some(STONE)));
}

#[test]
fn partial_pushes_add_up_on_top_of_earlier_edits() {
    let mut host = Host::small();
    assert!(host.sender.send_chunk_update(ANN, &gold_section(100)));
    assert_eq!(host.sent(), ["column", "bulk of 8"]);
    assert_eq!([0, 100].map(|y| host.id(ANN, [0, y, 0]).unwrap()), [STONE, 41]);
    host.sender.resend(ANN, ORIGIN);
    host.settle();

    host.set([0, 0, 0], 2);
    assert!(host.sender.send_chunk_update(ANN, &gold_section(16)));
    assert!(host.sender.send_chunk_update(ANN, &gold_section(32)));
    assert_eq!(host.sent(), ["sections 0b111"]);
    assert_eq!([0, 16, 17, 32, 100].map(|y| host.id(ANN, [0, y, 0]).unwrap()), [2, 41, 0, 41, 0]);
}

#[test]
fn a_push_needs_no_column_in_the_world_unless_it_is_partial() {
    let mut host = Host::small();
    host.sender.handle_unload(ORIGIN);
    host.settle();
    assert!(!host.sender.send_chunk_update(ANN, &gold_section(0)));
    assert!(host.sender.send_chunk_update(ANN, &Column::new(ORIGIN)));
    assert_eq!(host.sent(), ["bulk of 1"]);
    host.sender.resend(ANN, ColumnRect::from(ORIGIN));
    assert_eq!(host.sent(), ["unload"]);
}

#[test]
fn a_bulk_push_takes_as_few_packets_as_the_caps_allow() {
    let mut host = Host::new(SenderConfig::default().max_bulk_columns(12), 0);
    host.join(ANN, 30);
    host.settle();
    assert_eq!(host.sender.send_bulk_chunk_update(ANN, &noise(25)), Ok(25));
    assert_eq!(host.sent(), ["bulk of 10", "bulk of 10", "bulk of 5"]);
    let row: Vec<_> = (-9..40).map(|x| Column::new(ColumnPos::new(x, 1))).collect();
    assert_eq!(host.sender.send_bulk_chunk_update(ANN, &row), Ok(40));
    assert_eq!(host.sent(), ["bulk of 12", "bulk of 12", "bulk of 12", "bulk of 4"]);

    let mixed = [&row[0], &gold_section(0)];
    let refused = Err(EncodeError::NotContinuous(ORIGIN));
    assert_eq!(host.sender.send_bulk_chunk_update(ANN, &mixed), refused);
    assert_eq!(host.sender.broadcast_bulk_chunk_update(&mixed), refused);
    assert!(host.sent().is_empty());
}

#[test]
fn a_broadcast_goes_by_each_viewers_range() {
    let mut host = Host::small();
    host.sender.set_range(BOB, ColumnPos::new(2, 0), 1);
    host.settle();
    let row: Vec<_> = (0..5).map(|x| Column::new(ColumnPos::new(x, 0))).collect();
    assert_eq!([0, 1, 4].map(|x| host.sender.broadcast_chunk_update(&row[x])), [1, 2, 0]);
    host.settle();
    assert_eq!(host.sender.broadcast_bulk_chunk_update(&row), Ok(2));
    assert_eq!(host.sent(), ["bulk of 2"]);
    let seen = [0, 1, 2, 3, 4].map(|x| host.id(BOB, [x * 16, 0, 0]));
    assert_eq!(seen, [None, Some(0), Some(0), Some(0), None]);
}
