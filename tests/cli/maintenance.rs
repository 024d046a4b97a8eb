//! Verify, backup, compact and repair, on a damaged world and beside a live server.

use std::thread;

use chunkwire::{ChunkPos, Edit, Rgb};

use crate::harness::Folder;
use crate::support::client::Client;
use crate::support::server::Server;

const ALL: &str = "0,0,768,256";

/// A sound world `other`, and three regions of noise in `main`, backed up in `copy`.
fn backed_up() -> Folder {
    let folder = Folder::new();
    folder.ok("fill data main --regions 0,0,3,1 --pattern noise");
    folder.ok("fill data other --regions 0,0,1,1 --pattern art");
    folder.ok("backup data copy");
    folder
}

/// Flips a bit of region (1, 0), and returns the file's name and new contents.
fn damage(folder: &Folder) -> (String, Vec<u8>) {
    let (name, mut bytes) =
        folder.files("data/main").into_iter().max_by_key(|(_, bytes)| bytes.len()).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    folder.write(&name, &bytes);
    (name.rsplit('/').next().unwrap().into(), bytes)
}

#[test]
fn damage_is_listed_and_then_restored_from_a_backup() {
    let folder = backed_up();
    let picture = folder.export("data main", ALL);
    folder.ok("verify data");
    let (file, damaged) = damage(&folder);

    let said = folder.fails("verify data", &["main"]);
    assert!([&file, "(1, 0)", "other: sound"].iter().all(|word| said.contains(word)), "{said}");
    folder.fails(&format!("export data main bad.png --pixels {ALL}"), &[&file, "(1, 0)"]);
    assert!(
        !folder.files(".").keys().any(|name| name.contains("bad.png") || name.contains("partial"))
    );
    folder.fails("backup data second", &["main", "(1, 0)"]);
    assert_eq!(folder.world_names("second"), ["other"]);
    folder.fails("verify second", &["incomplete-main"]);

    let said = folder.ok("repair data --from copy");
    assert!(
        said.contains("main: region (1, 0) restored") && said.contains("other: nothing"),
        "{said}"
    );
    assert_eq!(said.matches("restored").count(), 1);
    folder.ok("verify data");
    assert_eq!(folder.export("data main", ALL), picture);
    assert!(folder.files("data").values().any(|bytes| *bytes == damaged));
}

#[test]
fn without_a_backup_a_damaged_region_is_set_aside() {
    let folder = backed_up();
    let mut picture = folder.export("data main", ALL);
    damage(&folder);
    assert!(folder.fails("compact data", &["main"]).contains("(1, 0)"));
    assert!(folder.ok("repair data").contains("main: region (1, 0) set aside"));
    folder.ok("verify data");
    picture.pixels.chunks_mut(768).for_each(|row| row[256..512].fill([255; 3]));
    assert_eq!(folder.export("data main", ALL), picture);
}

#[test]
fn a_damaged_patch_leaves_its_region_and_names_its_chunk() {
    let folder = backed_up();
    let picture = folder.export("data main", ALL);
    folder.export("data other", "0,0,16,16");
    folder.ok("import data main out.png --at 272,32");
    let (name, mut log) =
        folder.files("data/main").into_iter().find(|(name, _)| name.ends_with(".log")).unwrap();
    log[70] ^= 1;
    folder.write(&name, log);
    let said = folder.ok("repair data");
    assert!(said.contains("1 chunk may be out of date or blank: (17, 2)"), "{said}");
    assert_eq!(folder.export("data main", ALL), picture);
}

#[test]
fn a_backup_that_was_cut_short_fails_verify_until_it_is_finished() {
    let folder = backed_up();
    std::fs::rename(folder.path("copy/main"), folder.path("copy/incomplete-main")).unwrap();
    assert!(folder.fails("verify copy", &["incomplete-main"]).contains("other: sound"));
    assert!(folder.ok("info copy").contains("incomplete-main"));
    assert_eq!(folder.info("copy")["incomplete"][0], "main");
    folder.ok("backup copy copy_of_copy");
    folder.fails("verify copy_of_copy", &["incomplete-main"]);
    damage(&folder);
    let before = folder.files("data");
    folder.fails("repair data --from copy", &["main", "backup is incomplete"]);
    assert!(folder.files("data") == before);

    let copy = chunkwire::store::Worlds::open(folder.path("copy")).unwrap();
    let running = copy.create("main".parse().unwrap(), Rgb::WHITE).unwrap();
    assert!(folder.ok("verify copy").contains("world main is still being"));
    running.publish().unwrap();
    assert!(!folder.ok("verify copy").contains("warning"));
}

#[test]
#[cfg(unix)]
fn a_world_that_cannot_be_reached_fails_every_command_and_hides_no_other() {
    let folder = backed_up();
    std::os::unix::fs::symlink("/unmounted/far", folder.path("data/far")).unwrap();
    for command in ["info data", "verify data", "compact data", "repair data", "backup data new"] {
        let said = folder.fails(command, &["data/far", "/unmounted/far"]);
        assert!(said.contains("other") && said.matches("/unmounted").count() == 1, "{said}");
    }
    folder.fails("verify new", &["incomplete-far"]);
    folder.fails("fill data far --regions 0,0,1,1 --pattern art", &["/unmounted/far"]);
    folder.fails("verify data/far/", &["/unmounted/far"]);
}

#[test]
fn a_backup_overwrites_nothing() {
    let folder = backed_up();
    folder.ok("fill data main --regions 0,0,1,1 --pattern art");
    let before = folder.files(".");
    folder.fails("backup data copy", &["copy", "main"]);
    folder.fails("backup data data", &["main"]);
    assert!(folder.files(".") == before);
}

#[test]
fn compacting_shrinks_a_world_and_keeps_its_pixels() {
    let folder = Folder::new();
    for seed in 0..3 {
        folder.ok(&format!("fill data main --regions 0,0,3,1 --pattern art --seed {seed}"));
    }
    let bytes = || folder.info("data")["worlds"][0]["bytes"].as_u64().unwrap();
    let (picture, before) = (folder.export("data main", ALL), bytes());
    folder.ok("compact data");
    assert!(bytes() < before);
    assert_eq!(folder.export("data main", ALL), picture);
}

/// One editor pastes chunk after chunk of a region, each stamped with the number of its turn, so
/// that a picture shows whether it was taken at a single moment.
#[test]
fn reading_commands_see_one_moment_of_a_live_world() {
    let folder = Folder::new();
    folder.ok("fill data main --regions 1,0,2,1 --pattern art");
    let untouched = folder.export("data main", "256,0,512,256");
    let at_first = folder.files("data");
    let server = Server::start(folder.path("data"));
    let mut editor = Client::admin(server.port, "main");

    let turn_in = |data: &str| {
        let picture = folder.export(&format!("{data} main"), "0,0,256,256");
        let stamps = (0..256).map(|index| picture.pixels[index / 16 * 4096 + index % 16 * 16]);
        let turns: Vec<_> = stamps
            .map(|[high, middle, low]| u32::from_be_bytes([0, !high, !middle, !low]))
            .collect();
        let last = *turns.iter().max().unwrap();
        let expected =
            |index| (last.saturating_sub(255)..=last).find(|turn| turn % 256 == index).unwrap_or(0);
        assert_eq!(turns, (0..256).map(expected).collect::<Vec<_>>());
        last
    };
    thread::scope(|scope| {
        let operator = scope.spawn(|| {
            let (mut round, mut seen) = (0, 0);
            // It goes on until the server has replaced one of the world's files.
            while round < 3 || seen == 0 || at_first.keys().all(|name| folder.path(name).exists()) {
                folder.ok("verify data");
                assert_eq!(folder.world_names("data"), ["main"]);
                let copy = format!("copy{round}");
                folder.ok(&format!("backup data {copy}"));
                folder.ok(&format!("verify {copy}"));
                assert_eq!(folder.export(&format!("{copy} main"), "256,0,512,256"), untouched);
                let (copied, live) = (turn_in(&copy), turn_in("data"));
                assert!(seen <= copied && copied <= live);
                assert!(round < 500, "the edits are not being saved");
                (round, seen) = (round + 1, live);
            }
        });
        for turn in (1u32..).take_while(|_| !operator.is_finished()) {
            let pos = ChunkPos::new(turn as i32 % 16, turn as i32 / 16 % 16).unwrap();
            let [_, stamp @ ..] = (!turn).to_be_bytes();
            let mut chunk = chunkwire::pattern::noise(pos, turn.into());
            chunk.set_pixel(0, Rgb(stamp));
            editor.edit(Edit::Paste(pos, chunk.pixels()));
            // A log fills with distinct chunks, so more go elsewhere.
            let far = ChunkPos::new(turn as i32 % 256, 16 + turn as i32 / 256 % 64).unwrap();
            editor.edit(Edit::Paste(far, chunk.pixels()));
            if turn % 64 == 0 {
                editor.fetch(&[ChunkPos::new(-1, -1).unwrap()]);
            }
        }
    });
}
