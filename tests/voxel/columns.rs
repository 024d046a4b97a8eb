//! A column's getters and setters.

use chunkwire::voxel::{BlockChange, Column, ColumnPos, Sender, SenderConfig};

use crate::host::{Host, ORIGIN, number, numbers, real, stone};
use crate::support::data;

#[test]
fn real_columns_read_as_expected() {
    let Some((columns, expected)) = real() else { return };
    for (column, expected) in columns.iter().zip(expected["columns"].as_array().unwrap()) {
        let heights = (0..256).map(|at| column.highest_block_y(at & 15, at >> 4).unwrap());
        assert_eq!(heights.sum::<i32>(), expected["highest_y_sum"]);
        for spot in expected["spots"].as_array().unwrap() {
            let [x, y, z] = ["x", "y", "z"].map(|name| number(&spot[name]));
            assert_eq!(column.block_id(x, y, z).unwrap(), spot["id"]);
            assert_eq!(column.block_data(x, y, z).unwrap(), spot["data"]);
            assert_eq!(column.emitted_light(x, y, z).unwrap(), spot["block_light"]);
            assert_eq!(column.sky_light(x, y, z).unwrap(), spot["sky_light"]);
            assert_eq!(column.biome(x, z).unwrap(), spot["biome"]);
            assert_eq!(column.highest_block_y(x, z).unwrap(), spot["highest_y"]);
        }
    }
}

#[test]
fn every_block_and_biome_has_the_games_properties() {
    let Some(expected) = data::json("minecraft/expected.json") else { return };
    let (clear, mut column) = (numbers(&expected["zero_opacity_ids"]), Column::new(ORIGIN));
    for id in 0..4096 {
        column.set_block_id(3, 255, 4, id).unwrap();
        assert_eq!(column.highest_block_y(3, 4), Ok(if clear.contains(&id) { 0 } else { 256 }));
    }
    let table = std::fs::read_to_string(data::find("minecraft/biomes.csv").unwrap()).unwrap();
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split(',').collect()).collect();
    for id in 0..=255u8 {
        let row = rows.iter().find(|row| row[0] == id.to_string()).unwrap_or(&rows[2]);
        let [temperature, rain] = [2, 3].map(|at| f64::from(row[at].parse::<f32>().unwrap()));
        column.set_biome(1, 2, id).unwrap();
        assert_eq!(column.stored_biome(1, 2), Ok(id));
        assert_eq!(column.biome(1, 2), Ok(row[0].parse().unwrap()));
        assert_eq!(column.raw_temperature(1, 2), Ok(temperature.min(1.0)));
        assert_eq!(column.raw_rainfall(1, 2), Ok(rain - rain % (1.0 / 65536.0)));
    }
}

#[test]
fn what_is_out_of_range_is_an_error_and_changes_nothing() {
    let mut column = Column::new(ORIGIN);
    for [x, y, z] in [[-1, 0, 0], [16, 0, 0], [0, -1, 0], [0, 256, 0], [0, 0, -1], [0, 0, 16]] {
        assert!(column.block_id(x, y, z).is_err() && column.set_block_id(x, y, z, 1).is_err());
        assert!(column.block_data(x, y, z).is_err() && column.set_block_data(x, y, z, 1).is_err());
        assert!(column.sky_light(x, y, z).is_err() && column.set_sky_light(x, y, z, 1).is_err());
        assert!(column.emitted_light(x, y, z).is_err());
        assert!(column.set_emitted_light(x, y, z, 1).is_err());
    }
    for [x, z] in [[-1, 0], [0, 16], [i32::MIN, i32::MAX]] {
        assert!(column.biome(x, z).is_err() && column.set_biome(x, z, 2).is_err());
        assert!(column.highest_block_y(x, z).is_err() && column.raw_rainfall(x, z).is_err());
    }
    let error = column.set_block_id(0, 0, 0, 4096).unwrap_err();
    assert_eq!(error.to_string(), "block id is 4096, but must be 0 to 4095");
    assert!(column.set_block_data(0, 0, 0, 16).is_err());
    assert!(column.set_sky_light(0, 0, 0, 16).is_err());
    assert!(column.set_emitted_light(0, 0, 0, 16).is_err());
    assert!(column.is_section_empty(16).is_err() && column.set_section_sent(-1, true).is_err());
    assert!((0..16).all(|section| column.is_section_empty(section) == Ok(true)));

    for (y, id, data) in [(-1, 0, 0), (256, 0, 0), (0, 4096, 0), (0, 0, 16)] {
        assert!(BlockChange::new(0, y, 0, id, data).is_err());
    }
    let refused = |config| Sender::new("", config).unwrap_err().field();
    assert_eq!(refused(SenderConfig::default().compression_level(10)), "compression_level");
    assert_eq!(refused(SenderConfig::default().max_bulk_columns(0)), "max_bulk_columns");
    assert_eq!(refused(SenderConfig::default().window_bytes(0)), "window_bytes");
}

#[test]
fn a_dug_out_section_is_present_but_only_a_partial_send_needs_it() {
    let mut column = Column::new(ORIGIN);
    column.set_block_id(0, 255, 0, 256).unwrap();
    assert_eq!(column.send_mask(), 0x8000);
    column.set_block_id(0, 255, 0, 0).unwrap();
    assert_eq!((column.is_section_empty(15), column.send_mask()), (Ok(false), 0));
    column.set_continuous(false);
    column.set_section_sent(1, true).unwrap();
    assert_eq!(column.send_mask(), 0x8002);
    column.set_section_sent(15, false).unwrap();
    column.set_block_id(0, 255, 0, 1).unwrap();
    assert_eq!((column.is_section_sent(15), column.is_section_sent(1)), (Ok(false), Ok(true)));
}

#[test]
fn without_a_sky_only_empty_sections_are_lit() {
    let mut column = stone(ORIGIN);
    column.set_has_sky(false);
    assert_eq!((column.sky_light(0, 31, 0), column.sky_light(0, 32, 0)), (Ok(0), Ok(15)));
}

#[test]
fn a_snapshot_and_its_world_do_not_see_each_others_writes() {
    let (mut host, pos) = (Host::small(), ColumnPos::new(-1, -1));
    host.sender.handle_time(24_000);
    let mut snapshot = host.sender.snapshot(pos).unwrap();
    host.sender.handle_time(24_001);
    host.set([-1, 5, -16], 7);
    snapshot.set_block_id(0, 5, 0, 9).unwrap();

    let ids = |column: &Column| [0, 15].map(|x| column.block_id(x, 5, 0).unwrap());
    assert_eq!((ids(&snapshot), ids(&host.sender.snapshot(pos).unwrap())), ([9, 1], [1, 7]));
    assert_eq!((snapshot.world(), snapshot.capture_time()), ("overworld", 24_000));
    let empty = host.sender.empty_snapshot(pos);
    assert_eq!((empty.world(), empty.capture_time(), empty.send_mask()), ("overworld", 24_001, 0));
}
