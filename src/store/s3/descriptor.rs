//! `world.json`, which makes a world exist and names its database.
//!
//! It is first written on the condition that there is none, and only after the database is ready.
//! So a world appears whole, and of two machines that create it, one is refused. Only its format
//! ever changes.

use std::hash::{BuildHasher, RandomState};
use std::time::SystemTime;

use serde_json::{Value, json};

use crate::canvas::Rgb;
use crate::store::{Metadata, StoreError, StoreErrorKind};

pub(super) const FILE: &str = "world.json";
/// A world of format 2 lists the first of these, or both. Any other list is a later release's.
const FEATURES: [&str; 2] = ["metadata", "history"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Descriptor {
    pub(super) background: Rgb,
    /// The database's folder, beside the descriptor.
    pub(super) database: String,
    pub(super) format: Format,
    /// Set before the database has any history, and cleared after it has none.
    pub(super) has_history: bool,
}

/// Format 2 has a random revision, so that no two of its descriptors have the same ETag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    /// Format 1: the metadata is empty.
    Plain,
    /// Format 2, while a save of metadata is under way, or after one was cut off.
    Saving(u64),
    /// Format 2: the database has metadata.
    Saved(u64),
    /// Format 2 for the sake of history: the metadata is empty.
    Empty(u64),
}

impl Format {
    pub(super) fn saving() -> Self {
        Self::Saving(random())
    }

    /// That of a world with this metadata.
    pub(super) fn of(metadata: &Metadata) -> Self {
        if metadata.is_empty() { Self::Plain } else { Self::Saved(random()) }
    }

    /// The field `metadata`.
    fn text(self) -> String {
        match self {
            Self::Plain => String::new(),
            Self::Saving(revision) => format!("saving-{revision:016x}"),
            Self::Saved(revision) => format!("saved-{revision:016x}"),
            Self::Empty(revision) => format!("empty-{revision:016x}"),
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let revision = u64::from_str_radix(text.split_once('-')?.1, 16).ok()?;
        [Self::Saving(revision), Self::Saved(revision), Self::Empty(revision)]
            .into_iter()
            .find(|it| it.text() == text)
    }
}

impl Descriptor {
    /// Names a folder that no other attempt to create the world will use.
    pub(super) fn new(background: Rgb) -> Self {
        Self { background, database: unique("db"), format: Format::Plain, has_history: false }
    }

    /// The same, with a new revision. `format` tells only of the metadata.
    pub(super) fn with(&self, format: Format, has_history: bool) -> Self {
        let format = match format {
            Format::Plain | Format::Empty(_) if has_history => Format::Empty(random()),
            Format::Plain | Format::Empty(_) => Format::Plain,
            Format::Saving(_) => Format::saving(),
            Format::Saved(_) => Format::Saved(random()),
        };
        Self { format, has_history, ..self.clone() }
    }

    pub(super) fn encode(&self) -> String {
        let mut fields = json!({
            "format": 1,
            "background": self.background.to_string(),
            "database": self.database,
            "crc32": self.checksum(),
        });
        if self.format != Format::Plain {
            fields["format"] = json!(2);
            fields["features"] = json!(FEATURES[..=usize::from(self.has_history)]);
            fields["metadata"] = json!(self.format.text());
        }
        format!("{fields}\n")
    }

    pub(super) fn decode(bytes: &[u8]) -> Result<Self, StoreError> {
        let fields: Value = serde_json::from_slice(bytes).unwrap_or_default();
        let newer = |cause| Err(StoreError::new(StoreErrorKind::NewerFormat, cause));
        let has_history = fields["features"] == json!(FEATURES);
        let format = match (fields["format"].as_u64(), &fields["features"]) {
            (Some(1), _) => Some(Format::Plain),
            (Some(2), features) if has_history || *features == json!(FEATURES[..1]) => {
                if has_history {
                    crate::store::part::require_feature()?;
                }
                fields["metadata"].as_str().and_then(Format::parse)
            }
            (Some(2), features) => {
                return newer(format!(
                    "{FILE} has features {features}; this release reads {FEATURES:?}"
                ));
            }
            (Some(format @ 3..), _) => {
                return newer(format!("{FILE} has format {format}; this release reads 1 and 2"));
            }
            _ => None,
        };
        let background = fields["background"].as_str().and_then(|text| text.parse().ok());
        let database = fields["database"].as_str().filter(|name| is_database(name));
        background
            .zip(database)
            .zip(format)
            .map(|((background, name), format)| Self {
                background,
                database: name.into(),
                format,
                has_history,
            })
            .filter(|read| fields["crc32"] == read.checksum())
            .ok_or_else(|| StoreError::damaged(format!("{FILE} is malformed, or has been changed")))
    }

    fn checksum(&self) -> u32 {
        let text = self.database.clone()
            + &self.format.text()
            + if self.has_history { "history" } else { "" };
        crc32fast::hash(&[&self.background.0, text.as_bytes()].concat())
    }
}

fn random() -> u64 {
    RandomState::new().hash_one(SystemTime::now())
}

/// `kind`, a hyphen and a random number.
pub(super) fn unique(kind: &str) -> String {
    format!("{kind}-{:016x}", random())
}

/// No world's name has a hyphen, so this is never true of a world under a longer prefix.
pub(super) fn is_database(folder: &str) -> bool {
    let id = folder.strip_prefix("db-").unwrap_or_default();
    id.len() == 16 && id.bytes().all(|byte| byte.is_ascii_hexdigit())
}
