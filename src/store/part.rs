//! The names of the pieces in which a store keeps a world's history.

use std::fmt;
use std::str::FromStr;

use super::StoreError;

/// Names some bytes of a world's history. It prints as a file name, and parses from one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Part {
    pub(crate) number: u64,
    pub(crate) kind: PartKind,
}

/// The values are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum PartKind {
    /// Lists the runs and the rollbacks.
    Head = 0,
    /// The entries of one save.
    Recent = 1,
    Edits = 2,
    Authors = 3,
}

impl PartKind {
    pub(crate) const ALL: [Self; 4] = [Self::Head, Self::Recent, Self::Edits, Self::Authors];

    pub(crate) const fn extension(self) -> &'static str {
        ["history", "recent", "edits.parquet", "authors.parquet"][self as usize]
    }

    pub(crate) fn part(self, number: u64) -> Part {
        Part { number, kind: self }
    }
}

impl Part {
    /// Numbers have twelve digits.
    pub(crate) const MAX_NUMBER: u64 = 999_999_999_999;

    pub(crate) fn to_bits(self) -> u64 {
        self.number << 8 | self.kind as u64
    }

    pub(crate) fn from_bits(bits: u64) -> Option<Self> {
        let kind = PartKind::ALL.get(usize::from(bits as u8))?;
        (bits >> 8 <= Self::MAX_NUMBER).then(|| kind.part(bits >> 8))
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:012}.{}", self.number, self.kind.extension())
    }
}

impl FromStr for Part {
    type Err = StoreError;

    fn from_str(name: &str) -> Result<Self, StoreError> {
        let part = name.split_once('.').and_then(|(digits, extension)| {
            let kind = PartKind::ALL.into_iter().find(|kind| kind.extension() == extension)?;
            Some(kind.part(digits.parse().ok().filter(|&number| number <= Self::MAX_NUMBER)?))
        });
        part.ok_or_else(|| StoreError::damaged(format!("{name:?} names no part of a history")))
    }
}

/// Keeps a build that could not record away from a world that has history.
pub(super) fn require_feature() -> Result<(), StoreError> {
    let cause = "the world has history, which needs a build with the `history` feature";
    let refusal = || StoreError::new(super::StoreErrorKind::NewerFormat, cause);
    cfg!(feature = "history").then_some(()).ok_or_else(refusal)
}
