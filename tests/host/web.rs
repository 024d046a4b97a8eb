//! Plain HTTP: the page, `--static` and `/metrics`.

use std::fs;
use std::io::{Read, Write};

use crate::support::client::Client;
use crate::support::server::Server;
use crate::{connect, refusal, view};

fn whole_response(port: u16, target: &str) -> String {
    let (mut stream, mut response) = (connect(port), String::new());
    write!(stream, "GET {target} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
        .unwrap();
    stream.read_to_string(&mut response).unwrap();
    response
}

/// The status and the body.
pub fn get(port: u16, target: &str) -> (u16, String) {
    let response = whole_response(port, target);
    (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.to_owned())
}

/// A server, and the port of its metrics.
pub fn with_metrics(data: &std::path::Path) -> (Server, u16) {
    let mut server = Server::spawn(Server::command(data).args(["--metrics-listen", "127.0.0.1:0"]));
    let line = server.read_line();
    let metrics = line.trim_end().trim_end_matches("/metrics").rsplit(':').next().unwrap();
    let metrics = metrics.parse().unwrap();
    (server, metrics)
}

#[test]
fn the_page_is_served_for_every_world_and_metrics_are_not() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    let page = get(server.port, "/");
    assert!(page.0 == 200 && page.1.contains("<canvas"));
    ["/main?x=1", "/...", "/metrics"]
        .iter()
        .for_each(|target| assert_eq!(get(server.port, target), page));
    assert_eq!(get(server.port, "/a/b").0, 404);
}

#[test]
fn a_mistyped_address_leads_to_its_world_or_to_the_naming_rule() {
    let data = tempfile::tempdir().unwrap();
    let server = Server::start(data.path());
    for (target, location) in [("/mine/", "../mine"), ("/a%20b/?c=d", "../a%20b?c=d")] {
        let response = whole_response(server.port, target);
        assert!(response.starts_with("HTTP/1.1 302"), "{response}");
        assert!(response.contains(&format!("\r\nlocation: {location}\r\n")), "{response}");
    }
    let page = get(server.port, "/").1;
    assert!(page.contains("A world's name is"));
    for target in ["/my-world", "/%ff", "/..", "/a_name_of_25_characters__"] {
        assert_eq!(get(server.port, target), (404, page.clone()), "{target}");
    }
    for target in ["//", "//elsewhere/", "/a/b/", "/-/", "/-/none.js"] {
        assert_eq!(get(server.port, target), (404, "not found\n".into()), "{target}");
    }
}

#[test]
#[cfg(unix)]
fn a_static_folder_is_served_and_nothing_outside_it() {
    let root = tempfile::tempdir().unwrap();
    let (site, secret) = (root.path().join("site"), root.path().join("top-secret"));
    fs::create_dir_all(site.join("img")).unwrap();
    for (path, text) in [
        (site.join("index.html"), "index"),
        (site.join("app.js"), "app"),
        (site.join("img/a b"), "spaced"),
        (secret.clone(), "secret"),
    ] {
        fs::write(path, text).unwrap();
    }
    std::os::unix::fs::symlink(&secret, site.join("img/link")).unwrap();
    let server =
        Server::spawn(Server::command(root.path().join("data")).arg("--static").arg(&site));
    for (target, body) in [
        ("/", "index"),
        ("/main", "index"),
        ("/a.b", "index"),
        ("/app.js?v=2", "app"),
        ("/img/a%20b", "spaced"),
    ] {
        assert_eq!(get(server.port, target), (200, body.into()), "{target}");
    }
    let absolute = format!("/{}", secret.display());
    for target in [
        "/../top-secret",
        "/%2e%2e/top-secret",
        "/img/..%2f..%2ftop-secret",
        "/img/link",
        "/img/%00",
        "/img/none",
        &absolute,
    ] {
        assert_eq!(get(server.port, target).0, 404, "{target}");
    }
}

#[test]
fn metrics_count_what_was_served() {
    let data = tempfile::tempdir().unwrap();
    let (server, metrics) = with_metrics(data.path());
    let mut client = Client::join(server.port, "main");
    (0..3).for_each(|_| _ = client.fetch(&view(2)));
    let (status, text) = get(metrics, "/metrics");
    assert_eq!(status, 200);
    for line in [
        "# TYPE chunkwire_cache_hits_total counter",
        "chunkwire_cache_hits_total 8",
        "chunkwire_region_loads_total 4",
        "chunkwire_viewers 1",
        "chunkwire_messages_total 6",
    ] {
        assert!(text.lines().any(|other| other == line), "no {line:?} in {text}");
    }
}

#[test]
fn bad_arguments_name_their_cause() {
    let data = tempfile::tempdir().unwrap();
    let file = data.path().join("file");
    fs::write(&file, "").unwrap();
    for (data, args, cause) in [
        (data.path(), &["--hide", "-1,2,3"][..], "X,Y,W,H"),
        (data.path(), &["--static", "no such folder"], "no such folder"),
        (data.path(), &["--metrics-listen", "127.0.0.1"], "cannot listen on 127.0.0.1"),
        (&file, &[], "file"),
    ] {
        let said = refusal(Server::command(data).args(args));
        assert!(said.contains(cause) && !said.contains("panicked"), "{said}");
    }
}
