//! What pixel edits cost: time beside LMDB and redb, and bytes written as the world grows.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::time::Instant;

use chunkwire::batcher::{BatcherConfig, Event, Protection, RequestError};
use chunkwire::codec::ServerPacket;
use chunkwire::{Batcher, Chunk, Codec, PixelPos, RegionStore, Rgb};
use fastrand::Rng;
use heed::CommitOrAbort;
use heed::byteorder::BE;
use heed::types::{Bytes, U32};
use redb::{ReadableTable, TableDefinition};

use super::{Site, scratch_folder, square};
use crate::served::VIEWER;
use crate::table::{Target, time};
use crate::worlds::data;
use crate::{Table, World};

/// What 2,000 edits a second come to, with a save every 250 ms.
const EDITS_PER_SAVE: usize = 500;

/// A chunk's number (its region's place in the square, then its index), a pixel, and a colour.
#[derive(Clone, Copy)]
pub(super) struct Edit(u32, u8, Rgb);

pub(super) fn edits(regions: usize, rng: &mut Rng) -> impl Iterator<Item = Edit> {
    let chunks = 256 * regions as u32;
    std::iter::repeat_with(move || Edit(rng.u32(..chunks), rng.u8(..), Rgb([rng.u8(..16) * 17; 3])))
}

/// The end of r/place 2017, which lies within the square of 8 x 8 regions.
fn real_log() -> Option<Vec<Edit>> {
    let file = File::open(data::find("history/place2017-tail.csv.gz")?).unwrap();
    let regions = square(8);
    let edit = |line: String| {
        let [_, _, x, y, color] = line.split(',').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let pos = PixelPos::new(x.parse().unwrap(), y.parse().unwrap()).unwrap();
        let region = regions.iter().position(|&region| region == pos.chunk().region()).unwrap();
        let number = 256 * region as u32 + u32::from(pos.chunk().index());
        Edit(number, pos.index(), color.parse().unwrap())
    };
    let lines = BufReader::new(flate2::read::GzDecoder::new(file)).lines();
    Some(lines.skip(1).map(Result::unwrap).map(edit).collect())
}

/// Applies edits until they end, and makes them durable.
type Save<'a> = &'a mut dyn FnMut(&mut dyn Iterator<Item = Edit>);

/// A warm Batcher with default settings that announces each edit to one viewer, and is flushed to an `MmapStore`.
pub(super) fn ours(
    store: impl RegionStore,
    side: u32,
) -> impl FnMut(&mut dyn Iterator<Item = Edit>) {
    let (regions, now) = (square(side), Instant::now());
    let mut batcher = Batcher::new("main".parse().unwrap(), Rgb::WHITE, BatcherConfig::default());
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
        for Edit(number, pixel, color) in edits {
            let pos = regions[number as usize / 256].chunk(number as u8).pixel(pixel);
            let edit = chunkwire::Edit::SetPixel(pos, color);
            while let Err(error) = batcher.handle_edit(VIEWER, edit, Protection::Respect, now) {
                assert!(matches!(error, RequestError::Busy));
                drain(&mut batcher);
            }
        }
        batcher.flush();
        drain(&mut batcher);
        let last = std::iter::from_fn(|| batcher.poll_event()).last();
        assert!(matches!(last, Some(Event::Flushed { result: Ok(()), .. })));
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

/// The real log at its own pace of 88 edits a second, at 2,000, and at the 8,130 of the busiest second
/// of r/place 2022.
pub fn beside_peers(world: &World, table: &mut Table) {
    let Some(log) = real_log() else { return };
    for edits_per_save in [22, EDITS_PER_SAVE, 2032] {
        let site = Site::with(world, 8);
        let mut saves: [Save<'_>; 3] =
            [&mut ours(site.writer(), 8), &mut lmdb(world), &mut redb(world)];
        // Means, not medians, so that folding the log is counted.
        let (mut milliseconds, batches) = ([0.0; 3], log.chunks_exact(edits_per_save).take(600));
        let count = batches.len() as f64;
        for batch in batches {
            for (save, mean) in saves.iter_mut().zip(&mut milliseconds) {
                *mean += time(|| save(&mut batch.iter().copied())).as_secs_f64() * 1e3 / count;
            }
        }
        for (peer, name) in [(1, "LMDB"), (2, "redb")] {
            let row = format!("{edits_per_save} real edits and their save, {name} / ours");
            let times = [milliseconds[peer], milliseconds[0]];
            table.row(&row, world.name, times, "ms", Target::AtLeast(2.0));
        }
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
