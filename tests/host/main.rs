//! The hub, and the real `echo_server` over loopback sockets.

mod admission;
mod crashes;
mod crowds;
mod descriptors;
mod disk_full;
mod handles;
mod hiding;
mod hub;
mod isolation;
mod serving;
mod sockets;
mod starting;
#[path = "../support/mod.rs"]
mod support;
mod threads;
mod tiles;
mod web;

use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use chunkwire::codec::ClientPacket;
use chunkwire::store::{RegionUpdate, Worlds};
use chunkwire::{Chunk, ChunkPos, ChunkRect, Region, RegionRect, Rgb, WorldName, pattern};

use crate::support::client::Client;
use crate::support::server::Server;

const RED: Rgb = Rgb([255, 0, 0]);
/// Only a test that fails waits this long for anything.
const DEADLINE: Duration = Duration::from_secs(60);

fn at(x: i32, y: i32) -> ChunkPos {
    ChunkPos::new(x, y).unwrap()
}

/// A square of chunks around the origin.
fn view(side: u32) -> Vec<ChunkPos> {
    let start = -(side as i32 / 2);
    ChunkRect::new(start, start, side, side).unwrap().iter().collect()
}

fn noise(pos: ChunkPos) -> Chunk {
    pattern::noise(pos, 0)
}

/// Fills a square of regions around the origin with [`noise`].
fn fill(data: &Path, world: &str, side: u32) {
    let store = Worlds::open(data).unwrap().writer(world.parse().unwrap(), Rgb::WHITE).unwrap();
    let start = -(side as i32 / 2);
    let updates = RegionRect::new(start, start, side, side).unwrap().iter().map(|pos| {
        let mut region = Region::new(pos, Rgb::WHITE);
        (0..=u8::MAX).for_each(|index| region.set_chunk(&noise(pos.chunk(index))));
        RegionUpdate::from(region)
    });
    store.save(&updates.collect::<Vec<_>>()).unwrap();
    store.close().unwrap();
}

fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + DEADLINE;
    while !holds() {
        assert!(Instant::now() < deadline, "this never happened: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn connect(port: u16) -> TcpStream {
    let stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    stream.set_read_timeout(Some(DEADLINE)).unwrap();
    stream.set_write_timeout(Some(DEADLINE)).unwrap();
    stream
}

/// `None` if the server turns it away.
fn try_join(port: u16, world: WorldName) -> Option<Client> {
    let mut client = Client::connect(port, "/").ok()?;
    client.try_send(ClientPacket::Join(world)).ok()?;
    while client.next()?.into_data() != [4, 1][..] {}
    Some(client)
}

/// Runs a server that is to fail at its start, and returns what it said.
fn refusal(command: &mut Command) -> String {
    let child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut server = Server { child, port: 0 };
    assert!(!exit_status(&mut server).success());
    std::io::read_to_string(server.child.stderr.take().unwrap()).unwrap()
}

fn exit_status(server: &mut Server) -> ExitStatus {
    eventually("the server exits", || server.child.try_wait().unwrap().is_some());
    server.child.wait().unwrap()
}

/// Runs a future on this thread. It fails, and does not hang, if a wake-up is lost.
fn block_on<T>(future: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    runtime.block_on(async {
        tokio::select! {
            biased;
            () = tokio::time::sleep(DEADLINE) => panic!("it was never woken"),
            output = future => output,
        }
    })
}
