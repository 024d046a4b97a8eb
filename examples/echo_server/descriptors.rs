//! Shares out the process's open files, so that sockets and worlds never take what a save needs.

use anyhow::ensure;

/// A fold or a merge has a segment, three spools, two logs, the manifest and a folder open.
const FOR_A_WRITE: usize = 8;
/// The store merges on this many threads of its own.
const MERGE_THREADS: usize = 2;
/// A world's lock and its log.
const FOR_A_WORLD: usize = 2;
/// The listeners, a socket that is being turned away, and what libraries open now and then.
const SPARE: usize = 12;

/// How many of each thing there may be at one time.
#[derive(Clone, Copy, PartialEq)]
pub struct Shares {
    pub threads: usize,
    pub connections: usize,
    pub worlds: usize,
    /// Files of `--static` that are being sent.
    pub files: usize,
    /// Connections to `/metrics`.
    pub scrapers: usize,
}

impl Shares {
    /// Raises the limit on open files as far as it goes, and lowers these to fit it.
    pub fn fitted(self) -> anyhow::Result<Self> {
        let limit =
            rlimit::increase_nofile_limit(1 << 25).map_or(usize::MAX, |limit| limit as usize);
        // Whoever started this process may have left it some.
        let in_use = std::fs::read_dir("/dev/fd").map_or(0, Iterator::count);
        let free =
            limit.saturating_sub(in_use + SPARE + self.scrapers + MERGE_THREADS * FOR_A_WRITE);

        // Each stands for a thread that saves, one that opens or closes a world beyond the limit,
        // one whose load keeps an old log open, and half of one that draws a tile from two files.
        let for_a_thread = 2 * FOR_A_WRITE + FOR_A_WORLD + 2;
        let threads = self.threads.min(free / 2 / for_a_thread);
        ensure!(threads > 0, "a limit of {limit} open files is too low: raise it with `ulimit -n`");
        let free = free - threads * for_a_thread;

        // Files and worlds are sure of a part. Connections come next, and leave them the rest.
        let (files, worlds) = (self.files.min(free / 16), self.worlds.min(free / 3 / FOR_A_WORLD));
        let connections = self.connections.min(free - files - worlds * FOR_A_WORLD);
        let worlds = self.worlds.min((free - files - connections) / FOR_A_WORLD);
        let files = self.files.min(free - connections - worlds * FOR_A_WORLD);
        if (threads, connections, worlds) != (self.threads, self.connections, self.worlds) {
            log::warn!(
                "a limit of {limit} open files allows {connections} connections and {worlds} \
                 worlds at most, with {threads} threads"
            );
        }
        Ok(Self { threads, connections, worlds, files, ..self })
    }
}
