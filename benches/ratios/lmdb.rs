//! LMDB holding ready 0x0B entries, and building the same messages from them.

use std::collections::HashMap;

use byteorder::{BigEndian, ByteOrder, LittleEndian};
use chunkwire::codec::{ClientPacket, Codec, MAX_BATCH_MESSAGE_BYTES, Phase, ServerPacket};
use chunkwire::{ChunkMask, ChunkPos, RegionPos};
use heed::types::{Bytes, U64};
use heed::{CommitOrAbort, Database, Env, EnvOpenOptions};

use crate::served::canvas;
use crate::worlds::World;

/// A region's value starts with the offsets of its 256 entries, and of their end.
const OFFSETS_BYTES: usize = 4 * 257;

pub struct Lmdb {
    env: Env,
    chunks: Database<'static, U64<BigEndian>, Bytes>,
    regions: Database<'static, U64<BigEndian>, Bytes>,
    _folder: tempfile::TempDir,
}

/// A region's chunks are neighbours in the tree.
fn key(region: RegionPos, index: u8) -> u64 {
    ((region.y() + 0x10000) as u64) << 32 | ((region.x() + 0x10000) as u64) << 8 | u64::from(index)
}

fn asked(requests: &[Vec<u8>]) -> impl Iterator<Item = ChunkPos> {
    requests.iter().flat_map(|request| {
        match Codec::default().decode_client(request, Phase::Joined) {
            Ok(ClientPacket::ChunkBatchRequest(chunks)) => chunks.iter(),
            _ => unreachable!(),
        }
    })
}

/// Fills one buffer again and again, so it allocates less than the Batcher does.
struct Messages<'a> {
    message: Vec<u8>,
    count: usize,
    socket: &'a mut dyn FnMut(&[u8]),
}

impl<'a> Messages<'a> {
    fn new(socket: &'a mut dyn FnMut(&[u8])) -> Self {
        let mut message = Vec::with_capacity(MAX_BATCH_MESSAGE_BYTES);
        message.extend([0x0B, 0, 0]);
        Self { message, count: 0, socket }
    }

    fn add(&mut self, entries: &[u8], count: usize) {
        if self.message.len() + entries.len() > MAX_BATCH_MESSAGE_BYTES {
            self.send();
        }
        self.message.extend_from_slice(entries);
        self.count += count;
    }

    fn send(&mut self) {
        LittleEndian::write_u16(&mut self.message[1..], std::mem::take(&mut self.count) as u16);
        (self.socket)(&self.message);
        self.message.truncate(3);
    }
}

impl Lmdb {
    pub fn new(world: &World) -> Self {
        let folder = tempfile::tempdir().unwrap();
        #[expect(unsafe_code, reason = "LMDB maps its file")]
        // SAFETY: the folder is new, and nothing else opens or changes it.
        let env =
            unsafe { EnvOpenOptions::new().map_size(1 << 30).max_dbs(2).open(&folder) }.unwrap();
        let [chunks, regions] = ["chunks", "regions"].map(|name| {
            let created =
                env.create_databases_and_commit(env.write_txn().unwrap(), |opener, write| {
                    opener
                        .create_database::<U64<BigEndian>, Bytes>(write, Some(name))
                        .map(CommitOrAbort::<_, ()>::Commit)
                });
            created.unwrap().unwrap_commit()
        });
        let mut write = env.write_txn().unwrap();
        for region in canvas().iter().map(|pos| world.region(pos)) {
            let mut value = vec![0; OFFSETS_BYTES];
            for index in 0..=u8::MAX {
                let mut message = Vec::new();
                Codec::default()
                    .encode_server(
                        &ServerPacket::ChunkBatch([region.chunk(index)][..].into()),
                        &mut message,
                    )
                    .unwrap();
                chunks.put(&mut write, &key(region.pos(), index), &message[3..]).unwrap();
                value.extend(&message[3..]);
                let end = (value.len() - OFFSETS_BYTES) as u32;
                LittleEndian::write_u32(&mut value[4 * (usize::from(index) + 1)..], end);
            }
            regions.put(&mut write, &key(region.pos(), 0), &value).unwrap();
        }
        write.commit().unwrap();
        Self { env, chunks, regions, _folder: folder }
    }

    /// One lookup for each chunk, in the order asked.
    pub fn by_chunk(&self, requests: &[Vec<u8>], socket: &mut dyn FnMut(&[u8])) {
        let (read, mut messages) = (self.env.read_txn().unwrap(), Messages::new(socket));
        asked(requests).for_each(|pos| {
            messages
                .add(self.chunks.get(&read, &key(pos.region(), pos.index())).unwrap().unwrap(), 1)
        });
        messages.send();
    }

    /// One lookup for each region, and one copy for each stretch of neighbouring chunks.
    pub fn by_region(&self, requests: &[Vec<u8>], socket: &mut dyn FnMut(&[u8])) {
        let (mut groups, mut places, mut memo) =
            (Vec::<(RegionPos, ChunkMask)>::new(), HashMap::new(), [usize::MAX; 64]);
        asked(requests).for_each(|chunk| {
            let pos = chunk.region();
            let slot = &mut memo[((pos.y() & 7) << 3 | pos.x() & 7) as usize];
            if groups.get(*slot).is_none_or(|&(known, _)| known != pos) {
                *slot = *places.entry(pos).or_insert(groups.len());
                groups.extend((*slot == groups.len()).then_some((pos, ChunkMask::EMPTY)));
            }
            groups[*slot].1.insert(chunk.index());
        });
        let (read, mut messages) = (self.env.read_txn().unwrap(), Messages::new(socket));
        for (pos, mask) in groups {
            let (offsets, entries) =
                self.regions.get(&read, &key(pos, 0)).unwrap().unwrap().split_at(OFFSETS_BYTES);
            let offset = |index: usize| LittleEndian::read_u32(&offsets[4 * index..]) as usize;
            let mut span = 0..0;
            for index in mask.iter().map(usize::from).chain([usize::MAX - 1]) {
                if index != span.end {
                    messages.add(&entries[offset(span.start)..offset(span.end)], span.len());
                    span.start = index;
                }
                span.end = index + 1;
            }
        }
        messages.send();
    }
}
