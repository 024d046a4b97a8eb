use std::fmt;
use std::str::FromStr;

const MAX_LENGTH: usize = 24;

/// A world's name: 1 to 24 of `a-z 0-9 _ .`, and neither `.` nor `..`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorldName {
    bytes: [u8; MAX_LENGTH],
    length: u8,
}

/// Text was not a world's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a world's name is 1 to 24 of a-z, 0-9, '_' and '.', and neither '.' nor '..'")]
#[non_exhaustive]
pub struct ParseWorldNameError;

impl WorldName {
    pub(crate) fn from_bytes(name: &[u8]) -> Result<Self, ParseWorldNameError> {
        let legal = |byte: &u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'.');
        if name.len() > MAX_LENGTH || matches!(name, b"" | b"." | b"..") || !name.iter().all(legal)
        {
            return Err(ParseWorldNameError);
        }
        let mut bytes = [0; MAX_LENGTH];
        bytes[..name.len()].copy_from_slice(name);
        Ok(Self { bytes, length: name.len() as u8 })
    }

    /// The name as text.
    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.bytes[..self.length.into()]).expect("a name is ASCII")
    }
}

impl FromStr for WorldName {
    type Err = ParseWorldNameError;

    fn from_str(name: &str) -> Result<Self, ParseWorldNameError> {
        Self::from_bytes(name.as_bytes())
    }
}

impl fmt::Display for WorldName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for WorldName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}
