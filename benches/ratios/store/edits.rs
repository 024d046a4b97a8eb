//! What pixel edits cost: time beside LMDB and redb, and bytes written as the world grows.

use std::time::{Duration, Instant};

use chunkwire::batcher::{BatcherConfig, CacheBudget, Event, Protection};
use chunkwire::codec::ServerPacket;
use chunkwire::{Batcher, Chunk, Codec, RegionStore, Rgb};
use fastrand::Rng;
use heed::CommitOrAbort;
use heed::byteorder::BE;
use heed::types::{Bytes, U32};
use redb::{ReadableTable, TableDefinition};

use super::{Site, scratch_folder, square};
use crate::served::VIEWER;
use crate::table::{Target, percentile, time};
use crate::{Table, World};

const SAVE_INTERVAL: Duration = Duration::from_millis(250);
/// What 2,000 edits a second come to.
const EDITS_PER_SAVE: usize = 500;

/// A chunk's number (its region's place in the square, then its index), a pixel, and a colour.
#[derive(Clone, Copy)]
pub(super) struct Edit(u32, u8, Rgb);

pub(super) fn edits(regions: usize, rng: &mut Rng) -> impl Iterator<Item = Edit> {
    let chunks = 256 * regions as u32;
    std::iter::repeat_with(move || Edit(rng.u32(..chunks), rng.u8(..), Rgb([rng.u8(..16) * 17; 3])))
}

/// Applies edits until they end, and makes them durable.
type Save<'a> = &'a mut dyn FnMut(&mut dyn Iterator<Item = Edit>);

/// A warm Batcher that announces each edit to one viewer, and is flushed to an `MmapStore`.
pub(super) fn ours(
    store: impl RegionStore,
    side: u32,
) -> impl FnMut(&mut dyn Iterator<Item = Edit>) {
    let (regions, now) = (square(side), Instant::now());
    // With these, nothing is evicted, and no save starts before the peers' would.
    let config =
        BatcherConfig::default().cache(CacheBudget::new(usize::MAX)).max_unsaved_bytes(usize::MAX);
    let mut batcher = Batcher::new("main".parse().unwrap(), Rgb::WHITE, config);
    let drain = move |batcher: &mut Batcher| loop {
        while let Some(transmit) = batcher.poll_transmit(now) {
            batcher.handle_sent(VIEWER, transmit.bytes.len(), now);
        }
        let Some(job) = batcher.poll_job() else { break };
        batcher.handle_completion(job.run(&store), now);
    };
    batcher.add_viewer(VIEWER);
    batcher.handle_batch_request(VIEWER, regions.iter().map(|pos| pos.chunk(0))).unwrap();
    drain(&mut batcher);
    move |edits| {
        for (count, Edit(number, pixel, color)) in edits.enumerate() {
            let pos = regions[number as usize / 256].chunk(number as u8).pixel(pixel);
            batcher
                .handle_edit(
                    VIEWER,
                    chunkwire::Edit::SetPixel(pos, color),
                    Protection::Respect,
                    now,
                )
                .unwrap();
            if count.is_multiple_of(4096) {
                drain(&mut batcher);
            }
        }
        batcher.flush();
        drain(&mut batcher);
        assert!(matches!(batcher.poll_event(), Some(Event::Flushed { result: Ok(()), .. })));
    }
}

/// The values of the peers: a chunk as its packet, made with this crate's own kernels.
#[derive(Default)]
struct Packets {
    rle: Vec<u8>,
    packet: Vec<u8>,
}

impl Packets {
    fn encode(&mut self, chunk: &Chunk) -> &[u8] {
        self.packet.clear();
        let packet = ServerPacket::Chunk(chunk.encode(&mut self.rle));
        Codec::default().encode_server(&packet, &mut self.packet).unwrap();
        &self.packet
    }

    fn edit(&mut self, stored: &[u8], Edit(_, pixel, color): Edit) -> &[u8] {
        let Ok(ServerPacket::Chunk(chunk)) = Codec::default().decode_server(stored) else {
            panic!("not a chunk");
        };
        let mut chunk = chunk.decode();
        chunk.set_pixel(pixel, color);
        self.encode(&chunk)
    }
}

fn chunks(world: &World) -> impl Iterator<Item = (u32, Chunk)> {
    let regions = square(8).into_iter().map(|pos| world.region(pos));
    (0..).zip(regions.flat_map(|region| (0..=u8::MAX).map(move |at| region.chunk(at).decode())))
}

fn lmdb(world: &World) -> impl FnMut(&mut dyn Iterator<Item = Edit>) + use<> {
    let (folder, mut packets) = (scratch_folder(), Packets::default());
    #[expect(unsafe_code, reason = "LMDB maps its file")]
    // SAFETY: nothing else uses the new folder.
    let env = unsafe { heed::EnvOpenOptions::new().map_size(1 << 30).open(folder.path()) }.unwrap();
    let created = env.create_databases_and_commit(env.write_txn().unwrap(), |opener, change| {
        opener.create_database::<U32<BE>, Bytes>(change, None).map(CommitOrAbort::<_, ()>::Commit)
    });
    let (table, mut change) = (created.unwrap().unwrap_commit(), env.write_txn().unwrap());
    for (number, chunk) in chunks(world) {
        table.put(&mut change, &number, packets.encode(&chunk)).unwrap();
    }
    change.commit().unwrap();
    move |edits| {
        let (mut change, _keep) = (env.write_txn().unwrap(), &folder);
        for edit in edits {
            let packet = packets.edit(table.get(&change, &edit.0).unwrap().unwrap(), edit);
            table.put(&mut change, &edit.0, packet).unwrap();
        }
        change.commit().unwrap();
    }
}

fn redb(world: &World) -> impl FnMut(&mut dyn Iterator<Item = Edit>) + use<> {
    const CHUNKS: TableDefinition<u32, &[u8]> = TableDefinition::new("chunks");
    let (folder, mut packets) = (scratch_folder(), Packets::default());
    let database = redb::Database::create(folder.path().join("chunks")).unwrap();
    let change = database.begin_write().unwrap();
    let mut table = change.open_table(CHUNKS).unwrap();
    for (number, chunk) in chunks(world) {
        table.insert(number, packets.encode(&chunk)).unwrap();
    }
    drop(table);
    change.commit().unwrap();
    move |edits| {
        let (change, _keep) = (database.begin_write().unwrap(), &folder);
        let mut table = change.open_table(CHUNKS).unwrap();
        for edit in edits {
            let packet = packets.edit(table.get(edit.0).unwrap().unwrap().value(), edit);
            table.insert(edit.0, packet).unwrap();
        }
        drop(table);
        change.commit().unwrap();
    }
}

/// Thousands of durable edits a second, when each save has as many as fit in the interval.
fn flat_out(save: Save<'_>, rng: &mut Rng) -> f64 {
    let (start, mut count) = (Instant::now(), 0u32);
    save(&mut edits(64, rng).take_while(|_| {
        count += 1;
        !count.is_multiple_of(256) || start.elapsed() < SAVE_INTERVAL
    }));
    f64::from(count) / start.elapsed().as_secs_f64() / 1e3
}

pub fn beside_peers(world: &World, table: &mut Table) {
    let site = Site::with(world, 8);
    let mut saves: [Save<'_>; 3] =
        [&mut ours(site.writer(), 8), &mut lmdb(world), &mut redb(world)];
    let mut rngs = [0; 3].map(Rng::with_seed);

    // Means, not medians, so that folding the log is counted. This goes first, since editing flat
    // out soon covers the canvas.
    let mut milliseconds = [0.0; 3];
    for _ in 0..128 {
        for ((save, rng), mean) in saves.iter_mut().zip(&mut rngs).zip(&mut milliseconds) {
            *mean +=
                time(|| save(&mut edits(64, rng).take(EDITS_PER_SAVE))).as_secs_f64() * 1e3 / 128.0;
        }
    }
    let mut rates = [const { Vec::new() }; 3];
    for _ in 0..5 {
        for ((save, rng), rates) in saves.iter_mut().zip(&mut rngs).zip(&mut rates) {
            rates.push(flat_out(*save, rng));
        }
    }
    let rates = rates.map(|rates| percentile(rates, 50));
    for (peer, name) in [(1, "LMDB"), (2, "redb")] {
        let row = format!("durable edits a second, saved every 250 ms / {name}");
        table.row(&row, world.name, [rates[0], rates[peer]], "thousand", Target::AtLeast(2.0));
        let row = format!("500 edits and their save, {name} / ours");
        table.row(&row, world.name, [milliseconds[peer], milliseconds[0]], "ms", Target::Stated);
    }
}

/// All that this process has passed to `write`. Only Linux tells.
fn written() -> Option<f64> {
    let counters = std::fs::read_to_string("/proc/self/io").ok()?;
    counters.lines().find_map(|line| line.strip_prefix("wchar: "))?.parse().ok()
}

/// Growth is logarithmic if each step of four times the regions adds about as many bytes.
pub fn bytes_written(world: &World, table: &mut Table) {
    let mut previous = None;
    for side in [8, 16, 32, 64] {
        let (site, regions, mut rng) =
            (Site::with(world, side), (side * side) as usize, Rng::with_seed(0));
        // One edit for each chunk, which is enough for merges to rewrite the whole world.
        let saves = 256 * regions / EDITS_PER_SAVE;
        let mut save = ours(site.writer(), side);
        let Some(before) = written() else { return };
        (0..saves).for_each(|_| save(&mut edits(regions, &mut rng).take(EDITS_PER_SAVE)));
        drop(save);
        let bytes = (written().unwrap() - before) / (saves * EDITS_PER_SAVE) as f64;
        if let Some(previous) = previous.replace(bytes) {
            let name =
                format!("written for one changed pixel, {regions} / {} regions", regions / 4);
            table.row(&name, world.name, [bytes, previous], "bytes", Target::Stated);
        }
    }
}
