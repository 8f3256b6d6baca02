//! What `idgen-cli recover` carries from a former primary to the promoted replica: the reply of IDGEN.RECORDS, which is
//! the argument of IDGEN.RECOVER. It is never stored.

use serde::{Deserialize, Serialize};

use super::encoding::Stored;
use super::identity::LedgerVersion;
use super::persistent_state::EarlierLedger;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordPage {
    pub sender: Sender,
    /// The page covers the sender's names from the one with this number, up to but not including `end`.
    pub start: u64,
    pub end: u64,
    pub is_last: bool,
    /// Each name with its encoded record. Dropped names are left out.
    pub records: Vec<(Vec<u8>, Vec<u8>)>,
}

/// What the former primary says of itself. The promoted replica decides from this whether the records are complete.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sender {
    /// A random number for each start, because a server numbers its names anew then.
    pub process: u64,
    pub is_replica: bool,
    /// Its local ledger, with the latest reservation in that ledger.
    pub file: LedgerVersion,
    /// Every ledger from which it knows IDs to have come.
    pub earlier_ledgers: Vec<EarlierLedger>,
}

impl Stored for RecordPage {}
