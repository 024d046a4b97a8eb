use std::fmt;
use std::str::FromStr;

use super::Pixels;

/// A colour: red, green and blue. It parses from `RRGGBB` or `#RRGGBB`, and prints as the latter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(clippy::exhaustive_structs, reason = "complete by definition")]
pub struct Rgb(pub [u8; 3]);

impl Rgb {
    /// The default background.
    pub const WHITE: Self = Self([255; 3]);

    /// A chunk's worth of this colour.
    #[inline]
    pub fn fill(self) -> Pixels {
        let mut pixels = [0; 768];
        pixels.as_chunks_mut().0.fill(self.0);
        pixels
    }

    #[inline]
    pub(crate) fn read(pixels: &Pixels, index: u8) -> Self {
        Self(pixels.as_chunks().0[usize::from(index)])
    }

    #[inline]
    pub(crate) fn write(self, pixels: &mut Pixels, index: u8) {
        pixels.as_chunks_mut().0[usize::from(index)] = self.0;
    }
}

/// Text was not a colour.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected a colour as six hexadecimal digits, RRGGBB")]
#[non_exhaustive]
pub struct ParseRgbError;

impl FromStr for Rgb {
    type Err = ParseRgbError;

    fn from_str(text: &str) -> Result<Self, ParseRgbError> {
        let digits = text.trim();
        let digits = digits.strip_prefix('#').unwrap_or(digits);
        if digits.len() != 6 || !digits.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            return Err(ParseRgbError);
        }
        let [_, rgb @ ..] =
            u32::from_str_radix(digits, 16).map_err(|_| ParseRgbError)?.to_be_bytes();
        Ok(Self(rgb))
    }
}

impl fmt::Display for Rgb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [red, green, blue] = self.0;
        write!(f, "#{red:02x}{green:02x}{blue:02x}")
    }
}
