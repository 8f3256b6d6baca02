//! Where ceilings outlive the process: a file of this server's own, and optionally a database that
//! servers share. Each has a thread, and the server's thread only queues work for it.
//!
//! With a database the file still gets every record, but no ID waits for it.

pub mod database;
pub mod file;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use crate::engine::driver::{DatabaseProgress, FileProgress, Progress};
use database::{Address, Database, TableName};
use file::FileLedger;

/// How a ledger's thread reaches the server. Any thread may call these.
#[derive(Clone, Copy)]
pub struct Signals {
    /// There is an answer, or the health has changed.
    pub wake: fn(),
    pub warn: fn(&str),
}

/// What both kinds of ledger report.
#[derive(Clone, Debug, Default)]
pub struct Health {
    /// Why the last attempt failed, until one succeeds.
    pub failure: Option<Arc<str>>,
    /// How often it may have lost records, and so needs all of them again.
    pub losses: u64,
    /// The writes that it has finished, of those queued so far.
    pub done: u64,
    pub queued: u64,
    /// Since when its thread has had work and made no progress.
    pub busy_since: Option<Instant>,
    /// Whether it has not been reached yet at its present address.
    pub is_connecting: bool,
    pub commits: u64,
    pub bytes: u64,
    pub last_sync_unix_ms: u64,
    pub last_sync_took: Duration,
}

impl Health {
    pub fn busy_for(&self) -> Duration {
        self.busy_since
            .map_or(Duration::ZERO, |since| since.elapsed())
    }

    fn note_commit(&mut self, started: Instant) {
        let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        self.commits += 1;
        self.last_sync_unix_ms = since_epoch.as_millis() as u64;
        self.last_sync_took = started.elapsed();
    }
}

pub struct Ledger {
    pub file: FileLedger,
    database: Option<Database>,
}

impl Ledger {
    pub fn of(file: FileLedger) -> Self {
        let database = None;
        Self { file, database }
    }

    pub fn connect(
        &mut self,
        address: Address,
        table: TableName,
        writer: String,
        signals: Signals,
    ) -> Result<(), String> {
        self.database = Some(Database::start(address, table, writer, signals)?);
        Ok(())
    }

    pub fn database(&mut self) -> &mut Database {
        (self.database.as_mut()).expect("only a server with a URL uses the database")
    }

    pub fn database_health(&self) -> Option<Health> {
        self.database.as_ref().map(Database::health)
    }

    /// `false` if a thread had failed.
    pub fn close(self) -> bool {
        self.database.is_none_or(Database::stop) & self.file.close()
    }

    pub fn backend(&self) -> &'static str {
        self.database.as_ref().map_or("file", Database::backend)
    }

    pub fn table(&self) -> String {
        self.database
            .as_ref()
            .map_or(String::new(), Database::table)
    }

    /// That of the ledger which calls wait for.
    pub fn health(&self) -> Health {
        self.database_health().unwrap_or_else(|| self.file.health())
    }

    pub fn progress(&self) -> Progress {
        let file = self.file.health();
        let database = self.database_health();
        Progress {
            file: FileProgress {
                synced: file.done,
                failure: file.failure,
                losses: file.losses,
            },
            database: database.map_or_else(Default::default, |health| DatabaseProgress {
                silent_for: health.busy_for(),
                failure: health.failure,
                losses: health.losses,
            }),
        }
    }
}

/// The values behind these locks are whole after each statement, so a panic spoils none.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
