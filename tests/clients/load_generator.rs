//! The load generator passes a sound server, and fails a faulty one.

use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Output, Stdio};

use chunkwire::codec::{ClientPacket, Codec, Phase, ServerPacket};
use chunkwire::{Chunk, ChunkPos, ChunkRect, Rgb};
use tungstenite::Message;

use crate::support::client::{Client, chunks_in};
use crate::support::server::{PASSWORD, Server, example};

fn generator(host: &str, port: u16, options: &str) -> Command {
    let mut command = Command::new(example("load_generator"));
    command.arg(format!("{host}:{port}")).args(options.split(' '));
    command.env_remove("CHUNKWIRE_ADMIN_PASSWORD");
    command
}

fn passes(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

fn assert_fails(output: Output, cause: &str) {
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && message.contains(cause), "{message}");
}

/// The count in a row of the report's table.
fn count(report: &str, row: &str) -> usize {
    let line = report.lines().find_map(|line| line.strip_prefix(row)).unwrap();
    line.split_whitespace().next().unwrap().parse().unwrap()
}

#[test]
fn users_move_and_draw_and_agree_with_the_server() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let options =
        "--viewers 20 --edits 40 --seconds 2 --move-every-ms 250 --pixels -256,-256,512,512";
    let report = passes(&mut generator("127.0.0.1", server.port, options));
    assert!(report.contains("20 viewers hold the server's pixels"), "{report}");
    assert!(count(&report, "full view") > 0, "{report}");
    assert_eq!(count(&report, "announcement"), 80);

    let area: Vec<ChunkPos> = ChunkRect::new(-16, -16, 32, 32).unwrap().iter().collect();
    let answers = Client::join(server.port, "load_test").fetch(&area);
    let chunks = answers.items.values().map(|packet| chunks_in(packet)[0].decode());
    let drawn = chunks.map(|chunk| (0..=255).filter(|&at| chunk.pixel(at) != Rgb::WHITE).count());
    // Now and then, two edits fall on one pixel.
    assert!((70..=80).contains(&drawn.sum::<usize>()));
}

#[test]
fn drawing_faster_than_the_quota_needs_the_password() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let options = "--viewers 2 --edits 200 --seconds 1 --pixels 0,0,64,64";
    let command = &mut generator("127.0.0.1", server.port, options);
    assert_fails(command.output().unwrap(), "set CHUNKWIRE_ADMIN_PASSWORD");
    // What a locked world tells each newcomer must not pass for a refusal.
    let mut admin = Client::admin(server.port, "load_test");
    admin.say("/setworldpass secret");
    admin.hear();
    assert_fails(command.env("CHUNKWIRE_ADMIN_PASSWORD", "wrong").output().unwrap(), "refused");
    let report = passes(command.env("CHUNKWIRE_ADMIN_PASSWORD", PASSWORD));
    assert_eq!(count(&report, "announcement"), 200);
}

#[test]
fn a_dropped_viewer_is_a_failure() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let mut command = generator("127.0.0.1", server.port, "--viewers 3 --edits 3 --seconds 60");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut line = String::new();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    assert_eq!(line, "3 viewers joined\n");
    drop(server);
    assert_fails(child.wait_with_output().unwrap(), "dropped by the server");
}

/// Shows one client a world of one colour, and ignores its edits.
fn serve(stream: TcpStream, color: Rgb) -> tungstenite::Result<()> {
    let mut socket = tungstenite::accept(stream).unwrap();
    socket.send(Message::binary(vec![5, 3]))?;
    socket.read()?;
    socket.send(Message::binary(vec![0, 1, 0, 0, 0]))?;
    socket.send(Message::binary(vec![4, 1]))?;
    loop {
        let message = socket.read()?.into_data();
        let packet = Codec::default().decode_client(&message, Phase::Joined);
        let Ok(ClientPacket::ChunkBatchRequest(asked)) = packet else { continue };
        for pos in asked.iter() {
            let (mut rle, mut answer) = (Vec::new(), Vec::new());
            let chunk = ServerPacket::Chunk(Chunk::filled(pos, color).encode(&mut rle));
            Codec::default().encode_server(&chunk, &mut answer).unwrap();
            socket.send(Message::binary(answer))?;
        }
    }
}

/// Runs it on a server that shows each connection another colour.
fn on_a_faulty_server(edits: u32) -> Output {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for (stream, shade) in listener.incoming().zip(0..2) {
            std::thread::spawn(move || serve(stream.unwrap(), Rgb([shade; 3])).is_ok());
        }
    });
    let options = format!(
        "--viewers 1 --edits {edits} --seconds 1 --move-every-ms 0 --patience 3 --pixels 0,0,9,9"
    );
    generator("127.0.0.1", port, &options).output().unwrap()
}

#[test]
fn other_pixels_are_a_failure() {
    assert_fails(on_a_faulty_server(0), "differs from the server in chunk (0, 0)");
}

#[test]
fn an_unannounced_edit_is_a_failure() {
    assert_fails(on_a_faulty_server(1), "never came");
}

#[test]
fn only_a_loopback_address_is_accepted() {
    // Were it not refused, this address would lead to the test's own listener.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut command = generator("0.0.0.0", listener.local_addr().unwrap().port(), "--patience 1");
    assert_fails(command.output().unwrap(), "only a loopback address");
}
