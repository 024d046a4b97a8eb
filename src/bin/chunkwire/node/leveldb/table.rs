//! Sorted tables, read a block at a time.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::vec;

use anyhow::{Context, Result, bail, ensure};

use super::fields::{Fields, mask};
use super::{KeyVersion, MAX_RECORD_BYTES};

const FOOTER_BYTES: usize = 48;
const MAGIC: [u8; 8] = 0xDB47_7524_8B80_FB57_u64.to_le_bytes();
/// The kind of compression and a checksum, after each block.
const TRAILER_BYTES: u64 = 5;
const UNCOMPRESSED: u8 = 0;
const SNAPPY: u8 = 1;
/// Keys share prefixes, so without a limit a small block could stand for any amount of them.
const MAX_KEY_BYTES: usize = 1 << 10;

/// A table that is there, with the length that the manifest gives.
pub struct TableFile {
    path: PathBuf,
    pub bytes: u64,
}

impl TableFile {
    pub fn find(folder: &Path, number: u64, bytes: u64) -> Result<Self> {
        let mut path = folder.join(format!("{number:06}.ldb"));
        if !path.exists() && path.with_extension("sst").exists() {
            path.set_extension("sst");
        }
        let found = fs::metadata(&path).with_context(|| path.display().to_string())?.len();
        ensure!(found == bytes, "{}: damaged: {found} bytes long, not {bytes}", path.display());
        Ok(Self { path, bytes })
    }
}

/// The entries of tables that follow one another.
pub struct TableRun {
    waiting: vec::IntoIter<TableFile>,
    open: Option<(PathBuf, OpenTable)>,
    pub bytes_read: u64,
}

impl TableRun {
    pub fn new(tables: Vec<TableFile>) -> Self {
        Self { waiting: tables.into_iter(), open: None, bytes_read: 0 }
    }

    pub fn next(&mut self) -> Result<Option<KeyVersion>> {
        loop {
            if let Some((path, table)) = &mut self.open
                && let entry @ Some(_) =
                    table.next(&mut self.bytes_read).with_context(|| path.display().to_string())?
            {
                return Ok(entry);
            }
            let Some(TableFile { path, bytes }) = self.waiting.next() else { return Ok(None) };
            let table =
                OpenTable::open(&path, bytes).with_context(|| path.display().to_string())?;
            self.open = Some((path, table));
        }
    }
}

struct OpenTable {
    file: File,
    blocks: vec::IntoIter<Handle>,
    entries: vec::IntoIter<KeyVersion>,
}

impl OpenTable {
    fn open(path: &Path, bytes: u64) -> Result<Self> {
        let mut file = File::open(path)?;
        let mut footer = [0; FOOTER_BYTES];
        file.seek(SeekFrom::Start(bytes.saturating_sub(FOOTER_BYTES as u64)))?;
        file.read_exact(&mut footer)?;
        let mut handles = Fields(footer.strip_suffix(&MAGIC).context("damaged footer")?);
        let mut handle = || Handle::read(&mut handles).context("damaged footer");
        let (filter_index, index) = (handle()?, handle()?);
        let handles_in =
            |index: Handle| index.entries(&file, |_, at| Handle::read(&mut Fields(at)));
        for filter in handles_in(filter_index)? {
            filter.load(&file).with_context(|| filter.damaged())?;
        }
        let blocks = handles_in(index)?.into_iter();
        Ok(Self { file, blocks, entries: vec::IntoIter::default() })
    }

    fn next(&mut self, bytes_read: &mut u64) -> Result<Option<KeyVersion>> {
        while self.entries.len() == 0
            && let Some(block) = self.blocks.next()
        {
            self.entries = block.entries(&self.file, KeyVersion::in_table)?.into_iter();
            *bytes_read += block.bytes;
        }
        Ok(self.entries.next())
    }
}

/// Where a block lies.
#[derive(Clone, Copy)]
struct Handle {
    offset: u64,
    bytes: u64,
}

impl Handle {
    fn read(fields: &mut Fields<'_>) -> Result<Self> {
        Ok(Self { offset: fields.varint()?, bytes: fields.varint()? })
    }

    fn damaged(self) -> String {
        format!("damaged block at byte {}", self.offset)
    }

    /// What `parse` makes of each key and value in the block.
    fn entries<T>(self, file: &File, parse: impl Fn(&[u8], &[u8]) -> Result<T>) -> Result<Vec<T>> {
        self.load(file).and_then(|block| split(&block, parse)).with_context(|| self.damaged())
    }

    fn load(self, mut file: &File) -> Result<Vec<u8>> {
        ensure!(self.bytes <= MAX_RECORD_BYTES, "it is too long");
        let mut stored = vec![0; (self.bytes + TRAILER_BYTES) as usize];
        file.seek(SeekFrom::Start(self.offset))?;
        file.read_exact(&mut stored)?;
        let (checked, checksum) = stored.split_at(self.bytes as usize + 1);
        ensure!(mask(crc32c::crc32c(checked)) == Fields(checksum).fixed(4)?, "wrong checksum");
        match checked {
            [body @ .., UNCOMPRESSED] => Ok(body.to_vec()),
            [body @ .., SNAPPY] => {
                let length = snap::raw::decompress_len(body)?;
                ensure!(length as u64 <= MAX_RECORD_BYTES, "it is too long");
                Ok(snap::raw::Decoder::new().decompress_vec(body)?)
            }
            _ => bail!("unknown compression"),
        }
    }
}

fn split<T>(block: &[u8], parse: impl Fn(&[u8], &[u8]) -> Result<T>) -> Result<Vec<T>> {
    // A block ends with restart points, which only a search needs, and their count.
    let (rest, restarts) = block.split_last_chunk().context("it is too short")?;
    let end = (rest.len() as u64).checked_sub(4 * u64::from(u32::from_le_bytes(*restarts)));
    let mut fields = Fields(&rest[..end.context("it is too short")? as usize]);
    let (mut key, mut entries) = (Vec::new(), Vec::new());
    while !fields.is_empty() {
        let (shared, own, value_bytes) = (fields.varint()?, fields.varint()?, fields.varint()?);
        ensure!(shared <= key.len() as u64, "a key shares more than the one before it has");
        key.truncate(shared as usize);
        key.extend_from_slice(fields.take(own)?);
        ensure!(key.len() <= MAX_KEY_BYTES, "a key is too long");
        entries.push(parse(&key, fields.take(value_bytes)?)?);
    }
    Ok(entries)
}
