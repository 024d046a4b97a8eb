//! The file that holds a world's metadata as one record. It never changes: a save writes another.

use std::io;

use byteorder::{LE, ReadBytesExt};

use super::directory::{Directory, METADATA};
use super::disk::At;
use super::format;
use crate::store::{Metadata, StoreError};

/// No record is longer.
const MAX_BYTES: u64 = 24 << 20;

/// What the manifest says of the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct MetadataEntry {
    pub(super) id: u64,
    bytes: u64,
    /// The one that ends the record.
    checksum: u64,
}

impl MetadataEntry {
    fn new(id: u64, record: &[u8]) -> Self {
        let checksum = record.last_chunk().map_or(0, |&stored| u32::from_le_bytes(stored));
        Self { id, bytes: record.len() as u64, checksum: checksum.into() }
    }

    pub(super) fn read(fields: &mut &[u8]) -> io::Result<Self> {
        let id = format::read_id(fields)?;
        Ok(Self { id, bytes: fields.read_u64::<LE>()?, checksum: fields.read_u64::<LE>()? })
    }

    pub(super) fn fields(self) -> Vec<u64> {
        vec![self.id, self.bytes, self.checksum]
    }

    /// Whether the file held just this.
    pub(super) fn describes(self, metadata: &Metadata) -> bool {
        self == Self::new(self.id, &metadata.to_record())
    }

    /// Reads the file, and checks that it is the one described.
    pub(super) fn load(self, directory: &Directory) -> Result<Metadata, StoreError> {
        match read_file(directory, self.id)? {
            (entry, metadata) if entry == self => Ok(metadata),
            _ => Err(StoreError::damaged("the manifest describes other metadata"))
                .at(&directory.numbered(self.id, METADATA)),
        }
    }
}

/// Reads a file without the manifest's word on it.
pub(super) fn read_file(
    directory: &Directory,
    id: u64,
) -> Result<(MetadataEntry, Metadata), StoreError> {
    let path = directory.numbered(id, METADATA);
    let (file, size) = directory.open_live(&path, false)?;
    let record = file.read_vec(0, size.min(MAX_BYTES) as usize).at(&path)?;
    Ok((MetadataEntry::new(id, &record), Metadata::from_record(&record).at(&path)?))
}

/// A snapshot's metadata. It is read at once, since the next save deletes the file.
pub(super) struct MetadataFile {
    pub(super) entry: MetadataEntry,
    /// A failure does not keep the world from opening, and commits go on naming the file.
    read: Result<Metadata, StoreError>,
}

impl MetadataFile {
    pub(super) fn open(directory: &Directory, entry: MetadataEntry) -> Self {
        Self { entry, read: entry.load(directory) }
    }

    /// Writes and syncs the file.
    pub(super) fn create(
        directory: &Directory,
        id: u64,
        metadata: &Metadata,
    ) -> Result<Self, StoreError> {
        let record = metadata.to_record();
        directory.write(&directory.numbered(id, METADATA), &record)?;
        Ok(Self { entry: MetadataEntry::new(id, &record), read: Ok(metadata.clone()) })
    }

    pub(super) fn get(&self, directory: &Directory) -> Result<Metadata, StoreError> {
        match &self.read {
            Err(error) if error.is_transient() => self.entry.load(directory),
            read => read.clone(),
        }
    }
}
