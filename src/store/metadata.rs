use std::collections::BTreeMap;

use bytes::Bytes;

use super::StoreError;

/// Small named values that are kept with a world, such as its settings.
///
/// A name has 1 to 64 bytes. Names and values together have at most 4 MiB. Names that start with
/// `chunkwire.` are this crate's.
///
/// This is a copy: a change reaches the world only when all of it is saved.
///
/// ```
/// use chunkwire::store::MemoryStore;
/// use chunkwire::{RegionStore, Rgb};
///
/// let store = MemoryStore::new(Rgb::WHITE);
/// let mut metadata = store.metadata()?;
/// metadata.set("owner", "Alice")?;
/// store.save_metadata(&metadata)?;
/// assert_eq!(store.metadata()?.get("owner"), Some(&b"Alice"[..]));
/// # Ok::<(), chunkwire::store::StoreError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Metadata(BTreeMap<Box<str>, Bytes>);

const MAX_NAME_BYTES: usize = 64;
const MAX_BYTES: usize = 4 << 20;

impl Metadata {
    /// The name that a repair leaves, with an empty value, in place of metadata that it could not
    /// recover. A host that keeps locks or bans there should keep the world locked while it is set.
    pub const LOST: &str = "chunkwire.lost";

    /// `None` if the names are out of order, or a limit is passed.
    pub(super) fn from_sorted(entries: &[(&str, &[u8])]) -> Option<Self> {
        let bytes: usize = entries.iter().map(|(name, value)| name.len() + value.len()).sum();
        let is_legal = bytes <= MAX_BYTES
            && entries.is_sorted_by(|a, b| a.0 < b.0)
            && entries.iter().all(|(name, _)| (1..=MAX_NAME_BYTES).contains(&name.len()));
        let own = |&(name, value): &(&str, &[u8])| (name.into(), Bytes::copy_from_slice(value));
        is_legal.then(|| Self(entries.iter().map(own).collect()))
    }

    /// The value of this name.
    pub fn get(&self, name: &str) -> Option<&[u8]> {
        self.0.get(name).map(|value| &value[..])
    }

    /// Sets a value.
    ///
    /// # Errors
    /// [`Invalid`](super::StoreErrorKind::Invalid), if the name or the whole would pass its limit.
    /// Nothing has changed then.
    pub fn set(&mut self, name: &str, value: impl Into<Bytes>) -> Result<(), StoreError> {
        if !(1..=MAX_NAME_BYTES).contains(&name.len()) {
            let length = name.len();
            return Err(StoreError::invalid(format!(
                "a name of metadata has 1 to {MAX_NAME_BYTES} bytes, not {length}"
            )));
        }
        let (value, others) = (value.into(), self.iter().filter(|&(other, _)| other != name));
        let kept: usize = others.map(|(name, value)| name.len() + value.len()).sum();
        if kept + name.len() + value.len() > MAX_BYTES {
            return Err(StoreError::invalid("a world's metadata has at most 4 MiB"));
        }
        self.0.insert(name.into(), value);
        Ok(())
    }

    /// Removes a value, if it is there.
    pub fn remove(&mut self, name: &str) {
        self.0.remove(name);
    }

    /// All names with their values, by name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.0.iter().map(|(name, value)| (&**name, &value[..]))
    }

    /// Whether it has no names.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
