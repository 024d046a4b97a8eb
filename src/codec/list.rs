use std::fmt;

use super::error::DecodeError;
use super::reader::Reader;

/// The repeated part of a packet: either a caller's slice, to encode, or bytes of a message that
/// have been checked, and are decoded while iterating.
#[derive(Clone, Copy)]
pub struct List<'a, T>(Items<'a, T>);

#[derive(Clone, Copy)]
enum Items<'a, T> {
    Slice(&'a [T]),
    Encoded { bytes: &'a [u8], count: usize },
}

/// What a [`List`] can hold. Only this crate's types do.
pub trait ListItem<'a>: sealed::Item<'a> {}

impl<'a, T: sealed::Item<'a>> ListItem<'a> for T {}

pub(super) mod sealed {
    use super::{DecodeError, Reader};

    pub trait Item<'a>: Copy + 'a {
        fn read(reader: &mut Reader<'a>) -> Result<Self, DecodeError>;

        /// Reads an item that `read` has accepted before.
        #[inline]
        fn reread(reader: &mut Reader<'a>) -> Option<Self> {
            Self::read(reader).ok()
        }

        fn write(&self, out: &mut Vec<u8>);
    }
}

impl<'a, T: ListItem<'a>> List<'a, T> {
    #[inline]
    pub(super) fn read(reader: &mut Reader<'a>, count: usize) -> Result<Self, DecodeError> {
        let start = reader.rest();
        for _ in 0..count {
            T::read(reader)?;
        }
        Ok(Self::trusted(&start[..start.len() - reader.rest().len()], count))
    }

    /// `bytes` must be exactly `count` items that [`Self::read`] would accept.
    #[inline]
    pub(super) fn trusted(bytes: &'a [u8], count: usize) -> Self {
        Self(Items::Encoded { bytes, count })
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        self.iter().for_each(|item| item.write(out));
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        match self.0 {
            Items::Slice(items) => items.len(),
            Items::Encoded { count, .. } => count,
        }
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The items, in order.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = T> + use<'a, T> {
        let (items, mut reader) = match self.0 {
            Items::Slice(items) => (items, Reader::new(&[])),
            Items::Encoded { bytes, .. } => (&[][..], Reader::new(bytes)),
        };
        items.iter().copied().chain(std::iter::from_fn(move || T::reread(&mut reader)))
    }
}

impl<T> Default for List<'_, T> {
    fn default() -> Self {
        Self(Items::Slice(&[]))
    }
}

impl<'a, T> From<&'a [T]> for List<'a, T> {
    fn from(items: &'a [T]) -> Self {
        Self(Items::Slice(items))
    }
}

impl<'a, T: ListItem<'a> + PartialEq> PartialEq for List<'a, T> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl<'a, T: ListItem<'a> + Eq> Eq for List<'a, T> {}

impl<'a, T: ListItem<'a> + fmt::Debug> fmt::Debug for List<'a, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}
