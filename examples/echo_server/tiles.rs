//! `/-/tiles/WORLD/Z/X/Y.png` and `/-/tiles/WORLD/drawn.json`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use chunkwire::WorldName;
use chunkwire::hub::Hub;
use chunkwire::map::{Map, MapError, TilePos};
use chunkwire::store::{StoreError, StoreErrorKind};
use hyper::header::{
    ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_ORIGIN, ACCESS_CONTROL_EXPOSE_HEADERS,
    CACHE_CONTROL, ETAG, HeaderMap, HeaderValue, IF_NONE_MATCH, RETRY_AFTER,
};
use hyper::{Method, StatusCode};
use quick_cache::sync::Cache;
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;

use crate::response::{self, Response};

pub const PREFIX: &str = "/-/tiles/";
const CACHE_BYTES: u64 = 32 << 20;

type Exists = Box<dyn Fn(WorldName) -> Result<bool, StoreError> + Send + Sync>;

pub struct Tiles {
    hub: Arc<Hub>,
    /// Whether this server has a world. Unlike opening it, asking costs the hub nothing.
    exists: Exists,
    /// A permit for each request that may wait or be worked on.
    requests: Arc<Semaphore>,
    /// A permit for each thread that may draw.
    threads: Arc<Semaphore>,
    /// Listing a huge world takes long, so only one thread does that.
    listings: Arc<Semaphore>,
    /// By the hash of their pixels.
    pictures: Cache<u128, Bytes, Length>,
    encoded: AtomicU64,
    failures: AtomicU64,
}

#[derive(Clone)]
struct Length;

impl quick_cache::Weighter<u128, Bytes> for Length {
    fn weight(&self, _: &u128, png: &Bytes) -> u64 {
        png.len() as u64
    }
}

#[derive(Clone, Copy)]
enum Wanted {
    Tile(TilePos),
    Drawn,
}

impl Tiles {
    pub fn new(hub: Arc<Hub>, exists: Exists, requests: usize, threads: usize) -> Self {
        let [requests, threads, listings] =
            [requests, threads, 1].map(Semaphore::new).map(Arc::new);
        let (pictures, encoded) = (Cache::with_weighter(4096, CACHE_BYTES, Length), 0.into());
        Self { hub, exists, requests, threads, listings, pictures, encoded, failures: 0.into() }
    }

    pub fn encoded(&self) -> u64 {
        self.encoded.load(Ordering::Relaxed)
    }

    /// `path` is what follows [`PREFIX`].
    pub async fn respond(
        self: &Arc<Self>,
        method: &Method,
        path: &str,
        headers: &HeaderMap,
    ) -> Response {
        let mut response = match (method, parse(path)) {
            (&Method::OPTIONS, _) => response::empty(StatusCode::NO_CONTENT),
            (&Method::GET | &Method::HEAD, Some((world, wanted))) => {
                let held = headers.get_all(IF_NONE_MATCH).iter().cloned().collect();
                self.in_turn(world, wanted, held).await.unwrap_or_else(|refusal| refusal)
            }
            (&Method::GET | &Method::HEAD, None) => {
                response::text(StatusCode::NOT_FOUND, "the map has no such tile\n")
            }
            _ => response::wrong_method("GET, HEAD, OPTIONS"),
        };
        let lifetime =
            if response.status().is_server_error() { "no-store" } else { "public, max-age=1" };
        for (name, value) in [
            (CACHE_CONTROL, lifetime),
            (ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
            (ACCESS_CONTROL_ALLOW_HEADERS, "If-None-Match"),
            (ACCESS_CONTROL_EXPOSE_HEADERS, "ETag, Retry-After"),
        ] {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
        }
        response
    }

    async fn in_turn(
        self: &Arc<Self>,
        world: WorldName,
        wanted: Wanted,
        held: Vec<HeaderValue>,
    ) -> Result<Response, Response> {
        let place = Arc::clone(&self.requests).try_acquire_owned();
        let place = place.map_err(|_| unavailable("too many tiles are being asked for"))?;
        let turns = if matches!(wanted, Wanted::Drawn) { &self.listings } else { &self.threads };
        let (permits, tiles) = ((place, Arc::clone(turns).acquire_owned().await), Arc::clone(self));
        // The work goes on if the client leaves, so it keeps the permits.
        let work = move || (tiles.answer(world, wanted, &held), permits).0;
        tokio::task::spawn_blocking(work)
            .await
            .map_err(unavailable)
            .map(|answer| answer.unwrap_or_else(|refusal| *refusal))
    }

    fn answer(
        &self,
        world: WorldName,
        wanted: Wanted,
        held: &[HeaderValue],
    ) -> Result<Response, Box<Response>> {
        let absent = || Box::new(response::text(StatusCode::NOT_FOUND, "there is no such world\n"));
        let is_open = self.hub.with_room(world, |_| ()).is_some();
        if !is_open && !(self.exists)(world).map_err(|error| self.failure(world, &error.into()))? {
            return Err(absent());
        }
        let handle = pollster::block_on(self.hub.hold(world)).map_err(unavailable)?;
        if handle.with_room(|room| room.is_new()).map_err(unavailable)? {
            return Err(absent());
        }
        let answer = handle.with_map(|map| match wanted {
            Wanted::Tile(pos) => map.tile(pos).map(|pixels| self.picture(&pixels, held)),
            Wanted::Drawn => drawn(map),
        });
        answer.map_err(unavailable)?.map_err(|error| self.failure(world, &error).into())
    }

    fn picture(&self, pixels: &[u8], held: &[HeaderValue]) -> Response {
        let hash = u128::from_le_bytes(*Sha256::digest(pixels).first_chunk().expect("it has 32"));
        let tag = format!("\"{hash:032x}\"");
        // Proxies list several tags, and mark them as weak.
        let tags =
            held.iter().filter_map(|list| list.to_str().ok()).flat_map(|list| list.split(','));
        let mut tags = tags.map(|held| held.trim().trim_start_matches("W/"));
        let mut response = if tags.any(|held| held == tag || held == "*") {
            response::empty(StatusCode::NOT_MODIFIED)
        } else {
            let encoded = self.pictures.get_or_insert_with(&hash, || {
                self.encoded.fetch_add(1, Ordering::Relaxed);
                encode(pixels)
            });
            response::file("image/png", encoded.expect("the pixels fit the header"))
        };
        response.headers_mut().insert(ETAG, tag.try_into().expect("it is ASCII"));
        response
    }

    /// A store's error names its files, so only the log gets all of it, and less and less often.
    fn failure(&self, world: WorldName, error: &MapError) -> Response {
        let MapError::Store(error) = error else {
            return response::text(StatusCode::FORBIDDEN, format!("{error}\n"));
        };
        if (self.failures.fetch_add(1, Ordering::Relaxed) + 1).is_power_of_two() {
            log::warn!("world {world}: a tile cannot be drawn: {error}");
        }
        let place = error.region().map_or("the world".into(), |pos| format!("region {pos}"));
        match error.kind() {
            StoreErrorKind::Damaged => {
                response::text(StatusCode::INTERNAL_SERVER_ERROR, format!("{place} is damaged\n"))
            }
            _ => unavailable(format_args!("{place} cannot be read at the moment")),
        }
    }
}

fn parse(path: &str) -> Option<(WorldName, Wanted)> {
    // Each tile has one address, or a cache could be passed by.
    fn number<T: std::str::FromStr + ToString>(text: &str) -> Option<T> {
        text.parse().ok().filter(|number: &T| number.to_string() == text)
    }
    let (world, wanted) = match path.split('/').collect::<Vec<_>>()[..] {
        [world, "drawn.json"] => (world, Wanted::Drawn),
        [world, zoom, x, y] => {
            let pos = TilePos::new(number(zoom)?, number(x)?, number(y.strip_suffix(".png")?)?);
            (world, Wanted::Tile(pos?))
        }
        _ => return None,
    };
    Some((world.to_ascii_lowercase().parse().ok()?, wanted))
}

fn drawn(map: &Map<'_>) -> Result<Response, MapError> {
    let bounds = map.drawn()?.map(|all| {
        let (x, y, width, height) = (all.min().x(), all.min().y(), all.width(), all.height());
        serde_json::json!({ "x": x, "y": y, "width": width, "height": height })
    });
    Ok(response::file("application/json", bounds.unwrap_or_default().to_string()))
}

fn encode(pixels: &[u8]) -> Result<Bytes, png::EncodingError> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, TilePos::SIDE, TilePos::SIDE);
    encoder.set_color(png::ColorType::Rgb);
    // Drawings repeat whole pixels, which filters only hide from the compressor.
    encoder.set_filter(png::Filter::NoFilter);
    encoder.set_deflate_compression(png::DeflateCompression::Level(4));
    encoder.write_header()?.write_image_data(pixels)?;
    Ok(Bytes::copy_from_slice(&bytes))
}

fn unavailable(reason: impl std::fmt::Display) -> Response {
    let mut response = response::text(StatusCode::SERVICE_UNAVAILABLE, format!("{reason}\n"));
    response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"));
    response
}
