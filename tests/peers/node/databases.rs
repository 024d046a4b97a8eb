//! `import-node` reads what another implementation of LevelDB wrote, and misses no damage.

use std::collections::BTreeMap;
use std::fs;

use chunkwire::store::Worlds;
use chunkwire::{RegionPos, Rgb};

use crate::harness::Folder;
use crate::support::data::runs;
use crate::worlds::{key, open, put, record};

/// The colour of each region, by its x.
type Model = BTreeMap<i32, Rgb>;

/// Overwrites and deletes regions, so that their versions lie in several tables and in the log.
fn churn(folder: &Folder, seed: u64) -> Model {
    put(folder, &[], &[]);
    let (mut random, mut model) = (fastrand::Rng::with_seed(seed), Model::new());
    let mut database = open(folder, "regions");
    for step in 0..700 {
        let (x, [red, green, blue, kind]) = (random.i32(-20..20), random.u32(..).to_le_bytes());
        let key = key("main", x.into(), 0);
        if kind < 50 {
            model.remove(&x);
            database.delete(key.as_bytes()).unwrap();
        } else {
            model.insert(x, Rgb([red, green, blue]));
            database.put(key.as_bytes(), &record(&[0xFF, red, green, blue])).unwrap();
        }
        if step == 500 {
            database.compact_range(b"a", b"z").unwrap();
        }
    }
    database.close().unwrap();
    model
}

fn imported(folder: &Folder) -> Model {
    let store = Worlds::open(folder.path("data")).unwrap().reader("main".parse().unwrap()).unwrap();
    let color =
        |pos: RegionPos| (pos.x(), store.region(pos).unwrap().chunk(255).decode().pixel(255));
    store.list_regions().unwrap().into_iter().map(color).collect()
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap()
}

#[test]
fn the_newest_write_of_each_key_wins() {
    for seed in 0..runs(4) {
        let folder = Folder::new();
        let model = churn(&folder, seed);
        folder.write("node/data/regions/.DS_Store", "not LevelDB's");
        folder.write("node/data/regions/999999.ldb", "left by a compaction that never ended");
        folder.ok("import-node node data");
        assert_eq!(imported(&folder), model, "seed {seed}");
    }
}

#[test]
fn a_missing_or_damaged_file_is_named() {
    let folder = Folder::new();
    churn(&folder, 0);
    let mut files = folder.files("node/data/regions");
    files.retain(|name, _| !file_name(name).starts_with("LO"));
    assert!(files.keys().any(|name| name.ends_with(".ldb")));
    let mut random = fastrand::Rng::with_seed(0);
    for (name, bytes) in &files {
        let named = if name.ends_with("CURRENT") { "regions" } else { file_name(name) };
        fs::remove_file(folder.path(name)).unwrap();
        folder.fails("import-node node data", &[file_name(name)]);
        // A table's footer has padding, which means nothing.
        let meaningful = bytes.len() - if name.ends_with(".ldb") { 48 } else { 1 };
        for _ in 0..runs(10) {
            let mut damaged = bytes.clone();
            damaged[random.usize(..meaningful)] ^= 1 << random.u8(..8);
            folder.write(name, damaged);
            folder.fails("import-node node data", &[named]);
        }
        if name.ends_with(".ldb") {
            folder.write(name, &bytes[..bytes.len() / 2]);
            folder.fails("import-node node data", &[named]);
        }
        folder.write(name, bytes);
    }
    assert!(!folder.path("data/main").exists());
}

#[test]
fn an_unfinished_last_write_is_a_warning_but_a_wrong_length_is_damage() {
    let folder = Folder::new();
    let mut random = fastrand::Rng::with_seed(0);
    let noise: Vec<_> = (0..30_000).flat_map(|_| (random.u32(..) | 0xFF).to_le_bytes()).collect();
    let log = |folder: &Folder| {
        folder
            .files("node/data/regions")
            .into_iter()
            .rfind(|(name, _)| name.ends_with(".log"))
            .unwrap()
    };
    put(&folder, &[], &[(key("main", 0, 0), record(&[0xFF, 1, 2, 3]))]);
    let (name, short) = log(&folder);
    let mut damaged = short.clone();
    damaged[5] ^= 1;
    folder.write(&name, damaged);
    folder.fails("import-node node data", &[file_name(&name), "wrong length"]);
    folder.write(&name, short);

    // This record spans several of the log's blocks.
    put(&folder, &[], &[(key("main", 1, 0), record(&noise))]);
    let (name, long) = log(&folder);
    folder.ok("import-node node whole");
    assert_eq!(folder.info("whole")["worlds"][0]["regions"], 2);
    folder.write(&name, &long[..long.len() - 10]);
    assert!(folder.ok("import-node node data").contains(file_name(&name)));
    assert_eq!(imported(&folder), Model::from([(0, Rgb([1, 2, 3]))]));
}

#[test]
fn zeros_at_a_logs_end_lose_only_the_writes_that_they_reach() {
    let folder = Folder::new();
    put(&folder, &[], &[]);
    let (mut random, mut database) = (fastrand::Rng::with_seed(0), open(&folder, "regions"));
    let log = || {
        let files = folder.files("node/data/regions");
        files.into_iter().rfind(|(name, _)| name.ends_with(".log")).unwrap()
    };
    // The log's length after each write. The last spans several blocks.
    let ends = [0, 1, 2, 3].map(|x| {
        let pixels = (0..if x < 3 { 1 } else { 30_000 }).map(|_| random.u32(..) | 0xFF);
        let body: Vec<_> = pixels.flat_map(u32::to_le_bytes).collect();
        database.put(key("main", x, 0).as_bytes(), &record(&body)).unwrap();
        database.flush().unwrap();
        log().1.len()
    });
    database.close().unwrap();
    let (name, whole) = log();
    let zeroed = |range: std::ops::Range<usize>| {
        let mut bytes = whole.clone();
        bytes[range].fill(0);
        folder.write(&name, bytes);
    };
    let last_page = (whole.len() - 1) / 4096 * 4096;
    for from in (ends[1]..ends[1] + 10).chain([4096, 32_768, 32_770, last_page]) {
        zeroed(from..whole.len());
        let said = folder.ok(&format!("import-node node data{from}"));
        assert!(said.contains("warning") && said.contains(file_name(&name)), "{said}");
        let kept = ends.iter().filter(|&&end| end <= from).count();
        assert_eq!(folder.info(&format!("data{from}"))["worlds"][0]["regions"], kept);
    }
    for hole in [ends[0] + 10..ends[1], 4096..32_768] {
        zeroed(hole);
        folder.fails("import-node node data", &[file_name(&name), "damaged"]);
    }
}

#[cfg(unix)]
#[test]
fn a_running_server_is_noticed() {
    use rustix::fs::{FlockOperation, fcntl_lock};

    let folder = Folder::new();
    put(&folder, &[], &[]);
    let lock = fs::File::create(folder.path("node/data/regions/LOCK")).unwrap();
    fcntl_lock(&lock, FlockOperation::LockExclusive).unwrap();
    folder.fails("import-node node data", &["LOCK", "running"]);
}
