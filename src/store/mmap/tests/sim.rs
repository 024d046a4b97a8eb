//! A disk in memory that knows what has not been synced, and promises no more than POSIX does.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::Mutex;

use crate::store::mmap::disk::{Disk, File, Lock, Mapping};

/// Far below a real sector, so that small writes tear too.
const SECTOR_BYTES: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    /// One operation fails and does nothing.
    Refused,
    /// One operation reports failure, though it took effect. A write is cut short, and a sync of
    /// a file leaves its data readable but never writes it, as Linux does.
    Partial,
    /// From this operation on, nothing can be created or written until room is made.
    Full,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Operation {
    Read,
    Create,
    Write,
    Sync,
    SyncFolder,
    Rename,
    Remove,
}

#[derive(Clone, Default)]
pub(super) struct SimDisk(pub(super) Arc<Mutex<Machine>>);

#[derive(Default)]
pub(super) struct Machine {
    pub(super) media: Media,
    /// Every operation so far.
    pub(super) operations: Vec<Operation>,
    /// The number of the operation that fails, and how.
    pub(super) fault: Option<(usize, Fault)>,
    pub(super) is_full: bool,
    /// If this is set, it gets the media after each change.
    pub(super) history: Option<Vec<Media>>,
    pub(super) bytes_written: usize,
    locks: BTreeSet<PathBuf>,
}

/// A name's new target, or its removal.
type Naming = (PathBuf, Option<Node>);

#[derive(Clone, Default)]
pub(super) struct Media {
    files: Vec<Arc<Content>>,
    names: BTreeMap<PathBuf, Node>,
    durable_names: BTreeMap<PathBuf, Node>,
    /// Each is atomic, and within one folder.
    unsynced_names: Vec<Vec<Naming>>,
}

#[derive(Clone, Copy)]
enum Node {
    Folder,
    File(usize),
}

#[derive(Clone, Default)]
struct Content {
    bytes: Vec<u8>,
    /// Everything before this is durable. The store only ever appends.
    durable: usize,
    /// A sync has failed, so no later one makes the rest durable.
    is_poisoned: bool,
}

fn apply(names: &mut BTreeMap<PathBuf, Node>, change: &[Naming]) {
    for (path, node) in change {
        match node {
            Some(node) => names.insert(path.clone(), *node),
            None => names.remove(path),
        };
    }
}

impl Media {
    /// A disk as it might be found if the power failed now.
    pub(super) fn after_power_loss(&self, rng: &mut Rng) -> SimDisk {
        // Losing everything and losing nothing are the likeliest to matter, so they come up often.
        let [name_odds, data_odds] = [(); 2].map(|()| rng.choice([0.0, 0.5, 0.9, 1.0]).unwrap());
        let mut names = self.durable_names.clone();
        let kept = self.unsynced_names.iter().filter(|_| rng.f64() < name_odds);
        kept.for_each(|change| apply(&mut names, change));
        let reachable =
            |path: &Path| path.ancestors().all(|up| up == "/" || names.contains_key(up));
        let names: BTreeMap<_, _> =
            names.clone().into_iter().filter(|(path, _)| reachable(path)).collect();

        let mut files = self.files.clone();
        for file in files.iter_mut().filter(|file| file.durable < file.bytes.len()) {
            let Content { bytes, durable, is_poisoned } = Arc::make_mut(file);
            if rng.f64() >= data_odds && rng.bool() {
                bytes.truncate(rng.usize(*durable..bytes.len()));
            }
            for sector in bytes[*durable..].chunks_mut(SECTOR_BYTES) {
                if rng.f64() >= data_odds {
                    if rng.bool() { sector.fill(0) } else { rng.fill(sector) }
                }
            }
            (*durable, *is_poisoned) = (bytes.len(), false);
        }
        let media = Self { files, durable_names: names.clone(), names, unsynced_names: Vec::new() };
        SimDisk(Arc::new(Mutex::new(Machine { media, ..Machine::default() })))
    }

    fn rename(&mut self, change: Vec<Naming>) {
        apply(&mut self.names, &change);
        self.unsynced_names.push(change);
    }

    fn file(&self, path: &Path) -> io::Result<usize> {
        match self.names.get(path) {
            Some(&Node::File(file)) => Ok(file),
            _ => Err(ErrorKind::NotFound.into()),
        }
    }

    fn create(&mut self, path: &Path) -> usize {
        self.files.push(Arc::default());
        self.rename(vec![(path.into(), Some(Node::File(self.files.len() - 1)))]);
        self.files.len() - 1
    }
}

impl SimDisk {
    /// Runs an operation, unless a fault stops it. `work` is told if it is to fail part-way.
    fn run<T>(
        &self,
        operation: Operation,
        work: impl FnOnce(&mut Media, bool) -> io::Result<T>,
    ) -> io::Result<T> {
        let machine = &mut *self.0.lock();
        let fault = machine.fault.filter(|fault| fault.0 == machine.operations.len());
        let fault = fault.map(|fault| fault.1);
        machine.operations.push(operation);
        machine.is_full |= fault == Some(Fault::Full);
        if machine.is_full && matches!(operation, Operation::Create | Operation::Write) {
            return Err(ErrorKind::StorageFull.into());
        }
        let failure = || Err(io::Error::other("simulated fault"));
        if fault == Some(Fault::Refused) {
            return failure();
        }
        let result = work(&mut machine.media, fault == Some(Fault::Partial));
        if let Some(history) = machine.history.as_mut().filter(|_| operation != Operation::Read) {
            history.push(machine.media.clone());
        }
        if fault == Some(Fault::Partial) { failure() } else { result }
    }

    /// A copy of a disk on which everything is synced.
    pub(super) fn copy(&self) -> Self {
        let media = self.0.lock().media.clone();
        Self(Arc::new(Mutex::new(Machine { media, ..Machine::default() })))
    }

    /// Every file that is not empty.
    pub(super) fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let media = &self.0.lock().media;
        let read = |path: &PathBuf| Some(media.files[media.file(path).ok()?].bytes.clone());
        let files = media.names.keys().filter_map(|path| Some((path.clone(), read(path)?)));
        files.filter(|(_, bytes)| !bytes.is_empty()).collect()
    }

    /// Changes a file behind the store's back.
    pub(super) fn corrupt(&self, path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
        let media = &mut self.0.lock().media;
        let file = media.file(path).unwrap();
        let content = Arc::make_mut(&mut media.files[file]);
        change(&mut content.bytes);
        content.durable = content.bytes.len();
    }

    fn handle(&self, file: usize) -> Box<dyn File> {
        Box::new(SimFile { disk: self.clone(), file })
    }
}

impl Disk for SimDisk {
    fn create(&self, path: &Path) -> io::Result<Box<dyn File>> {
        self.run(Operation::Create, |media, _| Ok(self.handle(media.create(path))))
    }

    fn open(&self, path: &Path, _: bool) -> io::Result<Box<dyn File>> {
        self.run(Operation::Read, |media, _| Ok(self.handle(media.file(path)?)))
    }

    fn lock(&self, path: &Path) -> io::Result<Option<Lock>> {
        self.run(Operation::Read, |media, _| media.file(path).or_else(|_| Ok(media.create(path))))?;
        let is_free = self.0.lock().locks.insert(path.into());
        Ok(is_free.then(|| Box::new(SimLock(self.clone(), path.into())) as Lock))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.run(Operation::Rename, |media, _| {
            let node = Node::File(media.file(from)?);
            media.rename(vec![(from.into(), None), (to.into(), Some(node))]);
            Ok(())
        })
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.run(Operation::Remove, |media, _| {
            media.file(path).map(|_| media.rename(vec![(path.into(), None)]))
        })
    }

    fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.run(Operation::Create, |media, _| {
            media.file(from).map(|file| media.rename(vec![(to.into(), Some(Node::File(file)))]))
        })
    }

    fn create_folder(&self, path: &Path) -> io::Result<()> {
        self.run(Operation::Create, |media, _| {
            let data = [(PathBuf::from("/data"), Some(Node::Folder))];
            apply(&mut media.durable_names, &data);
            apply(&mut media.names, &data);
            media.rename(vec![(path.into(), Some(Node::Folder))]);
            Ok(())
        })
    }

    fn remove_folder(&self, path: &Path) -> io::Result<()> {
        self.run(Operation::Remove, |media, _| {
            media.rename(vec![(path.into(), None)]);
            Ok(())
        })
    }

    fn sync_folder(&self, path: &Path) -> io::Result<()> {
        self.run(Operation::SyncFolder, |media, _| {
            let inside = |change: &mut Vec<Naming>| change[0].0.parent() == Some(path);
            for change in media.unsynced_names.extract_if(.., inside) {
                apply(&mut media.durable_names, &change);
            }
            Ok(())
        })
    }

    fn list(&self, path: &Path) -> io::Result<Vec<String>> {
        self.run(Operation::Read, |media, _| {
            let inside = media.names.keys().filter(|name| name.parent() == Some(path));
            Ok(inside.map(|name| name.file_name().unwrap().to_str().unwrap().into()).collect())
        })
    }
}

struct SimLock(SimDisk, PathBuf);

impl Drop for SimLock {
    fn drop(&mut self) {
        self.0.0.lock().locks.remove(&self.1);
    }
}

struct SimFile {
    disk: SimDisk,
    file: usize,
}

impl File for SimFile {
    fn size(&self) -> io::Result<u64> {
        self.disk.run(Operation::Read, |media, _| Ok(media.files[self.file].bytes.len() as u64))
    }

    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        self.disk.run(Operation::Read, |media, _| {
            let mut rest = media.files[self.file].bytes.get(offset as usize..).unwrap_or(&[]);
            io::Read::read_exact(&mut rest, bytes)
        })
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.disk.0.lock().bytes_written += bytes.len();
        self.disk.run(Operation::Write, |media, is_short| {
            let content = Arc::make_mut(&mut media.files[self.file]);
            assert_eq!(offset, content.bytes.len() as u64, "the store only appends");
            content.bytes.extend(&bytes[..bytes.len() / if is_short { 2 } else { 1 }]);
            Ok(())
        })
    }

    fn sync(&self) -> io::Result<()> {
        self.disk.run(Operation::Sync, |media, fails| {
            let content = Arc::make_mut(&mut media.files[self.file]);
            content.is_poisoned |= fails;
            if !content.is_poisoned {
                content.durable = content.bytes.len();
            }
            Ok(())
        })
    }

    fn map(&self) -> io::Result<Box<dyn Mapping>> {
        self.disk.run(Operation::Read, |media, _| Ok(Box::new(media.files[self.file].clone()) as _))
    }
}

impl Mapping for Arc<Content> {
    fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}
