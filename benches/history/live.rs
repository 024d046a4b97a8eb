//! How long viewers wait while a hub rolls back a million pixels. They are threads, without sockets.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use chunkwire::codec::{ChatFormat, ClientPacket, Message, Rank, ServerPacket};
use chunkwire::history::Selection;
use chunkwire::hub::{Connection, Hub, HubConfig};
use chunkwire::session::Visitor;
use chunkwire::store::Worlds;
use chunkwire::{ChunkPos, ChunkRect, Codec, Edit, Rgb, pattern};
use pollster::block_on;

const VIEWERS: i32 = 50;

pub fn run() -> Result<()> {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let worlds = Worlds::open(folder.path())?;
    let hub = Hub::new(HubConfig::default(), move |name| {
        let store = worlds.writer(name, Rgb::WHITE)?;
        store.history()?.keep(None).map(|()| store.clone())
    })?;
    let (world, area) = (block_on(hub.hold("main".parse()?))?, ChunkRect::new(0, 0, 64, 64)?);
    for (author, draw) in [("artist", pattern::art as fn(_, _) -> _), ("vandal", pattern::noise)] {
        let chunks: Vec<_> = area.iter().map(|pos| draw(pos, 0)).collect();
        block_on(world.edit(author, chunks.iter().map(|it| Edit::Paste(it.pos(), it.pixels()))))?;
    }
    block_on(world.flush())?;

    let (is_done, viewers) = (AtomicBool::new(false), (0..VIEWERS).map(|_| join(&hub, area)));
    let viewers = viewers.collect::<Result<Vec<_>>>()?;
    std::thread::scope(|scope| {
        let is_done = &is_done;
        let spawn = |(index, viewer)| scope.spawn(move || watch(viewer, index, is_done));
        let (threads, start): (Vec<_>, _) =
            ((0..).zip(&viewers).map(spawn).collect(), Instant::now());
        let rollback = block_on(world.rollback(Selection::default().author("vandal")));
        let seconds = start.elapsed().as_secs_f64();
        is_done.store(true, SeqCst);
        let waits = threads.into_iter().map(|it| it.join().expect("a viewer panicked"));
        let waits = waits.collect::<Result<Vec<_>>>()?.concat();
        let pixels = rollback?.effect.pixels;
        ensure!(pixels >= 1_000_000, "only {pixels} pixels changed");
        let [chunk, edit] = [0, 1].map(|kind| {
            let mut waits: Vec<_> = waits.iter().map(|pair| pair[kind]).collect();
            waits.sort();
            waits[(waits.len() * 99).div_ceil(100) - 1]
        });
        println!(
            "live: {pixels} pixels in {seconds:.2} s; p99 of {} waits: {chunk:.0?} for a chunk, {edit:.0?} to hear of an edit",
            waits.len()
        );
        Ok(())
    })
}

/// A viewer that holds the whole area.
fn join(hub: &Hub, area: ChunkRect) -> Result<Connection> {
    let mut visitor = Visitor::default();
    visitor.rank = Rank::Admin;
    let viewer = hub.connect_as(ChatFormat::Plain, visitor)?;
    send(&viewer, ClientPacket::Join("main".parse()?))?;
    let (chunks, mut count): (Vec<_>, _) = (area.iter().collect(), 0);
    chunks
        .chunks(2048)
        .try_for_each(|some| send(&viewer, ClientPacket::ChunkBatchRequest(some.into())))?;
    wait_for(&viewer, |packet| {
        count +=
            if let ServerPacket::ChunkBatch(batch) = packet { batch.iter().count() } else { 0 };
        count == chunks.len()
    })?;
    Ok(viewer)
}

/// Asks for a chunk and draws a pixel in turn, and gives the wait for each answer.
fn watch(viewer: &Connection, index: i32, is_done: &AtomicBool) -> Result<Vec<[Duration; 2]>> {
    let (own, mut waits) = (ChunkPos::new(index, -1)?, Vec::new());
    while !is_done.load(SeqCst) {
        let start = Instant::now();
        send(viewer, ClientPacket::ChunkBatchRequest([own][..].into()))?;
        wait_for(
            viewer,
            |packet| matches!(packet, ServerPacket::ChunkBatch(batch) if batch.iter().any(|it| it.pos() == own)),
        )?;
        let asked = start.elapsed();
        send(
            viewer,
            ClientPacket::Edit(Edit::SetPixel(own.pixel(0), Rgb([waits.len() as u8, 0, 0]))),
        )?;
        wait_for(
            viewer,
            |packet| matches!(packet, ServerPacket::WorldUpdate(update) if update.pixels.iter().any(|it| it.pos == own.pixel(0))),
        )?;
        waits.push([asked, start.elapsed() - asked]);
    }
    Ok(waits)
}

fn send(viewer: &Connection, packet: ClientPacket<'_>) -> Result<()> {
    let mut bytes = Vec::new();
    Codec::default().encode_client(&packet, &mut bytes)?;
    Ok(block_on(viewer.handle_binary(&bytes))?)
}

fn wait_for(viewer: &Connection, mut is_it: impl FnMut(ServerPacket<'_>) -> bool) -> Result<()> {
    let mut has_come = false;
    while !has_come {
        for message in block_on(viewer.outgoing())? {
            if !matches!(message, Message::Text(_)) {
                has_come |= is_it(Codec::default().decode_server(message.bytes())?);
            }
        }
    }
    Ok(())
}
