//! `world.json`, which makes a world exist and names its database.
//!
//! It is written once, on the condition that there is none, and only after the database is ready.
//! So a world appears whole, and of two machines that create it, one is refused.

use std::hash::{BuildHasher, RandomState};
use std::time::SystemTime;

use serde_json::{Value, json};

use crate::canvas::Rgb;
use crate::store::{StoreError, StoreErrorKind};

pub(super) const FILE: &str = "world.json";
const FORMAT: u64 = 1;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Descriptor {
    pub(super) background: Rgb,
    /// The database's folder, beside the descriptor.
    pub(super) database: String,
}

impl Descriptor {
    /// Names a folder that no other attempt to create the world will use.
    pub(super) fn new(background: Rgb) -> Self {
        Self { background, database: unique("db") }
    }

    pub(super) fn encode(&self) -> String {
        let fields = json!({
            "format": FORMAT,
            "background": self.background.to_string(),
            "database": self.database,
            "crc32": self.checksum(),
        });
        format!("{fields}\n")
    }

    pub(super) fn decode(bytes: &[u8]) -> Result<Self, StoreError> {
        let fields: Value = serde_json::from_slice(bytes).unwrap_or_default();
        let format = fields["format"].as_u64();
        if let Some(format) = format.filter(|&format| format > FORMAT) {
            let cause = format!("{FILE} has format {format}; this release reads {FORMAT}");
            return Err(StoreError::new(StoreErrorKind::NewerFormat, cause));
        }
        let background = fields["background"].as_str().and_then(|text| text.parse().ok());
        let database = fields["database"].as_str().filter(|name| is_database(name));
        background
            .zip(database)
            .map(|(background, database)| Self { background, database: database.into() })
            .filter(|read| format == Some(FORMAT) && fields["crc32"] == read.checksum())
            .ok_or_else(|| StoreError::damaged(format!("{FILE} is malformed, or has been changed")))
    }

    fn checksum(&self) -> u32 {
        crc32fast::hash(&[&self.background.0, self.database.as_bytes()].concat())
    }
}

/// `kind`, a hyphen and a random number.
pub(super) fn unique(kind: &str) -> String {
    format!("{kind}-{:016x}", RandomState::new().hash_one(SystemTime::now()))
}

/// No world's name has a hyphen, so this is never true of a world under a longer prefix.
pub(super) fn is_database(folder: &str) -> bool {
    let id = folder.strip_prefix("db-").unwrap_or_default();
    id.len() == 16 && id.bytes().all(|byte| byte.is_ascii_hexdigit())
}
