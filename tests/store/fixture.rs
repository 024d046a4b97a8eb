//! A world in each format, which every release must read. Their files must never change.

use std::fs;
use std::path::Path;

use chunkwire::{Chunk, Region, RegionPos, Rgb};

use crate::site::{BACKGROUND, Model, Site, at, contents, main_world, settings};

/// A chunk in stripes of `width` pixels and up to `colors` colours.
fn stripes(pos: RegionPos, index: u8, width: u32, colors: u32) -> Chunk {
    let mut chunk = Chunk::filled(pos.chunk(index), BACKGROUND);
    for pixel in 0..=u8::MAX {
        let color = (256 * u32::from(index) + u32::from(pixel)) / width % colors;
        chunk.set_pixel(pixel, Rgb([color as u8, (color >> 8) as u8, width as u8]));
    }
    chunk.set_protected(index % 3 == 1);
    chunk
}

/// What was saved, in order, and the model after it all. The first save was compacted, the second
/// was folded into a segment, and the last two are in the log.
fn saves() -> (Vec<Vec<chunkwire::store::RegionUpdate>>, Model) {
    let (edge, mut model) = (at(RegionPos::MIN, RegionPos::MAX), Model::default());
    let many_colors = (0..9).map(|index| stripes(at(0, 0), index, 1 + u32::from(index), 700));
    let full = (0..=u8::MAX).map(|index| stripes(at(-1, 0), index, 100, 7));
    let packed = model.draw(many_colors.chain(full).chain([stripes(edge, 255, 256, 9)]));
    let patches = (3..25).map(|index| stripes(at(0, 0), index, 2, 5));
    let mut folded = model.draw(patches.chain([stripes(at(3, -4), 1, 3, 2)]));
    folded[0] = folded[0].region.clone().into();
    let erased = Chunk::filled(at(0, 0).chunk(4), BACKGROUND);
    let logged = model.draw([erased, stripes(at(-1, 0), 16, 30, 4), stripes(at(9, 9), 0, 50, 3)]);
    let last = model.draw([stripes(at(-1, 0), 16, 31, 4)]);
    (vec![packed, folded, logged, last], model)
}

fn fixture() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/store-v1"))
}

#[test]
fn a_world_in_format_1_is_read_whole_and_can_be_drawn_on() {
    let mut site = Site { model: saves().1, ..Site::new() };
    copy(&fixture().join("main"), &site.folder());
    assert_eq!(site.files("segment").len(), 2);
    assert!(fs::metadata(&site.files("log")[0]).unwrap().len() > 300);
    site.assert_sound();
    site.draw([stripes(at(0, 0), 200, 5, 5)]);
    site.worlds.compact(main_world(), |_| ()).unwrap();
    site.assert_sound();
}

#[test]
fn records_in_format_1_are_read() {
    let (model, pos, records) = (saves().1, at(0, 0), contents(fixture()));
    assert_eq!(
        Region::from_record(pos, BACKGROUND, &records["region.bin"]).unwrap(),
        model.region(pos)
    );
    assert_eq!(
        chunkwire::LodTile::from_record(pos, &records["tile.bin"]).unwrap(),
        model.tile(pos)
    );
}

#[test]
#[ignore = "writes the fixture of a new format, and refuses to replace one"]
fn write_the_fixture() {
    let ((saves, model), site) = (saves(), Site::new());
    for (number, save) in saves.iter().enumerate() {
        site.writer().save(save).unwrap();
        if number == 0 {
            site.worlds.compact(main_world(), |_| ()).unwrap();
        }
    }
    fs::create_dir(fixture()).unwrap();
    copy(&site.folder(), &fixture().join("main"));
    fs::write(fixture().join("region.bin"), model.region(at(0, 0)).to_record()).unwrap();
    fs::write(fixture().join("tile.bin"), model.tile(at(0, 0)).to_record(at(0, 0))).unwrap();
}

/// Copies a world's files, apart from its lock, to a new folder.
fn copy(from: &Path, to: &Path) {
    fs::create_dir(to).unwrap();
    for (name, bytes) in contents(from).iter().filter(|(_, bytes)| !bytes.is_empty()) {
        fs::write(to.join(name), bytes).unwrap();
    }
}

/// The first was saved before the metadata, and the second is in the log.
fn chunks_of_format_2() -> [Chunk; 2] {
    [stripes(at(0, 0), 1, 50, 3), stripes(at(-1, 2), 2, 60, 4)]
}

#[test]
fn a_world_in_format_2_is_read_whole() {
    let mut site = Site::new();
    site.model.draw(chunks_of_format_2());
    copy(&fixture().with_file_name("store-v2/main"), &site.folder());
    site.assert_sound();
    assert_eq!(site.writer().metadata().unwrap(), settings());
}

#[test]
#[ignore = "writes the fixture of a new format, and refuses to replace one"]
fn write_the_fixture_of_format_2() {
    let (mut site, [first, second]) = (Site::new(), chunks_of_format_2());
    site.draw([first]);
    site.writer().save_metadata(&settings()).unwrap();
    site.draw([second]);
    fs::create_dir(fixture().with_file_name("store-v2")).unwrap();
    copy(&site.folder(), &fixture().with_file_name("store-v2/main"));
}
