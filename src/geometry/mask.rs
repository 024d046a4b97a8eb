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

/// A rectangle of one region's chunks: the indices of its first and its last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Corners(pub(crate) [u8; 2]);

impl Corners {
    pub(crate) const ALL: Self = Self([0, u8::MAX]);

    /// The smallest rectangle around `mask`, which must not be empty.
    #[inline]
    pub(crate) fn around(ChunkMask(words): ChunkMask) -> Self {
        let all = words.iter().fold(0, |all, word| all | word);
        let columns = (all | all >> 16 | all >> 32 | all >> 48) as u16;
        let first = words.iter().position(|&word| word != 0).unwrap_or(0);
        let last = words.iter().rposition(|&word| word != 0).unwrap_or(0);
        let top = 64 * first as u32 + words[first].trailing_zeros();
        let bottom = 64 * last as u32 + words[last].ilog2();
        Self(
            [top & 0xF0 | columns.trailing_zeros(), bottom & 0xF0 | columns.ilog2()]
                .map(|index| index as u8),
        )
    }

    #[inline]
    pub(crate) fn mask(self) -> ChunkMask {
        let [first, last] = self.0.map(usize::from);
        let row = (2u64 << (last & 15)) - (1 << (first & 15));
        let rows = ChunkMask::below((last | 15) + 1) & !ChunkMask::below(first & 0xF0);
        ChunkMask([row * 0x0001_0001_0001_0001; 4]) & rows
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
