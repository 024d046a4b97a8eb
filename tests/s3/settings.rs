//! Wrong settings give an error that names the cause, and no secret.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::time::Duration;

use chunkwire::store::Worlds;

use crate::site::Site;
use crate::support::server::Server;

/// A port that accepts connections and never answers, while the listener lives.
fn silent() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    (listener, endpoint)
}

#[track_caller]
fn assert_server_refuses(site: &Site, cause: &str) {
    let mut command = Server::command(&site.url);
    command.env("RUST_LOG", "trace");
    let text = site.finish(command, 1);
    assert!(text.lines().any(|line| line.starts_with("error: ") && line.contains(cause)), "{text}");
    assert!(
        !["testsecret", "hunter2", "panicked"].iter().any(|word| text.contains(word)),
        "{text}"
    );
}

#[test]
fn wrong_settings_are_refused_before_any_request() {
    let (listener, endpoint) = silent();
    let site = || Site::at(&endpoint);
    let no_secret = || site().with("AWS_SECRET_ACCESS_KEY", "");
    for (site, cause) in [
        (no_secret(), "AWS_SECRET_ACCESS_KEY is not set"),
        // Were the keys not required, the client would look for the instance's on this port.
        (
            no_secret().with("AWS_ACCESS_KEY_ID", " ").with("AWS_METADATA_ENDPOINT", &endpoint),
            "no keys",
        ),
        (site().with("AWS_ALLOW_HTTP", ""), "set AWS_ALLOW_HTTP=true"),
        (site().with("AWS_ENDPOINT_URL", &endpoint[7..]), "must start with https://"),
        (site().with("AWS_ENDPOINT_URL", &endpoint.replace("//", "//me:hunter2@")), "no user"),
        (site().with("AWS_ENDPOINT_URL", &format!("{endpoint}x")), "is not a URL"),
        (site().with("AWS_SESSION_TOKEN", "hunter2\nx"), "AWS_SESSION_TOKEN has a space"),
        (site().with("AWS_ACCESS_KEY_ID", "\"test\""), "quotation marks"),
    ] {
        assert_server_refuses(&site, cause);
        assert!(!format!("{:?}", site.config()).contains("testsecret"));
    }
    for url in [
        "s3://",
        "s3:///prefix",
        "s3://me:hunter2@bucket/a",
        "s3://bucket/a//b",
        "s3://bucket/../a",
    ] {
        let mut site = site();
        site.url = url.into();
        assert_server_refuses(&site, "the ");
    }
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err(), "a request was made");
}

#[test]
fn a_silent_endpoint_is_given_up() {
    let (_listener, endpoint) = silent();
    let site = Site::at(&endpoint);
    let error =
        Worlds::open_s3(&site.url, &site.config().timeout(Duration::from_millis(200))).unwrap_err();
    assert!(error.is_transient() && error.to_string().contains("for 200ms"), "{error}");
}

#[test]
fn a_dead_endpoint_is_named() {
    // A socket that is bound but does not listen keeps its port, and refuses connections.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let site = Site::at(&format!("http://{}", socket.local_addr().unwrap()));
    assert_server_refuses(&site, "Connection refused");
}

#[test]
fn a_token_that_the_service_quotes_is_not_repeated() {
    let (listener, endpoint) = silent();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let token = head.iter().find_map(|line| line.strip_prefix("x-amz-security-token: "));
            let body = format!("<Code>ExpiredToken</Code><Token-0>{}</Token-0>", token.unwrap());
            write!(stream, "HTTP/1.1 400 Bad Request\r\nConnection: close\r\n\r\n{body}").unwrap();
        }
    });
    assert_server_refuses(
        &Site::at(&endpoint).with("AWS_SESSION_TOKEN", "hunter2"),
        "ExpiredToken",
    );
}

#[test]
#[ignore = "needs an S3 service"]
fn wrong_keys_and_a_missing_bucket_are_named() {
    assert_server_refuses(
        &Site::new().with("AWS_SECRET_ACCESS_KEY", "hunter2"),
        "SignatureDoesNotMatch",
    );
    assert_server_refuses(&Site::new().with("AWS_ACCESS_KEY_ID", "nobody"), "InvalidAccessKeyId");
    let mut site = Site::new().with("AWS_SECRET_ACCESS_KEY", "testsecret\r\n");
    site.worlds();
    site.url = "s3://absent/live".into();
    assert_server_refuses(&site, "the bucket does not exist");
}
