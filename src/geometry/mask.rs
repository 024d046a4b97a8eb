use std::ops::{BitAnd, BitOr, BitOrAssign, Not, Range};

/// A set of the chunks of one region, by [index](crate::ChunkPos::index).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ChunkMask([u64; 4]);

impl ChunkMask {
    /// No chunk.
    pub const EMPTY: Self = Self([0; 4]);
    /// All 256 chunks.
    pub const FULL: Self = Self([u64::MAX; 4]);

    /// Adds a chunk.
    #[inline]
    pub fn insert(&mut self, index: u8) {
        self.0[usize::from(index >> 6)] |= 1 << (index & 63);
    }

    /// Removes a chunk.
    #[inline]
    pub fn remove(&mut self, index: u8) {
        self.0[usize::from(index >> 6)] &= !(1 << (index & 63));
    }

    /// Whether a chunk is in the set.
    #[inline]
    pub fn contains(&self, index: u8) -> bool {
        self.0[usize::from(index >> 6)] >> (index & 63) & 1 == 1
    }

    /// The number of chunks.
    #[inline]
    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// Whether there is none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        *self == Self::EMPTY
    }

    /// The indices, ascending.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = u8> + use<> {
        let (mut words, mut word) = (self.0, 0);
        std::iter::from_fn(move || {
            while *words.get(word)? == 0 {
                word += 1;
            }
            let bit = words[word].trailing_zeros();
            words[word] &= words[word] - 1;
            Some((64 * word as u32 + bit) as u8)
        })
    }

    /// The maximal stretches of consecutive indices, ascending.
    #[inline]
    pub(crate) fn spans(self) -> impl Iterator<Item = Range<usize>> {
        let mut from = 0;
        std::iter::from_fn(move || {
            let start = self.first_from(from)?;
            from = (!self).first_from(start).unwrap_or(256);
            Some(start..from)
        })
    }

    #[inline]
    fn first_from(self, mut from: usize) -> Option<usize> {
        loop {
            match self.0.get(from >> 6)? >> (from & 63) {
                0 => from = (from | 63) + 1,
                word => return Some(from + word.trailing_zeros() as usize),
            }
        }
    }

    /// The `count` lowest indices, or all if there are fewer.
    pub(crate) fn first(self, count: usize) -> Self {
        if self.len() <= count {
            return self;
        }
        self & Self::below(self.iter().nth(count).map_or(256, usize::from))
    }

    /// The indices below `end`, which may be 256.
    #[inline]
    pub(crate) fn below(end: usize) -> Self {
        Self(std::array::from_fn(|word| {
            !u64::MAX.unbounded_shl(end.saturating_sub(64 * word) as u32)
        }))
    }
}

/// The set of one chunk.
impl From<u8> for ChunkMask {
    #[inline]
    fn from(index: u8) -> Self {
        Self::from_iter([index])
    }
}

impl FromIterator<u8> for ChunkMask {
    fn from_iter<I: IntoIterator<Item = u8>>(indices: I) -> Self {
        let mut mask = Self::EMPTY;
        indices.into_iter().for_each(|index| mask.insert(index));
        mask
    }
}

impl BitOr for ChunkMask {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

impl BitOrAssign for ChunkMask {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl BitAnd for ChunkMask {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }
}

impl Not for ChunkMask {
    type Output = Self;

    #[inline]
    fn not(self) -> Self {
        Self(self.0.map(|word| !word))
    }
}
