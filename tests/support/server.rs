//! Runs the real `echo_server` on a free loopback port.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

pub const PASSWORD: &str = "correct horse";
const DEADLINE: Duration = Duration::from_secs(120);

/// An example's executable.
pub fn example(name: &str) -> PathBuf {
    built(&format!("examples/{name}"))
}

/// An executable of this build. `cargo test` builds them all; with `--test NAME`, run `cargo build`
/// first.
pub fn built(name: &str) -> PathBuf {
    let test = std::env::current_exe().unwrap();
    let profile = test.ancestors().nth(2).unwrap();
    let path = profile.join(name).with_extension(std::env::consts::EXE_EXTENSION);
    assert!(path.exists(), "{} is missing: run `cargo build --bins --examples`", path.display());
    path
}

/// A running server, killed when dropped.
pub struct Server {
    pub child: Child,
    pub port: u16,
}

impl Server {
    /// The command that [`Self::start`] runs, for a test that needs to add to it.
    pub fn command(data: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(example("echo_server"));
        command.args(["--listen", "127.0.0.1:0", "--data"]).arg(data);
        command.env("CHUNKWIRE_ADMIN_PASSWORD", PASSWORD);
        command
    }

    /// The same, from a shell that first runs `script`, to set a limit or ignore a signal.
    pub fn command_after(script: &str, data: impl AsRef<OsStr>) -> Command {
        let (server, mut shell) = (Self::command(data), Command::new("sh"));
        shell.args(["-c", &format!(r#"{script}; exec "$0" "$@""#)]).arg(server.get_program());
        shell.args(server.get_args()).env("CHUNKWIRE_ADMIN_PASSWORD", PASSWORD);
        shell
    }

    pub fn start(data: impl AsRef<OsStr>) -> Self {
        Self::spawn(&mut Self::command(data))
    }

    /// Runs any host that prints `listening on ADDRESS` first.
    pub fn spawn(command: &mut Command) -> Self {
        let mut server = Self { child: command.stdout(Stdio::piped()).spawn().unwrap(), port: 0 };
        let line = server.read_line();
        assert!(line.starts_with("listening on "), "the server printed {line:?}");
        server.port = line.trim_end().rsplit(':').next().unwrap().parse().unwrap();
        server
    }

    /// The next line that it prints, or nothing if it has ended.
    pub fn read_line(&mut self) -> String {
        let (mut stdout, (sender, receiver)) = (self.child.stdout.take().unwrap(), mpsc::channel());
        std::thread::spawn(move || {
            let mut line = String::new();
            // Without a buffer, so that later lines stay in the pipe.
            BufReader::with_capacity(1, &mut stdout).read_line(&mut line).unwrap();
            _ = sender.send((stdout, line));
        });
        let (stdout, line) = receiver.recv_timeout(DEADLINE).expect("the server printed nothing");
        self.child.stdout = Some(stdout);
        line
    }

    pub fn url(&self) -> String {
        format!("ws://127.0.0.1:{}", self.port)
    }

    /// Sends a signal, such as `"TERM"`.
    pub fn signal(&self, name: &str) {
        let script = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
    }

    /// Sends SIGTERM and waits.
    pub fn stop(mut self) -> ExitStatus {
        self.signal("TERM");
        let start = Instant::now();
        loop {
            if let Some(status) = self.child.try_wait().unwrap() {
                return status;
            }
            assert!(start.elapsed() < DEADLINE, "the server does not stop");
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
