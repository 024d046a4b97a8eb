//! The reference host: an OWOP server on tokio, with a page to look at.
//!
//! The library's [`Hub`] does the work. What is left here is the command line, and `http`, which
//! accepts connections and hands WebSockets to the hub.

#[path = "echo_server/args.rs"]
mod args;
#[path = "echo_server/data.rs"]
mod data;
#[path = "echo_server/descriptors.rs"]
mod descriptors;
#[path = "echo_server/hide.rs"]
mod hide;
#[path = "echo_server/http.rs"]
mod http;
#[path = "echo_server/metrics.rs"]
mod metrics;
#[path = "echo_server/page/mod.rs"]
mod page;
#[path = "echo_server/response.rs"]
mod response;
#[path = "echo_server/signals.rs"]
mod signals;
#[path = "echo_server/site.rs"]
mod site;
#[path = "echo_server/tiles.rs"]
mod tiles;

// This example builds with no features. A host of your own turns these on, and imports them.
#[cfg(not(feature = "moderation"))]
#[path = "../src/moderation/mod.rs"]
#[allow(dead_code, unused_imports, reason = "a library offers more than one host uses")]
mod moderation;
#[cfg(not(feature = "websocket"))]
#[path = "../src/websocket/mod.rs"]
mod websocket;

use std::io::{Write, stderr};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use chunkwire::hub::Hub;
#[cfg(feature = "moderation")]
use chunkwire::moderation;
use chunkwire::store::{StoreError, StoreErrorKind};
#[cfg(feature = "websocket")]
use chunkwire::websocket;
use clap::Parser;
use tokio::net::TcpListener;

/// How long the close frames may take to go out.
const FAREWELL_TIME: Duration = Duration::from_secs(2);

#[tokio::main]
async fn main() -> ExitCode {
    env_logger::init_from_env(
        env_logger::Env::default().default_filter_or("chunkwire=warn,echo_server=warn"),
    );
    match run(args::Args::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // A store's error says its cause itself. The terminal may be gone.
            _ = match error.is::<StoreError>() {
                true => writeln!(stderr(), "error: {error}"),
                false => writeln!(stderr(), "error: {error:#}"),
            };
            ExitCode::FAILURE
        }
    }
}

async fn run(args: args::Args) -> anyhow::Result<()> {
    let shares = args.shares().fitted()?;
    let site = site::Site::new(args.static_dir.as_deref(), shares.files)?;
    let listener = bind(&args.listen).await?;
    let worlds = data::open(args.data.as_deref())?;

    let config = args.hub_config(shares, data::is_folder(&worlds));
    let config = config.on_event(hide::handler(args.hide.clone()));
    let config = args.moderation()?.install(config);
    let (serves, known) = (args.serves(), worlds.clone());
    let exists = Box::new(move |name| Ok(serves(name) && known.contains(name)?));
    let (serves, history) = (args.serves(), args.history);
    let hub = Arc::new(Hub::new(config, move |name| match serves(name) {
        true => data::writer(&worlds, name, history),
        false => Err(StoreError::new(StoreErrorKind::Invalid, "another server has this world")),
    })?);

    let (requests, threads) = (args.max_tile_requests, shares.threads.div_ceil(2));
    let tiles = Arc::new(tiles::Tiles::new(Arc::clone(&hub), exists, requests, threads));

    let stop = signals::stop()?;
    let metrics = match &args.metrics_listen {
        Some(address) => Some(bind(address).await?),
        None => None,
    };
    println!("listening on http://{}", listener.local_addr()?);
    if let Some(listener) = metrics {
        println!("metrics on http://{}/metrics", listener.local_addr()?);
        tokio::spawn(metrics::serve(listener, Arc::clone(&hub), Arc::clone(&tiles)));
    }
    let (proxies, limits) = (args.proxies(), args.limits(shares));
    let sockets = tokio::sync::watch::Sender::new(());
    let routes = http::Routes {
        hub: Arc::clone(&hub),
        site,
        tiles,
        proxies,
        limits,
        sockets: sockets.clone(),
    };
    tokio::select! {
        () = http::serve(listener, routes) => {}
        () = stop => {}
    }

    // The pause lets in the edits that have already arrived.
    tokio::time::sleep(Duration::from_millis(50)).await;
    let saved = tokio::task::spawn_blocking(move || hub.shutdown()).await?;
    _ = tokio::time::timeout(FAREWELL_TIME, sockets.closed()).await;
    Ok(saved?)
}

async fn bind(address: &str) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))
}
