//! The manifest: which files make up the world. Replacing it is what commits a change of files.

use std::io::{self, ErrorKind};

use byteorder::{LE, ReadBytesExt};

use super::directory::{Directory, MANIFEST};
use super::disk::At;
use super::format::{self, Format, Identity};
use super::metadata::MetadataEntry;
use super::parts::PartEntry;
use super::segment::Summary;
use crate::canvas::Rgb;
use crate::store::part::require_feature;
use crate::store::{StoreError, StoreErrorKind};

const MAGIC: &[u8; 8] = b"CWMANIFE";
/// Room for more segments than a process can map.
const MAX_BYTES: u64 = 16 << 20;

/// How often a reader starts over, because the manifest has changed, before it gives up.
const READER_ATTEMPTS: usize = 100;

/// Names a section of format 2.
type Tag = [u8; 8];
const SEGMENTS: Tag = *b"SEGMENTS";
const METADATA: Tag = *b"METADATA";
const HISTORY: Tag = *b"HISTORY1";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Manifest {
    pub(super) background: Rgb,
    /// No file has had this number or a higher one.
    pub(super) next_id: u64,
    /// Only a world that is being created has none.
    pub(super) log: Option<Identity>,
    /// The log is known to be durable up to here.
    pub(super) log_bytes: u64,
    /// Oldest first.
    pub(super) segments: Vec<Summary>,
    /// Empty metadata has no file.
    pub(super) metadata: Option<MetadataEntry>,
    /// The files of its history. A world without one has none.
    pub(super) parts: Vec<PartEntry>,
}

impl Manifest {
    /// `None` if there is no world in the folder.
    pub(super) fn read(directory: &Directory) -> Result<Option<Self>, StoreError> {
        if let Some(manifest) = Self::read_file(directory)? {
            return Ok(Some(manifest));
        }
        if directory.numbered_files()?.is_empty() {
            return Ok(None);
        }
        // The first manifest precedes every numbered file, but may have come since the first look.
        let missing = || StoreError::damaged("the file is missing");
        Self::read_file(directory)?.ok_or_else(missing).map(Some).at(&directory.path.join(MANIFEST))
    }

    pub(super) fn existing(directory: &Directory) -> Result<Self, StoreError> {
        let absent = || StoreError::invalid("there is no such world");
        Self::read(directory)?.ok_or_else(absent).at(&directory.path)
    }

    /// Runs `open` until the manifest is the same after it as before.
    pub(super) fn at_one_moment<T>(
        directory: &Directory,
        mut open: impl FnMut(&Self) -> Result<T, StoreError>,
    ) -> Result<T, StoreError> {
        let mut manifest = Self::existing(directory)?;
        for _ in 0..READER_ATTEMPTS {
            let opened = open(&manifest);
            let before = std::mem::replace(&mut manifest, Self::existing(directory)?);
            if before == manifest {
                return opened;
            }
        }
        Err(StoreError::new(StoreErrorKind::Io, "its files keep changing")).at(&directory.path)
    }

    fn read_file(directory: &Directory) -> Result<Option<Self>, StoreError> {
        let path = directory.path.join(MANIFEST);
        let file = match directory.disk.open(&path, false) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Ok(None);
            }
            result => result.at(&path)?,
        };
        let bytes = file.size().and_then(|size| file.read_vec(0, size.min(MAX_BYTES) as usize));
        Self::decode(&bytes.at(&path)?).map(Some).at(&path)
    }

    fn decode(bytes: &[u8]) -> Result<Self, StoreError> {
        let mut unknown = None;
        let (background, manifest) = format::read_block(MAGIC, bytes, |format, fields| {
            let (next_id, log) = (format::read_id(fields)?, Identity::read(fields)?);
            let mut manifest = Self {
                background: Rgb::WHITE,
                next_id,
                log: (log.id != 0).then_some(log),
                log_bytes: fields.read_u64::<LE>()?,
                segments: Vec::new(),
                metadata: None,
                parts: Vec::new(),
            };
            match format {
                Format::Plain => manifest.segments = read_all(fields, Summary::read)?,
                _ => unknown = manifest.read_sections(std::mem::take(fields))?,
            }
            Ok(manifest)
        })?;
        match unknown {
            None if manifest.parts.is_empty() => Ok(Self { background, ..manifest }),
            None => require_feature().map(|()| Self { background, ..manifest }),
            Some(tag) => {
                let tag = tag.escape_ascii();
                let cause = format!("the world has a section `{tag}`, which this release lacks");
                Err(StoreError::new(StoreErrorKind::NewerFormat, cause))
            }
        }
    }

    /// Each is a tag, a count of fields, and the fields. It stops at a tag that it does not know,
    /// and gives that.
    fn read_sections(&mut self, mut rest: &[u8]) -> io::Result<Option<Tag>> {
        while !rest.is_empty() {
            let tag = rest.read_u64::<LE>()?.to_le_bytes();
            if ![SEGMENTS, METADATA, HISTORY].contains(&tag) {
                return Ok(Some(tag));
            }
            let bytes = usize::try_from(rest.read_u64::<LE>()?.saturating_mul(8)).ok();
            let fields = bytes.and_then(|bytes| rest.split_off(..bytes));
            let fields = &mut fields.ok_or(ErrorKind::UnexpectedEof)?;
            match tag {
                SEGMENTS => self.segments = read_all(fields, Summary::read)?,
                HISTORY => self.parts = read_all(fields, PartEntry::read)?,
                _ => self.metadata = Some(MetadataEntry::read(fields)?),
            }
        }
        Ok(None)
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let log = self.log.unwrap_or(Identity { id: 0, nonce: 0 });
        let mut fields = vec![self.next_id, log.id, log.nonce, self.log_bytes];
        let segments: Vec<_> = self.segments.iter().flat_map(Summary::fields).collect();
        if self.metadata.is_none() && self.parts.is_empty() {
            fields.extend(segments);
            return format::write_block(MAGIC, Format::Plain, self.background, &fields);
        }
        let metadata = self.metadata.map(|entry| (METADATA, entry.fields()));
        let parts: Vec<_> = self.parts.iter().flat_map(PartEntry::fields).collect();
        let history = (!parts.is_empty()).then_some((HISTORY, parts));
        for (tag, section) in [(SEGMENTS, segments)].into_iter().chain(metadata).chain(history) {
            fields.extend([u64::from_le_bytes(tag), section.len() as u64]);
            fields.extend(section);
        }
        format::write_block(MAGIC, Format::Sections, self.background, &fields)
    }
}

fn read_all<T>(fields: &mut &[u8], read: fn(&mut &[u8]) -> io::Result<T>) -> io::Result<Vec<T>> {
    std::iter::from_fn(|| (!fields.is_empty()).then(|| read(fields))).collect()
}
