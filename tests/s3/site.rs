//! A prefix of the test bucket, and the programs that use it.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use chunkwire::store::{S3Config, Worlds};
use chunkwire::{ChunkPos, Edit, Rgb};

use crate::support::client::Client;
use crate::support::server::Server;

pub struct Site {
    pub url: String,
    pub vars: Vec<(&'static str, String)>,
    folder: tempfile::TempDir,
}

impl Site {
    /// An empty prefix on the service that `.ci/s3` has started.
    pub fn new() -> Self {
        Self::at(&std::env::var("CHUNKWIRE_S3_ENDPOINT").expect("run this through .ci/s3"))
    }

    pub fn at(endpoint: &str) -> Self {
        assert!(endpoint.starts_with("http://127.0.0.1:"), "{endpoint} is not on loopback");
        let url = format!("s3://worlds/test/{}", fastrand::u64(..));
        Self { url, vars: Vec::new(), folder: tempfile::tempdir().unwrap() }
            .with("AWS_ENDPOINT_URL", endpoint)
            .with("AWS_ALLOW_HTTP", "true")
            .with("AWS_ACCESS_KEY_ID", "test")
            .with("AWS_SECRET_ACCESS_KEY", "testsecret")
    }

    pub fn with(mut self, name: &'static str, value: &str) -> Self {
        self.vars.push((name, value.into()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn config(&self) -> S3Config {
        self.vars.iter().fold(S3Config::default(), |config, (name, value)| config.var(name, value))
    }

    pub fn worlds(&self) -> Worlds {
        Worlds::open_s3(&self.url, &self.config()).unwrap()
    }

    /// Gives `command` these settings, and none of the developer's own.
    pub fn prepare(&self, mut command: Command) -> Command {
        for (name, _) in std::env::vars_os() {
            let upper = name.to_string_lossy().to_uppercase();
            if upper.starts_with("AWS_")
                || upper.starts_with("CHUNKWIRE_S3_")
                || upper.ends_with("_PROXY")
            {
                command.env_remove(name);
            }
        }
        command.envs(self.vars.iter().cloned()).current_dir(&self.folder);
        command
    }

    pub fn serve(&self, arguments: &[&str]) -> Server {
        Server::spawn(self.prepare(Server::command(&self.url)).args(arguments))
    }

    /// Runs `chunkwire`, with this site's URL for `S3`, and gives all that it printed.
    #[track_caller]
    pub fn run(&self, arguments: &str, status: i32) -> String {
        let mut command = Command::new(env!("CARGO_BIN_EXE_chunkwire"));
        command.args(arguments.replace("S3", &self.url).split(' '));
        self.finish(command, status)
    }

    /// Runs a program that must end by itself with `status`, and gives all that it printed.
    #[track_caller]
    pub fn finish(&self, command: Command, status: i32) -> String {
        let (mut command, paths) =
            (self.prepare(command), ["stdout", "stderr"].map(|it| self.path(it)));
        let [stdout, stderr] = paths.each_ref().map(|path| File::create(path).unwrap());
        let mut child = command.stdin(Stdio::null()).stdout(stdout).stderr(stderr).spawn().unwrap();
        let deadline = Instant::now() + Duration::from_secs(300);
        while child.try_wait().unwrap().is_none() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(5));
        }
        child.kill().unwrap();
        let code = child.wait().unwrap().code();
        let text = paths.map(|path| fs::read_to_string(path).unwrap()).concat();
        assert_eq!(code, Some(status), "{:?}: {text}", command.get_args());
        text
    }

    /// Waits until a reader sees a mark, which is thus durable.
    pub fn wait_until_saved(&self, world: &str, number: u8, grey: u8) {
        let (worlds, deadline) = (self.worlds(), Instant::now() + Duration::from_secs(90));
        let read = || worlds.reader(world.parse().unwrap())?.region(spot(number).region());
        while !read().is_ok_and(|region| region.chunk(0).decode().pixel(0) == Rgb([grey; 3])) {
            assert!(Instant::now() < deadline, "mark {number} was never saved: {:?}", read().err());
            std::thread::sleep(Duration::from_millis(200));
        }
    }
}

/// Each mark has a region of its own.
pub fn spot(number: u8) -> ChunkPos {
    ChunkPos::new(16 * i32::from(number), 0).unwrap()
}

/// Draws a mark, and waits until the server has applied it.
pub fn draw(admin: &mut Client, number: u8, grey: u8) {
    admin.edit(Edit::SetPixel(spot(number).pixel(0), Rgb([grey; 3])));
    assert_eq!(mark(admin, number), grey);
}

/// A mark's grey. Blank is 255.
pub fn mark(client: &mut Client, number: u8) -> u8 {
    client.chunk(spot(number)).pixel(0).0[0]
}

/// Whether the server closes the connection of a player who joins `world`.
pub fn is_refused(server: &Server, world: &str) -> bool {
    let mut client = Client::connect(server.port, "/").unwrap();
    client.wait_for(|message| message == [5, 3]);
    client.send(chunkwire::codec::ClientPacket::Join(world.parse().unwrap()));
    std::iter::from_fn(|| client.next()).all(|message| message.into_data()[..] != [4, 1])
}
