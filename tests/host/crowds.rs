//! Slow, greedy and silent clients, beside a normal one.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use chunkwire::codec::ClientPacket;
use parking_lot::Mutex;

use crate::support::client::Client;
use crate::support::server::{Server, example};
use crate::{at, eventually, fill, noise, view};

/// Held by tests that load the machine, or that must not be starved of it.
pub static MACHINE: Mutex<()> = Mutex::new(());

/// The process's memory apart from mapped files, in MB.
#[cfg(target_os = "linux")]
fn heap_mb(server: &Server) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.child.id())).unwrap();
    let line = status.lines().find(|line| line.starts_with("RssAnon:")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() * 1024.0 / 1e6
}

#[test]
#[cfg(target_os = "linux")]
fn the_heap_stays_bounded_and_a_normal_viewer_is_served_beside_a_bad_crowd() {
    let _alone = MACHINE.lock();
    rlimit::increase_nofile_limit(4096).unwrap();
    let data = tempfile::tempdir().unwrap();
    fill(data.path(), "main", 32);
    let server = Server::spawn(Server::command(data.path()).args(["--cache-mb", "16"]));
    let port = server.port;
    let (mut normal, screen) = (Client::join(port, "main"), view(32));
    let (mut peak, mut waits) = (0.0f64, Vec::new());
    let mut look = || {
        let start = std::time::Instant::now();
        assert_eq!(normal.fetch(&screen).items[&at(3, 3)][14..], noise(at(3, 3)).pixels()[..]);
        waits.push(start.elapsed());
        peak = peak.max(heap_mb(&server));
    };

    let _silent: Vec<_> =
        (0..200).map(|_| TcpStream::connect(("127.0.0.1", port)).unwrap()).collect();
    let everything = view(512);
    let stalled = (0..200).map(|number| {
        let mut client = Client::join(port, "main");
        client.ask(&everything[1000 * number..][..40_000]);
        client.ask(&(0..3500).map(|x| at(16 * x, 9000)).collect::<Vec<_>>());
        look();
        client
    });
    let _stalled: Vec<_> = stalled.collect();
    std::thread::scope(|scope| {
        let sweep = || {
            let mut client = Client::join(port, "main");
            everything.chunks(16_384).for_each(|part| _ = client.fetch(part));
        };
        let tour = || {
            (0..5000)
                .for_each(|number| _ = Client::join(port, &format!("w{number}")).chunk(at(0, 0)))
        };
        let bots = [scope.spawn(sweep), scope.spawn(sweep), scope.spawn(tour)];
        while !bots.iter().all(|bot| bot.is_finished()) {
            look();
            std::thread::sleep(Duration::from_millis(10));
        }
    });
    waits.sort();
    println!(
        "peak heap {peak:.0} MB; a screen took {:?} in the median, {:?} at worst",
        waits[waits.len() / 2],
        waits.last().unwrap()
    );
    assert!(peak < 16.0 + 128.0 + 1.5 * 200.0, "{peak} MB");
    assert_eq!(data.path().read_dir().unwrap().count(), 1);
}

#[test]
#[cfg(target_os = "linux")]
fn a_reader_that_needs_over_30_seconds_for_a_message_is_kept_and_one_that_stops_is_closed() {
    let data = tempfile::tempdir().unwrap();
    fill(data.path(), "main", 8);
    let (server, view) = (Server::start(data.path()), view(128));
    let [mut slow, mut stopped] = [(); 2].map(|()| Client::join(server.port, "main"));
    slow.ask(&view);
    stopped.ask(&view);
    let (mut buffer, mut taken) = ([0; 1200], 0);
    for _ in 0..350 {
        slow.socket.get_mut().read_exact(&mut buffer).unwrap();
        taken += buffer.len();
        std::thread::sleep(Duration::from_millis(100));
    }
    let rest = view.len() * 784 - taken;
    slow.socket.get_mut().read_exact(&mut vec![0; rest]).unwrap();
    assert!(
        std::iter::from_fn(|| stopped.next()).map(|message| message.len()).sum::<usize>() < rest
    );
}

#[test]
#[cfg(unix)]
fn visiting_hundreds_of_worlds_fits_in_256_descriptors() {
    let data = tempfile::tempdir().unwrap();
    let mut command = std::process::Command::new("sh");
    command.args([
        "-c",
        r#"ulimit -n 256; exec "$0" --listen 127.0.0.1:0 --idle-seconds 999 --data "$1""#,
    ]);
    command.arg(example("echo_server")).arg(data.path());
    (0..300).for_each(|number| fill(data.path(), &format!("w{number}"), 1));
    let server = Server::spawn(&mut command);
    for number in 0..300 {
        assert_eq!(
            Client::join(server.port, &format!("w{number}")).chunk(at(0, 0)),
            noise(at(0, 0))
        );
    }
    assert!(server.stop().success());
}

#[test]
fn connections_that_never_finish_the_handshake_are_closed() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::spawn(Server::command(data.path()).args(["--handshake-seconds", "1"]));
    let mut joined = Client::join(server.port, "main");
    let mut never_joins = Client::connect(server.port, "/").unwrap();
    for sent in ["", "GET / HTTP/1.1\r\nHost: a"] {
        let mut stream = TcpStream::connect(("127.0.0.1", server.port)).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
        stream.write_all(sent.as_bytes()).unwrap();
        stream.read_to_end(&mut Vec::new()).unwrap();
    }
    assert!(never_joins.next().is_some() && never_joins.next().is_none());
    joined.chunk(at(0, 0));
}

#[test]
fn connections_past_the_limit_are_turned_away_until_one_leaves() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::spawn(Server::command(data.path()).args(["--max-connections", "2"]));
    let mut clients = vec![Client::join(server.port, "main"), Client::join(server.port, "main")];
    assert!(Client::connect(server.port, "/").is_err());
    clients.pop();
    eventually("there is room again", || Client::connect(server.port, "/").is_ok());
}

#[test]
fn a_client_that_pings_and_never_reads_is_no_longer_read_from() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let mut client = Client::join(server.port, "main");
    client.send(ClientPacket::RankCheck(1));
    let stream = client.socket.get_mut();
    stream.set_write_timeout(Some(Duration::from_secs(1))).unwrap();
    let pings = [&[0x89, 0x80 | 125][..], &[0; 4 + 125]].concat().repeat(8000);
    assert!((0..200).any(|_| stream.write_all(&pings).is_err()), "200 MB of pongs were queued");
}
