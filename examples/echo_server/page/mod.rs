//! The viewer page, built into the executable.

const HTML: &str = "text/html; charset=utf-8";
const CSS: &str = "text/css; charset=utf-8";
const JAVASCRIPT: &str = "text/javascript; charset=utf-8";

/// The content type and bytes of the file at a URL's path: the page at `/`, and its parts under
/// `/-/`, which no world's name can clash with.
pub fn asset(path: &str) -> Option<(&'static str, &'static [u8])> {
    Some(match path {
        "/" => (HTML, include_bytes!("index.html")),
        "/-/style.css" => (CSS, include_bytes!("style.css")),
        "/-/camera.js" => (JAVASCRIPT, include_bytes!("camera.js")),
        "/-/connection.js" => (JAVASCRIPT, include_bytes!("connection.js")),
        "/-/cursor.js" => (JAVASCRIPT, include_bytes!("cursor.js")),
        "/-/input.js" => (JAVASCRIPT, include_bytes!("input.js")),
        "/-/layer.js" => (JAVASCRIPT, include_bytes!("layer.js")),
        "/-/loader.js" => (JAVASCRIPT, include_bytes!("loader.js")),
        "/-/main.js" => (JAVASCRIPT, include_bytes!("main.js")),
        "/-/panels.js" => (JAVASCRIPT, include_bytes!("panels.js")),
        "/-/pen.js" => (JAVASCRIPT, include_bytes!("pen.js")),
        "/-/protocol.js" => (JAVASCRIPT, include_bytes!("protocol.js")),
        "/-/render.js" => (JAVASCRIPT, include_bytes!("render.js")),
        _ => return None,
    })
}
