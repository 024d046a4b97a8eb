//! What `import-node` makes of worlds and their records.

use std::io::Write;

use chunkwire::Rgb;
use rusty_leveldb::{DB, Options};

use crate::harness::Folder;

pub fn open(folder: &Folder, database: &str) -> DB {
    std::fs::create_dir_all(folder.path("node/data")).unwrap();
    let options = Options {
        compressor: 1,
        write_buffer_size: 4 << 10,
        block_size: 256,
        ..Options::default()
    };
    DB::open(folder.path("node/data").join(database), options).unwrap()
}

pub fn key(world: &str, x: i64, y: i64) -> String {
    format!("{world}-{}", x + 0x10000 + (y + 0x10000) * 0x20000)
}

fn deflate(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::DeflateEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// A region's record in which only chunk 1 is protected.
pub fn record(operations: &[u8]) -> Vec<u8> {
    deflate(&[&[0x40], &[0; 31][..], operations].concat())
}

/// Writes to the server's databases, creating them if need be.
pub fn put(folder: &Folder, worlds: &[(&str, &str)], regions: &[(String, Vec<u8>)]) {
    let (mut world_db, mut region_db) = (open(folder, "worlds"), open(folder, "regions"));
    worlds.iter().for_each(|(name, json)| world_db.put(name.as_bytes(), json.as_bytes()).unwrap());
    regions.iter().for_each(|(key, value)| region_db.put(key.as_bytes(), value).unwrap());
    world_db.close().unwrap();
    region_db.close().unwrap();
}

#[test]
fn each_operation_gives_its_pixels() {
    let folder = Folder::new();
    // A colour; a change that wraps; 14 repeats; the pixel above; an unused table entry; entry 27.
    let operations =
        [0xFF, 250, 1, 128, 0x80 | 13, 0xF0, 0xC0 | 13, 0xA0, 5, 0xFF, 9, 0, 0, 0xA0, 27];
    put(&folder, &[], &[(key("main", -1, 2), record(&operations))]);
    folder.ok("import-node node data");

    let mut expected = vec![[250, 1, 128]];
    expected.resize(16, [254, 254, 117]);
    expected.extend([[250, 1, 128], [0, 0, 0], [9, 0, 0], [254, 254, 117]]);
    expected.resize(256, [9, 0, 0]);
    let [first, second, last] =
        [(-16, 32), (-15, 32), (-1, 47)].map(|(x, y)| folder.chunk("main", x, y));
    assert_eq!(first.pixels(), expected.as_flattened());
    assert_eq!(*last.pixels(), Rgb([9, 0, 0]).fill());
    assert_eq!([first, second, last].map(|chunk| chunk.is_protected()), [false, true, false]);
}

#[test]
fn what_is_not_carried_over_is_listed_without_its_secrets() {
    let folder = Folder::new();
    let worlds = [
        (
            "club",
            r#"{"properties":{"bgcolor":66051,"pass":"hunter2","restricted":false},"allowedBots":{"bot":"hunter2"}}"#,
        ),
        ("old", r#"{"restricted":true,"bgcolor":0,"motd":"hello"}"#),
        ("open", r#"{"properties":{"restricted":false,"pass":null},"allowedBots":{}}"#),
    ];
    put(&folder, &worlds, &[(key("bare", 0, 0), record(&[]))]);
    let before = folder.files("node");
    let said = folder.ok("import-node node/data data");
    assert!(folder.files("node") == before);

    for line in [
        "club: carried over: pass\n",
        "club: not carried over: allowedBots\n",
        "old: carried over: motd, restricted\n",
    ] {
        assert!(said.contains(line), "{said}");
    }
    let holds_it = |bytes: &Vec<u8>| bytes.windows(7).any(|part| part == b"hunter2");
    assert!(!folder.files("data").values().any(holds_it));
    assert!(!said.contains("hunter2"));
    assert_eq!(folder.world_names("data"), ["bare", "club", "old", "open"]);
    for (world, background) in [("bare", [255; 3]), ("club", [1, 2, 3]), ("old", [0; 3])] {
        assert_eq!(folder.chunk(world, -1, -1).pixel(0), Rgb(background));
    }
}

#[test]
fn a_damaged_record_is_named_and_a_second_run_finishes_the_work() {
    let folder = Folder::new();
    let good = record(&[0xFF, 1, 2, 3]);
    let regions = ["a", "b", "c"].map(|world| (key(world, 0, 0), good.clone()));
    put(&folder, &[], &regions);
    for (bad, cause) in [
        (good[..good.len() - 1].to_vec(), "deflate"),
        (Vec::new(), "deflate"),
        (deflate(&[0; 31]), "ends within"),
        (record(&[0xFF, 1, 2]), "ends within"),
        (record(&[0xA0]), "before the first"),
        (record(&[0xFE; 1041]), "more than 65536 pixels"),
        (record(&vec![0; 8 << 20]), "inflates to more than"),
    ] {
        put(&folder, &[], &[(key("b", 1, 0), bad)]);
        folder.fails("import-node node data", &["regions", &key("b", 1, 0), cause]);
        assert_eq!(folder.world_names("data"), ["a", "c"]);
    }
    put(&folder, &[], &[(key("b", 1, 0), record(&[0xFF; 4 << 16]))]);
    folder.ok("import-node node data");
    assert_eq!(folder.world_names("data"), ["a", "b", "c"]);
    assert_eq!(std::fs::read_dir(folder.path("data")).unwrap().count(), 3);
}

#[test]
fn a_bad_key_or_world_record_is_named() {
    let region = |key: &str| vec![(key.to_string(), record(&[]))];
    for (worlds, regions, named) in [
        (vec![("main", "{")], region("main-0"), "main"),
        (vec![("main", r#"{"bgcolor":"red"}"#)], region("main-0"), "bgcolor"),
        (vec![("../up", "{}")], vec![], "../up"),
        (vec![], region("../up-0"), "../up"),
        (vec![], region("main-17179869184"), "main-17179869184"),
        (vec![], region("main-007"), "main-007"),
    ] {
        let folder = Folder::new();
        put(&folder, &worlds, &regions);
        folder.fails("import-node node data", &[named]);
        assert!(!folder.path("data/main").exists());
    }
}

#[test]
fn a_world_that_exists_is_never_overwritten() {
    let folder = Folder::new();
    put(&folder, &[], &[(key("main", 0, 0), record(&[])), (key("other", 0, 0), record(&[]))]);
    folder.ok("fill data main --regions 0,0,1,1 --pattern art");
    let before = folder.files("data");
    folder.fails("import-node node data", &["main", "already exists"]);
    assert_eq!(folder.world_names("data"), ["main", "other"]);
    let after = folder.files("data");
    assert!(before.iter().all(|(name, bytes)| after[name] == *bytes));

    folder.ok("import-node node second");
    folder.ok("fill second other --regions 9,9,1,1 --pattern art");
    folder.fails("import-node node second", &["other", "already exists"]);
}

#[test]
fn the_source_must_be_a_node_server_and_not_the_destination() {
    let folder = Folder::new();
    put(&folder, &[], &[(key("main", 0, 0), record(&[]))]);
    let before = folder.files(".");
    folder.fails("import-node nod data", &["nod"]);
    folder.fails("import-node . data", &["not a Node server"]);
    folder.fails("import-node node node/data", &["inside"]);
    folder.fails("import-node node node/data/new", &["inside"]);
    assert!(folder.files(".") == before);
}
