//! Holds one plain sequence, which clients only issue from, to the formula in docs/guarantees.md.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

#[derive(Default)]
pub struct Gaps {
    /// `None` for AUTO.
    reserve: Option<u64>,
    reserve_ms: i64,
    /// The time and the size of every call that got its IDs.
    calls: Vec<(i64, u64)>,
    /// The most that calls have asked for at once, and the most issued within `reserve-seconds`.
    asked: u64,
    recent: u64,
    /// The highest count, and how many interruptions had come before it.
    highest: (u64, u64),
    /// By node, how many had come before its last ID.
    last_issued: BTreeMap<usize, u64>,
    interruptions: u64,
    /// Reservations whose outcome was lost. Each leaves its gap only when the reserve below it has been used up.
    lost_writes: u64,
    /// The servers that have been asked for IDs as primaries of a table.
    issuers: BTreeSet<usize>,
}

impl Gaps {
    pub fn new(reserve: Option<u64>, reserve_ms: i64) -> Self {
        Self {
            reserve,
            reserve_ms,
            ..Self::default()
        }
    }

    fn largest_gap(&self) -> u64 {
        let by_use = (2 * self.recent).max(32);
        self.asked + self.reserve.unwrap_or(by_use)
    }

    pub fn note_issuer(&mut self, node: usize) {
        self.issuers.insert(node);
    }

    pub fn note_asked(&mut self, ids: u64) {
        self.asked = self.asked.max(ids);
    }

    /// A crash, a restart, a role change, a key that moves, or a write to a table whose outcome is lost.
    pub fn note_interruption(&mut self) {
        self.interruptions += 1;
    }

    pub fn note_lost_write(&mut self) {
        self.lost_writes += 1;
    }

    /// Each other primary of the table may hold the reserve that lies just below these `counts`.
    pub fn check_issued(&mut self, node: usize, counts: Range<u64>, now_ms: i64) {
        let own_last = self.last_issued.insert(node, self.interruptions);
        let interruptions = self.interruptions - self.highest.1.min(own_last.unwrap_or(0));
        let others = self.issuers.iter().filter(|&&other| other != node).count() as u64;
        let gap = counts.start.saturating_sub(self.highest.0);
        let lost_writes = if gap > 0 {
            std::mem::take(&mut self.lost_writes)
        } else {
            0
        };
        let allowed = (interruptions + lost_writes + others) * self.largest_gap();
        assert!(
            gap <= allowed,
            "a gap of {gap} exceeds the formula's {allowed}"
        );
        self.highest = self.highest.max((counts.end, self.interruptions));
        self.calls.push((now_ms, counts.end - counts.start));
        let recent = (self.calls.iter()).filter(|call| call.0 >= now_ms - self.reserve_ms);
        self.recent = self.recent.max(recent.map(|call| call.1).sum());
    }

    /// What is reserved beyond the last ID is a gap if its server crashes now.
    pub fn check_reserve(&self, ids: u64) {
        let allowed = self.largest_gap();
        assert!(
            ids <= allowed,
            "a reserve of {ids} exceeds the formula's {allowed}"
        );
    }
}
