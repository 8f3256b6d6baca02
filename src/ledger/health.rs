//! What a ledger's thread shares with the server's thread: requests, store events and the ledger's status.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use crate::engine::ports::store::{Awaited, Condition, StoreEvent};

/// How a ledger's thread reaches the server. Any thread may call these functions.
#[derive(Clone, Copy)]
pub struct Signals {
    /// Wakes the server's event loop, because there is a store event or the health has changed.
    pub wake: fn(),
    /// Writes a warning to the server's log.
    pub warn: fn(&str),
}

#[derive(Clone, Debug, Default)]
pub struct Health {
    /// Why the last attempt failed, until one succeeds.
    pub failure: Option<Arc<str>>,
    /// Why the table takes no new rows, as on a full disk. Writes to existing rows go on.
    pub no_room: Option<Arc<str>>,
    /// Whether another database session keeps a generator's row locked. Writes to other rows go on.
    pub has_locked_row: bool,
    /// Why a planned move to another ledger does not go on.
    pub move_trouble: Option<Arc<str>>,
    /// How many other primaries have lately been seen to use the table.
    pub other_primaries: usize,
    /// How many other primaries have yet to write back after a break. See `database::primaries`.
    pub awaited_primaries: usize,
    /// How many of the `queued` writes the thread has finished.
    pub done: u64,
    pub queued: u64,
    /// Since when the thread has had work and made no progress.
    pub busy_since: Option<Instant>,
    /// Whether the database at the present `ledger-url` has yet to be reached.
    pub is_connecting: bool,
    pub commits: u64,
    pub bytes: u64,
    pub last_sync_unix_ms: u64,
    pub last_sync_took: Duration,
}

impl Health {
    pub fn condition(&self, now: impl FnOnce() -> Instant) -> Condition {
        Condition {
            failure: self.failure.clone(),
            silent_for: self
                .busy_since
                .map_or(Duration::ZERO, |since| now() - since),
            awaited_primaries: self.awaited_primaries,
        }
    }

    /// The one problem to show to an operator, if there is any.
    pub fn error(&self) -> Option<Arc<str>> {
        let lock = || {
            "another database session has locked a generator's row in the SQL ledger. End that session's \
             transaction".into()
        };
        let error = self
            .move_trouble
            .clone()
            .or(self.failure.clone())
            .or(self.no_room.clone());
        error.or_else(|| self.has_locked_row.then(lock))
    }

    pub(super) fn note_commit(&mut self, took: Duration) {
        let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        self.commits += 1;
        self.last_sync_unix_ms = since_epoch.as_millis() as u64;
        self.last_sync_took = took;
    }
}

/// The server's thread fills `requests`. The ledger's thread fills `events` and `health`.
#[derive(Default)]
pub(super) struct Mail<Requests> {
    pub requests: Requests,
    pub events: VecDeque<StoreEvent>,
    pub health: Health,
}

#[derive(Default)]
pub(super) struct Mailbox<Requests> {
    mail: Mutex<Mail<Requests>>,
    /// The ledger's thread notifies this after each step.
    pub has_progress: Condvar,
}

impl<Requests> Mailbox<Requests> {
    /// Ignores poisoning. The mail is valid after each statement, so a panic cannot leave it half changed.
    pub fn lock(&self) -> MutexGuard<'_, Mail<Requests>> {
        self.mail.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits until `is_there` holds, for `timeout` at most. Returns at once while the ledger is failing, so that an
    /// outage does not stall the server.
    pub fn wait_until(
        &self,
        timeout: Duration,
        is_there: impl Fn(&Mail<Requests>) -> bool,
    ) -> MutexGuard<'_, Mail<Requests>> {
        let goes_on = |mail: &mut Mail<Requests>| {
            !timeout.is_zero() && mail.health.failure.is_none() && !is_there(mail)
        };
        let waited = self
            .has_progress
            .wait_timeout_while(self.lock(), timeout, goes_on);
        waited.unwrap_or_else(PoisonError::into_inner).0
    }

    pub fn take_event(&self, awaited: Awaited, timeout: Duration) -> Option<StoreEvent> {
        let find = |mail: &Mail<Requests>| mail.events.iter().position(|it| awaited.includes(it));
        let mut mail = self.wait_until(timeout, |mail| find(mail).is_some());
        let place = find(&mail)?;
        mail.events.remove(place)
    }
}
