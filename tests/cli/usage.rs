//! Mistakes on the command line, and surroundings that are not as expected.

use chunkwire::{Chunk, ChunkPos, Rgb};

use crate::harness::{Folder, rgba_png, unused_server};

#[test]
fn a_mistyped_folder_or_world_is_an_error() {
    let folder = Folder::new();
    folder.ok("fill data main --regions 0,0,1,1 --pattern art");
    folder.write("photos/note.txt", "not a world");
    let before = folder.files(".");
    for data in ["dta", "photos", "photos/note.txt"] {
        for command in
            ["info @", "verify @", "compact @", "repair @", "backup @ copy", "repair data --from @"]
        {
            folder.fails(&command.replace('@', data), &[data]);
        }
        folder.fails(&format!("export {data} main out.png --pixels 0,0,1,1"), &[data]);
    }
    folder.fails("export data mian out.png --pixels 0,0,1,1", &["data", "mian"]);
    assert!(folder.files(".") == before);
    assert!(!folder.path("dta").exists() && !folder.path("copy").exists());
}

#[test]
fn a_folder_in_which_nobody_has_drawn_is_sound() {
    let folder = Folder::new();
    std::fs::create_dir(folder.path("empty")).unwrap();
    std::fs::create_dir_all(folder.path("volume/lost+found")).unwrap();
    folder.write("volume/.DS_Store", "not ours");
    for data in ["empty", "volume"] {
        for command in ["info", "verify", "compact", "repair"] {
            assert!(folder.ok(&format!("{command} {data}")).contains("no worlds here yet"));
        }
        let listed = folder.run(&format!("info {data} --json")).stdout;
        let listed: serde_json::Value = serde_json::from_slice(&listed).unwrap();
        assert_eq!(listed, serde_json::json!({"worlds": []}));
        // An empty folder may be a volume that failed to mount.
        folder.fails(&format!("backup {data} copy"), &[data, "no worlds"]);
    }
}

#[test]
fn bad_arguments_are_refused_at_once() {
    let folder = Folder::new();
    folder.ok("fill data main --regions 0,0,1,1 --pattern art --seed -1");
    folder.write("out.png", "an earlier picture");
    let (before, (_listener, address)) = (folder.files("."), unused_server());
    for (arguments, cause) in [
        ("export data Main out.png --pixels 0,0,1,1", "a-z"),
        ("export data main out.png --pixels 0,0,0,1", "at least 1"),
        ("export data main out.png --pixels 0,0", "X,Y,W,H"),
        ("export data main out.png --pixels 16777215,0,2,1", "past the world's edge"),
        ("export data main out.png --pixels 0,0,1000000,1000000", "too large"),
        ("export data main out.png --pixels 0,0,16000000,16000000 --lod", "too large"),
        ("export data main nowhere/out.png --pixels 0,0,1,1", "nowhere/out.png"),
        ("export data main data --pixels 0,0,1,1", "cannot write data"),
        ("fill data main --regions 0,0,65536,65536 --pattern art", "too many"),
        ("download @ main out.png --pixels 0,0,1,1", "ws://"),
        ("download ws://@ main out.png --pixels 0,0,1,1 --lod --no-batch", "no tiles"),
    ] {
        folder.fails(&arguments.replace('@', &address), &[cause]);
    }
    assert!(folder.files(".") == before);
}

#[test]
fn a_world_with_a_writer_is_in_use() {
    let folder = Folder::new();
    let _writer = folder.hold("main", &Chunk::filled(ChunkPos::default(), Rgb([9; 3])));
    folder.write("in.png", rgba_png(1, &[[255; 4]], false));
    for command in [
        "import data main in.png --at 0,0",
        "fill data main --regions 0,0,1,1 --pattern art",
        "compact data",
    ] {
        folder.fails(command, &["main", "in use"]);
    }
    assert_eq!(folder.export("data main", "0,0,1,1").pixels, [[9; 3]]);
}

#[test]
fn closed_outputs_change_no_exit_status() {
    let folder = Folder::new();
    for (arguments, status) in [
        ("fill data main --regions 0,0,1,1 --pattern art", 0),
        ("info data", 0),
        ("verify data", 0),
        ("info dta", 1),
    ] {
        let (_, writer) = std::io::pipe().unwrap();
        let mut command = folder.command(arguments);
        command.stdout(writer.try_clone().unwrap()).stderr(writer);
        assert_eq!(command.status().unwrap().code(), Some(status), "{arguments}");
    }
}
