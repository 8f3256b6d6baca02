//! What the thread of either store shares with the server's.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use crate::engine::ports::store::{Awaited, Condition, StoreEvent};

/// How a store's thread reaches the server. Any thread may call these.
#[derive(Clone, Copy)]
pub struct Signals {
    /// There is news, or the health has changed.
    pub wake: fn(),
    pub warn: fn(&str),
}

#[derive(Clone, Debug, Default)]
pub struct Health {
    /// Why the last attempt failed, until one succeeds.
    pub failure: Option<Arc<str>>,
    /// These two concern only some names, so claims go on.
    pub trouble: Option<Arc<str>>,
    pub has_locked_row: bool,
    /// Why a planned move to another ledger does not go on.
    pub move_trouble: Option<Arc<str>>,
    /// The other primaries that have been seen on the table lately, and those of them that have yet to write back.
    pub other_primaries: usize,
    pub awaited_primaries: usize,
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
    pub fn condition(&self, now: impl FnOnce() -> Instant) -> Condition {
        Condition {
            failure: self.failure.clone(),
            silent_for: self
                .busy_since
                .map_or(Duration::ZERO, |since| now() - since),
            awaited_primaries: self.awaited_primaries,
        }
    }

    /// What keeps a move from going on, or some or all claims from winning.
    pub fn error(&self) -> Option<Arc<str>> {
        let lock = || "another session has locked a name's row in the ledger's table".into();
        let error = self
            .move_trouble
            .clone()
            .or(self.failure.clone())
            .or(self.trouble.clone());
        error.or_else(|| self.has_locked_row.then(lock))
    }

    pub(super) fn note_commit(&mut self, took: Duration) {
        let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        self.commits += 1;
        self.last_sync_unix_ms = since_epoch.as_millis() as u64;
        self.last_sync_took = took;
    }
}

/// The `Requests` go to a store's thread, and the rest comes from it.
#[derive(Default)]
pub(super) struct Mail<Requests> {
    pub requests: Requests,
    pub events: VecDeque<StoreEvent>,
    pub health: Health,
}

#[derive(Default)]
pub(super) struct Mailbox<Requests> {
    mail: Mutex<Mail<Requests>>,
    /// The thread notifies it after each step.
    pub has_progress: Condvar,
}

impl<Requests> Mailbox<Requests> {
    /// The mail is whole after each statement, so a panic spoils nothing.
    pub fn lock(&self) -> MutexGuard<'_, Mail<Requests>> {
        self.mail.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A store that is failing is not waited for.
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
