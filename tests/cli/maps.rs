//! `export --zoom` and `export-map`.

use std::collections::BTreeMap;
use std::io::Read;

use crate::harness::{Folder, Picture};

/// Reads an archive that has no leaf directories, by version 3 of the PMTiles specification.
fn tiles_by_id(archive: &[u8]) -> BTreeMap<usize, &[u8]> {
    let field = |at: usize| u64::from_le_bytes(*archive[at..].first_chunk().unwrap()) as usize;
    assert_eq!((&archive[..8], &archive[96..102]), (&b"PMTiles\x03"[..], &[1, 2, 1, 2, 0, 17][..]));
    let mut root = Vec::new();
    flate2::read::GzDecoder::new(&archive[field(8)..][..field(16)]).read_to_end(&mut root).unwrap();
    let numbers: Vec<_> = root
        .split_inclusive(|byte| byte & 0x80 == 0)
        .map(|bytes| bytes.iter().rev().fold(0, |sum, byte| sum << 7 | usize::from(byte & 0x7F)))
        .collect();
    let (mut tiles, mut id, mut end) = (BTreeMap::new(), 0, 0);
    for entry in 0..numbers[0] {
        let [step, run, length, offset] =
            [0, 1, 2, 3].map(|it| numbers[1 + it * numbers[0] + entry]);
        let start = offset.checked_sub(1).unwrap_or(end);
        (id, end) = (id + step, start + length);
        tiles.extend((id..id + run).map(|id| (id, &archive[field(56)..][start..end])));
    }
    tiles
}

/// The zooms before it, and then its place on the Hilbert curve.
fn tile_id(zoom: u32, mut x: usize, mut y: usize) -> usize {
    let mut id = (4_usize.pow(zoom) - 1) / 3;
    for half in (0..zoom).rev().map(|bit| 1 << bit) {
        let (right, down) = (x / half, y / half);
        (id, x, y) = (id + half * half * ((3 * right) ^ down), x % half, y % half);
        match (right, down) {
            (0, 0) => (x, y) = (y, x),
            (1, 0) => (x, y) = (half - 1 - y, half - 1 - x),
            _ => {}
        }
    }
    id
}

#[test]
fn a_picture_at_a_lower_zoom_has_the_means_of_the_pixels() {
    let folder = Folder::new();
    folder.ok("fill data main --regions -2,-1,3,2 --pattern art");
    let full = folder.export("data main", "-512,-256,768,512");
    assert!(
        folder.export("data main", "-500,-3,700,9 --zoom 17")
            == folder.export("data main", "-500,-3,700,9")
    );
    for zoom in [16, 14, 12, 9] {
        let (small, side) = (
            folder.export("data main", &format!("-512,-256,768,512 --zoom {zoom}")),
            1 << (17 - zoom),
        );
        assert_eq!((small.width, small.pixels.len()), (768 / side, 768 * 512 / side / side));
        for (index, pixel) in small.pixels.iter().enumerate() {
            let corner = side * (index / small.width * 768 + index % small.width);
            let under =
                (0..side * side).map(|at| full.pixels[corner + at / side * 768 + at % side][1]);
            let mean = under.map(f64::from).sum::<f64>() / (side * side) as f64;
            assert!((f64::from(pixel[1]) - mean).abs() <= 2.0, "zoom {zoom}, pixel {index}");
        }
    }
    let world = folder.export("data main", "-16777216,-16777216,33554432,33554432 --zoom 0");
    assert_eq!((world.width, world.pixels.len()), (256, 256 * 256));
    folder.fails("export data main out.png --zoom 18", &["18", "17"]);
    folder.fails("export data main out.png --zoom 13 --lod", &["--zoom", "--lod"]);
}

#[test]
fn an_archive_has_each_tile_that_is_not_blank() {
    let folder = Folder::new();
    folder.ok("fill data main --regions 0,0,2,1 --pattern noise");
    folder.ok("fill data main --regions -65536,65535,1,1 --pattern noise");
    let said = folder.ok("export-map data main map.pmtiles");
    let archive = std::fs::read(folder.path("map.pmtiles")).unwrap();
    let tiles = tiles_by_id(&archive);

    // One region of noise is 127 from white, so its mean rounds to white below zoom 6. Two do below 5.
    let middle = (5..=17).map(|zoom| tile_id(zoom, 1 << (zoom - 1), 1 << (zoom - 1)));
    let corner = (6..=17).map(|zoom| tile_id(zoom, 0, (1 << zoom) - 1));
    let mut expected: Vec<_> = middle.chain(corner).chain([tile_id(17, 65_537, 65_536)]).collect();
    expected.sort_unstable();
    let sure = |id: &usize| *id != tile_id(5, 0, 31);
    assert_eq!(tiles.keys().copied().filter(sure).collect::<Vec<_>>(), expected);
    assert!(said.contains(&format!("exported {} tiles", tiles.len())), "{said}");
    folder.write("tile.png", tiles[&tile_id(17, 65_537, 65_536)]);
    assert!(Picture::read(&folder.path("tile.png")) == folder.export("data main", "256,0,256,256"));

    folder.fails("export-map data absent other.pmtiles", &["no world"]);
    folder.fails("export-map data main map.mbtiles", &["only PMTiles"]);
    assert!(!folder.path("other.pmtiles").exists());
}
