//! What is counted for each address: connections, wrong passwords and new worlds.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Network;

const MAX_WRONG_PASSWORDS: u32 = 10;
const PAUSE: Duration = Duration::from_secs(60);
const MAX_NEW_WORLDS: u32 = 10;
const NEW_WORLD_PERIOD: Duration = Duration::from_secs(3600);
const ADDRESSES_A_GENERATION: usize = 1 << 15;

/// Counts what is going on now. An address is forgotten with its last [`AddressSlot`].
#[derive(Clone, Default)]
pub(super) struct Connections(Arc<Mutex<HashMap<Network, usize>>>);

/// Counts until it is dropped.
pub(super) struct AddressSlot(Connections, Network);

impl Connections {
    pub(super) fn enter(&self, address: IpAddr, limit: usize) -> Result<AddressSlot, String> {
        let refusal = || format!("Too many connections from your address: the limit is {limit}.");
        self.take_slot(Network::of(address), limit).ok_or_else(refusal)
    }

    fn take_slot(&self, network: Network, limit: usize) -> Option<AddressSlot> {
        let mut counts = self.0.lock();
        (counts.get(&network).copied().unwrap_or(0) < limit).then(|| {
            *counts.entry(network).or_default() += 1;
            AddressSlot(self.clone(), network)
        })
    }
}

impl Drop for AddressSlot {
    fn drop(&mut self) {
        let mut counts = self.0.0.lock();
        if let Some(left @ 1..) = counts.remove(&self.1).map(|count| count - 1) {
            counts.insert(self.1, left);
        }
    }
}

/// Counts that lapse. When the newer half is full, the older is forgotten.
#[derive(Default)]
struct Tally {
    newer: HashMap<Network, (u32, Instant)>,
    older: HashMap<Network, (u32, Instant)>,
}

impl Tally {
    /// The count, and when it lapses.
    fn get(&self, network: Network, now: Instant) -> Option<(u32, Instant)> {
        let entry = self.newer.get(&network).or_else(|| self.older.get(&network));
        entry.copied().filter(|&(_, end)| now < end)
    }

    fn set(&mut self, network: Network, count: u32, end: Instant) {
        if self.newer.len() >= ADDRESSES_A_GENERATION {
            self.older = std::mem::take(&mut self.newer);
        }
        self.newer.insert(network, (count, end));
    }
}

/// Wrong passwords of every kind, and the checks that may yet turn out so.
#[derive(Default)]
pub(super) struct Guesses {
    wrong: Mutex<Tally>,
    checks: Connections,
}

impl Guesses {
    /// Allows one check. Keep the slot until a wrong password has been [counted](Self::count_wrong).
    pub(super) fn begin(
        &self,
        address: Option<IpAddr>,
        now: Instant,
    ) -> Result<AddressSlot, String> {
        let (network, tally) = (Self::key(address), self.wrong.lock());
        let (wrong, end) = tally.get(network, now).unwrap_or((0, now));
        let left = MAX_WRONG_PASSWORDS.saturating_sub(wrong);
        self.checks.take_slot(network, left as usize).ok_or_else(|| match left {
            0 => format!(
                "Too many wrong passwords from your address: try again in {} seconds.",
                (end - now).as_secs() + 1
            ),
            _ => "Too many passwords from your address at once: try again in a moment.".into(),
        })
    }

    pub(super) fn count_wrong(&self, address: Option<IpAddr>, now: Instant) {
        let (network, mut tally) = (Self::key(address), self.wrong.lock());
        let wrong = tally.get(network, now).map_or(0, |(wrong, _)| wrong);
        tally.set(network, wrong.saturating_add(1), now + PAUSE);
    }

    /// Those without an address share one count, since they must not guess freely.
    fn key(address: Option<IpAddr>) -> Network {
        Network::of(address.unwrap_or(Ipv6Addr::from_bits(u128::MAX).into()))
    }
}

/// The worlds that each address has made lately.
#[derive(Default)]
pub(super) struct Foundings(Mutex<Tally>);

impl Foundings {
    pub(super) fn spend(&self, address: IpAddr, now: Instant) -> Result<(), String> {
        let (network, mut tally) = (Network::of(address), self.0.lock());
        let (made, end) = tally.get(network, now).unwrap_or((0, now + NEW_WORLD_PERIOD));
        if made >= MAX_NEW_WORLDS {
            return Err(format!(
                "this world does not exist yet, and your address has made {MAX_NEW_WORLDS} new \
                 worlds within an hour"
            ));
        }
        tally.set(network, made + 1, end);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ADDRESS: IpAddr = IpAddr::V4(std::net::Ipv4Addr::new(192, 0, 2, 1));

    #[test]
    fn checks_in_flight_count_and_the_pause_lasts_a_minute() {
        let (guesses, now, address) = (Guesses::default(), Instant::now(), Some(ADDRESS));
        (0..9).for_each(|_| guesses.count_wrong(address, now));
        let check = guesses.begin(address, now).unwrap();
        assert!(guesses.begin(address, now).is_err());
        let tenth = now + Duration::from_secs(30);
        guesses.count_wrong(address, tenth);
        drop(check);
        assert!(guesses.begin(address, tenth + Duration::from_secs(59)).is_err());
        assert!(guesses.begin(address, tenth + Duration::from_secs(60)).is_ok());
        assert!(guesses.checks.0.lock().is_empty());
    }

    #[test]
    fn new_worlds_are_allowed_again_after_an_hour_and_the_table_is_bounded() {
        let (foundings, now) = (Foundings::default(), Instant::now());
        assert_eq!((0..20).filter(|_| foundings.spend(ADDRESS, now).is_ok()).count(), 10);
        assert!(foundings.spend(ADDRESS, now + Duration::from_secs(3600)).is_ok());
        for bits in 0..100_000_u32 {
            foundings.spend(bits.to_be_bytes().into(), now).unwrap();
        }
        let tally = foundings.0.lock();
        assert!(tally.newer.len() + tally.older.len() <= 65_536);
    }
}
