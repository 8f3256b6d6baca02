//! Where an SQL ledger's table lies. A table that was loaded from a dump has the same identity as the original, so only
//! its site can tell the two apart.
//! Frozen: the order of these fields and variants is the stored format.

use serde::{Deserialize, Serialize};

use super::identity::LedgerId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    pub table: LedgerId,
    /// A hash of the hosts, the database and the table that the settings name.
    pub address: u64,
    /// A hash of what the database reports about itself and the table, such as its system identifier. No dump carries
    /// these facts.
    pub fingerprint: u64,
}

impl Site {
    /// A new address alone is a proxy in front of the same table. A new fingerprint alone is a failover or a restore
    /// behind the same address, which all servers follow together. If both are new, other servers may still be using
    /// the original.
    pub fn is_copy_of(self, original: Self) -> bool {
        self.table == original.table
            && self.address != original.address
            && self.fingerprint != original.fingerprint
    }
}
