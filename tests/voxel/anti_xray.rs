//! Runs the example.

use std::process::{Command, Output};

use chunkwire::voxel::{BlockChange, Column, ColumnPos, Packet};

use crate::client::Client;
use crate::filter::OreFilter;
use crate::host::{ANN, DIAMOND, Host, ORIGIN, STONE, numbers, real, stone};
use crate::packets::encode;
use crate::support::{data, server::example};
use crate::wire;

/// How the example ended, and what it wrote.
fn run(input: &[u8]) -> (Output, Option<Vec<u8>>) {
    let folder = tempfile::tempdir().unwrap();
    let paths = ["in put.bin", "out.bin"].map(|name| folder.path().join(name));
    std::fs::write(&paths[0], input).unwrap();
    let output = Command::new(example("anti_xray")).args(&paths).output().unwrap();
    (output, std::fs::read(&paths[1]).ok())
}

fn client(frames: &[u8], sky: bool) -> Client {
    let mut client = Client::new(sky);
    wire::frames(frames).iter().for_each(|frame| client.apply(frame));
    client
}

#[test]
fn it_hides_exactly_the_expected_ores_of_the_real_columns() {
    let Some((columns, expected)) = real() else { return };
    let input = encode(&Packet::MapChunkBulk(columns.clone()));
    let (output, written) = run(&input);
    let [hidden, all] = ["hidden_ores", "ore_count"].map(|name| &expected["totals"][name]);
    let printed = String::from_utf8(output.stdout).unwrap();
    assert_eq!(printed.trim_end(), format!("hid {hidden} of {all} ores in 49 columns"));

    let (before, after) = (client(&input, true), client(&written.unwrap(), true));
    let ores = numbers(&expected["ore_ids"]);
    for (column, expected) in columns.iter().zip(expected["columns"].as_array().unwrap()) {
        let [before, after] = [&before, &after].map(|client| &client.columns[&column.pos()]);
        assert!(before.sections.keys().eq(after.sections.keys()) && before.biomes == after.biomes);
        let pairs = before.sections.values().flatten().zip(after.sections.values().flatten());
        let changed = pairs.filter(|(old, new)| old != new).inspect(|(old, new)| {
            assert!(ores.contains(&old.id) && new.id == STONE);
            assert_eq!((old.emitted, old.sky), (new.emitted, new.sky));
        });
        assert_eq!(changed.count(), expected["hidden_ores"]);
    }
}

#[test]
fn the_filter_knows_every_ore_and_every_transparent_block() {
    let Some(expected) = data::json("minecraft/expected.json") else { return };
    let [ores, transparent] = ["ore_ids", "transparent_ids"].map(|name| numbers(&expected[name]));
    let mut host = Host::small();
    host.sender.add_hook(std::sync::Arc::new(OreFilter));
    host.set([5, 5, 5], DIAMOND);
    for id in 0..400 {
        host.set([5, 6, 5], id);
        host.set([9, 0, 9], id);
        host.settle();
        assert_eq!(host.id(ANN, [5, 5, 5]) == Some(DIAMOND), transparent.contains(&id), "{id}");
        assert_eq!(host.id(ANN, [9, 0, 9]), Some(if ores.contains(&id) { STONE } else { id }));
    }
}

#[test]
fn it_follows_every_kind_of_packet_with_or_without_sky() {
    let (far, gone) = (ColumnPos::new(-3, -70_000), ColumnPos::new(1, 0));
    let change = |x, y, z, id| BlockChange::new(x, y, z, id, 0).unwrap();
    for sky in [true, false] {
        let mut columns = [stone(ORIGIN), stone(far), stone(gone), Column::new(ORIGIN)];
        columns.iter_mut().for_each(|column| column.set_has_sky(sky));
        let [first, second, third, mut part] = columns;
        part.set_continuous(false);
        part.set_block_id(0, 255, 0, 300).unwrap();
        let ores = vec![change(2, 2, 2, DIAMOND), change(9, 9, 9, DIAMOND)];
        let packets = [
            Packet::ChunkData(first),
            Packet::MapChunkBulk(vec![second, third]),
            Packet::ChunkData(part),
            Packet::Unload(gone),
            Packet::MultiBlockChange(ORIGIN, ores),
            Packet::BlockChange(change(9, 9, 8, 0)),
        ];
        let keep_alive = vec![5, 0, 0, 0, 0, 1];
        let input = [keep_alive, packets.iter().flat_map(encode).collect()].concat();
        let client = client(&run(&input).1.unwrap(), sky);
        assert!(client.columns.keys().eq(&[far, ORIGIN]));
        let ids = [[2, 2, 2], [9, 9, 9], [0, 255, 0]].map(|at| client.id(at).unwrap());
        assert_eq!(ids, [STONE, DIAMOND, 300]);
    }
}

#[test]
fn a_bad_file_is_explained_and_nothing_is_written() {
    let (lit, mut nether) = (encode(&Packet::ChunkData(stone(ORIGIN))), stone(ORIGIN));
    nether.set_has_sky(false);
    for (tail, message) in [
        (lit[..20].to_vec(), "the file ends before the frame does"),
        (encode(&Packet::ChunkData(nether)), "lacks sky light"),
    ] {
        let (output, written) = run(&[lit.clone(), tail].concat());
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(said.contains(message) && said.contains(&format!("byte {}", lit.len())), "{said}");
        assert_eq!((output.status.code(), written), (Some(1), None));
    }
}

#[test]
fn without_arguments_it_hides_most_ore_of_generated_terrain() {
    let printed = String::from_utf8(Command::new(example("anti_xray")).output().unwrap().stdout);
    let numbers: Vec<u32> = printed.unwrap().split(' ').flat_map(str::parse).collect();
    assert!(matches!(numbers[..], [hid, all, 49] if all / 2 < hid && hid < all), "{numbers:?}");
}
