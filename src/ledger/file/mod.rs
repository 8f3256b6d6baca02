//! The ledger file. It is the local ledger, and beside the SQL ledger it mirrors each record.
//!
//! This folder owns the file, its lock, its stamp and its thread, and implements the engine's traits `Store` and
//! `File`. It never calls `database`. The thread commits all that is queued in one transaction, so that no write can
//! overtake another.

mod disk;
mod failure;
mod legacy;
mod redb_file;
mod stamp;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::health::{Health, Mail, Signals};
use crate::engine::Saved;
use crate::engine::ports::store::{
    Awaited, Condition, File, FileProgress, LedgerWrite, Store, StoreEvent, Ticket, Urgency,
};
use crate::stored::hashed_tombstone::TombstonePage;
use crate::stored::identity::LedgerId;
use crate::stored::name::Name;
use crate::stored::persistent_state::PersistentState;
use failure::{FileFailure, shown};
use redb_file::{Batch, LedgerFile};
use writer::{Queue, WriterShared};

#[derive(Clone, Copy)]
pub enum IfDamaged {
    /// The file is the ledger, so the load fails. An operator may have a way to get the file back.
    Refuse,
    /// The file is only a copy of the SQL ledger, so it is renamed and a new file takes its place.
    SetAside,
}

pub struct FileLedger {
    path: PathBuf,
    pub was_created: bool,
    /// The kind of file system that holds the file, if its contents are lost with the machine or container.
    pub temporary_disk: Option<&'static str>,
    shared: Arc<WriterShared>,
    writer: JoinHandle<()>,
    /// The ticket for which `sync` has last given up waiting.
    overdue: Ticket,
}

impl FileLedger {
    /// Opens the file, or creates it with `new_id`. An error names the file, and says what to do.
    pub fn open(
        path: &Path,
        new_id: LedgerId,
        if_damaged: IfDamaged,
        signals: Signals,
    ) -> Result<(Self, Saved), String> {
        // The path has to be absolute, because CONFIG SET dir changes the working directory. Symbolic links are
        // resolved, so that two servers with different links to one file meet at the same lock.
        let path = path
            .canonicalize()
            .or_else(|_| std::path::absolute(path))
            .map_err(|error| format!("ledger-file {} is not a valid path: {error}", shown(path)))?;
        let opened = match (LedgerFile::open(&path, new_id), if_damaged) {
            (Err(FileFailure::Damaged(detail)), IfDamaged::SetAside) => LedgerFile::set_aside(&path).and_then(|aside| {
                (signals.warn)(&format!(
                    "the ledger file is damaged ({detail}), and has been renamed to {}. It was only a local copy \
                     of the SQL ledger, so this server goes on from the table, if its data belongs to that table. \
                     Check with IDGEN.DOCTOR, and see docs/repairs.md",
                    shown(&aside)
                ));
                LedgerFile::open(&path, new_id)
            }),
            (opened, _) => opened,
        };
        let (file, saved) = opened.map_err(|error| error.describe(&path))?;
        let was_created = file.was_created();
        let shared = Arc::new(WriterShared::default());
        writer::report(&file, &mut shared.mailbox.lock());
        let writer = thread::Builder::new().name("idgen-ledger".into()).spawn({
            let shared = shared.clone();
            move || writer::run(file, &shared, signals)
        });
        let ledger = Self {
            writer: writer
                .map_err(|error| format!("cannot start the ledger file's thread: {error}"))?,
            temporary_disk: disk::temporary_kind(&path),
            path,
            was_created,
            shared,
            overdue: 0,
        };
        Ok((ledger, saved))
    }

    /// The file's path, quoted for a message.
    pub fn shown_path(&self) -> String {
        shown(&self.path)
    }

    pub fn health(&self) -> Health {
        self.shared.mailbox.lock().health.clone()
    }

    /// Takes `timeout-ms`, which limits how long the thread gathers writes that no call waits for.
    pub fn set_timeout(&self, timeout: Duration) {
        self.shared.mailbox.lock().requests.gather = writer::gather_time(timeout);
    }

    /// Ends the thread, but does not wait for it while writes are unfinished, since the disk may hang. Fails if the
    /// thread had panicked.
    pub fn close(self) -> thread::Result<()> {
        let mut mail = self.shared.mailbox.lock();
        mail.requests.is_closed = true;
        let is_stuck = mail.health.done < mail.health.queued;
        drop(mail);
        self.shared.has_work.notify_one();
        if is_stuck { Ok(()) } else { self.writer.join() }
    }

    /// Makes the next commit replace the stamp. A clean shutdown does this, so that every earlier backup is outdated.
    pub fn renew_stamp(&self) {
        self.queue(|batch| batch.renews_stamp = true);
    }

    /// Tells the thread to commit what is queued, without gathering more writes.
    fn commit_at_once(&self) {
        let mut mail = self.shared.mailbox.lock();
        if mail.health.done < mail.health.queued && !mail.requests.is_urgent {
            mail.requests.is_urgent = true;
            self.shared.has_work.notify_one();
        }
    }

    fn queue(&self, add: impl FnOnce(&mut Batch)) -> Ticket {
        let mut mail = self.shared.mailbox.lock();
        add(&mut mail.requests.batch);
        mail.health.queued += 1;
        if mail.health.busy_since.is_none() {
            mail.health.busy_since = Some(Instant::now());
            self.shared.has_work.notify_one();
        }
        mail.health.queued
    }
}

impl Store for FileLedger {
    fn queue_write(&mut self, ledger_write: LedgerWrite) {
        let proposal = ledger_write
            .proposal
            .expect("the engine only asks the SQL ledger to read a record");
        self.queue(|batch| {
            batch.add(ledger_write.name.clone(), proposal.record);
            batch
                .ledger_writes
                .push((ledger_write.number, ledger_write.name));
        });
    }

    fn submit(&mut self, urgency: Urgency) {
        if urgency == Urgency::Awaited {
            self.commit_at_once();
        }
    }

    fn take_event(&mut self, awaited: Awaited, timeout: Duration) -> Option<StoreEvent> {
        self.shared.mailbox.take_event(awaited, timeout)
    }

    fn condition(&self) -> Condition {
        self.shared.mailbox.lock().health.condition(Instant::now)
    }
}

impl File for FileLedger {
    fn save(&mut self, name: &Name, record: Vec<u8>) -> Ticket {
        self.queue(|batch| batch.add(name.clone(), record))
    }

    fn save_persistent_state(&mut self, persistent: PersistentState, losses_fixed: u64) -> Ticket {
        self.queue(|batch| batch.persistent = Some((persistent, losses_fixed)))
    }

    /// After one timeout, this does not wait again until the disk has caught up. So a hung disk stalls the server only
    /// once.
    fn sync(&mut self, timeout: Duration) -> bool {
        self.commit_at_once();
        let FileProgress { queued, synced, .. } = self.progress();
        if synced < self.overdue {
            return false;
        }
        let mail = self
            .shared
            .mailbox
            .wait_until(timeout, |mail| mail.health.done >= queued);
        if mail.health.done < queued {
            self.overdue = queued;
        }
        mail.health.done >= queued
    }

    /// Does not wait while an earlier read is stuck, so a hung disk stalls the server only once.
    fn hashed_tombstones(
        &mut self,
        from: &Name,
        limit: usize,
        timeout: Duration,
    ) -> Option<TombstonePage> {
        let reading = (from.clone(), limit);
        let mut mail = self.shared.mailbox.lock();
        let is_stuck = mail.requests.readings.values().any(Option::is_none)
            && mail.health.condition(Instant::now).silent_for >= timeout;
        if is_stuck && !timeout.is_zero() {
            return None;
        }
        mail.requests.readings.entry(reading.clone()).or_default();
        drop(mail);
        self.shared.has_work.notify_one();
        let is_there = |mail: &Mail<Queue>| mail.requests.readings[&reading].is_some();
        let mut mail = self.shared.mailbox.wait_until(timeout, is_there);
        is_there(&mail).then(|| mail.requests.readings.remove(&reading))??
    }

    fn progress(&self) -> FileProgress {
        let mail = self.shared.mailbox.lock();
        FileProgress {
            queued: mail.health.queued,
            synced: mail.health.done,
            last_write: mail.requests.last_write,
            losses: mail.requests.losses,
            has_hashed_tombstones: mail.requests.has_hashed_tombstones,
        }
    }
}
