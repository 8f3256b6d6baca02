//! The shared ledger: rows that change only by a compare-and-set.

use std::collections::BTreeMap;
use std::num::NonZeroU64;

use crate::engine::driver::{Claim, ClaimOutcome, Token};
use crate::stored::name::Name;

#[derive(Default)]
pub struct Database {
    pub rows: BTreeMap<Name, (Token, Vec<u8>)>,
    /// Statements of abandoned connections, which may still be committed.
    pub abandoned: Vec<Claim>,
    writes: u64,
}

impl Database {
    pub fn run(&mut self, claim: &Claim) -> ClaimOutcome {
        let row = self.rows.get(&claim.name).cloned();
        match (&claim.proposal, row) {
            (Some(proposal), row)
                if row
                    .as_ref()
                    .is_none_or(|row| Some(row.0) == proposal.expected) =>
            {
                self.writes += 1;
                let token = Token(NonZeroU64::new(self.writes).unwrap());
                self.rows
                    .insert(claim.name.clone(), (token, proposal.record.clone()));
                ClaimOutcome::Won(token)
            }
            (_, Some((token, record))) => ClaimOutcome::Found(token, record),
            (_, None) => ClaimOutcome::NoRow,
        }
    }
}
