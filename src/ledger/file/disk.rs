//! File system calls: the lock that keeps other servers out, and plain I/O for redb.
//!
//! redb's own lock is not used. A BGSAVE child would inherit it, and if the server were then killed, the restarted
//! server could not open the ledger. A POSIX record lock is not inherited. That lock is on a file of its own, because a
//! process loses it when it closes any descriptor of the locked file.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use redb::{BackendError, StorageBackend};
use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::Errno;

pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Makes the creation, renaming or removal of a file beside `path` durable.
pub fn sync_directory(path: &Path) -> io::Result<()> {
    File::open(path.parent().unwrap_or(path))?.sync_all()
}

pub fn remove_if_present(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result,
    }
}

pub fn temporary_kind(path: &Path) -> Option<&'static str> {
    // The numbers are those of linux/magic.h.
    match rustix::fs::statfs(path).ok()?.f_type as u32 {
        0x0102_1994 => Some("tmpfs"),
        0x8584_58f6 => Some("ramfs"),
        0x794c_7630 => Some("a container's overlay"),
        _ => None,
    }
}

/// Whether `path` still leads to `file`. Writes to a deleted file succeed, and are lost.
fn is_at(file: &File, path: &Path) -> bool {
    match (file.metadata(), fs::metadata(path)) {
        (Ok(open), Ok(named)) => (open.dev(), open.ino()) == (named.dev(), named.ino()),
        _ => false,
    }
}

pub struct FileLock {
    file: File,
    path: PathBuf,
}

impl FileLock {
    /// `None` if another process holds the lock.
    pub fn take(ledger: &Path) -> io::Result<Option<Self>> {
        let path = with_suffix(ledger, ".lock");
        let file = OpenOptions::new().append(true).create(true).open(&path)?;
        match fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive) {
            Ok(()) => Ok(Some(Self { file, path })),
            Err(Errno::AGAIN | Errno::ACCESS) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    pub fn is_in_place(&self) -> bool {
        is_at(&self.file, &self.path)
    }
}

#[derive(Clone, Debug)]
pub struct DataFile {
    file: Arc<File>,
    expected_bytes: Arc<AtomicU64>,
}

impl DataFile {
    pub fn open(path: &Path, options: &mut OpenOptions) -> io::Result<Self> {
        let file = options.read(true).write(true).open(path)?;
        Ok(Self {
            expected_bytes: Arc::new(file.metadata()?.len().into()),
            file: Arc::new(file),
        })
    }

    pub fn bytes(&self) -> u64 {
        self.expected_bytes.load(Relaxed)
    }

    /// Whether nobody has deleted, replaced or truncated the file.
    pub fn is_in_place(&self, path: &Path) -> bool {
        is_at(&self.file, path) && self.len().is_ok_and(|bytes| bytes >= self.bytes())
    }
}

impl StorageBackend for DataFile {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.file.metadata()?.len())
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        Ok(self.file.read_exact_at(out, offset)?)
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        self.file.set_len(len)?;
        self.expected_bytes.store(len, Relaxed);
        Ok(())
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(self.file.sync_data()?)
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        Ok(self.file.write_all_at(data, offset)?)
    }
}
