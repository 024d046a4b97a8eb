//! `/who`, `/rollback` and `/unrollback`, in the real `echo_server`.

use chunkwire::store::{RegionUpdate, Worlds};
use chunkwire::{Chunk, ChunkPos, Edit, PixelPos, Rgb};

use crate::rig::Rig;
use crate::serving::forwarded;
use crate::support::client::Client;
use crate::support::server::Server;

fn ask(client: &mut Client, line: &str) -> String {
    client.say(line);
    client.hear()
}

/// Joins from an address, and draws a red pixel at `x`, 2.
fn vandal(server: &Server, address: &str, x: i32) -> Client {
    let mut client = forwarded(server, address);
    client.wait_for(|message| message == [4, 1]);
    client.log_in();
    let pos = PixelPos::new(x, 2).unwrap();
    client.edit(Edit::SetPixel(pos, Rgb([0xe5, 0, 0])));
    assert_ne!(client.chunk(pos.chunk()).pixel(pos.index()), Rgb::WHITE);
    client
}

/// The lines of `/who` that follow its heading, without their times.
fn who(admin: &mut Client, x: i32, count: usize) -> Vec<String> {
    assert_eq!(ask(admin, &format!("/who {x} 2")), format!("Pixel {x},2, newest first:"));
    let line = |_| {
        let line = admin.hear();
        let (time, rest) = line.split_once(' ').unwrap();
        assert!(time.len() == 20 && chunkwire::history::parse_time(time, None).is_ok(), "{line}");
        rest.to_owned()
    };
    (0..count).map(line).collect()
}

#[test]
fn a_vandal_is_one_author_across_a_restart_and_is_rolled_back() {
    let data = tempfile::tempdir().unwrap();
    let start = |flags: &[&str]| {
        Server::spawn(
            Server::command(data.path()).args(["--trusted-proxy", "127.0.0.1"]).args(flags),
        )
    };
    let server = start(&["--history", "30"]);
    drop(Client::join(server.port, "unused"));
    vandal(&server, "2001:db8::1", -1);
    assert!(server.stop().success());
    assert!(!data.path().join("unused").exists());

    // The world goes on recording without the flag.
    let server = start(&[]);
    let _online = [vandal(&server, "2001:db8::2", 300), vandal(&server, "192.0.2.9", 5)];
    let admin = &mut Client::admin(server.port, "main");
    let first = who(admin, -1, 1).remove(0);
    let author = first.strip_prefix("#e50000 by ").unwrap().strip_suffix(" (player 1)").unwrap();
    assert_eq!(who(admin, 300, 1), [&*first]);
    assert!(!who(admin, 5, 1)[0].contains(author));
    let neighbour = vandal(&server, "192.0.2.9", 900);
    assert!(!who(admin, 5, 1)[0].contains("player"), "it could be either");
    drop(neighbour);
    assert_eq!(ask(admin, "/who 7 -7"), "Pixel 7,-7 has no recorded edits.");
    assert_eq!(
        ask(admin, &format!("/rollback {author} 1d12h preview")),
        "Preview: would void 2 edits and change 2 pixels."
    );
    assert_eq!(
        ask(admin, "/rollback 1 10m"),
        "Rollback 1: voided 2 edits and changed 2 pixels. /unrollback 1 undoes it."
    );
    assert_eq!(who(admin, -1, 2), ["#ffffff by rollback 1", &first]);
    assert_eq!(ask(admin, "/unrollback 1"), "Rollback 1 is undone: changed 2 pixels.");
    for (line, words) in [
        ("/unrollback 1", "undone already"),
        ("/unrollback 9", "no rollback 9"),
        ("/unrollback", "Usage"),
        ("/rollback 77 10m", "no player 77"),
        ("/rollback 1 soon", "such as 10m"),
        ("/rollback 1", "Usage"),
        ("/who 1", "Usage"),
        ("/who 99999999 0", "99999999"),
    ] {
        let answer = ask(admin, line);
        assert!(answer.starts_with("History: ") && answer.contains(words), "{line}: {answer}");
    }
    assert_eq!(
        ask(&mut Client::admin(server.port, "other"), "/who 0 0"),
        "History: this world keeps no history."
    );
}

#[test]
fn only_moderators_may_ask_and_a_store_without_history_says_so() {
    let rig = Rig::new();
    for line in ["/who 0 0", "/rollback a 1h", "/unrollback 1"] {
        rig.join("192.0.2.1").expect(line, "needs the rank of moderator");
        rig.staff(chunkwire::codec::Rank::Moderator)
            .expect(line, "History: this store keeps no history.");
    }
}

#[test]
fn a_number_that_is_a_player_and_an_author_is_not_guessed_at() {
    let data = tempfile::tempdir().unwrap();
    let worlds = Worlds::open(data.path()).unwrap();
    let store = worlds.writer("main".parse().unwrap(), Rgb::WHITE).unwrap();
    store.history().unwrap().keep(None).unwrap();
    let chunk = Chunk::filled(ChunkPos::new(9, 9).unwrap(), Rgb([0; 3]));
    let mut region = store.region(chunk.pos().region()).unwrap();
    region.set_chunk(&chunk);
    store.save(&[RegionUpdate::from(region).by("1")]).unwrap();
    drop(store);

    let server = Server::spawn(Server::command(data.path()).args(["--trusted-proxy", "127.0.0.1"]));
    let _player_1 = vandal(&server, "192.0.2.9", 5);
    let admin = &mut Client::admin(server.port, "main");
    assert!(ask(admin, "/rollback 1 10m").contains("1 is a player and also an author"));
    assert_eq!(
        ask(admin, "/rollback \"1\" 10m preview"),
        "Preview: would void 256 edits and change 256 pixels."
    );
}

#[test]
fn a_moderators_rollback_makes_no_world_and_spares_an_admin() {
    let data = tempfile::tempdir().unwrap();
    let flags = ["--trusted-proxy", "127.0.0.1", "--history", "30", "--new-worlds", "admins"];
    let server = Server::spawn(
        Server::command(data.path()).args(flags).env("CHUNKWIRE_MOD_PASSWORD", "staff"),
    );
    let moderator = &mut Client::join(server.port, "main");
    ask(moderator, "/modlogin staff");
    assert!(ask(moderator, "/rollback nobody 1h").contains("only an admin can make it"));
    assert!(!data.path().join("main").exists());

    let _admin = vandal(&server, "192.0.2.9", 5);
    let line = who(moderator, 5, 1).remove(0);
    let rollback = format!("/rollback {} 1h", line.split(' ').nth(2).unwrap());
    assert_eq!(ask(moderator, &rollback), "History: that author's rank is above yours.");
    let mut neighbour = forwarded(&server, "192.0.2.9");
    neighbour.wait_for(|message| message == [4, 1]);
    assert!(ask(moderator, &rollback).starts_with("Rollback 1: voided 1 edits"));
}
