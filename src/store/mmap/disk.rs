//! Every file operation of the store, behind traits, so that tests can fail each one and cut the
//! power between any two.

use std::fs::{self, OpenOptions, TryLockError};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Path, PathBuf};

use memmap2::Mmap;

use crate::store::StoreError;

/// Held for as long as a lock is.
pub(super) type Lock = Box<dyn Send + Sync>;

pub(super) trait Disk: Send + Sync {
    /// Creates an empty file, in place of any other of that name.
    fn create(&self, path: &Path) -> io::Result<Box<dyn File>>;
    fn open(&self, path: &Path, writable: bool) -> io::Result<Box<dyn File>>;
    /// Creates the file if need be, and locks it. `None` means that another holds the lock.
    fn lock(&self, path: &Path) -> io::Result<Option<Lock>>;
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    fn remove(&self, path: &Path) -> io::Result<()>;
    /// Gives a file that will not change a second name, or else copies it.
    fn link(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Creates a folder and those above it.
    fn create_folder(&self, path: &Path) -> io::Result<()>;
    /// Removes an empty folder.
    fn remove_folder(&self, path: &Path) -> io::Result<()>;
    /// Makes the names in a folder durable, if its file system can.
    fn sync_folder(&self, path: &Path) -> io::Result<()>;
    fn list(&self, path: &Path) -> io::Result<Vec<String>>;
}

pub(super) trait File: Send + Sync {
    fn size(&self) -> io::Result<u64>;
    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()>;
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
    /// Maps a file that will never change again. The mapping needs no descriptor.
    fn map(&self) -> io::Result<Box<dyn Mapping>>;

    fn read_vec(&self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.read_at(offset, &mut bytes).map(|()| bytes)
    }
}

pub(super) trait Mapping: Send + Sync {
    fn bytes(&self) -> &[u8];
    /// Hints that a range is about to be read.
    fn will_need(&self, _range: Range<usize>) {}
    /// Takes the pages out of this process's resident memory. They stay in the page cache.
    fn release(&self) {}
}

/// Names the file in an error.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T, StoreError>;
}

impl<T, E: Into<StoreError>> At<T> for Result<T, E> {
    #[inline]
    fn at(self, path: &Path) -> Result<T, StoreError> {
        self.map_err(|error| error.into().with_place(path.display()))
    }
}

/// The operating system's files.
pub(super) struct Os;

impl Disk for Os {
    fn create(&self, path: &Path) -> io::Result<Box<dyn File>> {
        let mut options = OpenOptions::new();
        Ok(Box::new(options.read(true).write(true).create(true).truncate(true).open(path)?))
    }

    fn open(&self, path: &Path, writable: bool) -> io::Result<Box<dyn File>> {
        Ok(Box::new(reached(path, OpenOptions::new().read(true).write(writable).open(path))?))
    }

    fn lock(&self, path: &Path) -> io::Result<Option<Lock>> {
        let file = OpenOptions::new().write(true).create(true).truncate(false).open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Box::new(LockedFile(file)))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        // Windows may refuse to replace a file while a reader has it open, which is not for long.
        for pause in (0..10).filter(|_| cfg!(windows)) {
            match fs::rename(from, to) {
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                    std::thread::sleep(std::time::Duration::from_millis(1 << pause));
                }
                result => return result,
            }
        }
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::hard_link(from, to).or_else(|_| {
            let mut copy = fs::File::create_new(to)?;
            io::copy(&mut fs::File::open(from)?, &mut copy).and_then(|_| copy.sync_all())
        })
    }

    fn create_folder(&self, path: &Path) -> io::Result<()> {
        let missing = path.ancestors().take_while(|folder| !folder.exists()).count();
        fs::create_dir_all(path)?;
        path.ancestors().take(missing).try_for_each(|made| self.sync_folder(&made.join("..")))
    }

    fn remove_folder(&self, path: &Path) -> io::Result<()> {
        fs::remove_dir(path)
    }

    fn sync_folder(&self, path: &Path) -> io::Result<()> {
        // Windows cannot open a folder this way, and NTFS journals its names.
        if !cfg!(unix) {
            return Ok(());
        }
        match fs::File::open(path)?.sync_all() {
            Err(error) if cannot_sync_folders(&error) => Ok(()),
            result => result,
        }
    }

    fn list(&self, path: &Path) -> io::Result<Vec<String>> {
        reached(path, fs::read_dir(path))?
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
            .collect()
    }
}

/// Some network and FUSE file systems answer `EINVAL` or `ENOTSUP`, and exFAT on macOS `ENOTTY`.
/// Any other error is a sync that failed.
fn cannot_sync_folders(error: &io::Error) -> bool {
    const MACOS_ENOTTY: i32 = 25;
    const MACOS_ENOTSUP: i32 = 45;
    matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported)
        || cfg!(target_os = "macos")
            && matches!(error.raw_os_error(), Some(MACOS_ENOTTY | MACOS_ENOTSUP))
}

/// Lets "not found" stand only for what is absent, and not for what lies behind a dangling link.
fn reached<T>(path: &Path, result: io::Result<T>) -> io::Result<T> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => check_links(path).and(Err(error)),
        result => result,
    }
}

/// Fails if `path`, or a folder above it, is a link that leads nowhere.
pub(crate) fn check_links(path: &Path) -> io::Result<()> {
    // With a trailing slash, the link itself would not be looked at.
    let path: PathBuf = path.components().collect();
    if let Some(link) = path.ancestors().find(|above| above.symlink_metadata().is_ok())
        && let Ok(target) = link.read_link()
        && let Err(error) = link.metadata()
    {
        let subject = if link == path { "it".into() } else { link.to_string_lossy() };
        let target = target.display();
        let cause = format!("{subject} is a link to {target}, which cannot be reached: {error}");
        return Err(io::Error::other(cause));
    }
    Ok(())
}

struct LockedFile(fs::File);

impl Drop for LockedFile {
    fn drop(&mut self) {
        // Closing is not enough while a child process that is being started shares the descriptor.
        let _ = self.0.unlock();
    }
}

impl File for fs::File {
    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    #[cfg(unix)]
    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        std::os::unix::fs::FileExt::read_exact_at(self, bytes, offset)
    }

    #[cfg(unix)]
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        std::os::unix::fs::FileExt::write_all_at(self, bytes, offset)
    }

    #[cfg(windows)]
    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        use std::os::windows::fs::FileExt;
        transfer(bytes.len(), |done| self.seek_read(&mut bytes[done..], offset + done as u64))
    }

    #[cfg(windows)]
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        use std::os::windows::fs::FileExt;
        transfer(bytes.len(), |done| self.seek_write(&bytes[done..], offset + done as u64))
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }

    #[expect(unsafe_code, reason = "mapping a file")]
    fn map(&self) -> io::Result<Box<dyn Mapping>> {
        // SAFETY: only segments, map files and parts of history are mapped. One is complete before
        // it is mapped, and the store never writes to it or truncates it again. `MmapStore`
        // documents that no other program may do so either.
        let map = unsafe { Mmap::map(self) }?;
        // A search of the index should not read the pages around each probe. It is only a hint.
        #[cfg(unix)]
        let _ = map.advise(memmap2::Advice::Random);
        Ok(Box::new(map))
    }
}

/// Repeats `step`, which is told how many bytes are done, until `length` are.
#[cfg(windows)]
fn transfer(length: usize, mut step: impl FnMut(usize) -> io::Result<usize>) -> io::Result<()> {
    let mut done = 0;
    while done < length {
        match step(done)? {
            0 => return Err(ErrorKind::UnexpectedEof.into()),
            moved => done += moved,
        }
    }
    Ok(())
}

impl Mapping for Mmap {
    fn bytes(&self) -> &[u8] {
        self
    }

    #[cfg(unix)]
    fn will_need(&self, range: Range<usize>) {
        // Linux cuts each request down to the device's read-ahead, which is 128 KiB by default.
        const STEP: usize = 128 << 10;
        for start in range.clone().step_by(STEP) {
            let _ =
                self.advise_range(memmap2::Advice::WillNeed, start, STEP.min(range.end - start));
        }
    }

    #[cfg(unix)]
    #[expect(unsafe_code, reason = "advice on a mapping")]
    fn release(&self) {
        // SAFETY: the mapping is shared and read-only, and its file never changes, so each page
        // comes back with the same bytes, also for a thread that is reading it now.
        let _ = unsafe { self.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
    }
}
