//! The parts of a world's history. Recent ones lie in the log, and each other one is a file.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use byteorder::{LE, ReadBytesExt};
use bytes::Bytes;

use super::directory::Directory;
use super::disk::{At, Mapping};
use crate::store::StoreError;
use crate::store::part::{Part, PartKind};

/// What the manifest says of a part's file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct PartEntry {
    pub(super) part: Part,
    pub(super) bytes: u64,
}

impl PartEntry {
    pub(super) fn read(fields: &mut &[u8]) -> io::Result<Self> {
        let part = Part::from_bits(fields.read_u64::<LE>()?).ok_or(io::ErrorKind::InvalidData)?;
        Ok(Self { part, bytes: fields.read_u64::<LE>()? })
    }

    pub(super) fn fields(&self) -> [u64; 2] {
        [self.part.to_bits(), self.bytes]
    }
}

/// It is mapped at once, so that a reader keeps it when the writer deletes it.
pub(super) struct PartFile {
    pub(super) entry: PartEntry,
    /// A failure does not keep the world from opening, and commits go on naming the file.
    map: Result<Box<dyn Mapping>, StoreError>,
}

impl PartFile {
    pub(super) fn open(directory: &Directory, entry: PartEntry) -> Arc<Self> {
        Arc::new(Self { entry, map: map(directory, entry.part) })
    }

    /// Writes and syncs the file.
    fn create(directory: &Directory, part: Part, bytes: &[u8]) -> Result<Arc<Self>, StoreError> {
        // One that an earlier history left may still be mapped, so it must not be written over.
        let path = directory.path.join(part.to_string());
        directory.remove(&path)?;
        let map = directory.write(&path, bytes)?.map().at(&path)?;
        Ok(Arc::new(Self { entry: PartEntry { part, bytes: bytes.len() as u64 }, map: Ok(map) }))
    }

    pub(super) fn read(
        &self,
        directory: &Directory,
        range: &Range<u64>,
    ) -> Result<Bytes, StoreError> {
        let (path, again) = (directory.path.join(self.entry.part.to_string()), &mut None);
        let map = match &self.map {
            Err(error) if error.is_transient() => again.insert(map(directory, self.entry.part)?),
            map => map.as_ref().map_err(Clone::clone)?,
        };
        // Touching a mapping past the end of its file is fatal.
        if path.metadata().is_ok_and(|file| file.len() < map.bytes().len() as u64) {
            return Err(StoreError::damaged("the file was cut while it was open")).at(&path);
        }
        let range = clip(range, map.bytes().len());
        map.will_need(range.clone());
        let bytes = Bytes::copy_from_slice(&map.bytes()[range]);
        map.release();
        Ok(bytes)
    }
}

fn map(directory: &Directory, part: Part) -> Result<Box<dyn Mapping>, StoreError> {
    let path = directory.path.join(part.to_string());
    directory.open_live(&path, false)?.0.map().at(&path)
}

pub(super) fn clip(range: &Range<u64>, length: usize) -> Range<usize> {
    let end = range.end.min(length as u64);
    range.start.min(end) as usize..end as usize
}

/// What a save does to the parts.
#[derive(Clone, Copy, Default)]
pub(super) struct Changes<'a> {
    pub(super) put: &'a [(Part, Bytes)],
    pub(super) delete: &'a [Part],
}

impl Changes<'_> {
    /// Whether one frame of a log can hold them, in a world whose history has these `files`.
    pub(super) fn fit_in_log(self, files: &[Arc<PartFile>]) -> bool {
        let is_recent = |(part, _): &(Part, _)| part.kind == PartKind::Recent;
        self.delete.is_empty()
            && (self.put.is_empty() || !files.is_empty() && self.put.iter().all(is_recent))
    }

    /// Writes the new files, and makes the changes to a list of files and one of recent parts.
    pub(super) fn apply(
        self,
        directory: &Directory,
        files: &mut Vec<Arc<PartFile>>,
        recent: &mut Vec<(Part, Bytes)>,
    ) -> Result<(), StoreError> {
        let named: foldhash::HashSet<_> =
            self.put.iter().map(|(part, _)| part).chain(self.delete).collect();
        files.retain(|file| !named.contains(&file.entry.part));
        recent.retain(|(part, _)| !named.contains(part));
        for (part, bytes) in self.put {
            match part.kind {
                PartKind::Recent => recent.push((*part, bytes.clone())),
                _ => files.push(PartFile::create(directory, *part, bytes)?),
            }
        }
        Ok(())
    }
}
