//! A world with history, which every release must read. Its files must never change. It has two
//! runs, a rollback, metadata, and a recent part in a log that its writer did not close.

use std::fs;
use std::path::Path;

use chunkwire::history::Selection;
use chunkwire::store::{Metadata, Worlds};
use chunkwire::{Edit, Rgb};

use crate::{BLUE, RED, at, color, draw, entries, time};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/store-history");
/// It is far ahead, so that no time depends on the real clock.
const START: u64 = 7_000_000_000_000;

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for file in
        from.read_dir().unwrap().map(Result::unwrap).filter(|it| it.file_name() != "chunkwire.lock")
    {
        fs::write(to.join(file.file_name()), fs::read(file.path()).unwrap()).unwrap();
    }
}

#[test]
fn a_world_with_history_is_read_whole_and_goes_on() {
    let (folder, name) = (tempfile::tempdir().unwrap(), "main".parse().unwrap());
    copy(&Path::new(FOLDER).join("main"), &folder.path().join("main"));
    let worlds = Worlds::open(folder.path()).unwrap();
    assert!(worlds.verify(name, |_| ()).unwrap().damage.is_empty());
    let store = worlds.writer(name, Rgb::WHITE).unwrap();
    let found = entries(&*store, &Selection::default());
    let found: Vec<_> = found
        .iter()
        .map(|it| (it.time, &*it.author, it.pos, it.color, it.before, it.rollback))
        .collect();
    let expected = [
        (time(START), "Zoë", at(-5, 12), BLUE, Rgb::WHITE, None),
        (time(START + 1), "vandal", at(-5, 12), RED, BLUE, None),
        (time(START + 2), "rollback 1", at(-5, 12), BLUE, RED, Some(1)),
        (time(START + 9), "", at(300, -70), RED, Rgb::WHITE, None),
    ];
    assert_eq!(found, expected);
    assert_eq!(store.metadata().unwrap().get("motd"), Some(&b"hello"[..]));
    store.history().unwrap().undo_rollback(1, |_| ()).unwrap();
    assert_eq!(color(&*store, at(-5, 12)), RED);
}

#[test]
#[ignore = "writes the fixture of a new format, and refuses to replace one"]
fn write_the_fixture() {
    let (folder, mut metadata) = (tempfile::tempdir().unwrap(), Metadata::default());
    let store =
        Worlds::open(folder.path()).unwrap().writer("main".parse().unwrap(), Rgb::WHITE).unwrap();
    store.history().unwrap().keep(None).unwrap();
    let edit =
        |millis, author, pos, color| (time(START + millis), author, Edit::SetPixel(pos, color));
    draw(&*store, &[edit(0, "Zoë", at(-5, 12), BLUE), edit(1, "vandal", at(-5, 12), RED)]);
    store.history().unwrap().rollback(&Selection::default().author("vandal"), |_| ()).unwrap();
    metadata.set("motd", "hello").unwrap();
    store.save_metadata(&metadata).unwrap();
    draw(&*store, &[edit(9, "", at(300, -70), RED)]);
    fs::create_dir(FOLDER).unwrap();
    copy(&folder.path().join("main"), &Path::new(FOLDER).join("main"));
}
