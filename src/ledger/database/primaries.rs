//! Lets the other primaries write back after a break, before this primary reserves IDs again. A *break* is any event
//! after which the table may have lost commits, such as a new connection.
//!
//! Suppose that primary B reserves up to 500, and the database fails over to a standby that has only seen 400. If
//! primary A reaches the standby first, it would reserve 401 to 500 as well. So each primary keeps an entry in one row
//! of the table, and remembers whose entries it has seen change. After a break, a primary waits until each of those
//! primaries has written a new entry which says that the table has all its records again. The wait has a time limit, so
//! this is not a consensus protocol.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::engine::ports::store::{BreakNumber, Presence};
use crate::stored::identity::LedgerId;

/// A primary renews its entry this often.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(2);
/// A primary whose entry has not changed for this long is not waited for.
const RUNNING_WINDOW: Duration = Duration::from_secs(30);
/// An entry that has not changed for this long is taken for a dead server's, and is removed from the row.
const ENTRY_LIFE: Duration = Duration::from_secs(60);
const MAX_WAIT: Duration = Duration::from_secs(10);

/// Frozen: the order of these fields is the format.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct PrimaryEntry {
    /// A random number for each start of a server.
    process: u64,
    /// A random number for each write. A counter could repeat after a restore.
    version: u64,
    /// A random number for each break. A new value asks the other primaries to renew their entries at once.
    question: u64,
    stage: PrimaryStage,
}

/// Frozen: the order of these variants is the format.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum PrimaryStage {
    WritingBack,
    WrittenBack,
    /// The server has become a replica.
    Gone,
}

/// Another server's entry. Its times are on the clock [`Primaries::watched_for`].
struct Seen {
    entry: PrimaryEntry,
    changed_at: Duration,
    /// When the server was last known to be a running primary.
    running_at: Option<Duration>,
}

pub struct Primaries {
    process: u64,
    question: u64,
    breaks: BreakNumber,
    others: BTreeMap<u64, Seen>,
    /// For how long this server has been able to read the table. This clock stops during an outage. Otherwise a long
    /// outage would make every other primary look dead, just when this server has to wait for them.
    watched_for: Duration,
    /// `None` until the first look after a break.
    last_look: Option<Instant>,
    awaited: BTreeSet<u64>,
    waits_until: Option<Instant>,
    /// What this server's entry has last said, and since when.
    written: Option<(PrimaryStage, Instant)>,
    /// Whether this server has had a break, or has seen a new `question`, since it last wrote its entry.
    owes_answer: bool,
}

impl Primaries {
    pub fn new(process: u64) -> Self {
        Self {
            process,
            question: 0,
            breaks: 0,
            others: BTreeMap::new(),
            watched_for: Duration::ZERO,
            last_look: None,
            awaited: BTreeSet::new(),
            waits_until: None,
            written: None,
            owes_answer: false,
        }
    }

    pub fn running(&self) -> impl Iterator<Item = u64> {
        let is_running = |seen: &&Seen| {
            seen.running_at
                .is_some_and(|it| self.watched_for - it < RUNNING_WINDOW)
        };
        self.others
            .values()
            .filter(is_running)
            .map(|seen| seen.entry.process)
    }

    pub fn awaited(&self) -> usize {
        self.awaited.len()
    }

    pub fn note_break(&mut self, question: u64, now: Instant) -> BreakNumber {
        self.question = question;
        self.last_look = None;
        self.awaited = self.running().collect();
        self.waits_until = Some(now + MAX_WAIT);
        self.owes_answer = true;
        self.breaks += 1;
        self.breaks
    }

    /// For a table that has been retired. The server that retires a table copies all of it, so no other primary has
    /// anything to write back to the new ledger.
    pub fn forget_others(&mut self) {
        self.others.clear();
        self.awaited.clear();
    }

    /// Call this when the table is missing or out of reach. Finding the table again is a break, which begins a new
    /// wait.
    pub fn stop_waiting(&mut self) {
        self.awaited.clear();
    }

    /// Ends a wait that has taken too long, and says how many primaries have not answered.
    pub fn time_out(&mut self, now: Instant) -> usize {
        if self.waits_until.take_if(|time| *time <= now).is_none() {
            return 0;
        }
        let missing = std::mem::take(&mut self.awaited);
        self.others.retain(|process, _| !missing.contains(process));
        missing.len()
    }

    pub fn note_entries(&mut self, entries: &[PrimaryEntry], now: Instant) {
        // What the first look after a break finds may come from a backup. Only a later change shows a running server.
        let last_look = self.last_look.replace(now);
        self.watched_for += last_look.map_or(Duration::ZERO, |last| now - last);
        for &entry in entries.iter().filter(|it| it.process != self.process) {
            let before = self.others.get(&entry.process);
            if before.is_some_and(|it| it.entry.version == entry.version) {
                continue;
            }
            self.owes_answer |= before.is_none_or(|it| it.entry.question != entry.question);
            let mut running_at = before.and_then(|it| it.running_at);
            if last_look.is_some() {
                running_at = (entry.stage != PrimaryStage::Gone).then_some(self.watched_for);
                if entry.stage != PrimaryStage::WritingBack {
                    self.awaited.remove(&entry.process);
                }
            }
            let changed_at = self.watched_for;
            self.others.insert(
                entry.process,
                Seen {
                    entry,
                    changed_at,
                    running_at,
                },
            );
        }
        let is_listed = |process: u64| entries.iter().any(|it| it.process == process);
        self.others.retain(|&process, seen| {
            self.watched_for - seen.changed_at < ENTRY_LIFE || is_listed(process)
        });
    }

    /// Whether another server may be waiting for this server's next entry in `table`.
    pub fn has_entry_to_publish(&self, presence: Presence, table: LedgerId) -> bool {
        let is_new = |stage| self.written.is_none_or(|last| last.0 != stage);
        self.stage(presence, table)
            .is_some_and(|stage| self.owes_answer || is_new(stage))
    }

    /// The row's new entries, or `None` if this server's entry is not due. Dead servers' entries are left out, and this
    /// server's entry comes last.
    pub fn renewed(
        &self,
        entries: &[PrimaryEntry],
        presence: Presence,
        table: LedgerId,
        version: u64,
        now: Instant,
    ) -> Option<Vec<PrimaryEntry>> {
        let stage = self.stage(presence, table)?;
        let is_old = stage != PrimaryStage::Gone
            && self
                .written
                .is_some_and(|last| now - last.1 >= RENEWAL_INTERVAL);
        if !(is_old || self.has_entry_to_publish(presence, table)) {
            return None;
        }
        let is_kept = |entry: &&PrimaryEntry| {
            let seen = self.others.get(&entry.process);
            seen.is_some_and(|it| self.watched_for - it.changed_at < ENTRY_LIFE)
        };
        let own = PrimaryEntry {
            process: self.process,
            version,
            question: self.question,
            stage,
        };
        Some(
            entries
                .iter()
                .filter(is_kept)
                .copied()
                .chain([own])
                .collect(),
        )
    }

    /// `entries` must come from [`Self::renewed`].
    pub fn note_written(&mut self, entries: &[PrimaryEntry], now: Instant) {
        self.written = entries.last().map(|own| (own.stage, now));
        self.owes_answer = false;
    }

    fn stage(&self, presence: Presence, found: LedgerId) -> Option<PrimaryStage> {
        match presence {
            Presence::Primary {
                table,
                written_back,
            } if table == found => Some(if written_back == self.breaks {
                PrimaryStage::WrittenBack
            } else {
                PrimaryStage::WritingBack
            }),
            Presence::Replica if self.written.is_some() => Some(PrimaryStage::Gone),
            _ => None,
        }
    }
}
