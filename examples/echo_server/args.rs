//! The command line, and the settings that follow from it.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use chunkwire::batcher::{BatcherConfig, CacheBudget};
use chunkwire::codec::MAX_CLIENT_MESSAGE_BYTES;
use chunkwire::hub::HubConfig;
use chunkwire::session::SessionConfig;
use chunkwire::{Codec, PixelRect, WorldName};
use clap::builder::RangedU64ValueParser;

use crate::descriptors::Shares;
use crate::http::Limits;
use crate::moderation::{Moderation, Network, NewWorlds, TrustedProxies};

/// Serves Our World of Pixels worlds. CHUNKWIRE_ADMIN_PASSWORD is the password for /adminlogin,
/// and CHUNKWIRE_MOD_PASSWORD for /modlogin. With one that is unset or empty, nobody can log in.
#[derive(clap::Parser)]
#[command(name = "echo_server", version)]
pub struct Args {
    /// The folder that holds the worlds, or s3://BUCKET/PREFIX [default: ./chunkwire-data, with a generated picture]
    #[arg(long, value_name = "DIR")]
    pub data: Option<OsString>,
    /// Serve no worlds but these; for servers that share a bucket
    #[arg(long, value_name = "WORLD,...", value_delimiter = ',')]
    only: Vec<WorldName>,
    /// Do not serve these worlds; for servers that share a bucket
    #[arg(long, value_name = "WORLD,...", value_delimiter = ',')]
    except: Vec<WorldName>,
    /// The address to serve on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:13374")]
    pub listen: String,
    /// The cache that all worlds share, in MiB
    #[arg(long, value_name = "N", default_value_t = 256)]
    cache_mb: usize,
    /// Tell each viewer only of the edits and cursors near it; for a crowd
    #[arg(long)]
    nearby: bool,
    /// Show these pixels as background to everyone below moderator; may be repeated
    #[arg(long, value_name = "X,Y,W,H", allow_hyphen_values = true)]
    pub hide: Vec<PixelRect>,
    /// Serve this folder's files in place of the built-in page
    #[arg(long = "static", value_name = "DIR")]
    pub static_dir: Option<PathBuf>,
    /// Serve /metrics, for Prometheus, on this address
    #[arg(long, value_name = "ADDR")]
    pub metrics_listen: Option<String>,
    /// The number that ends a client's join packet
    #[arg(long, value_name = "N", default_value_t = 25565)]
    join_guard: u16,
    /// Threads for loading, and as many each for saving, opening worlds, ticks, slow commands and history
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = within(1, 1024))]
    threads: usize,

    /// Record who draws what in the worlds that are written, and keep that for this long
    #[arg(long, value_name = "DAYS|forever", value_parser = retention, help_heading = "Moderation")]
    pub history: Option<Retention>,
    /// Keep the bans from the whole server in this file [default: they last until a restart]
    #[arg(long, value_name = "FILE", help_heading = "Moderation")]
    bans: Option<PathBuf>,
    /// Connections from one address at one time [default: no limit]
    #[arg(long, value_name = "N", value_parser = within(1, 1 << 24), help_heading = "Moderation")]
    max_per_address: Option<usize>,
    /// Believe X-Forwarded-For from this address or range; may be repeated
    #[arg(long, value_name = "CIDR", value_delimiter = ',', help_heading = "Moderation")]
    trusted_proxy: Vec<Network>,
    /// Who may be the first to draw in a world, or to set it up
    #[arg(long, value_name = "WHO", default_value = "anybody", help_heading = "Moderation")]
    new_worlds: Founders,

    /// Connections at one time; with --nearby the default is 16384
    #[arg(long, value_name = "N", default_value_t = 4096, default_value_if("nearby", "true", "16384"), value_parser = within(1, 1 << 24), help_heading = "Limits")]
    max_connections: usize,
    /// Worlds open at one time
    #[arg(long, value_name = "N", default_value_t = 4096, value_parser = within(1, 1 << 24), help_heading = "Limits")]
    max_worlds: usize,
    /// Requests for map tiles that wait or are being drawn; 0 refuses all
    #[arg(long, value_name = "N", default_value_t = 512, value_parser = within(0, 1 << 24), help_heading = "Limits")]
    pub max_tile_requests: usize,
    /// The longest message from a client; less than the default also refuses the largest legal batches
    #[arg(long, value_name = "N", default_value_t = MAX_CLIENT_MESSAGE_BYTES, value_parser = within(1024, MAX_CLIENT_MESSAGE_BYTES as u64), help_heading = "Limits")]
    max_message_bytes: usize,
    /// The wrong password that ends a connection
    #[arg(long, value_name = "N", default_value_t = 5, help_heading = "Limits")]
    max_failed_logins: u32,
    /// One world's regions with unsaved edits, in MiB
    #[arg(long, value_name = "N", default_value_t = 32, help_heading = "Limits")]
    max_unsaved_mb: usize,
    /// The time for the HTTP request, and again for joining a world
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = within(1, 3600), help_heading = "Limits")]
    handshake_seconds: usize,
    /// The time between pings, and for a client to answer one
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = within(1, 3600), help_heading = "Limits")]
    ping_seconds: usize,
    /// How long a world stays open with nobody in it
    #[arg(long, value_name = "N", default_value_t = 10, help_heading = "Limits")]
    idle_seconds: u64,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Founders {
    /// In 10 worlds an hour for each address, loopback aside
    Anybody,
    /// The others can only look at a world that does not exist
    Admins,
}

/// For how long history is kept, unless that is for ever.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "history"), expect(dead_code))]
pub struct Retention(pub Option<Duration>);

fn retention(text: &str) -> Result<Retention, &'static str> {
    match (text.trim(), text.trim().parse::<u32>()) {
        _ if !cfg!(feature = "history") => Err("this needs a build with --features history"),
        (_, Ok(days @ 1..)) => Ok(Retention(Some(Duration::from_hours(24) * days))),
        (word, _) if word.eq_ignore_ascii_case("forever") => Ok(Retention(None)),
        _ => Err("expected a number of days from 1 up, or `forever`"),
    }
}

fn password(variable: &str) -> String {
    std::env::var_os(variable).unwrap_or_default().to_string_lossy().into()
}

fn within(min: u64, max: u64) -> RangedU64ValueParser<usize> {
    (min..=max).into()
}

impl Args {
    fn handshake_time(&self) -> Duration {
        Duration::from_secs(self.handshake_seconds as u64)
    }

    /// Which worlds may be opened. On object storage, opening one takes it from its server.
    pub fn serves(&self) -> impl Fn(WorldName) -> bool + use<> {
        let (only, except) = (self.only.clone(), self.except.clone());
        move |name| (only.is_empty() || only.contains(&name)) && !except.contains(&name)
    }

    pub fn hub_config(&self, shares: Shares, is_folder: bool) -> HubConfig {
        let session = SessionConfig::default()
            .codec(Codec::default().join_guard(self.join_guard))
            .admin_password(&password("CHUNKWIRE_ADMIN_PASSWORD"))
            .max_failed_logins(self.max_failed_logins);
        let batcher = BatcherConfig::default()
            .nearby(self.nearby)
            .regions_per_job(if is_folder { 8 } else { 16 })
            .cache(CacheBudget::new(self.cache_mb.saturating_mul(1 << 20)))
            .max_unsaved_bytes(self.max_unsaved_mb.saturating_mul(1 << 20));
        HubConfig::default()
            .batcher(batcher)
            .session(session)
            .threads(shares.threads)
            .max_connections(shares.connections)
            .max_worlds(shares.worlds)
            .join_timeout(self.handshake_time())
            .idle_timeout(Duration::from_secs(self.idle_seconds))
    }

    pub fn moderation(&self) -> std::io::Result<Moderation> {
        let moderation = Moderation::default()
            .mod_password(&password("CHUNKWIRE_MOD_PASSWORD"))
            .new_worlds(match self.new_worlds {
                Founders::Anybody => NewWorlds::Anybody,
                Founders::Admins => NewWorlds::Admins,
            });
        let moderation =
            self.max_per_address.into_iter().fold(moderation, Moderation::max_per_address);
        self.bans.iter().try_fold(moderation, Moderation::bans_file)
    }

    pub fn proxies(&self) -> TrustedProxies {
        TrustedProxies::new(self.trusted_proxy.iter().copied())
    }

    pub fn limits(&self, shares: Shares) -> Limits {
        Limits {
            connections: shares.connections,
            message_bytes: self.max_message_bytes,
            handshake_time: self.handshake_time(),
            ping_interval: Duration::from_secs(self.ping_seconds as u64),
        }
    }

    /// What the flags ask for, whether or not there are open files enough.
    pub fn shares(&self) -> Shares {
        Shares {
            threads: self.threads,
            connections: self.max_connections,
            worlds: self.max_worlds,
            files: self.static_dir.as_ref().map_or(0, |_| self.max_connections),
            scrapers: self.metrics_listen.as_ref().map_or(0, |_| crate::metrics::MAX_CONNECTIONS),
        }
    }
}
