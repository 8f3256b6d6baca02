//! What tells one ledger from another. Frozen: the order of these fields and variants is the format.

use serde::{Deserialize, Serialize};

use super::encoding::Stored;

/// A list of marks keeps this many. Forgetting one can only cause doubt.
const MAX_LEDGER_VERSIONS: usize = 64;

/// A random number that a ledger gets when it is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LedgerId(pub u64);

/// A ledger at some moment. Data carries the marks of the ledgers that its IDs have come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LedgerVersion {
    /// With the number of its latest claim, which shows a file that has been put back to an earlier day.
    File(LedgerId, u64),
    /// It needs no number, because a table that has gone back is healed.
    Table(LedgerId),
    /// Whichever ledger has issued the IDs of some data from before 2.0.
    LegacyData,
    /// The table that this server used before 2.0.
    LegacyTable,
}

impl LedgerVersion {
    /// Whether the ledger at this mark knows every ID that had been issued at `other`.
    pub fn covers(self, other: Self) -> bool {
        match (self, other) {
            (Self::File(own, own_write), Self::File(id, other_write)) => {
                own == id && own_write >= other_write
            }
            _ => self == other,
        }
    }

    pub fn is_same_ledger(self, other: Self) -> bool {
        self.covers(other) || other.covers(self)
    }

    pub fn is_table(self) -> bool {
        matches!(self, Self::Table(_) | Self::LegacyTable)
    }

    pub fn is_legacy(self) -> bool {
        matches!(self, Self::LegacyData | Self::LegacyTable)
    }
}

/// The latest mark of each of some ledgers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LedgerVersions(Vec<LedgerVersion>);

impl LedgerVersions {
    pub fn covers(&self, ledger_version: LedgerVersion) -> bool {
        self.0.iter().any(|own| own.covers(ledger_version))
    }

    pub fn iter(&self) -> impl Iterator<Item = LedgerVersion> {
        self.0.iter().copied()
    }
}

impl Extend<LedgerVersion> for LedgerVersions {
    fn extend<More: IntoIterator<Item = LedgerVersion>>(&mut self, ledger_versions: More) {
        for ledger_version in ledger_versions {
            if !self.covers(ledger_version) {
                self.0.retain(|&own| !ledger_version.covers(own));
                self.0.push(ledger_version);
            }
        }
        self.0
            .drain(..self.0.len().saturating_sub(MAX_LEDGER_VERSIONS));
    }
}

impl FromIterator<LedgerVersion> for LedgerVersions {
    fn from_iter<All: IntoIterator<Item = LedgerVersion>>(ledger_versions: All) -> Self {
        let mut all = Self::default();
        all.extend(ledger_versions);
        all
    }
}

/// What a table's identity row holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub id: LedgerId,
    pub stage: Stage,
    /// The ledgers whose records have been copied into it.
    pub predecessors: LedgerVersions,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    /// The server with this file is copying its records in. Only that server may issue from it.
    Filling(LedgerId),
    Open,
    /// Its records have moved to a successor, and it takes no more claims.
    Retired,
}

impl Identity {
    pub fn covers(&self, ledger_version: LedgerVersion) -> bool {
        ledger_version == LedgerVersion::Table(self.id) || self.predecessors.covers(ledger_version)
    }
}

impl Stored for Identity {
    const FORMAT: u8 = 4;
}
