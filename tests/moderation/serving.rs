//! `echo_server`'s flags, and what it keeps in a folder.

use std::io::Read;
use std::process::Stdio;

use chunkwire::codec::ClientPacket;
use chunkwire::store::Worlds;
use chunkwire::{Edit, PixelPos, Rgb};
use tungstenite::client::IntoClientRequest;

use crate::support::client::Client;
use crate::support::server::Server;

/// Asks to join `main`, as a proxy would for a client.
pub fn forwarded(server: &Server, address: &str) -> Client {
    let mut request = server.url().into_client_request().unwrap();
    request.headers_mut().insert("x-forwarded-for", address.parse().unwrap());
    let stream = std::net::TcpStream::connect(("127.0.0.1", server.port)).unwrap();
    stream.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
    let mut client = Client { socket: tungstenite::client(request, stream).unwrap().0 };
    _ = client.try_send(ClientPacket::Join("main".parse().unwrap()));
    client
}

#[track_caller]
fn expect(client: &mut Client, line: &str, words: &str) {
    client.say(line);
    let answer = client.hear();
    assert!(answer.contains(words), "{line} was answered with {answer:?}");
}

#[cfg(feature = "cli")]
#[test]
fn settings_and_bans_outlast_a_crash_a_compaction_and_a_backup() {
    let folder = tempfile::tempdir().unwrap();
    let start = |data| {
        let mut command = Server::command(data);
        command.args(["--bans", "bans.txt", "--trusted-proxy", "127.0.0.1"]);
        Server::spawn(command.current_dir(&folder).env("CHUNKWIRE_MOD_PASSWORD", "staff"))
    };
    let server = start("data");
    let mut admin = Client::admin(server.port, "main");
    forwarded(&server, "192.0.2.1").wait_for(|message| message == [4, 1]);
    let mut vandal = forwarded(&server, "192.0.2.2");
    vandal.wait_for(|message| message == [4, 1]);
    expect(&mut admin, "/wbanid 3", "Banned");
    expect(&mut admin, "/banip 192.0.2.3 60", "is banned");
    expect(&mut admin, "/setworldpass sesame", "Saved");
    drop(server);

    for arguments in ["compact data", "repair data", "backup data copy", "verify copy"] {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_chunkwire"));
        let output = command.args(arguments.split(' ')).current_dir(&folder).output().unwrap();
        assert!(output.status.success(), "{arguments}: {output:?}");
    }
    let server = start("copy");
    assert!(forwarded(&server, "192.0.2.2").hear().contains("banned from this world"));
    assert!(forwarded(&server, "192.0.2.3").hear().contains("banned from this server"));
    let mut user = forwarded(&server, "192.0.2.3, 192.0.2.1");
    assert_eq!(user.wait_for(|message| message[0] == 4), [4, 0]);
    assert!(user.hear().contains("has a password"));
    expect(&mut user, "/pass sesame", "you may draw");
    expect(&mut user, "/modlogin staff", "moderator");
}

#[test]
fn a_header_from_no_proxy_is_ignored_with_one_warning() {
    let data = tempfile::tempdir().unwrap();
    let mut command = Server::command(data.path());
    let mut server = Server::spawn(command.args(["--max-per-address", "1"]).stderr(Stdio::piped()));
    let mut first = forwarded(&server, "192.0.2.1");
    first.wait_for(|message| message == [4, 1]);
    assert!(forwarded(&server, "192.0.2.2").hear().contains("Too many connections"));
    let (mut errors, mut said) = (server.child.stderr.take().unwrap(), String::new());
    server.stop();
    errors.read_to_string(&mut said).unwrap();
    assert_eq!(said.matches("X-Forwarded-For").count(), 1, "{said}");
}

#[test]
fn only_an_admin_leaves_a_new_world_on_disk() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::spawn(Server::command(data.path()).args(["--new-worlds", "admins"]));
    let (mut user, mut admin) = (Client::join(server.port, "a"), Client::admin(server.port, "b"));
    let edit = Edit::SetPixel(PixelPos::new(0, 0).unwrap(), Rgb([1; 3]));
    // A newcomer's quota takes 84 ms to allow a pixel.
    std::thread::sleep(std::time::Duration::from_millis(200));
    user.edit(edit);
    assert!(user.hear().contains("only an admin"));
    expect(&mut admin, "/setprop motd hello", "Saved");
    assert!(server.stop().success());
    assert_eq!(Worlds::open(data.path()).unwrap().list().unwrap(), ["b".parse().unwrap()]);
}
