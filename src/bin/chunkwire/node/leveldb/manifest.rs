//! Finds a database's live files, by replaying the manifest that `CURRENT` names.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::fields::Fields;
use super::table::TableFile;
use super::{KeyVersion, log};

const COMPARATOR: u64 = 1;
const LOG_NUMBER: u64 = 2;
const NEXT_FILE_NUMBER: u64 = 3;
const LAST_SEQUENCE: u64 = 4;
const COMPACTION_POINTER: u64 = 5;
const DELETED_TABLE: u64 = 6;
const NEW_TABLE: u64 = 7;
const PREVIOUS_LOG_NUMBER: u64 = 9;

pub struct LiveFiles {
    /// Lists of tables, within each of which the keys ascend.
    pub runs: Vec<Vec<TableFile>>,
    pub logs: Vec<PathBuf>,
}

pub fn live_files(folder: &Path) -> Result<LiveFiles> {
    let current = folder.join("CURRENT");
    let text = fs::read_to_string(&current).with_context(|| current.display().to_string())?;
    let number = text.trim_end().strip_prefix("MANIFEST-").and_then(|number| number.parse().ok());
    let number: u64 = number.with_context(|| format!("{}: damaged", current.display()))?;
    let path = folder.join(format!("MANIFEST-{number:06}"));
    let mut manifest = Manifest::default();
    log::read(&path, log::FileKind::Manifest, |edit| manifest.apply(Fields(edit)))?;
    let first_log = manifest.log.with_context(|| format!("{}: cut short", path.display()))?;

    // Later logs may exist that the manifest does not know of yet.
    let mut logs: Vec<u64> = [manifest.previous_log, first_log].into();
    logs.retain(|&number| number != 0);
    for entry in fs::read_dir(folder).with_context(|| folder.display().to_string())? {
        let name = entry.with_context(|| folder.display().to_string())?.file_name();
        let number = name.to_str().and_then(|name| name.strip_suffix(".log")?.parse::<u64>().ok());
        logs.extend(number.filter(|&number| number > first_log));
    }
    let logs = logs.iter().map(|number| folder.join(format!("{number:06}.log"))).collect();

    let mut tables: Vec<_> = manifest.tables.into_iter().collect();
    tables.sort_by(|((level_a, _), a), ((level_b, _), b)| {
        (level_a, a.first.order()).cmp(&(level_b, b.first.order()))
    });
    // Only on level 0 do tables overlap.
    let runs = tables.chunk_by(|((a, _), _), ((b, _), _)| a == b && *a > 0).map(|run| {
        run.iter()
            .map(|((_, number), table)| TableFile::find(folder, *number, table.bytes))
            .collect()
    });
    Ok(LiveFiles { runs: runs.collect::<Result<_>>()?, logs })
}

#[derive(Default)]
struct Manifest {
    log: Option<u64>,
    previous_log: u64,
    /// By level and number.
    tables: BTreeMap<(u64, u64), ListedTable>,
}

struct ListedTable {
    bytes: u64,
    first: KeyVersion,
}

impl Manifest {
    fn apply(&mut self, mut edit: Fields<'_>) -> Result<()> {
        while !edit.is_empty() {
            match edit.varint()? {
                COMPARATOR => {
                    ensure!(edit.string()? == b"leveldb.BytewiseComparator", "unknown key order");
                }
                LOG_NUMBER => self.log = Some(edit.varint()?),
                PREVIOUS_LOG_NUMBER => self.previous_log = edit.varint()?,
                NEXT_FILE_NUMBER | LAST_SEQUENCE => _ = edit.varint()?,
                COMPACTION_POINTER => _ = (edit.varint()?, edit.string()?),
                DELETED_TABLE => _ = self.tables.remove(&(edit.varint()?, edit.varint()?)),
                NEW_TABLE => {
                    let (level, number, bytes) = (edit.varint()?, edit.varint()?, edit.varint()?);
                    let (first, _last) =
                        (KeyVersion::in_table(edit.string()?, &[])?, edit.string()?);
                    self.tables.insert((level, number), ListedTable { bytes, first });
                }
                tag => bail!("unknown field {tag}"),
            }
        }
        Ok(())
    }
}
