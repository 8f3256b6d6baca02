//! What tells one ledger from another. Frozen: the order of these fields and variants is the format.

use serde::{Deserialize, Serialize};

use super::encoding::Stored;

/// A list of marks keeps this many. Forgetting one can only cause doubt.
const MAX_MARKS: usize = 64;

/// A random number that a ledger gets when it is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LedgerId(pub u64);

/// A ledger at some moment. Data carries the marks of the ledgers that its IDs have come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mark {
    /// With the number of its latest claim, which shows a file that has been put back to an earlier day.
    File(LedgerId, u64),
    /// It needs no number, because a table that has gone back is healed.
    Table(LedgerId),
    /// Whichever ledger has issued the IDs of some data from before 2.0.
    EarlierData,
    /// The table that this server used before 2.0.
    EarlierTable,
}

impl Mark {
    /// Whether the ledger at this mark knows every ID that had been issued at `other`.
    pub fn covers(self, other: Self) -> bool {
        match (self, other) {
            (Self::File(own, own_claim), Self::File(id, claim)) => own == id && own_claim >= claim,
            _ => self == other,
        }
    }

    pub fn is_same_ledger(self, other: Self) -> bool {
        self.covers(other) || other.covers(self)
    }

    pub fn is_table(self) -> bool {
        matches!(self, Self::Table(_) | Self::EarlierTable)
    }

    pub fn is_earlier(self) -> bool {
        matches!(self, Self::EarlierData | Self::EarlierTable)
    }
}

/// The latest mark of each of some ledgers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Marks(Vec<Mark>);

impl Marks {
    pub fn covers(&self, mark: Mark) -> bool {
        self.0.iter().any(|own| own.covers(mark))
    }

    pub fn iter(&self) -> impl Iterator<Item = Mark> {
        self.0.iter().copied()
    }
}

impl Extend<Mark> for Marks {
    fn extend<More: IntoIterator<Item = Mark>>(&mut self, marks: More) {
        for mark in marks {
            if !self.covers(mark) {
                self.0.retain(|&own| !mark.covers(own));
                self.0.push(mark);
            }
        }
        self.0.drain(..self.0.len().saturating_sub(MAX_MARKS));
    }
}

impl FromIterator<Mark> for Marks {
    fn from_iter<All: IntoIterator<Item = Mark>>(marks: All) -> Self {
        let mut all = Self::default();
        all.extend(marks);
        all
    }
}

/// What a table's identity row holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub id: LedgerId,
    pub stage: Stage,
    /// The ledgers whose records have been copied into it.
    pub predecessors: Marks,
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
    pub fn covers(&self, mark: Mark) -> bool {
        mark == Mark::Table(self.id) || self.predecessors.covers(mark)
    }
}

impl Stored for Identity {
    const FORMAT: u8 = 4;
}
