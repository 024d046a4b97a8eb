//! The client's address behind reverse proxies.

use std::net::{IpAddr, SocketAddr};
use std::sync::Once;

use super::Network;

/// The proxies whose `X-Forwarded-For` is believed. By default there are none.
///
/// ```
/// # use chunkwire::moderation::TrustedProxies;
/// let proxies = TrustedProxies::new(["10.0.0.0/8".parse()?]);
/// let client = proxies.client([10, 0, 0, 1].into(), ["203.0.113.9, 192.0.2.7", "10.0.0.2"]);
/// assert_eq!(client.to_string(), "192.0.2.7");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct TrustedProxies {
    networks: Vec<Network>,
    untrusted_warning: Once,
    unreadable_warning: Once,
}

impl Default for TrustedProxies {
    fn default() -> Self {
        Self::new([])
    }
}

impl TrustedProxies {
    /// Trusts every address in these networks.
    pub fn new(networks: impl IntoIterator<Item = Network>) -> Self {
        let networks = networks.into_iter().collect();
        Self { networks, untrusted_warning: Once::new(), unreadable_warning: Once::new() }
    }

    /// The client's address, from the socket's `peer` and the values of all the request's
    /// `X-Forwarded-For` headers, in order.
    ///
    /// They are read from the right, up to the first address that is not a trusted proxy's: what is
    /// left of that is the client's own claim. An entry that is no address leaves the proxy that
    /// wrote it as the client. That, and the header from an untrusted peer, are each logged once.
    pub fn client(
        &self,
        peer: IpAddr,
        forwarded_for: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> IpAddr {
        let values: Vec<_> = forwarded_for.into_iter().collect();
        let mut client = peer.to_canonical();
        if !values.is_empty() && !self.trusts(client) {
            self.untrusted_warning.call_once(|| {
                log::warn!(
                    "X-Forwarded-For from {client} is ignored, since that is not a trusted proxy; \
                     if it is your proxy, all its clients count as one address"
                );
            });
        }
        let entries = values.iter().flat_map(|value| value.as_ref().split(|&byte| byte == b','));
        for entry in entries.map(<[u8]>::trim_ascii).filter(|entry| !entry.is_empty()).rev() {
            if !self.trusts(client) {
                break;
            }
            let Some(address) = parse_entry(entry) else {
                self.unreadable_warning.call_once(|| {
                    let entry = entry.escape_ascii();
                    log::warn!("X-Forwarded-For from {client} has \"{entry}\" for an address");
                });
                break;
            };
            client = address.to_canonical();
        }
        client
    }

    fn trusts(&self, address: IpAddr) -> bool {
        self.networks.iter().any(|network| network.contains(address))
    }
}

/// Some proxies add a port, or brackets.
fn parse_entry(entry: &[u8]) -> Option<IpAddr> {
    let entry = str::from_utf8(entry).ok()?;
    let with_port = entry.parse().map(|socket: SocketAddr| socket.ip());
    with_port.or_else(|_| entry.trim_matches(['[', ']']).parse()).ok()
}
