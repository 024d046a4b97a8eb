//! What the commands say and do about a world's metadata.

use chunkwire::store::Metadata;
use chunkwire::{Chunk, ChunkPos, Rgb};
use serde_json::json;

use crate::harness::Folder;

#[test]
fn metadata_is_listed_checked_and_restored_or_said_to_be_lost() {
    let (folder, mut metadata) = (Folder::new(), Metadata::default());
    metadata.set("pass", "secret").unwrap();
    let chunk = Chunk::filled(ChunkPos::default(), Rgb([9; 3]));
    folder.hold("main", &chunk).save_metadata(&metadata).unwrap();
    folder.ok("backup data copy");
    let said = folder.ok("info copy");
    assert!(said.contains("main: metadata: pass (6 bytes)") && !said.contains("secret"), "{said}");

    for (repair, outcome, names) in [
        ("repair data --from copy", "main: metadata restored", json!({"pass": 6})),
        ("repair data", "main: metadata lost", json!({"chunkwire.lost": 0})),
    ] {
        let mut files = folder.files("data/main").into_keys();
        let file = files.find(|name| name.ends_with(".metadata")).unwrap();
        folder.write(&file, "spoilt");
        for command in ["info data", "verify data", "compact data", "backup data second"] {
            assert!(folder.fails(command, &["main"]).contains(&file), "{command}");
        }
        assert_eq!(folder.export("data main", "0,0,1,1").pixels, [[9; 3]]);
        assert!(folder.ok(repair).contains(outcome));
        assert_eq!(folder.info("data")["worlds"][0]["metadata"], names);
    }
}
