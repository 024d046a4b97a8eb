//! Reads a LevelDB database from its first key to its last. It writes nothing, and any missing or
//! damaged file is an error that names it.

mod fields;
mod log;
mod manifest;
mod table;

use std::cmp::Reverse;
use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use fields::Fields;
use table::TableRun;

/// The longest log record or table block. A region takes at most about 256 KiB.
const MAX_RECORD_BYTES: u64 = 64 << 20;
/// Logs are not sorted, so they are held in memory. LevelDB starts a table at 4 MiB.
const MAX_LOG_BYTES: usize = 512 << 20;

const DELETION: u64 = 0;
const VALUE: u64 = 1;

pub struct Database {
    folder: PathBuf,
    _lock: Option<File>,
    /// What only the logs hold, with the first key last.
    recent: Vec<KeyVersion>,
    /// Each run of tables, and its next entry.
    runs: Vec<(TableRun, Option<KeyVersion>)>,
    table_bytes: u64,
    last_key: Option<Vec<u8>>,
}

impl Database {
    pub fn open(folder: &Path) -> Result<Self> {
        let lock = folder.join("LOCK");
        let _lock = share_lock(&lock).with_context(|| lock.display().to_string())?;
        let files = manifest::live_files(folder)?;
        let table_bytes = files.runs.iter().flatten().map(|table| table.bytes).sum();
        let runs = files.runs.into_iter().map(TableRun::new).map(|mut run| {
            let first = run.next()?;
            Ok((run, first))
        });
        let (runs, recent) = (runs.collect::<Result<_>>()?, read_logs(&files.logs)?);
        Ok(Self { folder: folder.into(), _lock, recent, runs, table_bytes, last_key: None })
    }

    /// The bytes of tables that have been read, and their total.
    pub fn progress(&self) -> (u64, u64) {
        (self.runs.iter().map(|(run, _)| run.bytes_read).sum(), self.table_bytes)
    }

    /// The next key that is not deleted, with its newest value.
    pub fn next(&mut self) -> Result<Option<(Vec<u8>, Vec<u8>)>> {
        while let Some(KeyVersion { key, value, .. }) = self.next_entry()? {
            let last = self.last_key.replace(key.clone());
            ensure!(
                last.as_ref() <= Some(&key),
                "{}: damaged: its tables are out of order",
                self.folder.display()
            );
            if let Some(value) = value.filter(|_| last.as_ref() != Some(&key)) {
                return Ok(Some((key, value)));
            }
        }
        Ok(None)
    }

    fn next_entry(&mut self) -> Result<Option<KeyVersion>> {
        let heads = self.runs.iter().enumerate().map(|(run, (_, head))| (head.as_ref(), Some(run)));
        let heads = heads.chain([(self.recent.last(), None)]);
        match heads.filter_map(|(head, run)| Some((head?.order(), run))).min() {
            Some((_, Some(run))) => {
                let (run, head) = &mut self.runs[run];
                Ok(std::mem::replace(head, run.next()?))
            }
            _ => Ok(self.recent.pop()),
        }
    }
}

/// One write: a value, or a deletion.
struct KeyVersion {
    key: Vec<u8>,
    sequence: u64,
    value: Option<Vec<u8>>,
}

impl KeyVersion {
    /// In a table, a key ends with the write's kind and sequence number.
    fn in_table(key: &[u8], value: &[u8]) -> Result<Self> {
        let (key, tag) = key.split_last_chunk().context("a key is too short")?;
        let tag = u64::from_le_bytes(*tag);
        Self::new(key, tag >> 8, tag & 0xFF, || Ok(value))
    }

    fn new<'a>(
        key: &[u8],
        sequence: u64,
        kind: u64,
        value: impl FnOnce() -> Result<&'a [u8]>,
    ) -> Result<Self> {
        let value = match kind {
            DELETION => None,
            VALUE => Some(value()?.to_vec()),
            _ => bail!("unknown kind of write {kind}"),
        };
        Ok(Self { key: key.to_vec(), sequence, value })
    }

    /// Keys ascend, and the newest write of each comes first.
    fn order(&self) -> (&[u8], Reverse<u64>) {
        (&self.key, Reverse(self.sequence))
    }
}

fn read_logs(paths: &[PathBuf]) -> Result<Vec<KeyVersion>> {
    let (mut entries, mut bytes) = (Vec::new(), 0);
    for path in paths {
        log::read(path, log::FileKind::Log, |batch| {
            let mut batch = Fields(batch);
            let (first, count) = (batch.fixed(8)?, batch.fixed(4)?);
            bytes += batch.0.len() + (count as usize).min(batch.0.len()) * size_of::<KeyVersion>();
            ensure!(bytes <= MAX_LOG_BYTES, "the logs hold more than {MAX_LOG_BYTES} bytes");
            for number in 0..count {
                let (kind, key) = (batch.fixed(1)?, batch.string()?);
                entries.push(KeyVersion::new(key, first.saturating_add(number), kind, || {
                    batch.string()
                })?);
            }
            ensure!(batch.is_empty(), "it holds more writes than it counts");
            Ok(())
        })?;
    }
    entries.sort_by(|a, b| b.order().cmp(&a.order()));
    Ok(entries)
}

/// Fails if a server has the database open, and keeps one from opening it while the file is held.
fn share_lock(path: &Path) -> Result<Option<File>> {
    // On Windows, LevelDB's lock is that nobody else can open the file.
    let file = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        file => file?,
    };
    #[cfg(unix)]
    {
        use rustix::{fs, io::Errno};
        // Any other error means a file system without locks.
        if let Err(Errno::AGAIN | Errno::ACCESS) =
            fs::fcntl_lock(&file, fs::FlockOperation::NonBlockingLockShared)
        {
            bail!("the Node server is running: stop it first");
        }
    }
    Ok(Some(file))
}
