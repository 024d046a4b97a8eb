//! The commands of history.

use std::fs::{self, File};
use std::io::BufReader;

use chunkwire::history::format_time;
use chunkwire::{Chunk, ChunkPos, Rgb};
use serde_json::Value;

use crate::harness::Folder;
use crate::support::data;

const LOG: &str = "time,author,x,y,color
2017-04-03T15:12:03Z,u17,-5,12,#e50000
1491232324000,vandal,-5,12,#000000
1491232324000,vandal,-4,12,#000000
1491232325000,vandal,-4,12,#000000
1491232327000,Zoë,-4,12,#0000ea
";
const LISTED: &str = "time,author,x,y,color,before
2017-04-03T15:12:03.000Z,u17,-5,12,#e50000,#ffffff
2017-04-03T15:12:04.000Z,vandal,-5,12,#000000,#e50000
2017-04-03T15:12:04.000Z,vandal,-4,12,#000000,#ffffff
2017-04-03T15:12:07.000Z,Zoë,-4,12,#0000ea,#000000
";
const WHITE: [u8; 3] = [255; 3];
const RED: [u8; 3] = [0xe5, 0, 0];
const BLUE: [u8; 3] = [0, 0, 0xea];

fn replayed() -> Folder {
    let folder = Folder::new();
    folder.write("log.csv", LOG);
    assert_eq!(
        folder.ok("replay data main log.csv"),
        "main: replayed 5 rows, which made 4 edits\n"
    );
    folder
}

fn pair(folder: &Folder, options: &str) -> Vec<[u8; 3]> {
    folder.export("data main", &format!("-5,12,2,1 {options}")).pixels
}

#[test]
fn a_vandal_is_found_rolled_back_and_let_back_in() {
    let folder = replayed();
    assert_eq!(folder.ok("history data main"), LISTED);
    let some = "history data main --author vandal --author u17 --pixels -5,12,1,1 --since 2017-04-03 --until 2017-04-03T15:12:04Z";
    assert!(folder.ok(some).lines().eq(LISTED.lines().take(2)));
    assert_eq!(pair(&folder, "--at 2017-04-03T15:12:03.999Z"), [RED, WHITE]);
    assert_eq!(pair(&folder, "--at 2017-04-03T15:12:04Z"), [[0; 3]; 2]);

    let files = folder.files("data");
    assert_eq!(
        folder.ok("rollback data main --author vandal --preview"),
        "preview: would void 2 edits and change 1 pixel\n"
    );
    for nothing in ["rollback data main", "rollback data main --preview"] {
        let output = folder.run(nothing);
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains("--author"));
    }
    folder.fails("rollback data main --undo 1", &["no rollback 1"]);
    folder.fails("rollback data main --since 1h --until 2h", &["is after --until"]);
    folder.fails("rollback data mian --since 1h", &["no world `mian`"]);
    assert!(folder.files("data") == files);

    assert_eq!(
        folder.ok("rollback data main --author vandal"),
        "rollback 1: voided 2 edits and changed 1 pixel\n"
    );
    assert_eq!(pair(&folder, ""), [RED, BLUE]);
    assert!(
        folder.ok("history data main --since 1h").ends_with("Z,rollback 1,-5,12,#e50000,#000000\n")
    );
    assert!(folder.ok("rollback data main --list").ends_with("with --author \"vandal\"\n"));
    assert_eq!(
        folder.ok("rollback data main --undo 1"),
        "rollback 1: undone, which changed 1 pixel\n"
    );
    assert_eq!(pair(&folder, ""), [[0; 3], BLUE]);
    folder.fails("rollback data main --undo 1", &["undone already"]);
}

#[test]
fn every_writer_records_and_readers_work_beside_one() {
    let folder = replayed();
    folder.ok("fill data main --regions 5,5,1,1 --pattern noise");
    folder.ok("export data main stamp.png --pixels -5,12,2,1");
    folder.ok("import data main stamp.png --at 100,100");
    let _writer = folder.hold("main", &Chunk::filled(ChunkPos::new(-90, 0).unwrap(), Rgb([1; 3])));
    for (selection, rows) in
        [("--author import", 2), ("--author fill --pixels 1280,1280,9,9", 81), ("--author=", 256)]
    {
        assert_eq!(folder.ok(&format!("history data main {selection}")).lines().count(), 1 + rows);
    }
    for reader in [
        "rollback data main --list",
        "rollback data main --since 1h --preview",
        "verify data",
        "backup data copy",
    ] {
        folder.ok(reader);
    }
    assert_eq!(folder.ok("history copy main"), folder.ok("history data main"));
    folder.fails("rollback data main --since 1h", &["in use"]);
}

#[test]
fn pruning_keeps_the_pixels_and_all_turns_history_off() {
    let folder = replayed();
    assert!(
        folder.ok("info data").contains("main: history: 4 edits from 2017-04-03T15:12:03.000Z")
    );
    folder.fails("prune data main", &["--before"]);
    assert!(folder.ok("prune data main --before 2017-04-03T15:12:05Z").contains("dropped 3 edits"));
    assert_eq!(folder.info("data")["worlds"][0]["history"]["edits"], 1);
    assert_eq!(pair(&folder, "--at 2017-04-03T15:12:05Z"), [[0; 3]; 2]);
    folder.fails("export data main out.png --at 2017-04-03T15:12:04Z", &["oldest", "15:12:05"]);
    folder.ok("prune data main --all");
    assert_eq!(pair(&folder, ""), [[0; 3], BLUE]);
    folder.fails("history data main", &["keeps no history"]);
    assert_eq!(folder.info("data")["worlds"][0].get("history"), None);
    assert!(!folder.files("data").keys().any(|name| name.ends_with("parquet")));
}

#[test]
fn a_timelapse_is_evenly_spaced_and_ends_at_until() {
    let folder = replayed();
    let frames = |options: &str| {
        folder.ok(&format!("timelapse data main out.png --pixels -5,12,2,1 {options}"));
        let file = BufReader::new(File::open(folder.path("out.png")).unwrap());
        let mut reader = png::Decoder::new(file).read_info().unwrap();
        let count = reader.info().animation_control.unwrap().num_frames;
        let frame = |_| {
            let mut frame = [[0; 3]; 2];
            reader.next_frame(frame.as_flattened_mut()).map(|_| frame).unwrap()
        };
        Vec::from_iter((0..count).map(frame))
    };
    assert_eq!(frames("--frames 3"), [[WHITE; 2], [[0; 3]; 2], [[0; 3], BLUE]]);
    assert_eq!(frames("--frames 1 --until 2017-04-03T15:12:03Z"), [[RED, WHITE]]);
    let span = "--frames 3 --since 2017-04-03T15:12:02Z --until 2017-04-03T15:12:04Z";
    assert_eq!(frames(span), [[WHITE; 2], [RED, WHITE], [[0; 3]; 2]]);
}

#[test]
fn a_log_is_read_as_programs_save_it() {
    let utf16 = |text: &str| {
        [0xFEFF].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect()
    };
    let each_line = |change: fn(&str) -> String| {
        LOG.lines().map(change).collect::<Vec<_>>().join("\n").into_bytes()
    };
    let forms: [Vec<u8>; 8] = [
        format!("\u{feff}{}", LOG.replace('\n', "\r\n")).into(),
        format!("sep=;\r\n{};;;;\n\n", LOG.replace(',', ";")).into(),
        utf16(&LOG.replace(',', "\t")),
        LOG.replace('\n', "\r").into(),
        LOG.replace(',', ", ")
            .replace('#', "")
            .replace("12,", "12.0,")
            .replace("time", "Time")
            .into(),
        each_line(|line| format!("\"{}\"", line.replace(',', "\",\""))),
        each_line(|line| format!("{},more", line.rsplit(',').collect::<Vec<_>>().join(","))),
        LISTED.into(),
    ];
    let folder = Folder::new();
    for (index, form) in forms.iter().enumerate() {
        folder.write("log.csv", form);
        folder.ok(&format!("replay data w{index} log.csv"));
        assert_eq!(folder.ok(&format!("history data w{index}")), LISTED, "form {index}");
    }
}

#[test]
fn a_bad_row_names_its_line_and_changes_nothing() {
    let folder = replayed();
    let (files, long) =
        (folder.files("data"), format!("1591232324000,\"a{}", "\nb".repeat(600_000)));
    for (row, words) in [
        (&b"1591232322000,a,0,0,#000000"[..], "order of time"),
        (b"1.59123E+12,a,0,0,#000000", "spreadsheet"),
        (b"2021-01-01 10:00,a,0,0,#000000", "no offset"),
        (b"1591232324000000,a,0,0,#000000", "future"),
        (b"1591232324,a,0,0,#000000", "looks like seconds"),
        (b"1591232324000,a,1.000,0,#000000", "thousands"),
        (b"1591232324000,a,0.5,0,#000000", "x \"0.5\""),
        (b"1591232324000,a,0,99999999,#000000", "99999999"),
        (b"1591232324000,a,0,0,red", "color \"red\""),
        (b"1591232324000,a,0,0", "4 cells"),
        (b"1591232324000,a,b,0,0,#000000", "6 cells"),
        (b"1591232324000,Zo\xeb,0,0,#000000", "UTF-8"),
        (long.as_bytes(), "quotation mark"),
    ] {
        for end in ["\n", "\r\n", "\r"] {
            let good = "time,author,x,y,color\n1591232323000,\"two\nlines\",0,0,#000000\n\n"
                .replace('\n', end);
            folder.write("bad.csv", [good.as_bytes(), row, end.as_bytes()].concat());
            folder.fails("replay data main bad.csv", &["bad.csv: line 5: ", words]);
        }
    }
    folder.fails("replay data new bad.csv", &["line 5"]);
    folder.fails("replay data main log.csv", &["line 2", "has reached"]);
    folder.write("bad.csv", "time,user,x,y,color\n");
    folder.fails("replay data main bad.csv", &["line 1", "no column `author`"]);
    assert!(folder.files("data") == files);
}

#[test]
fn an_open_quotation_mark_swallows_no_rows() {
    let folder = Folder::new();
    for (log, line) in [
        ("time,x,y,color,author\n1,0,0,000000,a\n2,1,0,000000,\"b\n3,2,0,000000,c\n", 3),
        ("time,author,x,y,color,note\r\n1,a,0,0,000000,\"hm\r\n2,b,1,0,000000,fine", 2),
        ("time,author,x,y,color,\"note\n1,a,0,0,000000,fine\n", 1),
    ] {
        folder.write("log.csv", log);
        let fault = format!("line {line}: a quotation mark is left open");
        folder.fails("replay data main log.csv", &[&fault]);
    }
    assert!(!folder.path("data").exists());
}

#[test]
fn an_authors_name_stays_text_in_a_spreadsheet_and_comes_back_whole() {
    let folder = Folder::new();
    folder.write("log.csv", "time,author,x,y,color\n1,=1+1,0,0,000000\n2,\"@a,\"\"b\",1,0,000000\n3,''-x,2,0,000000\n4,'tis,3,0,000000\n5,007,4,0,000000\n6,7,5,0,000000\n7,80351110224678912,6,0,000000");
    folder.ok("replay data main log.csv");
    let listed = folder.ok("history data main");
    for cell in
        ["Z,'=1+1,0", "Z,\"'@a,\"\"b\",1", "Z,''-x,2", "Z,'tis,3", "Z,'007,", "Z,7,", "Z,'803"]
    {
        assert!(listed.contains(cell), "{listed}");
    }
    folder.write("again.csv", &listed);
    folder.ok("replay data again again.csv");
    assert_eq!(folder.ok("history data again"), listed);
    for name in ["=1+1", "'=1+1", "'-x"] {
        assert_eq!(folder.ok(&format!("history data again --author {name}")).lines().count(), 2);
    }
}

#[test]
fn damaged_history_is_found_spares_the_pixels_and_is_restored() {
    let folder = replayed();
    folder.ok("backup data copy");
    damage_entries(&folder, 0);
    for command in ["verify data", "compact data", "backup data other", "history data main"] {
        assert!(folder.fails(command, &["damaged"]).contains("edits.parquet"), "{command}");
    }
    assert_eq!(pair(&folder, ""), [[0; 3], BLUE]);
    assert!(folder.ok("repair data --from copy").contains("history restored from the backup"));
    assert_eq!(folder.ok("history data main"), LISTED);
}

/// Ann draws two pixels, Bob draws over both, and a vandal over one. Each has a file of entries.
fn layered() -> Folder {
    let folder = Folder::new();
    for rows in [
        "1,ann,-5,12,e50000\n1,ann,-4,12,e50000",
        "2,bob,-5,12,0000ea\n2,bob,-4,12,0000ea",
        "3,vandal,-5,12,000000",
    ] {
        folder.write("log.csv", format!("time,author,x,y,color\n{rows}"));
        folder.ok("replay data main log.csv");
    }
    folder
}

fn damage_entries(folder: &Folder, file: usize) {
    let mut files = folder.files("data").into_iter().filter(|it| it.0.ends_with("edits.parquet"));
    let (name, mut bytes) = files.nth(file).unwrap();
    bytes[20] ^= 1;
    fs::write(folder.path(&name), bytes).unwrap();
}

#[test]
fn work_whose_entries_were_lost_stays_under_a_rollback() {
    let folder = layered();
    damage_entries(&folder, 1);
    assert!(folder.ok("repair data").contains("history has lost entries"));
    folder.ok("rollback data main --author vandal");
    assert_eq!(pair(&folder, ""), [BLUE; 2]);
}

#[test]
fn history_is_restored_whichever_side_was_compacted() {
    for (compacted, file) in [("data", 0), ("copy", 1)] {
        let folder = layered();
        let listed = folder.ok("history data main");
        folder.ok("backup data copy");
        folder.ok(&format!("compact {compacted}"));
        damage_entries(&folder, file);
        assert!(folder.ok("repair data --from copy").contains("history restored"), "{compacted}");
        assert_eq!(folder.ok("history data main"), listed);
    }
}

#[test]
fn the_real_log_gives_the_expected_pictures() {
    let Some(expected) = data::json("history/expected.json") else { return };
    let folder = Folder::new();
    fs::copy(data::find("history/place2017-tail.csv.gz").unwrap(), folder.path("log.csv.gz"))
        .unwrap();
    let counts = format!("{} rows, which made {} edits", expected["rows"], expected["edits"]);
    assert!(folder.ok("replay data main log.csv.gz").contains(&counts));
    let digest = |options: &str| {
        data::sha256(
            folder.export("data main", &format!("0,0,1001,1001 {options}")).pixels.as_flattened(),
        )
    };
    let time = |value: &Value| {
        format_time(
            std::time::UNIX_EPOCH + std::time::Duration::from_millis(value.as_u64().unwrap()),
        )
    };
    for past in expected["at"].as_array().unwrap() {
        assert_eq!(digest(&format!("--at {}", time(&past["time"]))), past["sha256"]);
    }
    let listed = folder.ok("history data main --pixels 879,93,1,1");
    assert_eq!(listed.lines().count() - 1, expected["busiest_pixel"]["edits"]);
    assert!(listed.ends_with("2017-04-03T16:58:31.000Z,u73249,879,93,#0000ea,#ffffff\n"));

    // Each case keeps the rollbacks that it shares with the one before, and undoes the others.
    let (mut in_force, mut made) = (Vec::<(&Value, usize)>::new(), 0);
    for case in expected["rollbacks"].as_array().unwrap() {
        let wanted = case["in_force"].as_array().unwrap();
        for (_, number) in in_force.extract_if(.., |(selection, _)| !wanted.contains(selection)) {
            folder.ok(&format!("rollback data main --undo {number}"));
        }
        for selection in wanted {
            if in_force.iter().all(|(other, _)| *other != selection) {
                let authors = selection["authors"].as_array().into_iter().flatten();
                let mut flags: Vec<_> =
                    authors.map(|it| format!("--author {}", it.as_str().unwrap())).collect();
                flags.extend(
                    selection
                        .get("area")
                        .map(|it| format!("--pixels {},{},{},{}", it[0], it[1], it[2], it[3])),
                );
                flags.extend(
                    ["since", "until"].iter().filter_map(|flag| {
                        Some(format!("--{flag} {}", time(selection.get(flag)?)))
                    }),
                );
                folder.ok(&format!("rollback data main {}", flags.join(" ")));
                made += 1;
                in_force.push((selection, made));
            }
        }
        assert_eq!(digest(""), case["sha256"], "{wanted:?}");
    }
    in_force
        .iter()
        .for_each(|(_, number)| drop(folder.ok(&format!("rollback data main --undo {number}"))));
    assert_eq!(digest(""), expected["now_sha256"]);
}
