use std::error::Error;
use std::fmt;
use std::sync::Arc;

use crate::geometry::RegionPos;

/// Why a store could not do something. Its text names the place, the region and the cause, as far
/// as they are known. Clones are cheap.
///
/// A cause that is more than a message, such as an [`std::io::Error`], is also its
/// [`source`](Error::source). This error's text ends with the cause's, so when printing a chain of
/// errors, skip a source whose text has just been printed.
#[derive(Clone, Debug)]
pub struct StoreError(Arc<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: StoreErrorKind,
    cause: Arc<dyn Error + Send + Sync>,
    place: Option<String>,
    region: Option<RegionPos>,
}

/// The kinds of [`StoreError`]. Only [`Io`](Self::Io) is worth trying again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum StoreErrorKind {
    /// A fault that may pass, such as a full disk or a timeout.
    Io,
    /// Stored data is corrupt or missing.
    Damaged,
    /// Another writer has the world.
    InUse,
    /// Another writer has taken the world over, and this one can save no more.
    Fenced,
    /// The data was written by a later release.
    NewerFormat,
    /// The call or its settings are wrong, such as a save to a store opened for reading.
    Invalid,
    /// This store does not have the method that was called.
    Unsupported,
}

impl StoreError {
    /// An error with this cause, which may be a message or another error.
    pub fn new(kind: StoreErrorKind, cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self(Arc::new(Details { kind, cause: cause.into().into(), place: None, region: None }))
    }

    #[cold]
    pub(super) fn damaged(cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self::new(StoreErrorKind::Damaged, cause)
    }

    pub(super) fn invalid(cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self::new(StoreErrorKind::Invalid, cause)
    }

    pub(super) fn unsupported(lack: &str) -> Self {
        Self::new(StoreErrorKind::Unsupported, format!("this store {lack}"))
    }

    /// Names the file, folder or URL.
    #[must_use]
    pub fn with_place(mut self, place: impl fmt::Display) -> Self {
        Arc::make_mut(&mut self.0).place = Some(place.to_string());
        self
    }

    /// Names the region.
    #[must_use]
    pub fn with_region(mut self, region: RegionPos) -> Self {
        Arc::make_mut(&mut self.0).region = Some(region);
        self
    }

    /// What kind of fault it is.
    pub fn kind(&self) -> StoreErrorKind {
        self.0.kind
    }

    /// The file, folder or URL, if known.
    pub fn place(&self) -> Option<&str> {
        self.0.place.as_deref()
    }

    /// The region, if known.
    pub fn region(&self) -> Option<RegionPos> {
        self.0.region
    }

    /// The underlying error, such as an [`std::io::Error`]. Its text is part of this error's.
    pub fn cause(&self) -> &(dyn Error + Send + Sync + 'static) {
        &*self.0.cause
    }

    /// Whether the same call may succeed later.
    pub fn is_transient(&self) -> bool {
        self.kind() == StoreErrorKind::Io
    }
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = self.place() {
            write!(f, "{place}: ")?;
        }
        if let Some(region) = self.region() {
            write!(f, "region {region}: ")?;
        }
        f.write_str(match self.kind() {
            StoreErrorKind::Damaged => "damaged: ",
            StoreErrorKind::InUse => "world in use: ",
            StoreErrorKind::Fenced => "fenced: ",
            StoreErrorKind::NewerFormat => "newer format: ",
            StoreErrorKind::Io | StoreErrorKind::Invalid | StoreErrorKind::Unsupported => "",
        })?;
        fmt::Display::fmt(self.cause(), f)
    }
}

impl Error for StoreError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        // A message has a private type, and is known only by debugging as a plain string does.
        let cause = self.cause();
        let is_message = format!("{cause:?}") == format!("{:?}", cause.to_string());
        if is_message { cause.source() } else { Some(cause) }
    }
}

impl From<std::io::Error> for StoreError {
    fn from(error: std::io::Error) -> Self {
        Self::new(StoreErrorKind::Io, error)
    }
}

/// Moves damage to the list, and passes other errors on.
pub(super) fn note<T>(
    result: Result<T, StoreError>,
    damage: &mut Vec<StoreError>,
) -> Result<Option<T>, StoreError> {
    match result {
        Err(error) if error.kind() == StoreErrorKind::Damaged => {
            damage.push(error);
            Ok(None)
        }
        result => result.map(Some),
    }
}

/// `None` for damage. Other errors are passed on.
pub(super) fn if_sound<T>(result: Result<T, StoreError>) -> Result<Option<T>, StoreError> {
    note(result, &mut Vec::new())
}
