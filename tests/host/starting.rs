//! What the server says of its data as it starts.

#![cfg(unix)]

use std::io::Read;
use std::process::{Command, Stdio};

use chunkwire::codec::ClientPacket;

use crate::fill;
use crate::support::client::Client;
use crate::support::server::Server;

/// All that it writes to standard error, with `meanwhile` given its port.
fn said(command: &mut Command, meanwhile: impl FnOnce(u16)) -> String {
    let mut server = Server::spawn(command.stderr(Stdio::piped()));
    let (mut stderr, mut said) = (server.child.stderr.take().unwrap(), String::new());
    meanwhile(server.port);
    server.stop();
    stderr.read_to_string(&mut said).unwrap();
    said
}

#[test]
fn it_names_its_folder_counts_its_worlds_and_warns_if_it_cannot_write() {
    let root = tempfile::tempdir().unwrap();
    let data = root.path().canonicalize().unwrap().join("data");
    let empty = said(Server::command("data").current_dir(&root), drop);
    assert!(empty.contains(&format!("data in {}: found no worlds", data.display())), "{empty}");
    assert!(!empty.contains("cannot write") && root.path().read_dir().unwrap().count() == 0);

    ["a", "b"].iter().for_each(|world| fill(&data, world, 1));
    let full = said(&mut Server::command_after("trap '' XFSZ; ulimit -f 0", &data), drop);
    assert!(full.contains("found 2 worlds") && full.contains("cannot write"), "{full}");
    assert_eq!(data.read_dir().unwrap().count(), 2);
}

#[test]
fn a_world_on_a_disk_that_is_not_mounted_is_named_and_never_shown_blank() {
    let data = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(data.path().join("un/mounted"), data.path().join("art")).unwrap();
    let said = said(&mut Server::command(data.path()), |port| {
        let mut client = Client::connect(port, "/").unwrap();
        client.send(ClientPacket::Join("art".parse().unwrap()));
        assert_eq!(std::iter::from_fn(|| client.next()).count(), 1, "only the greeting comes");
    });
    assert!(said.contains("world art cannot be reached"), "{said}");
}
