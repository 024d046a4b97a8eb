//! Silent servers. These tests are here because no argument shortens the wait.

use std::io::Read;
use std::net::{TcpListener, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use clap::Parser;
use tungstenite::Message;

use crate::Command;

#[track_caller]
fn gives_up(serve: fn(TcpStream), stage: &str) {
    // On a slow machine it may give up at an earlier stage, and then it gets more time.
    let mut messages = [1, 5, 30].into_iter().map(|seconds| wait_out(serve, seconds));
    assert!(messages.any(|message| message.contains(stage)), "it never got to {stage:?}");
}

/// The error of a download that has this much patience.
fn wait_out(serve: fn(TcpStream), seconds: u64) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("ws://{}", listener.local_addr().unwrap());
    thread::spawn(move || serve(listener.accept().unwrap().0));
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("out.png");
    let arguments =
        ["chunkwire", "download", &url, "main", out.to_str().unwrap(), "--pixels=0,0,32,600"];
    let Ok(Command::Download(mut download)) = Command::try_parse_from(arguments) else {
        panic!("the arguments are those of a download");
    };
    assert_eq!(download.patience, Duration::from_secs(30));
    download.patience = Duration::from_secs(seconds);

    let start = Instant::now();
    let message = format!("{:#}", download.run().unwrap_err());
    assert!(start.elapsed() >= download.patience / 2, "{message}");
    for word in [&url, &format!("has not answered for {seconds} s")] {
        assert!(message.contains(word), "{message}");
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    message
}

#[test]
fn silence_before_the_handshake_is_given_up_on() {
    gives_up(|mut stream| drop(stream.read_to_end(&mut Vec::new())), "cannot connect");
}

#[test]
fn silence_before_the_join_is_given_up_on() {
    let linger = |stream| {
        let mut socket = tungstenite::accept(stream).unwrap();
        while socket.read().is_ok() {}
    };
    gives_up(linger, "cannot join");
}

#[test]
fn ticks_are_no_answer() {
    let tick = |stream| {
        let mut socket = tungstenite::accept(stream).unwrap();
        socket.send(Message::binary(vec![5, 3])).unwrap();
        socket.read().unwrap();
        socket.send(Message::binary(vec![0, 1, 0, 0, 0])).unwrap();
        while socket.send(Message::binary(vec![1, 0, 0, 0, 0])).is_ok() {
            thread::sleep(Duration::from_millis(200));
        }
    };
    gives_up(tick, "to come");
}
