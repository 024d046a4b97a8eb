//! A real server whose writes fail, by way of a limit on its file sizes.

#![cfg(target_os = "linux")]

use std::io::Read;
use std::path::Path;
use std::process::Stdio;

use chunkwire::Edit;
use chunkwire::store::Worlds;
use rlimit::{INFINITY, Resource};
use tungstenite::Message;

use crate::support::client::Client;
use crate::support::server::Server;
use crate::{at, eventually, fill, noise};

fn start(data: &Path) -> Server {
    let mut command = Server::command_after("trap '' XFSZ", data);
    let server = Server::spawn(command.args(["--max-unsaved-mb", "1"]).stderr(Stdio::piped()));
    limit_files(&server, 0);
    server
}

fn limit_files(server: &Server, bytes: u64) {
    rlimit::prlimit(server.child.id() as i32, Resource::FSIZE, Some((bytes, INFINITY)), None)
        .unwrap();
}

#[test]
fn edits_are_kept_then_refused_in_words_and_saved_once_there_is_room() {
    let data = tempfile::tempdir().unwrap();
    fill(data.path(), "main", 2);
    let server = start(data.path());
    let (mut admin, mut kept) = (Client::admin(server.port, "main"), Vec::new());
    for pos in (100..2100).map(|x| at(x, 0)) {
        admin.edit(Edit::Paste(pos, noise(pos).pixels()));
        let is_cursor = |message: &Message| matches!(message, Message::Binary(it) if it[0] == 0x01);
        match std::iter::repeat_with(|| admin.next().unwrap()).find(|it| !is_cursor(it)).unwrap() {
            Message::Text(text) => {
                assert!(text.contains("refused") && text.contains("cannot save"), "{text}");
                break;
            }
            _ => kept.push(pos),
        }
    }
    assert!((100..2000).contains(&kept.len()), "{} edits were kept", kept.len());
    assert_eq!(admin.chunk(at(-3, -3)), noise(at(-3, -3)));

    limit_files(&server, INFINITY);
    eventually("the kept edits are saved", || {
        let store = Worlds::open(data.path()).unwrap().reader("main".parse().unwrap()).unwrap();
        kept.iter().all(|&pos| {
            store.region(pos.region()).unwrap().chunk(pos.index()).decode() == noise(pos)
        })
    });
    assert!(server.stop().success());
}

#[test]
fn a_stop_that_cannot_save_says_so_and_fails() {
    let data = tempfile::tempdir().unwrap();
    let mut server = start(data.path());
    let mut admin = Client::admin(server.port, "main");
    admin.edit(Edit::Erase(at(0, 0), crate::RED));
    admin.wait_for(|message| message[0] == 0x02);
    let (mut stderr, mut said) = (server.child.stderr.take().unwrap(), String::new());
    assert_eq!(server.stop().code(), Some(1));
    stderr.read_to_string(&mut said).unwrap();
    assert!(
        said.contains("world main, 1 unsaved edits") && said.contains("File too large"),
        "{said}"
    );
}
