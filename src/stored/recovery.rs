//! What `idgen-cli recover` carries from a former primary to the promoted replica: the reply of IDGEN.RECORDS, which is
//! the argument of IDGEN.RECOVER. It is never stored.

use serde::{Deserialize, Serialize};

use super::encoding::Stored;
use super::identity::LedgerVersion;
use super::persistent_state::UsedLedger;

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

/// What the former primary reports about itself. The promoted replica decides from this whether the records are
/// complete.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sender {
    /// A random number for each start of the server. A restart numbers the names anew, so pages from two starts must
    /// not be mixed.
    pub process: u64,
    pub is_replica: bool,
    /// The sender's local ledger, with the number of its latest write.
    pub file: LedgerVersion,
    /// Every ledger that the sender knows to have issued its generators' IDs.
    pub used_ledgers: Vec<UsedLedger>,
}

impl Stored for RecordPage {}
