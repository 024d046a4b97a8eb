//! Positions, rectangles and chunk masks. Ranges are checked once, on construction.

mod mask;
mod position;
mod rect;
mod square;

pub use mask::ChunkMask;
pub(crate) use mask::Corners;
pub use position::{ChunkPos, PixelPos, RegionPos};
pub use rect::{ChunkRect, PixelRect, RegionRect};
pub(crate) use square::Square;

/// Why a position or rectangle could not be made.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum GeometryError {
    /// A coordinate lies past the world's edge.
    #[error("{unit} coordinate {value} is past the world's edge ({} to {max})", -max - 1)]
    #[non_exhaustive]
    OutOfRange {
        /// `"pixel"`, `"chunk"` or `"region"`.
        unit: &'static str,
        /// The coordinate.
        value: i64,
        /// The largest coordinate in that unit.
        max: i32,
    },
    /// A rectangle has no area.
    #[error("width and height must be at least 1")]
    Empty,
    /// Text did not hold the expected numbers.
    #[error("expected whole numbers in the form {form}")]
    #[non_exhaustive]
    Syntax {
        /// `"X,Y"` or `"X,Y,W,H"`.
        form: &'static str,
    },
}

/// Reads `N` numbers separated by commas.
fn parse_numbers<const N: usize>(
    text: &str,
    form: &'static str,
) -> Result<[i64; N], GeometryError> {
    let numbers: Option<Vec<i64>> = text.split(',').map(|part| part.trim().parse().ok()).collect();
    numbers.and_then(|numbers| numbers.try_into().ok()).ok_or(GeometryError::Syntax { form })
}
