//! One store or server on a real service.

use std::process::Command;

use chunkwire::store::{S3Store, contract};
use chunkwire::{RegionRect, Rgb};

use crate::site::{Site, draw, mark};
use crate::support::client::Client;
use crate::support::data::{self, sha256};
use crate::support::server::PASSWORD;

#[test]
#[ignore = "needs an S3 service"]
fn the_contract_is_kept() {
    let site = Site::new();
    contract::check(|name, background| {
        S3Store::open(&site.url, name, background, &site.config()).unwrap()
    });
}

#[test]
#[ignore = "needs an S3 service"]
fn the_probe_passes() {
    let Some(probe) = data::find("../probe/probe") else { return };
    let site = Site::new();
    let server = site.serve(&[]);
    let mut command = Command::new(probe.canonicalize().unwrap());
    command.args([&server.port.to_string(), PASSWORD]);
    let report = site.finish(command, 0);
    assert!(report.contains("13 passed, 0 failed"), "{report}");
}

#[test]
#[ignore = "needs an S3 service"]
fn the_centre_of_owop_is_served_exactly() {
    let Some(picture) = data::find("canvases/owop-main-centre.png") else { return };
    let expected = &data::json("canvases/expected.json").unwrap()["owop-main-centre.png"];
    let site = Site::new();
    std::fs::copy(picture, site.path("in.png")).unwrap();
    site.run("import S3 main in.png --at -1024,-1024", 0);

    let (server, area) = (site.serve(&[]), RegionRect::new(-4, -4, 8, 8).unwrap());
    let mut client = Client::join(server.port, "main");
    let tiles = client.fetch_tiles(area).items;
    let tiles: Vec<u8> = area.iter().flat_map(|pos| &tiles[&pos]).copied().collect();
    assert_eq!(sha256(&tiles), expected["lod_sha256"]);
    let chunks: Vec<_> =
        area.iter().flat_map(|pos| (0..=255).map(move |at| pos.chunk(at))).collect();
    let packets = client.fetch(&chunks).items;
    let packets: Vec<u8> = chunks.iter().flat_map(|pos| &packets[pos]).copied().collect();
    assert_eq!(sha256(&packets), expected["chunk_packets_sha256"]);
}

#[test]
#[ignore = "needs an S3 service"]
fn odd_names_and_prefixes_are_kept_apart_and_a_visit_creates_nothing() {
    let mut site = Site::new();
    site.url += "/our café+100%/";
    let names = ["...", ".a", "a", "a.", "a..b", "world.json"];
    let server = site.serve(&[]);
    for (name, grey) in names.into_iter().zip(0..) {
        draw(&mut Client::admin(server.port, name), 0, grey);
    }
    assert_eq!(mark(&mut Client::join(server.port, "visited"), 0), 255);
    assert!(server.stop().success());
    assert_eq!(site.worlds().list().unwrap(), names.map(|name| name.parse().unwrap()));
    for (name, grey) in names.into_iter().zip(0..) {
        site.wait_until_saved(name, 0, grey);
    }
    let store = site.worlds().writer("a".parse().unwrap(), Rgb([0; 3])).unwrap();
    assert_eq!(store.background(), Rgb::WHITE);
}
