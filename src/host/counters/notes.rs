//! What the filter has noted about commands, for use after those commands have run.
//!
//! The filter sees a command before the server has checked it, even from a client that has not logged in. It cannot
//! tell the command's database, or on Redis 7.0 its client. So a note says only what may have happened, and every list
//! here has a size limit.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem::take;
use std::time::{Duration, Instant};

use crate::engine::key::MAX_KEY_BYTES;

/// If a WATCH or a MULTI has not ended after this time, its client is assumed to have disconnected.
const TRANSACTION_LIFE: Duration = Duration::from_secs(60);
const MAX_LIST_BYTES: usize = 16 << 20;
/// The engine prepares the reservations for all queued increments in one go, while the whole server waits.
const MAX_INCREMENTS: usize = 10_000;
const MAX_INCREMENT_KEY_BYTES: usize = 1 << 10;

#[derive(Default)]
pub struct FilterNotes {
    /// The keys that commands have written, and that the engine has yet to look at.
    written: KeyList,
    /// How many clients are between MULTI and EXEC. `open_since` is when that number last rose from 0.
    open_transactions: usize,
    open_since: Option<Instant>,
    /// The keys of the writes that were seen while a transaction was open. Such a write may only have been queued, so
    /// its key has to be looked at again after an EXEC.
    queued_writes: KeyList,
    /// Whether a transaction has ended, and `queued_writes` has not been looked at since.
    has_executed: bool,
    /// The increments of listed keys that were seen while a transaction was open, each with its amount.
    queued_increments: Vec<(Vec<u8>, u64)>,
    pub watched: WatchedKeys,
    /// Whether a script or an EXEC has begun since this flag was last cleared.
    pub has_begun_atomic: bool,
}

impl FilterNotes {
    /// Returns `true` if this is the first key that waits for the engine, so that the caller has to ask for a turn.
    pub fn note_write(&mut self, key: &[u8]) -> bool {
        if self.open_transactions > 0 {
            self.queued_writes.add(key);
        }
        let had_none = self.written.is_empty();
        self.written.add(key);
        had_none
    }

    #[inline(always)]
    pub fn has_open_transaction(&self) -> bool {
        self.open_transactions > 0
    }

    pub fn note_increment(&mut self, key: &[u8], amount: u64) {
        if self.queued_increments.len() < MAX_INCREMENTS && key.len() <= MAX_INCREMENT_KEY_BYTES {
            self.queued_increments.push((key.into(), amount));
        }
    }

    pub fn note_multi(&mut self) {
        let now = Instant::now();
        if self
            .open_since
            .is_some_and(|since| now - since > TRANSACTION_LIFE)
        {
            self.open_transactions = 0;
        }
        if self.open_transactions == 0 {
            self.open_since = Some(now);
        }
        if self.open_transactions == 0 || self.queued_increments.len() == MAX_INCREMENTS {
            self.queued_increments.clear();
        }
        self.open_transactions += 1;
    }

    /// Notes an EXEC or a DISCARD. Returns `true` if the engine may have keys to look at.
    pub fn note_end_of_transaction(&mut self) -> bool {
        self.open_transactions = self.open_transactions.saturating_sub(1);
        self.has_executed = !self.queued_writes.is_empty();
        self.has_executed
    }

    /// The total that is queued for each key, for the transaction that is running. Some of the increments may belong to
    /// another client's transaction.
    pub fn take_increments(&mut self) -> BTreeMap<Vec<u8>, u64> {
        let mut totals = BTreeMap::<_, u64>::new();
        for (key, amount) in take(&mut self.queued_increments) {
            let total = totals.entry(key).or_default();
            *total = total.saturating_add(amount);
        }
        totals
    }

    pub fn has_written_keys(&self) -> bool {
        self.has_executed || !self.written.is_empty()
    }

    pub fn take_written(&mut self, limit: usize) -> WrittenKeys {
        if self.written.is_empty() && take(&mut self.has_executed) {
            self.written = if self.open_transactions == 0 {
                take(&mut self.queued_writes)
            } else {
                self.queued_writes.clone()
            };
        }
        let keys = std::iter::from_fn(|| self.written.take_first());
        WrittenKeys {
            keys: keys.take(limit).collect(),
            is_incomplete: take(&mut self.written.has_overflowed),
        }
    }
}

#[derive(Default)]
pub struct WrittenKeys {
    pub keys: Vec<Vec<u8>>,
    /// Whether more keys were written than could be noted.
    pub is_incomplete: bool,
}

#[derive(Clone, Default)]
struct KeyList {
    keys: VecDeque<Vec<u8>>,
    bytes: usize,
    has_overflowed: bool,
}

impl KeyList {
    fn is_empty(&self) -> bool {
        self.keys.is_empty() && !self.has_overflowed
    }

    fn add(&mut self, key: &[u8]) {
        if self.bytes >= MAX_LIST_BYTES {
            self.has_overflowed = true;
        } else if key.len() <= MAX_KEY_BYTES {
            self.bytes += bytes_of(key);
            self.keys.push_back(key.into());
        }
    }

    fn take_first(&mut self) -> Option<Vec<u8>> {
        let key = self.keys.pop_front()?;
        self.bytes -= bytes_of(&key);
        if self.keys.is_empty() {
            self.keys.shrink_to(64);
        }
        Some(key)
    }
}

fn bytes_of(key: &[u8]) -> usize {
    2 * size_of::<Vec<u8>>() + key.len()
}

/// The listed keys that some client may be watching. The module cannot ask the server, because the server ends a
/// client's WATCH before EXEC runs the first command.
#[derive(Default)]
pub struct WatchedKeys {
    recent: BTreeSet<Vec<u8>>,
    /// The keys of the period before `recent`. They are forgotten when the next period begins.
    older: BTreeSet<Vec<u8>>,
    recent_bytes: usize,
    recent_since: Option<Instant>,
}

impl WatchedKeys {
    pub fn add(&mut self, key: &[u8]) {
        self.forget_old();
        if key.len() <= MAX_KEY_BYTES && self.recent.insert(key.into()) {
            self.recent_bytes += bytes_of(key);
        }
    }

    pub fn contains(&mut self, key: &[u8]) -> bool {
        self.forget_old();
        self.recent.contains(key) || self.older.contains(key)
    }

    /// Call this when the key has changed, because a change breaks every WATCH of the key.
    pub fn remove(&mut self, key: &[u8]) {
        self.older.remove(key);
        if self.recent.remove(key) {
            self.recent_bytes -= bytes_of(key);
        }
    }

    fn forget_old(&mut self) {
        let age = self.recent_since.get_or_insert_with(Instant::now).elapsed();
        if age > TRANSACTION_LIFE || self.recent_bytes >= MAX_LIST_BYTES / 4 {
            self.older = take(&mut self.recent);
            // A key can have been added up to one period after `recent` began.
            if age > 2 * TRANSACTION_LIFE {
                self.older.clear();
            }
            self.recent_bytes = 0;
            self.recent_since = Some(Instant::now());
        }
    }
}
