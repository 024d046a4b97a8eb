use super::{Pixels, Rgb};

/// A region seen from afar: the average colour of each of its chunks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LodTile(Pixels);

impl LodTile {
    /// The tile of a region of one colour.
    pub fn filled(color: Rgb) -> Self {
        Self(color.fill())
    }

    /// The average of chunk number `index`.
    #[inline]
    pub fn get(&self, index: u8) -> Rgb {
        Rgb::read(&self.0, index)
    }

    #[inline]
    pub(crate) fn set(&mut self, index: u8, average: Rgb) {
        average.write(&mut self.0, index);
    }

    /// The tile as it travels: one RGB for each chunk, by index.
    #[inline]
    pub fn as_bytes(&self) -> &[u8; 768] {
        &self.0
    }
}

impl From<[u8; 768]> for LodTile {
    fn from(bytes: [u8; 768]) -> Self {
        Self(bytes)
    }
}
