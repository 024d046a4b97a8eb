//! Import, export, fill and info, against a plain grid of pixels.

use chunkwire::{Chunk, ChunkPos, Rgb, pattern};
use serde_json::json;

use crate::harness::{Folder, Picture, random_pixels, rgba_png};
use crate::support::data::runs;

#[test]
fn pictures_land_at_any_offset_and_keep_what_surrounds_them() {
    const SIDE: usize = 704;
    const CORNER: isize = -352;
    let folder = Folder::new();
    let mut random = fastrand::Rng::with_seed(1);
    let mut model = Picture { width: SIDE, pixels: vec![[1, 2, 3]; SIDE * SIDE] };
    for run in 0..runs(12) {
        let [width, height] =
            [0; 2].map(|_| if random.bool() { random.usize(1..9) } else { random.usize(9..600) });
        let (left, top) = (random.usize(..=SIDE - width), random.usize(..=SIDE - height));
        let pixels = random_pixels(width * height, &mut random);
        for (at, &[red, green, blue, alpha]) in pixels.iter().enumerate() {
            if alpha >= 128 {
                model.pixels[(top + at / width) * SIDE + left + at % width] = [red, green, blue];
            }
        }
        folder.write("in.png", rgba_png(width, &pixels, run % 2 == 1));
        let (x, y) = (CORNER + left as isize, CORNER + top as isize);
        folder.ok(&format!("import data main in.png --at {x},{y} --background 010203"));

        let rows = model.pixels.chunks(SIDE).skip(top).take(height);
        let pixels = rows.flat_map(|row| &row[left..left + width]).copied().collect();
        assert_eq!(
            folder.export("data main", &format!("{x},{y},{width},{height}")),
            Picture { width, pixels }
        );
    }
    assert_eq!(folder.export("data main", "-352,-352,704,704"), model);
    assert_eq!(folder.export("data main", "-337,-337,674,674 --lod"), model.averages());
}

#[test]
fn an_import_keeps_protection() {
    let folder = Folder::new();
    let mut chunk = Chunk::filled(ChunkPos::new(-1, -1).unwrap(), Rgb([9; 3]));
    chunk.set_protected(true);
    folder.hold("main", &chunk).close().unwrap();
    folder.write("in.png", rgba_png(2, &[[7, 7, 7, 128]; 2], false));
    folder.ok("import data main in.png --at -1,-1");
    chunk.set_pixel(255, Rgb([7; 3]));
    assert_eq!(folder.chunk("main", -1, -1), chunk);
    assert!(!folder.chunk("main", 0, -1).is_protected());
}

#[test]
fn the_corners_of_the_world_can_be_reached() {
    let folder = Folder::new();
    folder.write("in.png", rgba_png(1, &[[7, 8, 9, 255]], false));
    for corner in ["-16777216,-16777216", "16777215,16777215"] {
        folder.ok(&format!("import data ... in.png --at {corner}"));
        assert_eq!(folder.export("data ...", &format!("{corner},1,1")).pixels, [[7, 8, 9]]);
        assert_eq!(folder.export("data ...", &format!("{corner},1,1 --lod")).pixels, [[254; 3]]);
    }
}

#[test]
fn a_background_is_chosen_once() {
    let folder = Folder::new();
    folder.write("clear.png", rgba_png(1, &[[7, 8, 9, 127]], false));
    folder.ok("import data main clear.png --at 0,0 --background #A0B0C0");
    folder.ok("import data main clear.png --at 0,0");
    folder.fails("import data main clear.png --at 0,0 --background ffffff", &["main", "#a0b0c0"]);
    assert_eq!(folder.export("data main", "0,0,1,1").pixels, [[0xA0, 0xB0, 0xC0]]);
    let world = &folder.info("data")["worlds"][0];
    assert_eq!((&world["regions"], &world["bounds"]), (&json!(0), &json!(null)));
}

#[test]
fn fill_draws_its_pattern_and_info_describes_it() {
    let folder = Folder::new();
    folder.ok("fill data b --regions -2,-1,3,2 --pattern noise --seed 7");
    folder.ok("fill data a --regions 5,5,1,1 --pattern art");
    assert_eq!(folder.chunk("b", -32, 15), pattern::noise(ChunkPos::new(-32, 15).unwrap(), 7));
    assert_eq!(folder.chunk("a", 95, 80), pattern::art(ChunkPos::new(95, 80).unwrap(), 0));

    let bytes: usize = folder.files("data").values().map(Vec::len).sum();
    let info = folder.info("data");
    let [a, b] = &info["worlds"].as_array().unwrap()[..] else { panic!("{info}") };
    assert_eq!(a["bytes"].as_u64().unwrap() + b["bytes"].as_u64().unwrap(), bytes as u64);
    let bounds = json!({"x": -512, "y": -256, "width": 768, "height": 512});
    assert_eq!(
        *b,
        json!({"name": "b", "background": "#ffffff", "regions": 6, "bounds": bounds, "bytes": b["bytes"]})
    );
    let table = folder.ok("info data");
    let row: Vec<_> = table.lines().last().unwrap().split_whitespace().collect();
    assert_eq!(row, ["b", "#ffffff", "6", &b["bytes"].to_string(), "-512,-256,768,512"]);
}

#[cfg(unix)]
#[test]
fn pictures_pass_through_pipes() {
    use std::process::Stdio;

    let folder = Folder::new();
    folder.ok("fill data from --regions 0,0,2,2 --pattern noise");
    let mut export = folder.command("export data from /dev/stdout --pixels 0,0,300,300");
    let mut export = export.stdout(Stdio::piped()).spawn().unwrap();
    let mut import = folder.command("import data to /dev/stdin --at 0,0");
    assert!(import.stdin(export.stdout.take().unwrap()).output().unwrap().status.success());
    assert!(export.wait().unwrap().success());
    assert_eq!(folder.export("data to", "0,0,300,300"), folder.export("data from", "0,0,300,300"));
}
