//! Finds the real canvases, worlds and expected bytes, which are not part of the repository.

use std::io::Write;
use std::path::{Path, PathBuf};

/// The top of the repository, from any of its packages.
pub fn checkout() -> &'static Path {
    let mut folders = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors();
    folders.find(|folder| folder.join("Cargo.lock").exists()).unwrap()
}

/// The path of `name` in the data folder: `CHUNKWIRE_DATA`, or else `../shared/data`.
///
/// Without the folder, this says that the test was skipped and returns `None`. If
/// `CHUNKWIRE_DATA` is set, as it is in CI, a missing file is a failure.
pub fn find(name: &str) -> Option<PathBuf> {
    if let Some(folder) = std::env::var_os("CHUNKWIRE_DATA") {
        let path = Path::new(&folder).join(name);
        assert!(path.exists(), "{} is missing", path.display());
        return Some(path);
    }
    let path = checkout().join("../shared/data").join(name);
    if !path.exists() {
        // Unlike `eprintln!`, this is not captured by the test runner.
        let _ = writeln!(std::io::stderr(), "skipped: no test data at {}", path.display());
        return None;
    }
    Some(path)
}

/// The JSON file `name` in the data folder.
pub fn json(name: &str) -> Option<serde_json::Value> {
    Some(serde_json::from_slice(&std::fs::read(find(name)?).unwrap()).unwrap())
}

/// SHA-256, in hexadecimal.
pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(<sha2::Sha256 as sha2::Digest>::digest(bytes))
}

/// How many seeded runs to make: `quick`, times `CHUNKWIRE_TEST_SCALE` if that is set.
pub fn runs(quick: u64) -> u64 {
    quick * std::env::var("CHUNKWIRE_TEST_SCALE").map_or(1, |scale| scale.parse().unwrap())
}
