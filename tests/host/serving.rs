//! The main job, end to end.

use std::io::Write;
use std::process::Command;

use chunkwire::codec::ClientPacket;
use chunkwire::store::Worlds;
use chunkwire::{Edit, RegionRect, Rgb, pattern};
use tungstenite::Message;

use crate::support::client::{Client, chunks_in};
use crate::support::server::{PASSWORD, Server, example};
use crate::{RED, at, eventually, exit_status, fill, noise, view};

#[test]
fn cold_views_arrive_whole_in_few_batches() {
    let data = tempfile::tempdir().unwrap();
    fill(data.path(), "main", 6);
    for side in [64, 90] {
        let (server, view) = (Server::start(data.path()), view(side));
        let answers = Client::join(server.port, "main").fetch(&view);
        assert!(
            answers.messages.iter().all(|message| message[0] == 0x0B && message.len() <= 512 << 10)
        );
        assert!(answers.messages.len() <= 24, "{} messages", answers.messages.len());
        println!("{} cold chunks came in {} messages", view.len(), answers.messages.len());
        assert!(view.iter().all(|pos| answers.items[pos][14..] == noise(*pos).pixels()[..]));
    }
}

#[test]
fn cold_tiles_come_in_few_messages_and_agree_with_full_detail() {
    let data = tempfile::tempdir().unwrap();
    fill(data.path(), "main", 8);
    let server = Server::start(data.path());
    let mut client = Client::join(server.port, "main");
    let tiles = client.fetch_tiles(RegionRect::new(-16, -16, 32, 32).unwrap());
    assert!(tiles.messages.len() <= 16, "{} messages", tiles.messages.len());
    let chunks = client.fetch(&view(128)).items;
    assert_eq!(chunks.len(), 16_384);
    for (pos, packet) in chunks {
        let mean = |channel: usize| {
            (packet[14 + channel..].iter().step_by(3).map(|&byte| u32::from(byte)).sum::<u32>()
                / 256) as u8
        };
        assert_eq!(
            tiles.items[&pos.region()][3 * usize::from(pos.index())..][..3],
            [0, 1, 2].map(mean)
        );
    }
}

#[test]
fn a_first_run_draws_a_picture_in_the_current_folder_and_keeps_it() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(example("echo_server"));
    command
        .args(["--listen", "127.0.0.1:0"])
        .current_dir(&folder)
        .env("CHUNKWIRE_ADMIN_PASSWORD", PASSWORD);
    let server = Server::spawn(&mut command);
    let mut admin = Client::admin(server.port, "main");
    assert_eq!(admin.chunk(at(-5, 9)), pattern::art(at(-5, 9), 0));
    admin.edit(Edit::Erase(at(-5, 9), RED));
    admin.wait_for(|message| message[0] == 0x02);
    assert!(server.stop().success());
    let server = Server::spawn(&mut command);
    assert_eq!(Client::join(server.port, "main").chunk(at(-5, 9)).pixel(0), RED);
}

#[test]
fn odd_names_get_worlds_of_their_own_and_each_signal_saves_them() {
    let data = tempfile::tempdir().unwrap();
    let names = ["...", "con", "1", "a", "a.", "nul.txt", ".a"];
    for (signal, y) in [("INT", 0), ("TERM", 1), ("HUP", 2)] {
        // The tests themselves may have been started with SIGHUP ignored.
        let (usual, mut command) = (Server::command(data.path()), Command::new("env"));
        command.arg("--default-signal=HUP").arg(usual.get_program()).args(usual.get_args());
        let mut server = Server::spawn(command.env("CHUNKWIRE_ADMIN_PASSWORD", PASSWORD));
        for (number, name) in (0..).zip(names) {
            let mut admin = Client::admin(server.port, name);
            admin.edit(Edit::Erase(at(0, y), Rgb([number; 3])));
            admin.wait_for(|message| message[0] == 0x02);
        }
        server.signal(signal);
        assert!(exit_status(&mut server).success());
    }
    let server = Server::start(data.path());
    for (number, name) in (0..).zip(names) {
        let mut client = Client::join(server.port, name);
        assert_eq!(
            [0, 1, 2].map(|y| client.chunk(at(0, y)).pixel(0)),
            [Rgb([number; 3]); 3],
            "{name}"
        );
    }
}

#[test]
#[cfg(unix)]
fn a_server_that_was_started_as_by_nohup_outlives_its_terminal() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::spawn(&mut Server::command_after("trap '' HUP", data.path()));
    let mut admin = Client::admin(server.port, "main");
    server.signal("HUP");
    // A server that stops would close the connection long before this edit is saved.
    admin.edit(Edit::Erase(at(0, 0), RED));
    let worlds = Worlds::open(data.path()).unwrap();
    eventually("the first save", || worlds.contains("main".parse().unwrap()).unwrap());
    assert_eq!(admin.chunk(at(0, 0)).pixel(0), RED);
}

#[test]
fn a_visit_creates_no_files_and_an_idle_world_is_let_go() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::spawn(Server::command(data.path()).args(["--idle-seconds", "0"]));
    let mut admin = Client::admin(server.port, "main");
    admin.fetch(&view(20));
    assert_eq!(data.path().read_dir().unwrap().count(), 0);
    admin.edit(Edit::Erase(at(0, 0), RED));
    let (worlds, name) = (Worlds::open(data.path()).unwrap(), "main".parse().unwrap());
    eventually("the first save", || worlds.contains(name).unwrap());
    assert!(worlds.writer(name, Rgb::WHITE).err().unwrap().to_string().contains("in use"));
    drop(admin);
    eventually("the world is closed", || worlds.writer(name, Rgb::WHITE).is_ok());
}

#[test]
fn a_world_that_was_imported_during_a_visit_is_not_saved_over_and_is_served_next() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let mut early = Client::admin(server.port, "main");
    fill(data.path(), "main", 1);
    early.edit(Edit::Erase(at(0, 0), RED));
    while early.next().is_some() {}
    assert_eq!(Client::join(server.port, "main").chunk(at(0, 0)), noise(at(0, 0)));
    assert_eq!(server.stop().code(), Some(1), "the lost edit must be reported");
}

#[test]
#[cfg(unix)]
fn a_segment_that_is_cut_under_a_running_server_is_an_error_and_no_crash() {
    let data = tempfile::tempdir().unwrap();
    fill(data.path(), "main", 2);
    let server = Server::start(data.path());
    let mut admin = Client::admin(server.port, "main");
    admin.chunk(at(0, 0));
    for path in data.path().join("main").read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if path.extension().is_some_and(|ending| ending == "segment") {
            std::fs::File::options().write(true).open(path).unwrap().set_len(1000).unwrap();
        }
    }
    admin.edit(Edit::Erase(at(-1, -1), RED));
    assert!(admin.hear().contains("could not be loaded"));
    assert_eq!(admin.chunk(at(1, 1)), noise(at(1, 1)));
}

#[test]
fn requests_far_past_the_limits_are_slowed_and_all_answered() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let mut client = Client::join(server.port, "main");
    let scattered: Vec<_> = (0..5 * 4095).map(|x| at(16 * x, 0)).collect();
    client.fetch(&scattered);
}

#[test]
fn edits_sent_just_before_an_abrupt_close_are_all_kept() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let scattered: Vec<_> = (0..1000).map(|x| at(16 * x, 0)).collect();
    let frame = |x: i32| {
        [&[0x82, 0x80 | 13, 0, 0, 0, 0], &x.to_le_bytes()[..], &[0; 4], &RED.0, &[0; 2]].concat()
    };
    let mut admin = Client::admin(server.port, "main");
    admin
        .socket
        .get_mut()
        .write_all(&scattered.iter().flat_map(|pos| frame(pos.x())).collect::<Vec<_>>())
        .unwrap();
    drop(admin);
    let mut client = Client::join(server.port, "main");
    eventually("every edit is applied", || {
        client
            .fetch(&scattered)
            .items
            .values()
            .all(|packet| chunks_in(packet)[0].decode().pixel(0) == RED)
    });
}

#[test]
fn chat_is_relayed_in_both_formats_within_its_world() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let mut json = Client::connect(server.port, "/other?x=1&chat=v2").unwrap().enter("main");
    let (mut plain, mut elsewhere) =
        (Client::admin(server.port, "main"), Client::join(server.port, "other"));
    plain.say("hello");
    assert_eq!(plain.hear(), "(A) 2: hello");
    assert_eq!(json.hear().parse::<serde_json::Value>().unwrap()["data"]["message"], "hello");
    elsewhere.say("/help");
    assert!(elsewhere.hear().starts_with("Commands: /adminlogin, /help, "));
}

#[test]
fn a_violation_is_named_in_the_close_frame() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    for (message, reason) in
        [(vec![0; 7], "message length at byte 0 is 7"), (vec![0; 32_769], "32768")]
    {
        let mut client = Client::join(server.port, "main");
        client.send(ClientPacket::RankCheck(1));
        client.socket.send(Message::binary(message)).unwrap();
        let Message::Close(Some(frame)) = client.socket.read().unwrap() else {
            panic!("still connected")
        };
        assert!(frame.reason.contains(reason), "{frame}");
    }
}
