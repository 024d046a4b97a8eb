//! A store of one's own: a world in an SQLite file, with one row for each region, and its history.
//!
//! ```sh
//! cargo run --features testing --example sqlite_store -- world.sqlite   # draws one more pixel
//! cargo test --features testing --example sqlite_store                  # the contract suite
//! ```

use std::ops::Range;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use chunkwire::batcher::{BatcherConfig, Event, Protection};
use chunkwire::history::{Archive, History, Part, Recorder};
use chunkwire::store::{Loaded, Metadata, RegionUpdate, StoreError, StoreErrorKind};
use chunkwire::{
    Batcher, Bytes, ChunkPos, Edit, LodTile, Region, RegionPos, RegionStore, Rgb, ViewerId,
};
use rusqlite::{Connection, ErrorCode, OptionalExtension};

/// The exclusive lock keeps a second writer out, and `FULL` syncs each commit. A tile comes first
/// in its row, so that it is read without the pixels.
const SETUP: &str = "
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    CREATE TABLE IF NOT EXISTS world (id INTEGER PRIMARY KEY, background BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS metadata (id INTEGER PRIMARY KEY, record BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS history (name TEXT PRIMARY KEY, bytes BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS regions (
        x INTEGER, y INTEGER, tile BLOB NOT NULL, pixels BLOB NOT NULL, PRIMARY KEY (x, y)
    );";

struct SqliteStore {
    /// `None` once closed.
    database: Mutex<Option<Connection>>,
    background: Rgb,
    recorder: Recorder,
}

impl SqliteStore {
    fn open(path: &Path, background_if_new: Rgb) -> Result<Self, StoreError> {
        let open = || {
            let database = Connection::open(path)?;
            database.busy_timeout(Duration::ZERO)?;
            database.execute_batch(SETUP)?;
            let color = database.query_row("SELECT background FROM world", [], |row| row.get(0));
            let background = color.optional()?.map_or(background_if_new, Rgb);
            Ok(Self {
                database: Mutex::new(Some(database)),
                background,
                recorder: Recorder::default(),
            })
        };
        open().map_err(|error| classify(error).with_place(path.display()))
    }

    fn with_database<T>(
        &self,
        act: impl FnOnce(&mut Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        match &mut *self.database.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(database) => act(database).map_err(classify),
            None => Err(StoreError::new(StoreErrorKind::Invalid, "the store is closed")),
        }
    }

    /// Runs `act` in a transaction that also creates the world, if that is new.
    fn write(
        &self,
        act: impl FnOnce(&Connection) -> rusqlite::Result<()>,
    ) -> Result<(), StoreError> {
        self.with_database(|database| {
            let transaction = database.transaction()?;
            transaction
                .execute("INSERT OR IGNORE INTO world VALUES (0, ?)", [self.background.0])?;
            act(&transaction)?;
            transaction.commit()
        })
    }

    /// Runs `query` for each position, and parses the record that it finds.
    fn load<T>(
        &self,
        query: &str,
        positions: &[RegionPos],
        parse: impl Fn(RegionPos, &[u8]) -> Result<T, StoreError>,
    ) -> Vec<Loaded<T>> {
        let load = |&pos: &RegionPos| {
            let record: Result<Option<Vec<u8>>, _> = self.with_database(|database| {
                let mut query = database.prepare_cached(query)?;
                query.query_row([pos.x(), pos.y()], |row| row.get(0)).optional()
            });
            let record = record.map_err(|error| error.with_region(pos))?;
            record.map(|record| parse(pos, &record)).transpose()
        };
        positions.iter().map(load).collect()
    }
}

impl RegionStore for SqliteStore {
    fn background(&self) -> Rgb {
        self.background
    }

    fn load_regions(&self, positions: &[RegionPos]) -> Vec<Loaded<Region>> {
        let parse = |pos, record: &[u8]| Region::from_record(pos, self.background, record);
        self.load("SELECT pixels FROM regions WHERE x = ? AND y = ?", positions, parse)
    }

    fn load_tiles(&self, positions: &[RegionPos]) -> Vec<Loaded<LodTile>> {
        self.load("SELECT tile FROM regions WHERE x = ? AND y = ?", positions, LodTile::from_record)
    }

    fn save(&self, updates: &[RegionUpdate]) -> Result<(), StoreError> {
        self.recorder.save(self, updates)
    }

    fn list_regions(&self) -> Result<Vec<RegionPos>, StoreError> {
        let rows: Vec<(i32, i32)> = self.with_database(|database| {
            let mut query = database.prepare("SELECT x, y FROM regions")?;
            query.query_map([], |row| row.try_into())?.collect()
        })?;
        let positions: Result<_, _> = rows.into_iter().map(|(x, y)| RegionPos::new(x, y)).collect();
        positions.map_err(|error| StoreError::new(StoreErrorKind::Damaged, error))
    }

    fn is_new(&self) -> Result<bool, StoreError> {
        let query = "SELECT count(*) = 0 FROM world";
        self.with_database(|database| database.query_row(query, [], |row| row.get(0)))
    }

    fn metadata(&self) -> Result<Metadata, StoreError> {
        let record: Option<Vec<u8>> = self.with_database(|database| {
            database.query_row("SELECT record FROM metadata", [], |row| row.get(0)).optional()
        })?;
        record.map_or(Ok(Metadata::default()), |record| Metadata::from_record(&record))
    }

    fn save_metadata(&self, metadata: &Metadata) -> Result<(), StoreError> {
        let row = [metadata.to_record()];
        self.write(|database| {
            database.execute("REPLACE INTO metadata VALUES (0, ?)", row).map(drop)
        })
    }

    fn history(&self) -> Result<History<'_>, StoreError> {
        Ok(self.recorder.history(self))
    }

    fn close(&self) -> Result<(), StoreError> {
        let sealed = self.recorder.close(self);
        let database = self.database.lock().unwrap_or_else(PoisonError::into_inner).take();
        database
            .map_or(Ok(()), |database| database.close().map_err(|(_, error)| classify(error)))
            .and(sealed)
    }
}

/// A store without history leaves this out, and writes its regions in `save`.
impl Archive for SqliteStore {
    fn list_parts(&self) -> Result<Vec<Part>, StoreError> {
        let names: Vec<String> = self.with_database(|database| {
            database.prepare("SELECT name FROM history")?.query_map([], |row| row.get(0))?.collect()
        })?;
        names.iter().map(|name| name.parse()).collect()
    }

    fn read_parts(&self, ranges: &[(Part, Range<u64>)]) -> Vec<Result<Bytes, StoreError>> {
        let query = "SELECT substr(bytes, ? + 1, ?) FROM history WHERE name = ?";
        let read = |(part, range): &(Part, Range<u64>)| {
            let [start, length] =
                [range.start, range.end - range.start].map(|it| it.min(1 << 30) as i64);
            let row = (start, length, part.to_string());
            self.with_database(|database| {
                database.query_row(query, row, |row| row.get::<_, Vec<u8>>(0))
            })
            .map(Bytes::from)
        };
        ranges.iter().map(read).collect()
    }

    fn save_parts(
        &self,
        updates: &[RegionUpdate],
        put: &[(Part, Bytes)],
        delete: &[Part],
    ) -> Result<(), StoreError> {
        // Compressing comes before the lock, so that loads do not wait for it.
        let row = |RegionUpdate { region, .. }: &RegionUpdate| {
            let pos = region.pos();
            (pos.x(), pos.y(), region.tile().to_record(pos), region.to_record())
        };
        let rows: Vec<_> = updates.iter().map(row).collect();
        self.write(|database| {
            for (part, bytes) in put {
                database.execute(
                    "REPLACE INTO history VALUES (?, ?)",
                    (part.to_string(), &bytes[..]),
                )?;
            }
            for part in delete {
                database.execute("DELETE FROM history WHERE name = ?", [part.to_string()])?;
            }
            let mut replace =
                database.prepare_cached("REPLACE INTO regions VALUES (?, ?, ?, ?)")?;
            rows.into_iter().try_for_each(|row| replace.execute(row).map(drop))
        })
    }
}

/// The kind decides what a Batcher does next: it tries again only after `Io`.
fn classify(error: rusqlite::Error) -> StoreError {
    let kind = match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy) => StoreErrorKind::InUse,
        // With no code, a row was missing, or a column held a value of the wrong type.
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) | None => {
            StoreErrorKind::Damaged
        }
        Some(_) => StoreErrorKind::Io,
    };
    StoreError::new(kind, error)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: sqlite_store FILE")?;
    let store = SqliteStore::open(path.as_ref(), Rgb::WHITE)?;
    let (pos, red) = (ChunkPos::new(0, 0)?, Rgb([255, 0, 0]));
    let chunk = store.region(pos.region())?.chunk(pos.index()).decode();
    let index = (0..=255).find(|&index| chunk.pixel(index) != red).ok_or("the chunk is all red")?;

    let mut batcher = Batcher::new("main".parse()?, store.background(), BatcherConfig::default());
    let edit = Edit::SetPixel(pos.pixel(index), red);
    batcher.handle_edit(ViewerId(0), edit, Protection::Override, Instant::now())?;
    batcher.flush();
    while let Some(job) = batcher.poll_job() {
        batcher.handle_completion(job.run(&store), Instant::now());
    }
    while let Some(event) = batcher.poll_event() {
        if let Event::Flushed { result, .. } = event {
            result?;
            println!("saved a red pixel at {}", pos.pixel(index));
            return Ok(store.close()?);
        }
    }
    Err("the store failed, and the pixel is not saved".into())
}

#[test]
fn keeps_the_contract() {
    let folder = tempfile::tempdir().unwrap();
    chunkwire::store::contract::check(|world, background| {
        SqliteStore::open(&folder.path().join(format!("{world}.sqlite")), background).unwrap()
    });
}

#[test]
fn admits_one_writer() {
    let folder = tempfile::tempdir().unwrap();
    let open = || SqliteStore::open(&folder.path().join("main.sqlite"), Rgb::WHITE);
    for _new_then_existing in 0..2 {
        let _first = open().unwrap();
        assert_eq!(open().err().map(|error| error.kind()), Some(StoreErrorKind::InUse));
    }
}
