//! The map, over HTTP.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Cursor, Read, Write};

use chunkwire::{Edit, PixelPos, Rgb};

use crate::support::client::Client;
use crate::support::server::Server;
use crate::{RED, at, connect, eventually, fill, noise};

struct Answer {
    status: u16,
    headers: HashMap<String, String>,
    body: Vec<u8>,
}

impl Answer {
    fn pixel(&self, x: usize, y: usize) -> Rgb {
        assert_eq!((self.status, &*self.headers["content-type"]), (200, "image/png"));
        let mut reader = png::Decoder::new(Cursor::new(&self.body)).read_info().unwrap();
        let mut pixels = vec![[0; 3]; 256 * 256];
        reader.next_frame(pixels.as_flattened_mut()).unwrap();
        Rgb(pixels[256 * y + x])
    }
}

fn request(port: u16, method_and_target: &str, header: &str) -> Answer {
    let mut stream = connect(port);
    write!(stream, "{method_and_target} HTTP/1.1\r\nHost: a\r\n{header}Connection: close\r\n\r\n")
        .unwrap();
    let (mut stream, mut body) = (BufReader::new(stream), Vec::new());
    let mut lines = stream.by_ref().lines().map(Result::unwrap);
    let status = lines.next().unwrap()[9..12].parse().unwrap();
    let field =
        |line: String| line.split_once(": ").map(|(name, value)| (name.into(), value.into()));
    let headers = lines.map_while(field).collect();
    stream.read_to_end(&mut body).unwrap();
    Answer { status, headers, body }
}

fn get(server: &Server, path: &str) -> Answer {
    request(server.port, &format!("GET /-/tiles/{path}"), "")
}

fn start(flags: &[&str]) -> (Server, tempfile::TempDir) {
    let data = tempfile::tempdir().unwrap();
    ["main", "other"].iter().for_each(|world| fill(data.path(), world, 2));
    (Server::spawn(Server::command(data.path()).args(flags)), data)
}

#[test]
fn a_tile_is_lossless_can_be_cached_and_is_encoded_once() {
    let data = tempfile::tempdir().unwrap();
    fill(data.path(), "main", 2);
    let (server, port) = crate::web::with_metrics(data.path());
    let first = get(&server, "main/17/65535/65536.png");
    assert_eq!(first.pixel(255, 17), noise(at(-1, 1)).pixel(31));
    assert_eq!(first.headers["access-control-allow-origin"], "*");
    assert_eq!(first.headers["cache-control"], "public, max-age=1");
    let tag = &first.headers["etag"];
    for (held, status) in
        [(tag.clone(), 304), (format!("\"a\", W/{tag}"), 304), ("\"a\"".into(), 200)]
    {
        let header = format!("If-None-Match: {held}\r\n");
        let again = request(server.port, "GET /-/tiles/main/17/65535/65536.png?v=1", &header);
        assert_eq!((again.status, &again.headers["etag"]), (status, tag));
        assert_eq!(again.body.is_empty(), status == 304);
    }
    let metrics = String::from_utf8(request(port, "GET /metrics", "").body).unwrap();
    assert!(metrics.contains("\nchunkwire_tiles_encoded_total 1\n"), "{metrics}");
    assert_eq!(request(server.port, "POST /-/tiles/main/0/0/0.png", "").status, 405);
    assert_eq!(request(server.port, "OPTIONS /-/tiles/main/0/0/0.png", "").status, 204);
}

#[test]
fn what_is_outside_the_pyramid_or_the_server_is_not_found_and_creates_nothing() {
    let (server, data) = start(&["--except", "other"]);
    let _onlooker = Client::join(server.port, "empty");
    for path in [
        "main/18/0/0.png",
        "main/3/8/0.png",
        "main/3/0/-1.png",
        "main/3/00/0.png",
        "main/0/0/0.jpg",
        "main/0/0/99999999999999999999.png",
        "../0/0/0.png",
        "other/0/0/0.png",
        "absent/0/0/0.png",
        "absent/drawn.json",
        "empty/0/0/0.png",
    ] {
        assert_eq!(get(&server, path).status, 404, "{path}");
    }
    assert!(server.stop().success());
    assert_eq!(data.path().read_dir().unwrap().count(), 2);
}

#[test]
fn an_edit_shows_at_every_zoom_that_it_can_change_and_after_a_kill() {
    let (server, data) = start(&[]);
    let path = |zoom: u32| format!("main/{zoom}/{0}/{0}.png", 3 << (zoom - 2));
    (5..=17).for_each(|zoom| assert_eq!(get(&server, &path(zoom)).pixel(0, 0), Rgb::WHITE));
    let mut admin = Client::admin(server.port, "main");
    (0..256).for_each(|index| {
        admin.edit(Edit::Erase(at((1 << 19) + index % 16, (1 << 19) + index / 16), RED))
    });
    eventually("the edits show", || get(&server, &path(9)).pixel(0, 0) == RED);
    drop(server);
    let server = Server::start(data.path());
    for zoom in 5..=17_u32 {
        let green = 255.0 - 255.0 / 4_f64.powi(9_u32.saturating_sub(zoom) as i32);
        assert_eq!(get(&server, &path(zoom)).pixel(0, 0).0[1], green.round() as u8, "zoom {zoom}");
    }
}

#[test]
fn hidden_pixels_are_background_in_tiles_and_in_the_bounds_even_with_an_admin_there() {
    let (server, _data) = start(&["--hide", "0,-999999,999999,1999999"]);
    for is_watched in [false, true] {
        let _admin = is_watched.then(|| Client::admin(server.port, "main"));
        for zoom in 1..=17 {
            let tile = get(&server, &format!("main/{zoom}/{0}/{0}.png", 1 << (zoom - 1)));
            assert!(
                tile.status == 403 && zoom < 6 || tile.pixel(0, 0) == Rgb::WHITE,
                "zoom {zoom}"
            );
        }
        let bounds: serde_json::Value =
            serde_json::from_slice(&get(&server, "main/drawn.json").body).unwrap();
        assert_eq!(
            bounds,
            serde_json::json!({ "x": -256, "y": -256, "width": 256, "height": 512 })
        );
    }
    let pos = PixelPos::new(-1, 0).unwrap();
    assert_eq!(
        get(&server, "main/17/65535/65536.png").pixel(255, 0),
        noise(pos.chunk()).pixel(pos.index())
    );
}

#[test]
fn a_request_past_the_budget_is_told_to_come_back() {
    let (server, _data) = start(&["--max-tile-requests", "1"]);
    let ask = || (0..40).map(|_| get(&server, "main/14/8192/8192.png")).find(|it| it.status != 200);
    eventually("one is refused", || {
        let refusal = std::thread::scope(|scope| {
            [(); 4].map(|()| scope.spawn(ask)).into_iter().find_map(|it| it.join().unwrap())
        });
        refusal
            .inspect(|refusal| {
                assert_eq!((refusal.status, &*refusal.headers["retry-after"]), (503, "1"));
                assert_eq!(refusal.headers["cache-control"], "no-store");
            })
            .is_some()
    });
    eventually("it is served again", || ask().is_none());
}
