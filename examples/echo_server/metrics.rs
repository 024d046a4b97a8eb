//! `/metrics`, in Prometheus's text format.

use std::sync::Arc;
use std::time::Duration;

use chunkwire::hub::Hub;
use hyper::StatusCode;
use tokio::net::TcpListener;

use crate::tiles::Tiles;
use crate::{http, response};

pub const MAX_CONNECTIONS: usize = 16;

pub async fn serve(listener: TcpListener, hub: Arc<Hub>, tiles: Arc<Tiles>) {
    let connection = |stream| {
        let (hub, tiles) = (Arc::clone(&hub), Arc::clone(&tiles));
        http::speak(stream, Duration::from_secs(10), move |request| {
            let (hub, tiles) = (Arc::clone(&hub), Arc::clone(&tiles));
            async move {
                if request.uri().path() != "/metrics" {
                    return response::text(StatusCode::NOT_FOUND, "only /metrics is served here\n");
                }
                // The figures wait for each world's lock.
                match tokio::task::spawn_blocking(move || render(&hub, &tiles)).await {
                    Ok(text) => response::file("text/plain; version=0.0.4; charset=utf-8", text),
                    Err(_) => response::empty(StatusCode::INTERNAL_SERVER_ERROR),
                }
            }
        })
    };
    http::accept(listener, MAX_CONNECTIONS, connection).await;
}

fn render(hub: &Hub, tiles: &Tiles) -> String {
    let metric = |kind, suffix, (name, help, value): (&str, &str, u64)| {
        let name = format!("chunkwire_{name}{suffix}");
        format!("# HELP {name} {help}\n# TYPE {name} {kind}\n{name} {value}\n")
    };
    let (stats, worlds) =
        (hub.stats(), ("open_worlds", "Worlds that are open.", hub.worlds().len() as u64));
    let encoded = ("tiles_encoded", "Map tiles encoded as PNG.", tiles.encoded());
    let counters =
        stats.counters().chain([encoded]).map(|counter| metric("counter", "_total", counter));
    counters.chain(stats.gauges().chain([worlds]).map(|gauge| metric("gauge", "", gauge))).collect()
}
