//! A server for a community, on axum: moderation, members' tokens, and two routes on live worlds.
//!
//! ```sh
//! echo "sesame Alice" > members.txt
//! CHUNKWIRE_ADMIN_PASSWORD=root CHUNKWIRE_STAMP_SECRET=secret \
//!   cargo run --example community_server --features moderation,websocket -- members.txt
//! curl -T logo.png -H "Authorization: Bearer secret" 127.0.0.1:13374/stamp/main/-20/-10
//! curl -o area.png 127.0.0.1:13374/area/main/-50/-50/100/100
//! ```
//!
//! Anybody may fetch an area. A reverse proxy is expected to add TLS, and to limit HTTP requests.

#[path = "echo_server/signals.rs"]
mod signals;

use std::io::Cursor;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::extract::{ConnectInfo, Path, Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, put};
use axum::serve::ListenerExt;
use chunkwire::hub::{Hub, HubConfig, WorldHandle};
use chunkwire::moderation::{Moderation, Network, TrustedProxies};
use chunkwire::session::{RoomEvent, SessionConfig, Visitor};
use chunkwire::store::Worlds;
use chunkwire::{Edit, PixelRect, Rgb, ViewerId, websocket};
use clap::Parser;
use subtle::ConstantTimeEq;
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

const MAX_SIDE: u32 = 1024;
const MAX_UPLOAD_BYTES: usize = 5 << 20;
/// How long a shutdown waits for requests, and then for close frames.
const GRACE: Duration = Duration::from_secs(5);

/// Serves worlds to members. Secrets come from CHUNKWIRE_ADMIN_PASSWORD, CHUNKWIRE_MOD_PASSWORD and
/// CHUNKWIRE_STAMP_SECRET; one that is not set admits nobody.
#[derive(Parser)]
struct Args {
    /// A file with a token and a name on each line. It is read again for each visitor
    members: PathBuf,
    #[arg(long, default_value = "127.0.0.1:13374")]
    listen: SocketAddr,
    #[arg(long, default_value = "chunkwire-data")]
    data: PathBuf,
    #[arg(long, default_value = "bans.txt")]
    bans: PathBuf,
    /// An address or range whose X-Forwarded-For is believed
    #[arg(long)]
    trusted_proxy: Vec<Network>,
}

struct App {
    hub: Hub,
    proxies: TrustedProxies,
    stamp_secret: String,
    /// Each WebSocket's task holds a receiver, so that a shutdown can wait for them.
    sockets: watch::Sender<()>,
}

type Failure = (StatusCode, String);

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    env_logger::init_from_env(env_logger::Env::default().default_filter_or("warn"));
    let args = Args::parse();
    let secret = |name| std::env::var(name).unwrap_or_default().trim().to_owned();
    read_members(&args.members)?;

    let moderation = Moderation::default()
        .mod_password(&secret("CHUNKWIRE_MOD_PASSWORD"))
        .bans_file(&args.bans)?
        .max_per_address(16);
    let config = HubConfig::default()
        .session(SessionConfig::default().admin_password(&secret("CHUNKWIRE_ADMIN_PASSWORD")))
        .on_token(move |visitor, token| check_token(args.members.clone(), visitor, token))
        .on_event(|room, event| {
            if let RoomEvent::Joined { viewer, .. } = *event {
                let name = room.player(viewer).and_then(|player| player.visitor().author.clone());
                room.set_nick(viewer, name.as_deref());
            }
        });
    let worlds = Worlds::open(&args.data)?;
    worlds.check_writable()?;
    let app = Arc::new(App {
        hub: Hub::new(moderation.install(config), move |name| worlds.writer(name, Rgb::WHITE))?,
        proxies: TrustedProxies::new(args.trusted_proxy),
        stamp_secret: secret("CHUNKWIRE_STAMP_SECRET"),
        sockets: watch::Sender::new(()),
    });
    let routes = axum::Router::new()
        .route("/area/{world}/{x}/{y}/{width}/{height}", get(area))
        .route("/stamp/{world}/{x}/{y}", put(stamp))
        .fallback(socket)
        .with_state(Arc::clone(&app))
        .into_make_service_with_connect_info::<SocketAddr>();

    let (stop, (stopping, stopped)) = (signals::stop()?, tokio::sync::oneshot::channel());
    let listener = tokio::net::TcpListener::bind(args.listen).await.context("cannot listen")?;
    println!("listening on http://{}", listener.local_addr()?);
    let http = axum::serve(listener.tap_io(|stream| websocket::tune(stream)), routes);
    let http = tokio::spawn(http.with_graceful_shutdown(async { _ = stopped.await }).into_future());

    // Requests end first, since they need the hub. Its shutdown saves all, and ends the sockets.
    stop.await;
    _ = stopping.send(());
    _ = timeout(GRACE, http).await;
    let sockets = app.sockets.clone();
    let saved = spawn_blocking(move || app.hub.shutdown()).await?;
    _ = timeout(GRACE, sockets.closed()).await;
    Ok(saved?)
}

fn read_members(file: &std::path::Path) -> anyhow::Result<String> {
    let text = std::fs::read_to_string(file);
    let text = text.with_context(|| format!("cannot read {}", file.display()))?;
    Ok(text.trim_start_matches('\u{feff}').into())
}

/// This is where to ask a captcha service, or a database of accounts.
async fn check_token(
    file: PathBuf,
    mut visitor: Visitor,
    token: String,
) -> Result<Visitor, String> {
    let members = async { spawn_blocking(move || read_members(&file)).await? }.await;
    let members = members.inspect_err(|error| log::error!("{error:#}"));
    let members = members.map_err(|_| "Tokens cannot be checked now. Try again later.")?;
    let lines = members.lines().map(str::trim).filter(|line| !line.starts_with('#'));
    let mut entries = lines.filter_map(|line| line.split_once([' ', '\t']));
    let (_, name) = entries.find(|(known, _)| fits(&token, known)).ok_or("Unknown token.")?;
    visitor.author = Some(name.trim().into());
    Ok(visitor)
}

fn fits(guess: &str, secret: &str) -> bool {
    !secret.is_empty() && guess.trim().as_bytes().ct_eq(secret.as_bytes()).into()
}

/// Clients open their WebSocket on any path.
async fn socket(
    State(app): State<Arc<App>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    mut request: Request,
) -> Response {
    if !websocket::is_requested(&request) {
        return StatusCode::NOT_FOUND.into_response();
    }
    let address = app.proxies.client(peer.ip(), request.headers().get_all("x-forwarded-for"));
    let (response, upgrade) = websocket::accept(&mut request);
    if let Some(upgrade) = upgrade {
        let is_open = app.sockets.subscribe();
        tokio::spawn(async move {
            upgrade.serve(&app.hub, Visitor::new(address)).await;
            drop(is_open);
        });
    }
    response.into_response()
}

/// Answers with a PNG of an area as a visitor sees it, unsaved edits included.
async fn area(
    State(app): State<Arc<App>>,
    Path((world, x, y, width, height)): Path<(String, i32, i32, u32, u32)>,
) -> Result<impl IntoResponse, Failure> {
    let area = limited_area(x, y, width, height)?;
    let world = hold(&app, &world).await?;
    let pixels = world.read(area, Some(ViewerId::HOST)).await.map_err(unavailable)?;
    let encode = move || {
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, width, height);
        encoder.set_color(png::ColorType::Rgb);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&pixels)?;
        writer.finish().map(|()| file)
    };
    let file = spawn_blocking(encode).await.map_err(unavailable)?.map_err(unavailable)?;
    Ok(([(header::CONTENT_TYPE, "image/png"), (header::CACHE_CONTROL, "no-store")], file))
}

/// Draws a PNG with its top left corner at a pixel, and answers once that is durable.
async fn stamp(
    State(app): State<Arc<App>>,
    Path((world, x, y)): Path<(String, i32, i32)>,
    request: Request,
) -> Result<StatusCode, Failure> {
    let given = request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    let given = given.and_then(|value| value.strip_prefix("Bearer "));
    if !given.is_some_and(|given| fits(given, &app.stamp_secret)) {
        return Err((StatusCode::FORBIDDEN, "send Authorization: Bearer SECRET\n".into()));
    }
    let file = axum::body::to_bytes(request.into_body(), MAX_UPLOAD_BYTES).await;
    let file = file.map_err(|error| bad(format!("send at most 5 MiB: {error}")))?;
    let edits = spawn_blocking(move || edits_of(&file, x, y)).await.map_err(unavailable)??;
    let world = hold(&app, &world).await?;
    // In a task of its own, it is not cut short by a client that hangs up.
    let drawn = tokio::spawn(async move {
        world.edit("stamp", edits).await?;
        world.flush().await
    });
    drawn.await.map_err(unavailable)?.map_err(unavailable)?;
    Ok(StatusCode::NO_CONTENT)
}

/// An edit for each pixel that is at least half opaque. Pasting whole chunks would undo what
/// players draw around the picture meanwhile.
fn edits_of(file: &[u8], x: i32, y: i32) -> Result<Vec<Edit<'static>>, Failure> {
    let mut decoder = png::Decoder::new(Cursor::new(file));
    decoder.set_transformations(png::Transformations::ALPHA | png::Transformations::STRIP_16);
    let mut reader = decoder.read_info().map_err(bad)?;
    limited_area(x, y, reader.info().width, reader.info().height)?;
    let mut samples = vec![0; reader.output_buffer_size().unwrap_or(0)];
    let frame = reader.next_frame(&mut samples).map_err(bad)?;
    let area = limited_area(x, y, frame.width, frame.height)?;
    let edit = |(pos, pixel): (_, &[u8])| match *pixel {
        [red, green, blue, 128..=255] => Some(Edit::SetPixel(pos, Rgb([red, green, blue]))),
        [grey, 128..=255] => Some(Edit::SetPixel(pos, Rgb([grey; 3]))),
        _ => None,
    };
    Ok(area.iter().zip(samples.chunks(frame.color_type.samples())).filter_map(edit).collect())
}

fn limited_area(x: i32, y: i32, width: u32, height: u32) -> Result<PixelRect, Failure> {
    match width.max(height) {
        ..=MAX_SIDE => PixelRect::new(x, y, width, height).map_err(bad),
        _ => Err(bad(format!("a side has at most {MAX_SIDE} pixels"))),
    }
}

async fn hold(app: &App, world: &str) -> Result<WorldHandle, Failure> {
    app.hub.hold(world.parse().map_err(bad)?).await.map_err(unavailable)
}

fn bad(cause: impl ToString) -> Failure {
    (StatusCode::BAD_REQUEST, cause.to_string() + "\n")
}

/// The cause may name the server's files, so only the log gets it.
fn unavailable(cause: impl std::fmt::Display) -> Failure {
    log::error!("a request failed: {cause}");
    (StatusCode::SERVICE_UNAVAILABLE, "the world is not available now\n".into())
}
