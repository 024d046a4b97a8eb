//! The viewer page, built into the executable.

use chunkwire::WorldName;
use hyper::Uri;
use percent_encoding::percent_decode_str;

const HTML: &str = "text/html; charset=utf-8";
const CSS: &str = "text/css; charset=utf-8";
const JAVASCRIPT: &str = "text/javascript; charset=utf-8";

/// The content type and bytes of the file at a URL's path: the page at `/`, and its parts under
/// `/-/`, which no world's name can clash with.
pub fn asset(path: &str) -> Option<(&'static str, &'static [u8])> {
    Some(match path {
        "/" => (HTML, include_bytes!("index.html")),
        "/-/style.css" => (CSS, include_bytes!("style.css")),
        "/-/address.js" => (JAVASCRIPT, include_bytes!("address.js")),
        "/-/camera.js" => (JAVASCRIPT, include_bytes!("camera.js")),
        "/-/chat.js" => (JAVASCRIPT, include_bytes!("chat.js")),
        "/-/connection.js" => (JAVASCRIPT, include_bytes!("connection.js")),
        "/-/cursor.js" => (JAVASCRIPT, include_bytes!("cursor.js")),
        "/-/dom.js" => (JAVASCRIPT, include_bytes!("dom.js")),
        "/-/inspector.js" => (JAVASCRIPT, include_bytes!("inspector.js")),
        "/-/keys.js" => (JAVASCRIPT, include_bytes!("keys.js")),
        "/-/layer.js" => (JAVASCRIPT, include_bytes!("layer.js")),
        "/-/leaving.js" => (JAVASCRIPT, include_bytes!("leaving.js")),
        "/-/loader.js" => (JAVASCRIPT, include_bytes!("loader.js")),
        "/-/main.js" => (JAVASCRIPT, include_bytes!("main.js")),
        "/-/map.js" => (JAVASCRIPT, include_bytes!("map.js")),
        "/-/notice.js" => (JAVASCRIPT, include_bytes!("notice.js")),
        "/-/outbox.js" => (JAVASCRIPT, include_bytes!("outbox.js")),
        "/-/password.js" => (JAVASCRIPT, include_bytes!("password.js")),
        "/-/pen.js" => (JAVASCRIPT, include_bytes!("pen.js")),
        "/-/player.js" => (JAVASCRIPT, include_bytes!("player.js")),
        "/-/pointers.js" => (JAVASCRIPT, include_bytes!("pointers.js")),
        "/-/protocol.js" => (JAVASCRIPT, include_bytes!("protocol.js")),
        "/-/quota.js" => (JAVASCRIPT, include_bytes!("quota.js")),
        "/-/render.js" => (JAVASCRIPT, include_bytes!("render.js")),
        "/-/status.js" => (JAVASCRIPT, include_bytes!("status.js")),
        "/-/text.js" => (JAVASCRIPT, include_bytes!("text.js")),
        "/-/toolbar.js" => (JAVASCRIPT, include_bytes!("toolbar.js")),
        "/-/view.js" => (JAVASCRIPT, include_bytes!("view.js")),
        "/-/wants.js" => (JAVASCRIPT, include_bytes!("wants.js")),
        _ => return None,
    })
}

/// An address that a person may type for a world, and that is not quite one.
pub enum NearMiss {
    /// `/WORLD/`, from where the page would not find its parts. This is the address without the
    /// slash. It is relative, since a proxy may have taken a folder off the front.
    Slash(String),
    /// A name that no world can have. The page explains the rule.
    BadName,
}

pub fn near_miss(uri: &Uri) -> Option<NearMiss> {
    let path = uri.path().strip_prefix('/').filter(|path| !path.starts_with("-/"))?;
    match path.split_once('/') {
        Some((name, "")) if !name.is_empty() => {
            let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
            Some(NearMiss::Slash(format!("../{name}{query}")))
        }
        None if !path.is_empty() => {
            let name = percent_decode_str(path).decode_utf8_lossy().to_ascii_lowercase();
            name.parse::<WorldName>().is_err().then_some(NearMiss::BadName)
        }
        _ => None,
    }
}
