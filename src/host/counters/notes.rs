//! What the filter notes of the commands that pass it, for those that run later.
//!
//! The filter sees a command before the server has checked it, and knows neither its database nor, on Redis 7.0, its
//! client. So a note only says what may be so, and every list here has a limit.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem::take;
use std::time::{Duration, Instant};

use crate::engine::key::MAX_KEY_BYTES;

/// A WATCH or a MULTI that has had no end for so long is taken for that of a client which has gone.
const TRANSACTION_LIFE: Duration = Duration::from_secs(60);
const MAX_LIST_BYTES: usize = 16 << 20;
/// The server drafts a claim for each of these in one go.
const MAX_INCREMENTS: usize = 10_000;
const MAX_INCREMENT_KEY_BYTES: usize = 1 << 10;

#[derive(Default)]
pub struct FilterNotes {
    /// The keys that commands have written, and that the engine has yet to look at.
    written: KeyList,
    /// How many clients are between MULTI and EXEC, and since when there has been one.
    open_transactions: usize,
    open_since: Option<Instant>,
    /// The keys that were named for writing while a transaction was open, so that its EXEC may write them.
    queued_writes: KeyList,
    has_executed: bool,
    /// The same for increments of listed keys, each with its amount.
    queued_increments: Vec<(Vec<u8>, u64)>,
    pub watched: WatchedKeys,
    /// Whether a script or a transaction has begun since this was last taken.
    pub has_begun_atomic: bool,
}

impl FilterNotes {
    /// Says whether the engine now has keys to look at, and had none.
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

    /// For EXEC and DISCARD. Says whether the engine may have keys to look at.
    pub fn note_end_of_transaction(&mut self) -> bool {
        self.open_transactions = self.open_transactions.saturating_sub(1);
        self.has_executed = !self.queued_writes.is_empty();
        self.has_executed
    }

    /// For the transaction that is running. Some may be another client's.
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

/// The listed keys that some client may be watching. The server has ended a client's WATCH before its EXEC runs
/// anything, so the module cannot ask.
#[derive(Default)]
pub struct WatchedKeys {
    recent: BTreeSet<Vec<u8>>,
    /// Those from before `recent` began. They are forgotten when the next period begins.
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

    /// The key has changed, which has broken every WATCH of it.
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
