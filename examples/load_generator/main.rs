//! Many viewers that point, pan, zoom and draw in one world of a server on this machine.
//!
//! ```text
//! cargo run --release --example load_generator -- 127.0.0.1:13374 --viewers 1000 --edits 2000
//! ```
//!
//! It reports the time to a full view and from an edit to its announcement. It fails if a viewer
//! is dropped, an edit is never announced, or a viewer ends with other pixels than the server's.

mod client;
mod viewer;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use chunkwire::view::{Detail, ViewLoader};
use chunkwire::{PixelRect, WorldName};
use clap::{Parser, value_parser};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use client::Client;
use viewer::{Plan, Viewer};

/// Lets each viewer's quota, which starts empty, fill a little.
const LEAD_IN: Duration = Duration::from_millis(500);

/// Loads a server on this machine with viewers that point, pan, zoom and draw.
///
/// The viewers are ordinary users, unless CHUNKWIRE_ADMIN_PASSWORD is set. It is needed to draw
/// faster than the quota allows, on protected chunks, or in a locked world.
#[derive(Parser)]
struct Options {
    /// The server's address, which must be a loopback one
    #[arg(default_value = "127.0.0.1:13374", value_parser = loopback)]
    server: SocketAddr,
    /// The world, which is drawn on
    #[arg(long, default_value = "load_test")]
    world: WorldName,
    /// The pixels in which the viewers stay, as X,Y,W,H
    #[arg(long, default_value = "-1024,-1024,2048,2048", allow_hyphen_values = true)]
    pixels: PixelRect,
    /// How many viewers to connect
    #[arg(long, default_value_t = 100, value_parser = value_parser!(u32).range(1..=10_000))]
    viewers: u32,
    /// Pixel edits a second, of all viewers together
    #[arg(long, default_value_t = 200, value_parser = value_parser!(u32).range(..=100_000))]
    edits: u32,
    /// The percentage of viewers whose mouse moves all the time, which sends 20 cursors a second
    #[arg(long, default_value_t = 25, value_parser = value_parser!(u32).range(..=100))]
    movers: u32,
    /// The server has --nearby, so compare only the chunks near each viewer's cursor
    #[arg(long)]
    nearby: bool,
    /// How long to run, once all viewers have joined
    #[arg(long, default_value_t = 10, value_parser = value_parser!(u64).range(1..=3600))]
    seconds: u64,
    /// Milliseconds between a viewer's pans or zooms; 0 for none
    #[arg(long, default_value_t = 5000)]
    move_every_ms: u32,
    /// Seconds to wait for a join, for the last answers, or for a viewer to catch up
    #[arg(long, default_value_t = 30, value_parser = value_parser!(u64).range(1..=3600))]
    patience: u64,
}

/// Reads an address, bare or as `echo_server` prints it.
fn loopback(text: &str) -> Result<SocketAddr> {
    let bare = text.trim().trim_start_matches("http://").trim_start_matches("ws://");
    let address = bare.trim_end_matches('/').replace("localhost:", "127.0.0.1:");
    let address: SocketAddr = address.parse().context("expected the form 127.0.0.1:PORT")?;
    ensure!(address.ip().is_loopback(), "only a loopback address may be put under load");
    Ok(address)
}

// One thread leaves the other cores to the server.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let options = Options::parse();
    let patience = Duration::from_secs(options.patience);
    let password = std::env::var("CHUNKWIRE_ADMIN_PASSWORD").ok().filter(|text| !text.is_empty());
    let mut truth = ViewLoader::default();
    truth.set_area(options.pixels.chunks(), Detail::Chunks).context("--pixels is too large")?;

    let plan = Plan {
        area: options.pixels,
        edit_every: Duration::from_secs(options.viewers.into()).checked_div(options.edits),
        move_every: (options.move_every_ms > 0)
            .then(|| Duration::from_millis(options.move_every_ms.into())),
        points: false,
        is_nearby: options.nearby,
    };
    let mut viewers = Vec::new();
    for number in 1..=options.viewers {
        let plan = Plan { points: 100 * number <= options.movers * options.viewers, ..plan };
        let joining = Viewer::join(options.server, options.world, password.as_deref(), plan);
        let viewer = within(patience, joining).await;
        viewers.push(viewer.with_context(|| format!("viewer {number} could not join"))?);
    }
    println!("{} viewers joined", viewers.len());

    let (start, length) = (Instant::now() + LEAD_IN, Duration::from_secs(options.seconds));
    let run = |viewer: Viewer| within(length + patience, viewer.run(start, start + length));
    let (viewers, mut failures) = all(viewers, run).await;
    report(&viewers, length);

    let loading = async {
        let mut client = Client::join(options.server, options.world, None, truth).await?;
        client.load_view().await.map(|()| Arc::new(client.loader))
    };
    match within(patience, loading).await {
        Ok(truth) => {
            let (viewers, differing) =
                all(viewers, |viewer| viewer.verify(Arc::clone(&truth), patience)).await;
            let chunks: usize = viewers.iter().map(Viewer::chunks_held).sum();
            println!("{} viewers hold the server's pixels, in {chunks} chunks", viewers.len());
            failures.extend(differing);
        }
        Err(error) => failures.push(error.context("could not read the server's pixels")),
    }
    failures.iter().take(5).for_each(|failure| eprintln!("{failure:#}"));
    ensure!(failures.is_empty(), "{} failures among {} viewers", failures.len(), options.viewers);
    Ok(())
}

async fn within<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(limit, work).await.context("an answer or an announcement never came")?
}

/// Takes all viewers through one stage at once, and returns those that passed and the failures.
async fn all<F>(
    viewers: Vec<Viewer>,
    stage: impl Fn(Viewer) -> F,
) -> (Vec<Viewer>, Vec<anyhow::Error>)
where
    F: Future<Output = Result<Viewer>> + Send + 'static,
{
    let (mut passed, mut failures) = (Vec::new(), Vec::new());
    for result in viewers.into_iter().map(stage).collect::<JoinSet<_>>().join_all().await {
        match result {
            Ok(viewer) => passed.push(viewer),
            Err(error) => failures.push(error),
        }
    }
    (passed, failures)
}

fn report(viewers: &[Viewer], length: Duration) {
    let views: Vec<_> = viewers.iter().flat_map(|viewer| &viewer.view_times).copied().collect();
    let edits: Vec<_> = viewers.iter().flat_map(|viewer| &viewer.edit_times).copied().collect();
    let bytes: u64 = viewers.iter().map(Viewer::bytes_received).sum();
    println!(
        "{} viewers stayed, made {:.0} edits a second, and received {:.1} MB",
        viewers.len(),
        edits.len() as f64 / length.as_secs_f64(),
        bytes as f64 / 1e6,
    );
    println!("{:<14}{:>9}{:>9}{:>9}{:>9}{:>9}", "ms to", "count", "p50", "p90", "p99", "max");
    for (name, mut times) in [("full view", views), ("announcement", edits)] {
        times.sort_unstable();
        print!("{name:<14}{:>9}", times.len());
        for percent in [50, 90, 99, 100] {
            match (times.len() * percent).div_ceil(100).checked_sub(1) {
                Some(rank) => print!("{:>9.1}", times[rank].as_secs_f64() * 1e3),
                None => print!("{:>9}", "-"),
            }
        }
        println!();
    }
}
