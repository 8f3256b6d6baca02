//! The table of generators on disk, which holds whatever Redis's own persistence loses.
//!
//! One thread commits the queued writes in order and in groups, also for callers that wait, so that
//! no commit can overtake another.

mod disk;
mod mark;
mod store;
mod writer;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::{Health, Signals, lock};
use crate::engine::driver::Ticket;
use crate::engine::{Mark, Saved};
use crate::id::error::quoted;
use crate::stored::name::Name;
use crate::stored::stop_note::Pages;
use mark::Marker;
use store::{Failure, Store};

/// Encoded records.
type Writes = BTreeMap<Name, Vec<u8>>;

#[derive(Default)]
struct Queue {
    /// The latest of each name, so that a long outage holds one write for each.
    records: Writes,
    notes: Option<Pages>,
    /// How long after a commit the next one begins.
    gather: Duration,
    /// Whether somebody waits, so that the thread should not gather more.
    is_urgent: bool,
    is_closed: bool,
    health: Health,
}

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    has_work: Condvar,
    has_progress: Condvar,
}

pub struct FileLedger {
    path: PathBuf,
    pub was_created: bool,
    /// The mark of doubt that lay beside the file once it was open.
    pub mark: Option<Mark>,
    shared: Arc<Shared>,
    writer: JoinHandle<()>,
    marker: Marker,
    /// The ticket that the last wait gave up on.
    overdue: Ticket,
}

impl FileLedger {
    /// Opens or creates the file, and adds what it holds to `saved`. An error names the file and the
    /// way out.
    pub fn open(path: &Path, saved: &mut Saved, signals: Signals) -> Result<Self, String> {
        // Absolute, since CONFIG SET dir changes the working directory; and resolved, so that two
        // links to one file share a lock.
        let path = (path.canonicalize())
            .or_else(|_| std::path::absolute(path))
            .map_err(|error| format!("ledger-file {} is not a path: {error}", shown(path)))?;
        let store = Store::open(&path, saved).map_err(|error| error.describe(&path))?;
        let was_created = store.was_created();
        let shared = Arc::new(Shared::default());
        lock(&shared.queue).health.bytes = store.file_bytes();
        let no_thread = |error| format!("cannot start the ledger's thread: {error}");
        let marker = Marker::start(&path, signals).map_err(no_thread)?;
        let writer = thread::Builder::new().name("idgen-ledger".into()).spawn({
            let shared = shared.clone();
            move || writer::run(store, &shared, signals)
        });
        Ok(Self {
            writer: writer.map_err(no_thread)?,
            mark: mark::read(&path),
            path,
            was_created,
            shared,
            marker,
            overdue: 0,
        })
    }

    /// The file's path, quoted for a message.
    pub fn shown_path(&self) -> String {
        shown(&self.path)
    }

    pub fn health(&self) -> Health {
        lock(&self.shared.queue).health.clone()
    }

    /// Queues `record` to replace what the file has for `name`, well within `timeout`. Tickets rise.
    pub fn write(&self, ticket: Ticket, name: Name, record: Vec<u8>, timeout: Duration) {
        let mut queue = lock(&self.shared.queue);
        queue.gather = writer::gather_time(timeout);
        queue.records.insert(name, record);
        queue.health.queued = ticket;
        if queue.health.busy_since.is_none() {
            queue.health.busy_since = Some(Instant::now());
            self.shared.has_work.notify_one();
        }
    }

    pub fn set_mark(&self, mark: Option<Mark>) {
        self.marker.set(mark);
    }

    pub fn set_mark_now(&self, mark: Mark) -> Result<(), String> {
        mark::write(&self.path, Some(mark)).map_err(|error| Failure::Io(error).describe(&self.path))
    }

    /// Somebody waits for the queued writes.
    pub fn hurry(&self) {
        if !std::mem::replace(&mut lock(&self.shared.queue).is_urgent, true) {
            self.shared.has_work.notify_one();
        }
    }

    /// Waits until every queued write is synced, for as long as commits come within `patience` of
    /// each other, and until `deadline` at most. After giving up it does not wait again until the disk
    /// has caught up, so a hung disk stops the server once.
    pub fn flush(&mut self, patience: Duration, deadline: Option<Instant>) -> bool {
        let mut queue = lock(&self.shared.queue);
        while queue.health.done < queue.health.queued {
            if queue.health.failure.is_some() || queue.health.done < self.overdue {
                return false;
            }
            queue.is_urgent = true;
            self.shared.has_work.notify_one();
            let commits = queue.health.commits;
            let left = deadline.map(|at| at.saturating_duration_since(Instant::now()));
            let patience = left.map_or(patience, |left| left.min(patience));
            let is_stuck =
                |now: &mut Queue| now.health.commits == commits && now.health.failure.is_none();
            let waited = (self.shared.has_progress).wait_timeout_while(queue, patience, is_stuck);
            let timeout;
            (queue, timeout) = waited.unwrap_or_else(PoisonError::into_inner);
            if timeout.timed_out() {
                self.overdue = queue.health.queued;
            }
        }
        true
    }

    /// Syncs what is queued and then the notes of a stop; `false` if the disk failed or hung.
    #[must_use]
    pub fn write_last(&mut self, notes: Pages, patience: Duration) -> bool {
        let mut queue = lock(&self.shared.queue);
        queue.notes = Some(notes);
        queue.health.queued += 1;
        drop(queue);
        self.overdue = 0;
        self.flush(patience, None)
    }

    /// Ends the threads, unless the disk holds one up; `false` if one had failed.
    pub fn close(self) -> bool {
        let mut queue = lock(&self.shared.queue);
        queue.is_closed = true;
        let is_stuck = queue.health.done < queue.health.queued;
        drop(queue);
        self.shared.has_work.notify_one();
        is_stuck || self.writer.join().is_ok() && self.marker.stop()
    }
}

fn shown(path: &Path) -> String {
    quoted(path.as_os_str().as_encoded_bytes())
}
