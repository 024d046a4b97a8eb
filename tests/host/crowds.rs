//! Slow, greedy and silent clients, beside a normal one.

use std::io::{ErrorKind, Read, Write};
use std::time::{Duration, Instant};

use chunkwire::codec::ClientPacket;
use parking_lot::Mutex;

use crate::support::client::{Client, chunks_in};
use crate::support::server::{Server, example};
use crate::{DEADLINE, at, connect, eventually, fill, noise, try_join, view};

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
    // So that no timer thins out the crowd, or the open worlds, on a machine that takes long.
    let mut command = Server::command(data.path());
    command.args([
        "--idle-seconds",
        "3600",
        "--handshake-seconds",
        "3600",
        "--ping-seconds",
        "3600",
    ]);
    let server = Server::spawn(command.args(["--cache-mb", "16"]));
    let port = server.port;
    let (mut normal, screen) = (Client::join(port, "main"), view(32));
    let mut peak = 0.0f64;
    let mut look = || {
        assert_eq!(normal.fetch(&screen).items[&at(3, 3)][14..], noise(at(3, 3)).pixels()[..]);
        peak = peak.max(heap_mb(&server));
    };

    let _silent: Vec<_> = (0..200).map(|_| connect(port)).collect();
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
            for part in everything.chunks(16_384) {
                client.ask(part);
                let mut missing = part.len();
                client.wait_for(|message| {
                    missing -= chunks_in(message).len();
                    missing == 0
                });
            }
        };
        let tour = || {
            (0..5000)
                .for_each(|number| _ = Client::join(port, &format!("w{number}")).chunk(at(0, 0)))
        };
        let bots = [scope.spawn(sweep), scope.spawn(sweep), scope.spawn(tour)];
        while !bots.iter().all(|bot| bot.is_finished()) {
            look();
            std::thread::sleep(Duration::from_millis(50));
        }
    });
    assert!(peak < 16.0 + 128.0 + 1.5 * 200.0, "{peak} MB");
    assert_eq!(data.path().read_dir().unwrap().count(), 1);
}

#[test]
#[cfg(target_os = "linux")]
fn a_reader_that_needs_over_30_seconds_for_a_message_is_kept_and_one_that_stops_is_closed() {
    let data = tempfile::tempdir().unwrap();
    fill(data.path(), "main", 8);
    let ((server, metrics), view) = (crate::web::with_metrics(data.path()), view(128));
    let [mut slow, mut stopped] = [(); 2].map(|()| Client::join(server.port, "main"));
    slow.ask(&view);
    // It goes by the clock, so that a late wake-up does not make it slower still.
    let (start, mut taken) = (Instant::now(), 0);
    let mut read_for_a_second = || {
        for _ in 0..10 {
            std::thread::sleep(Duration::from_millis(100));
            let due = 12 * start.elapsed().as_millis() as usize;
            slow.socket.get_mut().read_exact(&mut vec![0; due - taken]).unwrap();
            taken = due;
        }
    };
    // With this lead, the slow one would be the first to be closed.
    (0..2).for_each(|_| read_for_a_second());
    stopped.ask(&view);
    while crate::web::get(metrics, "/metrics")
        .1
        .contains("\nchunkwire_slow_viewers_closed_total 0\n")
    {
        assert!(start.elapsed() < 2 * DEADLINE, "nobody was closed");
        read_for_a_second();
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
    fill(data.path(), "w0", 1);
    // Copies are not synced, as new worlds would be.
    for copy in (1..300).map(|number| data.path().join(format!("w{number}"))) {
        std::fs::create_dir(&copy).unwrap();
        for file in data.path().join("w0").read_dir().unwrap().map(Result::unwrap) {
            std::fs::copy(file.path(), copy.join(file.file_name())).unwrap();
        }
    }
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
    // On a slow machine these two may miss their second, and then try again.
    let (mut joined, mut never_joins) = (None, None);
    eventually("one joins", || {
        joined = try_join(server.port, "main".parse().unwrap());
        joined.is_some()
    });
    eventually("one is greeted", || {
        never_joins = Client::connect(server.port, "/").ok();
        never_joins.as_mut().and_then(Client::next).is_some()
    });
    let streams = ["", "GET / HTTP/1.1\r\nHost: a"].map(|sent| {
        let mut stream = connect(server.port);
        _ = stream.write_all(sent.as_bytes());
        stream
    });
    for mut stream in streams {
        let error = stream.read_to_end(&mut Vec::new()).err();
        assert!(error.is_none_or(|error| error.kind() == ErrorKind::ConnectionReset));
    }
    assert!(never_joins.unwrap().next().is_none());
    joined.unwrap().chunk(at(0, 0));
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
