//! A million regions, in a process that may open 256 files.

use std::process::Command;

use chunkwire::store::RegionUpdate;
use chunkwire::{Chunk, Region, RegionPos, RegionStore, Rgb};

use crate::site::{BACKGROUND, Site, at};

const IS_CHILD: &str = "CHUNKWIRE_TEST_CHILD";

fn region(pos: RegionPos) -> Region {
    let mut region = Region::new(pos, BACKGROUND);
    region.set_chunk(&Chunk::filled(pos.chunk(7), Rgb([pos.x() as u8, pos.y() as u8, 1])));
    region
}

#[test]
fn a_million_regions_need_few_descriptors_and_mappings() {
    // The limit holds for a whole process, so the test runs itself in one of its own.
    if std::env::var_os(IS_CHILD).is_none() {
        let name = std::thread::current().name().unwrap().to_owned();
        let mut child = Command::new(std::env::current_exe().unwrap());
        let output = child.args(["--exact", &name]).env(IS_CHILD, "1").output().unwrap();
        let text = String::from_utf8_lossy(&output.stdout);
        return assert!(text.contains("ok. 1 passed"), "{text}");
    }
    rlimit::Resource::NOFILE.set(256, 256).unwrap();
    let site = Site::new();
    let count = |text: &str| text.matches(site.folder().to_str().unwrap()).count();
    let mappings = || std::fs::read_to_string("/proc/self/maps").map_or(0, |maps| count(&maps));

    let store = site.writer();
    for y in -500..500 {
        let update = |x| RegionUpdate::new(region(at(x, y)), [7].into_iter().collect());
        store.save(&(-500..500).map(update).collect::<Vec<_>>()).unwrap();
        assert!(y % 50 != 0 || mappings() <= 64, "{} mappings", mappings());
    }
    store.close().unwrap();

    let store = site.reader();
    let listed = store.list_regions().unwrap();
    assert_eq!(listed.len(), 1_000_000);
    for &pos in listed.iter().step_by(499) {
        assert_eq!(store.region(pos).unwrap(), region(pos));
    }
    assert!(mappings() <= 64, "{} mappings", mappings());
}
