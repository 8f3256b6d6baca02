//! Checks the gaps of one sequence against "The largest gap" in docs/guarantees.md.
//!
//! Clients only take IDs from this sequence. No command advances it, so every gap in it is a lost reserve.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

#[derive(Default)]
pub struct Gaps {
    /// The generator's RESERVE, or `None` for AUTO.
    reserve: Option<u64>,
    /// The setting `reserve-seconds`.
    reserve_ms: i64,
    /// The time and the size of every call that got its IDs.
    calls: Vec<(i64, u64)>,
    /// The most IDs that calls have waited for at one time.
    asked: u64,
    /// The most IDs that have been issued within any `reserve-seconds`.
    recent: u64,
    /// The highest count, and how many interruptions had come before it.
    highest: (u64, u64),
    /// By node, how many interruptions had come before the node's last ID.
    last_issued: BTreeMap<usize, u64>,
    interruptions: u64,
    /// Reserves that a running server has lost, and whose gap has not shown yet. The server may still issue IDs below
    /// such a gap. See [`Self::note_lost_reserve`].
    lost_reserves: u64,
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

    /// An interruption can lose a reserve, and the next ID then shows the gap. It is a crash, a restart, a change of
    /// role or of ledger, or a failure of the database.
    pub fn note_interruption(&mut self) {
        self.interruptions += 1;
    }

    /// Allows one gap at any later time. A server has lost a reservation's outcome, has missed too many changes, or is
    /// moving to another ledger. Or a release may be withdrawn, because a key has moved or a row has gone back.
    pub fn note_lost_reserve(&mut self) {
        self.lost_reserves += 1;
    }

    /// Checks the gap below `counts`, which `node` has just issued. One reserve may be missing for each interruption,
    /// for each lost reserve, and for each other primary of the table, which may still hold that reserve.
    pub fn check_issued(&mut self, node: usize, counts: Range<u64>, now_ms: i64) {
        let own_last = self.last_issued.insert(node, self.interruptions);
        let interruptions = self.interruptions - self.highest.1.min(own_last.unwrap_or(0));
        let others = self.issuers.iter().filter(|&&other| other != node).count() as u64;
        let gap = counts.start.saturating_sub(self.highest.0);
        let allowed = (interruptions + self.lost_reserves + others) * self.largest_gap();
        assert!(
            gap <= allowed,
            "a gap of {gap} exceeds the formula's {allowed}"
        );
        let reserves_in_gap = gap.div_ceil(self.largest_gap());
        self.lost_reserves -= reserves_in_gap.saturating_sub(interruptions + others);
        self.highest = self.highest.max((counts.end, self.interruptions));
        self.calls.push((now_ms, counts.end - counts.start));
        let recent = (self.calls.iter()).filter(|call| call.0 >= now_ms - self.reserve_ms);
        self.recent = self.recent.max(recent.map(|call| call.1).sum());
    }

    /// The unused reserve would be a gap if its server crashed at this moment, so the same formula limits it.
    pub fn check_reserve(&self, ids: u64) {
        let allowed = self.largest_gap();
        assert!(
            ids <= allowed,
            "a reserve of {ids} exceeds the formula's {allowed}"
        );
    }
}
