/// Why a message could not be decoded. The codec remains usable.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field} at byte {offset} {problem}")]
pub struct DecodeError {
    field: &'static str,
    offset: usize,
    problem: Problem,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Problem {
    #[error("is cut short by {0} bytes")]
    Truncated(usize),
    #[error("is {0}, but must be {1}")]
    Value(i64, &'static str),
    #[error("{0}")]
    Malformed(&'static str),
}

impl DecodeError {
    #[cold]
    pub(super) fn new(field: &'static str, offset: usize, problem: Problem) -> Self {
        Self { field, offset, problem }
    }

    /// The name of the faulty field. It is meant for people, and its wording may change.
    pub fn field(&self) -> &'static str {
        self.field
    }

    /// Where that field starts in the message.
    pub fn offset(&self) -> usize {
        self.offset
    }
}

/// A packet does not fit the protocol's limits. Nothing was appended.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field} is {value}, but must be {min} to {max}")]
pub struct EncodeError {
    field: &'static str,
    value: usize,
    min: usize,
    max: usize,
}

impl EncodeError {
    pub(super) fn check(
        field: &'static str,
        value: usize,
        min: usize,
        max: usize,
    ) -> Result<usize, Self> {
        if (min..=max).contains(&value) { Ok(value) } else { Err(Self { field, value, min, max }) }
    }
}
