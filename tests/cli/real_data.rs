//! Real pictures and worlds give the bytes that the Node server gives.

use std::fs;

use chunkwire::{RegionPos, RegionRect};
use serde_json::Value;

use crate::harness::{Folder, Picture, finish};
use crate::support::client::Client;
use crate::support::data::{self, sha256};
use crate::support::server::Server;

fn numbers<const N: usize>(list: &Value) -> [i32; N] {
    std::array::from_fn(|at| list[at].as_i64().unwrap() as i32)
}

fn check_served(server: &Server, world: &str, regions: &[RegionPos], expected: &Value) {
    let mut client = Client::join(server.port, world);
    // Tiles come first, so that they are the stored ones.
    let tiles =
        regions.iter().flat_map(|&pos| client.fetch_tiles(pos.into()).items.remove(&pos).unwrap());
    assert_eq!(sha256(&tiles.collect::<Vec<_>>()), expected["lod_sha256"], "{world}");

    let chunks: Vec<_> =
        regions.iter().flat_map(|pos| (0..=255).map(|index| pos.chunk(index))).collect();
    let answers = client.fetch(&chunks).items;
    let packets: Vec<u8> = chunks.iter().flat_map(|pos| &answers[pos]).copied().collect();
    assert_eq!(packets.len(), expected["chunk_packet_bytes"], "{world}");
    assert_eq!(sha256(&packets), expected["chunk_packets_sha256"], "{world}");
}

#[test]
fn canvases_are_exported_served_and_downloaded_exactly() {
    let Some(Value::Object(canvases)) = data::json("canvases/expected.json") else { return };
    assert_eq!(canvases.len(), 2);
    for (name, expected) in canvases {
        let folder = Folder::new();
        let path = data::find(&format!("canvases/{name}")).unwrap();
        fs::copy(&path, folder.path("in.png")).unwrap();
        let original = Picture::read(&path);
        let [x, y] = numbers(&expected["top_left_pixel"]);
        folder.ok(&format!("import data main in.png --at {x},{y}"));
        let area = format!("{x},{y},{0},{0}", original.width);
        assert_eq!(folder.export("data main", &area), original);

        let [x, y, width, height] = numbers(&expected["region_rect"]);
        let regions = RegionRect::new(x, y, width as u32, height as u32).unwrap();
        for flags in ["", "--no-batch"] {
            let server = Server::start(folder.path("data"));
            check_served(&server, "main", &regions.iter().collect::<Vec<_>>(), &expected);
            folder.ok(&format!("download {} main live.png --pixels {area} {flags}", server.url()));
            assert_eq!(Picture::read(&folder.path("live.png")), original, "{name} {flags}");
            assert!(cfg!(windows) || server.stop().success());
        }
    }
}

#[test]
fn every_kind_of_png_is_imported() {
    let Some(Value::Object(images)) = data::json("png/expected.json") else { return };
    assert_eq!(images.len(), 161);
    let folder = Folder::new();
    // They lie side by side, and none is larger than 50 x 50.
    for (name, x) in images.keys().zip((-4000..).step_by(50)) {
        folder.write("in.png", fs::read(data::find(&format!("png/{name}")).unwrap()).unwrap());
        folder.ok(&format!("import data main in.png --at {x},-5 --background 010203"));
    }
    let all = folder.export("data main", &format!("-4000,-5,{},50", 50 * images.len()));
    for ((name, expected), left) in images.iter().zip((0..).step_by(50)) {
        let [width, height] = ["width", "height"].map(|it| expected[it].as_u64().unwrap() as usize);
        let rows = all.pixels.chunks(all.width).take(height);
        let pixels: Vec<_> = rows.flat_map(|row| &row[left..left + width]).copied().collect();
        assert_eq!(sha256(pixels.as_flattened()), expected["rgb_sha256"], "{name}");
    }
}

#[test]
fn the_node_servers_worlds_are_served_exactly() {
    let Some(Value::Object(worlds)) = data::json("node-server/expected.json") else { return };
    let folder = Folder::new();
    let mut command = folder.command("import-node");
    command.arg(data::find("node-server").unwrap()).arg("data");
    let output = finish(command);
    assert!(output.status.success(), "{output:?}");
    assert_eq!(folder.world_names("data"), ["main", "main.2", "night_7"]);

    let info = folder.info("data");
    let server = Server::start(folder.path("data"));
    for (number, (name, expected)) in worlds.iter().enumerate() {
        let regions = expected["regions"].as_array().unwrap().iter().map(numbers);
        let regions: Vec<_> = regions.map(|[x, y]| RegionPos::new(x, y).unwrap()).collect();
        assert_eq!(info["worlds"][number]["background"], expected["background"]);
        check_served(&server, name, &regions, expected);
    }
}
