//! The picture's name, and the rectangle that `export` chooses by itself.

use chunkwire::{Chunk, ChunkPos, Rgb};

use crate::harness::{Folder, Picture, rgba_png, unused_server};
use crate::support::data::runs;

fn dot(folder: &Folder, [x, y]: [i32; 2], [red, green, blue]: [u8; 3]) {
    folder.write("dot.png", rgba_png(1, &[[red, green, blue, 255]], false));
    folder.ok(&format!("import data main dot.png --at {x},{y} --background 090909"));
}

#[test]
fn a_name_that_promises_another_format_is_refused() {
    let folder = Folder::new();
    dot(&folder, [0, 0], [1, 2, 3]);
    let (_listener, address) = unused_server();
    for name in ["out.jpg", "out.JPEG", "out.png.webp", "out.pdf", "out.png.gz"] {
        for command in ["export data", &format!("download ws://{address}")] {
            folder.fails(&format!("{command} main {name} --pixels 0,0,1,1"), &[name, "only PNG"]);
        }
        assert!(!folder.path(name).exists());
    }
    for name in ["OUT.PNG", "out", "out.jpg.png", "out.png.tmp", "map.2024-05-01"] {
        folder.ok(&format!("export data main {name} --pixels 0,0,1,1"));
        assert_eq!(Picture::read(&folder.path(name)).pixels, [[1, 2, 3]]);
    }
}

#[test]
fn without_a_rectangle_all_that_is_drawn_is_saved() {
    for seed in 0..runs(3) {
        let (folder, mut random) = (Folder::new(), fastrand::Rng::with_seed(seed));
        // This saves a region in which nothing is drawn.
        dot(&folder, [5000, -5000], [9; 3]);
        let dots: Vec<_> = (0..=2 * seed).map(|_| [0; 2].map(|_| random.i32(-300..300))).collect();
        // So faint a dot leaves its tile as it was.
        dots.iter().for_each(|&at| dot(&folder, at, [9, 9, 10]));
        let [(x, width), (y, height)] = [0, 1].map(|axis| {
            let values = dots.iter().map(|at| at[axis]);
            let min = values.clone().min().unwrap();
            (min, values.max().unwrap() - min + 1)
        });
        let rectangle = format!("{x},{y},{width},{height}");
        for lod in ["", "--lod"] {
            let said = folder.run(&format!("export data main all.png {lod}")).stdout;
            assert_eq!(said, format!("main: exporting pixels {rectangle}\n").as_bytes());
            let expected = folder.export("data main", &format!("{rectangle} {lod}"));
            assert_eq!(Picture::read(&folder.path("all.png")), expected);
        }
    }
}

#[test]
fn a_drawing_inside_many_blank_regions_is_found() {
    let folder = Folder::new();
    let store = folder.hold("main", &Chunk::filled(ChunkPos::new(-1, 2).unwrap(), Rgb([1; 3])));
    let ring = chunkwire::RegionRect::new(-6, -6, 12, 12).unwrap().iter().filter(|at| at.y() != 0);
    let blanks: Vec<_> = ring.map(|pos| chunkwire::Region::new(pos, Rgb::WHITE).into()).collect();
    store.save(&blanks).unwrap();
    assert!(folder.ok("export data main all.png").contains("pixels -16,32,16,16"));
}

#[test]
fn a_blank_world_and_one_too_wide_are_explained() {
    let folder = Folder::new();
    dot(&folder, [0, 0], [9; 3]);
    folder.fails("export data main out.png", &["main", "blank", "--pixels"]);
    dot(&folder, [-2_000_000, 0], [0; 3]);
    dot(&folder, [1_999_999, 1], [0; 3]);
    folder.fails("export data main out.png", &["-2000000,0,4000000,2", "too large", "--pixels"]);
    assert!(!folder.path("out.png").exists());
}

#[cfg(unix)]
#[test]
fn the_rectangle_stays_out_of_a_piped_picture() {
    let folder = Folder::new();
    dot(&folder, [4, -5], [1, 2, 3]);
    let piped = folder.run("export data main /dev/stdout");
    assert_eq!(piped.stderr, b"main: exporting pixels 4,-5,1,1\n");
    folder.export("data main", "4,-5,1,1");
    assert_eq!(piped.stdout, std::fs::read(folder.path("out.png")).unwrap());
}
