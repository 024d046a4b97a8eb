use std::any::Any;
use std::fmt;
use std::net::IpAddr;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use crate::codec::Rank;

/// What a host knows of a connection. It stays with the [`Player`](super::Player).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Visitor {
    /// Where it connects from.
    pub address: Option<IpAddr>,
    /// A name that outlasts the connection, such as an account's, for its
    /// [edits](crate::batcher::AppliedEdit).
    pub author: Option<Arc<str>>,
    /// The rank with which it joins. Default: user.
    pub rank: Rank,
    /// Whether a hub that [asks for tokens](crate::hub::HubConfig::on_token) lets it in without.
    pub skips_token: bool,
    data: Attachments,
}

#[derive(Clone, Default)]
struct Attachments(Vec<Arc<dyn Any + Send + Sync>>);

// The values are only handed back, never changed.
impl UnwindSafe for Attachments {}
impl RefUnwindSafe for Attachments {}

impl fmt::Debug for Attachments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.len().fmt(f)
    }
}

/// A user of whom nothing is known.
impl Default for Visitor {
    fn default() -> Self {
        let (address, author, skips_token, data) = Default::default();
        Self { address, author, rank: Rank::User, skips_token, data }
    }
}

impl Visitor {
    /// A user who connects from `address`. An IPv4 address in IPv6 form becomes plain IPv4.
    pub fn new(address: IpAddr) -> Self {
        Self { address: Some(address.to_canonical()), ..Self::default() }
    }

    /// Attaches a value of the host's own, in place of any other of its type. Clones of the visitor
    /// share it, and it is dropped with the last of them.
    pub fn set_data<T: Any + Send + Sync>(&mut self, value: T) {
        self.data.0.retain(|other| !other.is::<T>());
        self.data.0.push(Arc::new(value));
    }

    /// The attached value of this type.
    pub fn data<T: Any>(&self) -> Option<&T> {
        self.data.0.iter().find_map(|value| value.downcast_ref())
    }
}
