//! Bans from the whole server.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use parking_lot::Mutex;

use super::Network;
use super::ban_file::{BanChanges, BanFile};
use super::expiry::Expiry;

/// The addresses that are banned from a server, for programs that add to its file.
///
/// A line of the file has an address or a range, then perhaps the ban's end in Unix time, then
/// perhaps a comment after `#`. A server follows changes to it, and keeps them when it writes.
#[derive(Debug, Default)]
pub struct ServerBans {
    path: Option<PathBuf>,
    /// The file's time and length when it was last read. Held while it is read or written.
    stamp: Mutex<Option<(SystemTime, u64)>>,
    table: Mutex<BanTable>,
}

#[derive(Debug, Default)]
struct BanTable {
    bans: HashMap<Network, Expiry>,
    /// A search tries each of these, so it does not grow with the bans.
    prefixes: BTreeSet<u8>,
    unsaved: BanChanges,
}

impl ServerBans {
    /// Reads a file of bans. One that is missing is made when there is a ban to save.
    ///
    /// # Errors
    /// If it cannot be read, its folder is missing, it is a link that leads nowhere, or it has a bad
    /// line, which the error names.
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        let bans = Self { path: Some(path.as_ref().into()), ..Self::default() };
        bans.save().map(|()| bans)
    }

    /// Bans `network` until then, or for ever, in place of any ban that it has.
    pub fn ban(&self, network: Network, until: Option<SystemTime>) {
        self.set(network.whole_visitors(), Some(Expiry::at(until)));
    }

    /// Reads the file again, and writes what has changed into it. This blocks until that is durable.
    ///
    /// # Errors
    /// If it cannot be read or written, or has a bad line. The changes are kept for the next call.
    pub fn save(&self) -> io::Result<()> {
        let Some(path) = &self.path else { return Ok(()) };
        let mut stamp = self.stamp.lock();
        *stamp = stamp_of(path);
        let changes = self.table.lock().unsaved.clone();
        self.merge(path, &changes)
    }

    /// Takes up the edits that have been made to the file, unless it is being written.
    pub(super) fn follow_file(&self) {
        let (Some(path), Some(mut stamp)) = (&self.path, self.stamp.try_lock()) else { return };
        let now = stamp_of(path);
        if std::mem::replace(&mut *stamp, now) != now
            && let Err(error) = self.merge(path, &BanChanges::new())
        {
            log::error!("{error}; the bans stay as they were");
        }
    }

    fn merge(&self, path: &Path, changes: &BanChanges) -> io::Result<()> {
        let named =
            |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", path.display()));
        let mut file = BanFile::read(path).map_err(named)?;
        if !changes.is_empty() {
            file.apply(changes);
            file.write(path).map_err(named)?;
        }
        let mut fresh = BanTable::default();
        for (network, expiry) in file.bans() {
            fresh.set(network, fresh.bans.get(&network).copied().max(Some(expiry)));
        }
        let mut table = self.table.lock();
        for (network, expiry) in table.unsaved.drain() {
            if changes.get(&network) != Some(&expiry) {
                fresh.set(network, expiry);
                fresh.unsaved.insert(network, expiry);
            }
        }
        *table = fresh;
        Ok(())
    }

    pub(super) fn has_file(&self) -> bool {
        self.path.is_some()
    }

    /// Makes a ban, or with `None` lifts it, at once.
    pub(super) fn set(&self, network: Network, expiry: Option<Expiry>) {
        let mut table = self.table.lock();
        match self.has_file() {
            true => _ = table.unsaved.insert(network, expiry),
            false => table.bans.retain(|_, expiry| !expiry.is_past()),
        }
        table.set(network, expiry);
    }

    /// The longest ban that covers all of `network`.
    pub(super) fn find(&self, network: Network) -> Option<(Network, Expiry)> {
        let table = self.table.lock();
        let ranges = table.prefixes.iter().filter_map(|&prefix| network.widened(prefix));
        let bans = ranges.filter_map(|range| Some((range, *table.bans.get(&range)?)));
        bans.max_by_key(|&(_, expiry)| expiry).filter(|(_, expiry)| !expiry.is_past())
    }
}

impl BanTable {
    fn set(&mut self, network: Network, expiry: Option<Expiry>) {
        self.prefixes.insert(network.prefix());
        match expiry {
            Some(expiry) => self.bans.insert(network, expiry),
            None => self.bans.remove(&network),
        };
    }
}

fn stamp_of(path: &Path) -> Option<(SystemTime, u64)> {
    let file = path.metadata().ok()?;
    Some((file.modified().ok()?, file.len()))
}
