//! The table of generators on disk, which holds whatever Redis's own persistence loses.
//!
//! The server's thread only queues writes. One background thread commits them in order and in
//! groups, also for callers that wait, so that no commit can overtake another.

mod file;
mod store;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::core::Ticket;
use crate::core::error::quoted;
use crate::core::generator::Bookmark;
use crate::core::name::Name;
use crate::core::record::Record;
use store::Store;

#[derive(Clone, Debug, Default)]
pub struct Health {
    pub synced: Ticket,
    /// Why the last attempt to write failed, until one succeeds.
    pub failure: Option<Arc<str>>,
    /// How often the file was deleted or replaced, and so needs every record again.
    pub losses: u64,
    pub commits: u64,
    pub file_bytes: u64,
    pub last_sync_unix_ms: u64,
    pub last_sync_took: Duration,
}

struct Write {
    ticket: Ticket,
    name: Name,
    change: Change,
}

#[derive(Default)]
struct Change {
    record: Option<Record>,
    bookmark: Option<Bookmark>,
}

#[derive(Default)]
struct Shared {
    health: Mutex<Health>,
    changed: Condvar,
}

impl Shared {
    fn health(&self) -> MutexGuard<'_, Health> {
        self.health.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Ledger {
    path: PathBuf,
    was_created: bool,
    queue: mpsc::Sender<Write>,
    shared: Arc<Shared>,
    writer: JoinHandle<()>,
    last_ticket: Ticket,
    /// The ticket that the last wait gave up on.
    overdue: Ticket,
}

impl Ledger {
    /// Opens or creates the file and passes each record to `found`. The background thread calls
    /// `notify` whenever [`Self::health`] has changed. An error names the file and the way out.
    pub fn open(
        path: &Path,
        found: impl FnMut(Name, Record, Option<Bookmark>),
        notify: fn(),
    ) -> Result<Self, String> {
        // Absolute, since CONFIG SET dir changes the working directory; and resolved, so that two
        // links to one file share a lock.
        let path = (path.canonicalize())
            .or_else(|_| std::path::absolute(path))
            .map_err(|error| format!("ledger-file {} is not a path: {error}", shown(path)))?;
        let store = Store::open(&path, found).map_err(|error| error.describe(&path))?;
        let was_created = store.was_created();
        let shared = Arc::new(Shared::default());
        shared.health().file_bytes = store.file_bytes();
        let (queue, writes) = mpsc::channel();
        let writer = thread::Builder::new().name("idgen-ledger".into()).spawn({
            let shared = shared.clone();
            move || writer::run(store, &writes, &shared, notify)
        });
        Ok(Self {
            writer: writer.map_err(|error| format!("cannot start the ledger's thread: {error}"))?,
            path,
            was_created,
            queue,
            shared,
            last_ticket: 0,
            overdue: 0,
        })
    }

    /// The file's path, quoted for a message.
    pub fn shown_path(&self) -> String {
        shown(&self.path)
    }

    pub fn was_created(&self) -> bool {
        self.was_created
    }

    pub fn health(&self) -> Health {
        self.shared.health().clone()
    }

    /// The ticket that the next write will get.
    pub fn next_ticket(&self) -> Ticket {
        self.last_ticket + 1
    }

    /// The writes that were not yet synced when `health` was read.
    pub fn backlog(&self, health: &Health) -> u64 {
        self.last_ticket - health.synced
    }

    /// Queues `record` to be merged into what the file has for `name`.
    pub fn write(&mut self, name: Name, record: Record) {
        self.write_with_bookmark(name, Some(record), None);
    }

    pub fn write_with_bookmark(
        &mut self,
        name: Name,
        record: Option<Record>,
        bookmark: Option<Bookmark>,
    ) {
        self.last_ticket += 1;
        // Should the thread be gone, the ticket is never synced, and so never confirmed.
        let _ = self.queue.send(Write {
            ticket: self.last_ticket,
            name,
            change: Change { record, bookmark },
        });
    }

    /// Somebody waits for the queued writes, so the thread should not gather more.
    pub fn hurry(&self) {
        self.writer.thread().unpark();
    }

    /// Waits until every queued write is synced, for as long as commits come within `patience` of
    /// each other. After giving up it does not wait again until the disk has caught up, so a hung
    /// disk stops the server once.
    pub fn flush(&mut self, patience: Duration) -> bool {
        let mut health = self.shared.health();
        while health.synced < self.last_ticket {
            let synced = health.synced;
            if health.failure.is_some() || synced < self.overdue {
                return false;
            }
            self.hurry();
            let is_unchanged = |now: &mut Health| now.synced == synced && now.failure.is_none();
            let waited = (self.shared.changed).wait_timeout_while(health, patience, is_unchanged);
            let timeout;
            (health, timeout) = waited.unwrap_or_else(PoisonError::into_inner);
            if timeout.timed_out() {
                self.overdue = self.last_ticket;
            }
        }
        true
    }

    /// Syncs what is queued and closes the file; `false` if the disk failed or hung.
    pub fn close(mut self, patience: Duration) -> bool {
        self.overdue = 0;
        let is_synced = self.flush(patience);
        drop(self.queue);
        is_synced && self.writer.join().is_ok()
    }
}

fn shown(path: &Path) -> String {
    quoted(path.as_os_str().as_encoded_bytes())
}
