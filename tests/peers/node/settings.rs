//! What `import-node` makes of settings and bans, as `echo_server` then serves them.

use chunkwire::codec::ClientPacket;

use crate::harness::Folder;
use crate::support::client::Client;
use crate::support::server::Server;
use crate::worlds::{key, open, put, record};

fn write(folder: &Folder, database: &str, records: &[(&str, &str)]) {
    let mut database = open(folder, database);
    records.iter().for_each(|(key, json)| database.put(key.as_bytes(), json.as_bytes()).unwrap());
    database.close().unwrap();
}

fn knock(server: &Server, world: &str) -> Client {
    let mut client = Client::connect(server.port, "/").unwrap();
    client.send(ClientPacket::Join(world.parse().unwrap()));
    client
}

#[test]
fn a_locked_world_stays_locked_with_or_without_pixels() {
    let folder = Folder::new();
    let club = r#"{"properties":{"pass":"a b","modpass":"boss","pquota":"5,7","motd":"hi","maxPlayers":9}}"#;
    let worlds = [
        ("club", club),
        ("shut", r#"{"restricted":true}"#),
        ("odd", r#"{"pass":7,"pquota":"fast"}"#),
        ("open", r#"{"properties":{"restricted":false,"pass":"","maxPlayers":255}}"#),
    ];
    put(&folder, &worlds, &[(key("club", 0, 0), record(&[]))]);
    let said = folder.ok("import-node node data");
    assert!(
        said.contains("odd: not carried over: pquota (") && !said.contains("open: carried"),
        "{said}"
    );
    assert!(folder.ok("import-node node data").contains("club: has settings already"));

    let server = Server::start(folder.path("data"));
    for (world, rank) in [("club", 0), ("shut", 0), ("odd", 0), ("open", 1)] {
        assert_eq!(knock(&server, world).wait_for(|message| message[0] == 4), [4, rank], "{world}");
    }
    let mut member = knock(&server, "club");
    assert_eq!(member.hear(), "hi");
    member.say("/pass a b");
    assert_eq!(member.wait_for(|message| message[0] == 6)[..5], [6, 5, 0, 7, 0]);
    member.say("/pass boss");
    member.wait_for(|message| message == [4, 2]);
}

#[test]
fn a_second_run_locks_a_world_that_was_imported_without_its_settings() {
    let folder = Folder::new();
    put(&folder, &[], &[(key("main", 0, 0), record(&[]))]);
    folder.ok("import-node node data");
    put(&folder, &[("main", r#"{"restricted":true}"#)], &[]);
    assert!(folder.ok("import-node node data").contains("main: carried over: restricted"));
    let server = Server::start(folder.path("data"));
    assert!(knock(&server, "main").hear().contains("restricted"));
}

#[test]
fn address_bans_are_carried_and_the_rest_are_listed() {
    let folder = Folder::new();
    put(&folder, &[("main", "{}")], &[]);
    let addresses = [
        ("0000:0000:0000:0000:0000:ffff:c000:0201", r#"{"banExpiration":-1,"whitelist":-1}"#),
        (" 2001:db8::1", r#"{"banExpiration":4102444800000}"#),
        ("192.0.2.2", r#"{"banExpiration":1000}"#),
        ("192.0.2.3", r#"{"banExpiration":0,"whitelist":1}"#),
        ("bob", r#"{"banExpiration":-1}"#),
    ];
    write(&folder, "ips", &addresses);
    // The Node server's own code made this id of 127.0.0.1.
    let bans = [
        (r#"club$bans$ip$*m9E2%[mKJ?X"#, r#"{"timestamp":-1,"comment":"spam"}"#),
        ("club$bans$ip$expired$0000", r#"{"timestamp":1000}"#),
        ("club$bans$asn$000000000000", r#"{"timestamp":-1}"#),
    ];
    write(&folder, "world-metadata", &bans);
    let said = folder.ok("import-node node saltless");
    for words in ["2 bans from the whole server; run", "\"bob\"", "1 ban by asn", "concealmentSalt"]
    {
        assert!(said.contains(words), "{said}");
    }

    folder.write("node/data/misc.json", r#"{"concealmentSalt":"pepper"}"#);
    let said = folder.ok("import-node node data --bans bans.txt");
    assert!(said.contains("club: carried over: 1 ban\n"), "{said}");
    let file = std::fs::read_to_string(folder.path("bans.txt")).unwrap();
    assert_eq!(file, "192.0.2.1\n2001:db8::/64 4102444800000\n");
    let server = Server::start(folder.path("data"));
    assert!(knock(&server, "club").hear().ends_with("spam"));
}
