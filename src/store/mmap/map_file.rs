//! The nodes of the map that one segment changes: their bytes, an entry for each, and a footer.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use byteorder::{ByteOrder, LE, ReadBytesExt};
use bytes::Bytes;

use super::directory::{Directory, MAP, NEXT_MAP};
use super::disk::{At, Mapping};
use super::format::{self, Format, Identity};
use crate::canvas::Rgb;
use crate::geometry::RegionPos;
use crate::store::overview::{Nodes, StoredNodes, node};
use crate::store::{Overview, StoreError};

const MAGIC: &[u8; 8] = b"CWMAPNOD";
const FOOTER_BYTES: usize = format::BLOCK_BYTES + 3 * 8;
const ENTRY_BYTES: usize = 16;
/// The id of the list of regions that could not be read.
const UNREAD: u32 = node::IDS.end;

pub(super) struct MapFile {
    path: PathBuf,
    segment: Identity,
    /// It has the nodes that differ from those of this fold.
    pub(super) since_fold: u64,
    map: Box<dyn Mapping>,
    entries: Range<usize>,
    is_broken: AtomicBool,
}

impl MapFile {
    /// Writes what `overview` has not stored. The file is whole before it gets its name.
    pub(super) fn write(
        directory: &Directory,
        segment: Identity,
        since_fold: u64,
        background: Rgb,
        overview: &Overview,
    ) -> Result<(), StoreError> {
        let (nodes, unread) = overview.unstored();
        let unread: Bytes = unread.flat_map(|pos| pos.place().to_le_bytes()).collect();
        let (mut file, mut entries) = (Vec::new(), Vec::new());
        for (index, (id, node)) in nodes.iter().chain([(&UNREAD, &unread)]).enumerate() {
            file.extend_from_slice(node);
            entries.extend(id.to_le_bytes());
            entries.extend((file.len() as u64).to_le_bytes());
            entries.extend(checksum(segment, index, *id, node).to_le_bytes());
        }
        let fields = [segment.nonce, since_fold, nodes.len() as u64 + 1];
        file.extend(entries);
        file.extend(format::write_block(MAGIC, Format::Plain, background, &fields));
        let [next, path] = [NEXT_MAP, MAP].map(|kind| directory.numbered(segment.id, kind));
        let written = directory.write(&next, &file).map(drop);
        written
            .and_then(|()| directory.disk.rename(&next, &path).at(&path))
            .inspect_err(|_| _ = directory.remove(&next))
    }

    /// `None` if there is none, or only that of another segment with the same number.
    pub(super) fn open(
        directory: &Directory,
        segment: Identity,
    ) -> Result<Option<Self>, StoreError> {
        let path = directory.numbered(segment.id, MAP);
        let file = match directory.disk.open(&path, false) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
            result => result.at(&path)?,
        };
        let map = file.map().at(&path)?;
        let end = map.bytes().len().saturating_sub(FOOTER_BYTES);
        let footer = format::read_block(MAGIC, &map.bytes()[end..], |_, fields| {
            let mut all = [0; 3];
            fields.read_u64_into::<LE>(&mut all).map(|()| all)
        });
        let Ok((_, [nonce, since_fold, count])) = footer else { return Err(damage()).at(&path) };
        let start = end.checked_sub((count as usize).saturating_mul(ENTRY_BYTES));
        let (entries, is_broken) = (start.ok_or_else(damage).at(&path)?..end, false.into());
        let file = Self { path, segment, since_fold, map, entries, is_broken };
        Ok((nonce == segment.nonce).then_some(file))
    }

    /// The regions that its nodes leave out. With `check_all` this also checks every node.
    pub(super) fn unread(&self, check_all: bool) -> Result<Vec<RegionPos>, StoreError> {
        if check_all && (0..self.entries().len()).any(|index| self.node(index).is_none()) {
            return Err(damage()).at(&self.path);
        }
        let mut found = Nodes::new();
        self.read(UNREAD..UNREAD + 1, &mut found)?;
        let places = found.values().flat_map(|list| list.as_chunks().0);
        Ok(places.map(|&place| RegionPos::at_place(u64::from_le_bytes(place))).collect())
    }

    /// Whether a read has met damage.
    pub(super) fn is_broken(&self) -> bool {
        self.is_broken.load(Ordering::Relaxed)
    }

    fn entries(&self) -> &[[u8; ENTRY_BYTES]] {
        self.map.bytes()[self.entries.clone()].as_chunks().0
    }

    /// Node number `index` and its id, unless either is damaged.
    fn node(&self, index: usize) -> Option<(u32, &[u8])> {
        let end_of = |index: usize| LE::read_u64(&self.entries()[index][4..]) as usize;
        let node = self.map.bytes().get(index.checked_sub(1).map_or(0, end_of)..end_of(index))?;
        let entry = &self.entries()[index];
        let id = LE::read_u32(entry);
        (checksum(self.segment, index, id, node) == LE::read_u32(&entry[12..]))
            .then_some((id, node))
    }

    fn read_checked(&self, ids: Range<u32>, found: &mut Nodes) -> Option<()> {
        // Reading a mapping past the end of its file would be fatal.
        let is_cut = |file: std::fs::Metadata| file.len() < self.entries.end as u64;
        if self.path.metadata().is_ok_and(is_cut) {
            return None;
        }
        // The search reads unchecked ids, and is right if the nodes on both sides are sound.
        let first = self.entries().partition_point(|entry| LE::read_u32(entry) < ids.start);
        if first > 0 && self.node(first - 1)?.0 >= ids.start {
            return None;
        }
        for index in first..self.entries().len() {
            match self.node(index)? {
                (id, node) if ids.contains(&id) => found.insert(id, Bytes::copy_from_slice(node)),
                (id, _) => return (id >= ids.end).then_some(()),
            };
        }
        Some(())
    }
}

impl StoredNodes for MapFile {
    fn read(&self, ids: Range<u32>, found: &mut Nodes) -> Result<(), StoreError> {
        let read = self.read_checked(ids, found).ok_or_else(damage).at(&self.path);
        read.inspect_err(|_| self.is_broken.store(true, Ordering::Relaxed))
    }
}

fn checksum(segment: Identity, index: usize, id: u32, node: &[u8]) -> u32 {
    crc32fast::hash(node) ^ segment.salt((index as u64) << 32 | u64::from(id))
}

fn damage() -> StoreError {
    StoreError::damaged("this part of the map is corrupt; delete the file, and it is made again")
}
