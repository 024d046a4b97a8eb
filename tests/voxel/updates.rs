//! Which packet carries an edit.

use chunkwire::voxel::{ColumnPos, SenderConfig};

use crate::host::{ANN, Host, ORIGIN, STONE, places};

#[test]
fn the_packet_suits_the_number_of_blocks() {
    let mut host = Host::small();
    host.settle();
    for (id, count, packet) in
        [(2, 1, "block"), (3, 2, "2 blocks"), (4, 63, "63 blocks"), (5, 64, "sections 0b101")]
    {
        let spots: Vec<_> =
            places(1).take(count).map(|[x, _, z]| [x - 16, x % 2 * 40, z - 16]).collect();
        spots.iter().for_each(|&at| host.set(at, id));
        assert_eq!(host.sent(), [packet]);
        assert!(spots.iter().all(|&at| host.id(ANN, at) == Some(id)));
    }
    host.set([0, 0, 0], 2);
    host.set([0, 0, 0], STONE);
    assert!(host.sent().is_empty());
}

#[test]
fn light_needs_its_section_and_only_biomes_need_the_whole_column() {
    let mut host = Host::small();
    host.settle();
    host.edit(ORIGIN, |column| column.set_emitted_light(1, 20, 2, 14).unwrap());
    assert_eq!(host.sent(), ["sections 0b10"]);
    assert_eq!(host.clients[&ANN].block([1, 20, 2]).unwrap().emitted, 14);
    host.sender.resend(ANN, ORIGIN);
    assert_eq!(host.sent(), ["sections 0b11"]);
    host.edit(ORIGIN, |column| column.set_biome(1, 2, 6).unwrap());
    assert_eq!(host.sent(), ["column"]);
    assert_eq!(host.clients[&ANN].columns[&ORIGIN].biomes[33], 6);
}

#[test]
fn a_cleared_section_loses_its_high_ids_too() {
    let mut host = Host::small();
    host.set([0, 20, 0], 0xf01);
    host.settle();
    host.edit(ORIGIN, |column| column.set_section_sent(1, false).unwrap());
    assert_eq!(host.sent(), ["sections 0b10"]);
    assert_eq!(host.id(ANN, [0, 20, 0]), Some(0));
}

#[test]
fn the_world_takes_a_partial_column_as_a_client_would() {
    let mut host = Host::small();
    let mut column = host.sender.empty_snapshot(ORIGIN);
    column.set_continuous(false);
    column.set_block_id(0, 16, 0, 9).unwrap();
    assert!(host.sender.handle_column(column.clone()));
    column.set_pos(ColumnPos::new(5, 5));
    assert!(!host.sender.handle_column(column));
    host.settle();
    assert_eq!([15, 16, 17].map(|y| host.id(ANN, [0, y, 0]).unwrap()), [STONE, 9, 0]);
}

#[test]
fn a_world_without_sky_never_sends_sky_light() {
    let mut host = Host::new(SenderConfig::default().sky(false), 1);
    host.join(ANN, 1);
    assert_eq!(host.settle()[0].inflated.len(), 9 * (2 * 8192 + 256));
    host.set([0, 200, 0], 87);
    assert_eq!(host.sent(), ["block"]);
    host.sender.send_chunk_update(ANN, &crate::host::stone(ORIGIN));
    assert_eq!(host.settle()[0].inflated.len(), 2 * 8192 + 256);
}
