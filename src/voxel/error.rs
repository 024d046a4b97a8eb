use super::{ColumnPos, RangeError};

/// Why a packet could not be made. Nothing was appended or sent.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EncodeError {
    /// A bulk holds only continuous columns.
    #[error("column {0} is not continuous, so it cannot go in a bulk")]
    NotContinuous(ColumnPos),
    /// A bulk's columns all have sky light, or all lack it.
    #[error("column {0} differs from the bulk's first column in whether it has sky light")]
    MixedSky(ColumnPos),
    /// A Multi Block Change holds the blocks of one column.
    #[error("a block in column {0} cannot go in another column's Multi Block Change")]
    OtherColumn(ColumnPos),
    /// There are too many blocks for one packet.
    #[error(transparent)]
    Range(#[from] RangeError),
}

/// Why a frame could not be decoded. The codec remains usable.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// A field is cut short, or disagrees with the others.
    #[error("{field} {problem}")]
    #[non_exhaustive]
    Malformed {
        /// The field's name. It is meant for people, and its wording may change.
        field: &'static str,
        /// What is wrong with it.
        problem: &'static str,
    },
    /// The packet's masks call for more data than the codec may inflate.
    #[error("column data would inflate to {bytes} bytes, but the limit is {limit}")]
    #[non_exhaustive]
    TooLarge {
        /// What the masks call for.
        bytes: u64,
        /// The value of [`Codec::max_inflated_bytes`](super::Codec::max_inflated_bytes).
        limit: usize,
    },
    /// A field's value is out of range.
    #[error(transparent)]
    Range(#[from] RangeError),
}
