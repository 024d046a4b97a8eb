//! Addresses, as bans and limits see them.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use ipnet::IpNet;

/// An address, or a range such as `10.0.0.0/8`. IPv4 in IPv6 form becomes plain IPv4.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Network(IpNet);

/// Text that is no [`Network`].
#[derive(Clone, Debug, thiserror::Error)]
#[error("not an address such as 192.0.2.7, nor a range such as 192.0.2.0/24")]
#[non_exhaustive]
pub struct ParseNetworkError;

impl Network {
    /// What counts as one visitor.
    pub(super) fn of(address: IpAddr) -> Self {
        Self(address.to_canonical().into()).whole_visitors()
    }

    /// Whoever has one IPv6 address has its whole /64.
    pub(super) fn whole_visitors(self) -> Self {
        self.widened(64).unwrap_or(self)
    }

    /// The range around this one with that prefix, if it is no longer than its own.
    pub(super) fn widened(self, prefix: u8) -> Option<Self> {
        let wider = IpNet::new(self.0.addr(), prefix).ok().filter(|_| prefix <= self.prefix());
        wider.map(|wider| Self(wider.trunc()))
    }

    pub(super) fn prefix(self) -> u8 {
        self.0.prefix_len()
    }

    pub(super) fn contains(self, address: IpAddr) -> bool {
        self.0.contains(&address.to_canonical())
    }
}

impl FromStr for Network {
    type Err = ParseNetworkError;

    fn from_str(text: &str) -> Result<Self, ParseNetworkError> {
        let text = text.trim();
        let (address, prefix) = text.split_once('/').map_or((text, None), |(a, p)| (a, Some(p)));
        let bare = address.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        let address: IpAddr = bare.unwrap_or(address).parse().map_err(|_| ParseNetworkError)?;
        let plain = address.to_canonical();
        let network = match prefix.map(str::parse::<u8>) {
            None => Ok(plain.into()),
            Some(Ok(prefix @ 96..)) if plain != address => IpNet::new(plain, prefix - 96),
            Some(prefix) => IpNet::new(address, prefix.map_err(|_| ParseNetworkError)?),
        };
        network.map(|network| Self(network.trunc())).map_err(|_| ParseNetworkError)
    }
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.prefix() == self.0.max_prefix_len() {
            true => self.0.addr().fmt(f),
            false => self.0.fmt(f),
        }
    }
}
