//! Why a connection ends, and what a shutdown has lost.

use std::fmt;

use crate::canvas::WorldName;
use crate::session::Dismissal;
use crate::store::StoreError;

/// Why a [`Connection`](super::Connection) has ended, or a world cannot be
/// [held](super::Hub::hold). Its text is fit to show to the client.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Closed {
    /// It broke a rule, or could not be kept up to date.
    #[error(transparent)]
    Dismissed(Dismissal),
    /// It did not name a world in time.
    #[error("no world was joined in time")]
    JoinTimeout,
    /// The limit of connections is reached.
    #[error("the server has too many connections")]
    TooManyConnections,
    /// The limit of open worlds is reached.
    #[error("the server has too many worlds open")]
    TooManyWorlds,
    /// The world's store could not be opened, or another writer has taken it over.
    #[error("the world is not available on this server")]
    Unavailable(#[source] StoreError),
    /// The host has [closed it](super::Connection::close) or [its world](super::WorldHandle::close),
    /// has had the player [leave](crate::session::Room::leave), or has panicked in a handler.
    #[error("closed by the server")]
    ByHost,
    /// The hub is shutting down.
    #[error("the server is shutting down")]
    ShuttingDown,
    /// One of the host's checks has turned it away, for this reason.
    #[error("{0}")]
    Refused(String),
}

impl Closed {
    /// The code and the reason for the WebSocket's close frame, cut to fit one.
    pub fn close_frame(&self) -> (u16, String) {
        let code = match self {
            Self::ShuttingDown => 1001,
            Self::Dismissed(_) | Self::JoinTimeout | Self::Refused(_) => 1008,
            _ => 1013,
        };
        let mut reason = self.to_string();
        // A control frame holds 125 bytes, of which the code takes two.
        reason.truncate(reason.floor_char_boundary(123));
        (code, reason)
    }
}

/// The worlds whose edits could not all be saved at shutdown.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub struct ShutdownError {
    /// One entry for each.
    pub worlds: Vec<UnsavedWorld>,
}

/// A world that has lost edits.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct UnsavedWorld {
    /// Its name.
    pub world: WorldName,
    /// How many edits were still waiting to be saved.
    pub edits: u64,
    /// Why.
    pub error: StoreError,
}

impl fmt::Display for ShutdownError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("not everything could be saved")?;
        self.worlds.iter().try_for_each(|UnsavedWorld { world, edits, error }| {
            write!(f, "\nworld {world}, {edits} unsaved edits: {error}")
        })
    }
}
