//! How ledgers are identified, so that a server can tell whether its ledger knows the IDs in its data.
//! Frozen: the order of these fields and variants is the stored format.

use serde::{Deserialize, Serialize};

use super::encoding::Stored;

/// A [`LedgerVersions`] keeps this many. To forget one can put a server in doubt, but cannot repeat an ID.
const MAX_LEDGER_VERSIONS: usize = 64;

/// A random number that a ledger gets when it is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LedgerId(pub u64);

/// A ledger at some moment. RDBs and replicated records carry the versions of the ledgers that their IDs came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LedgerVersion {
    /// A local ledger, with the number of its latest write. A file that was restored from a backup has a lower number.
    File(LedgerId, u64),
    /// An SQL ledger. It needs no write number, because the primaries write back what a restored table has lost.
    Table(LedgerId),
    /// The unknown ledger behind data from before 2.0, which does not name its ledger.
    LegacyData,
    /// The table that this server used before 2.0.
    LegacyTable,
}

impl LedgerVersion {
    /// True if the ledger at this version knows every ID that had been issued at version `other`.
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

/// A set of ledgers, each with its latest known version.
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

/// The content of an SQL ledger's identity row.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub id: LedgerId,
    pub stage: Stage,
    /// The ledgers whose records have been copied into this table.
    pub predecessors: LedgerVersions,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    /// The server with this ledger file is copying its records into the table. Only that server may reserve IDs in it.
    Filling(LedgerId),
    Open,
    /// The table's records have moved to another ledger, and the table accepts no more ledger writes.
    Retired,
}

impl Identity {
    pub fn covers(&self, ledger_version: LedgerVersion) -> bool {
        ledger_version == LedgerVersion::Table(self.id) || self.predecessors.covers(ledger_version)
    }
}

impl Stored for Identity {
    const FORMAT_NUMBER: u8 = 4;
}
