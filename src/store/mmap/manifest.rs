//! The manifest: which files make up the world. Replacing it is what commits a change of files.

use std::io::ErrorKind;

use byteorder::{LE, ReadBytesExt};

use super::directory::{Directory, MANIFEST};
use super::disk::At;
use super::format::{self, Identity};
use super::segment::Summary;
use crate::canvas::Rgb;
use crate::store::StoreError;

const MAGIC: &[u8; 8] = b"CWMANIFE";
/// Room for more segments than a process can map.
const MAX_BYTES: u64 = 16 << 20;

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
        let (background, (next_id, log, log_bytes, segments)) =
            format::read_block(MAGIC, bytes, |fields| {
                let (next_id, log) = (format::read_id(fields)?, Identity::read(fields)?);
                let (log_bytes, mut segments) = (fields.read_u64::<LE>()?, Vec::new());
                while !fields.is_empty() {
                    segments.push(Summary::read(fields)?);
                }
                Ok((next_id, log, log_bytes, segments))
            })?;
        Ok(Self { background, next_id, log: (log.id != 0).then_some(log), log_bytes, segments })
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let log = self.log.unwrap_or(Identity { id: 0, nonce: 0 });
        let mut fields = vec![self.next_id, log.id, log.nonce, self.log_bytes];
        fields.extend(self.segments.iter().flat_map(Summary::fields));
        format::write_block(MAGIC, self.background, &fields)
    }
}
