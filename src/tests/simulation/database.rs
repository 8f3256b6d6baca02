//! The shared ledger: rows that change only by a compare-and-set.

use std::collections::BTreeMap;
use std::num::NonZeroU64;

use crate::engine::driver::{Claim, ClaimOutcome, Row, Token};
use crate::stored::name::Name;
use crate::stored::record::Record;

#[derive(Default)]
pub struct Database {
    pub rows: BTreeMap<Name, Row>,
    /// The name of every change that the other primaries have to hear of.
    pub changes: Vec<Name>,
    /// Statements of abandoned connections, which may still be committed.
    pub abandoned: Vec<Claim>,
    /// Whether a hand-back is left in its row after it has been taken, which is a flaw.
    pub keeps_hand_backs: bool,
    /// What has been written here or to any server's file, in that order, until the checker takes it.
    pub written: Vec<(Name, Record)>,
    writes: u64,
}

impl Database {
    pub fn run(&mut self, claim: &Claim) -> ClaimOutcome {
        let row = self.rows.get(&claim.name).cloned();
        let is_expected = |expected| row.as_ref().map(|row| row.token) == expected;
        let Some(proposal) = claim
            .proposal
            .as_ref()
            .filter(|it| is_expected(it.expected))
        else {
            return row.map_or(ClaimOutcome::NoRow, ClaimOutcome::Found);
        };
        self.writes += 1;
        let token = Token(NonZeroU64::new(self.writes).unwrap());
        let kept = row
            .and_then(|row| row.unused_from)
            .filter(|_| self.keeps_hand_backs);
        let (record, unused_from) = (proposal.record.clone(), proposal.unused_from.or(kept));
        (self.written).push((claim.name.clone(), Record::decode(&record).unwrap()));
        self.rows.insert(
            claim.name.clone(),
            Row {
                token,
                record,
                unused_from,
            },
        );
        self.changes
            .extend(proposal.is_change.then(|| claim.name.clone()));
        ClaimOutcome::Won(token)
    }
}
