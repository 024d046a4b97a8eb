//! `remove` and `rename`.

use chunkwire::{Chunk, ChunkPos, Rgb};

use crate::harness::Folder;

#[test]
fn a_world_is_renamed_and_removed_only_once_its_writer_has_left() {
    let folder = Folder::new();
    folder.ok("fill data other --regions 0,0,1,1 --pattern art");
    let writer = folder.hold("main", &Chunk::filled(ChunkPos::default(), Rgb([9; 3])));
    for command in ["remove data main", "rename data main new"] {
        folder.fails(command, &["main", "in use"]);
    }
    drop(writer);
    let before = folder.files(".");
    folder.fails("rename data main other", &["other", "exists already"]);
    for command in ["remove data mian", "rename data mian new", "remove dta mian"] {
        folder.fails(command, &["no world `mian`"]);
    }
    folder.fails("remove data ../data", &["a-z"]);
    assert!(folder.files(".") == before);

    assert!(folder.ok("rename data main new").contains("main: renamed to new"));
    assert_eq!(folder.export("data new", "0,0,1,1").pixels, [[9; 3]]);
    let bytes: usize = folder.files("data/new").values().map(Vec::len).sum();
    let said = folder.ok("remove data new");
    assert_eq!(said, format!("new: removed from data, freeing {bytes} bytes\n"));
    assert_eq!(folder.world_names("data"), ["other"]);
}
