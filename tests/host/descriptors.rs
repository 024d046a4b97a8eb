//! A real server under a low limit on open files.

#![cfg(unix)]

use std::process::Command;

use chunkwire::store::Worlds;
use chunkwire::{Edit, WorldName};

use crate::support::client::Client;
use crate::support::server::Server;
use crate::{RED, at, eventually, refusal, try_join};

fn limited(files: u32, data: &std::path::Path) -> Command {
    Server::command_after(&format!("ulimit -n {files}"), data)
}

#[test]
fn with_all_the_worlds_and_sockets_that_it_admits_every_world_still_saves() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::spawn(&mut limited(256, data.path()));
    let names = (0..256).map(|number| format!("w{number}").parse::<WorldName>().unwrap());
    let mut admins: Vec<_> =
        names.map_while(|name| Some((name, try_join(server.port, name)?))).collect();
    admins.iter_mut().for_each(|(_, admin)| admin.log_in());
    let idlers: Vec<_> = (0..256).filter_map(|_| Client::connect(server.port, "/").ok()).collect();
    assert!(admins.len() >= 16 && idlers.len() >= 32, "{}, {}", admins.len(), idlers.len());

    admins.iter_mut().for_each(|(_, admin)| admin.edit(Edit::Erase(at(0, 0), RED)));
    let worlds = Worlds::open(data.path()).unwrap();
    for (name, _) in &admins {
        eventually(&format!("{name} is saved"), || {
            let region = worlds.reader(*name).and_then(|store| store.region(at(0, 0).region()));
            region.is_ok_and(|region| region.chunk(0).decode().pixel(0) == RED)
        });
    }
}

#[test]
fn a_limit_that_leaves_no_room_is_named_at_the_start() {
    let data = tempfile::tempdir().unwrap();
    let said = refusal(&mut limited(32, data.path()));
    assert!(said.contains("32 open files is too low"), "{said}");
}
