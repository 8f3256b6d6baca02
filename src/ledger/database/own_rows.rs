//! The rows that idgen keeps in the table for its own use, apart from the identity row.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::primaries::PrimaryEntry;
use super::row::{RowId, StoredRow, row_id};

#[derive(Clone, Copy)]
pub enum LogRow {
    /// Its count rises every few seconds, which shows that writes commit. A count that falls shows a restore.
    Heartbeat = 0,
    /// Lists the generators that commands such as ADVANCE, ALTER, REPAIR, REWIND and DROP have changed last, so that
    /// the other primaries read those rows again.
    Changes = 1,
}

/// Frozen: the order of these fields is the format.
#[derive(Default, Serialize, Deserialize)]
pub struct Log {
    /// How many entries have ever been appended. Only the last ones are still in `latest`.
    pub count: u64,
    pub latest: Vec<RowId>,
}

impl LogRow {
    /// This cannot be a generator's row id, because a name begins with four bytes for its database number.
    pub fn id(self) -> RowId {
        row_id(&[self as u8])
    }

    /// For the column `name`.
    pub fn label(self) -> &'static str {
        match self {
            Self::Heartbeat => "(heartbeat)",
            Self::Changes => "(changes)",
        }
    }

    /// The row's version and its log. The version is 0 if the row is missing.
    pub fn log_in(self, rows: &Rows) -> (i64, Log) {
        match rows.get(&self.id()[..]) {
            Some(row) => (
                row.row_version,
                postcard::from_bytes(&row.record).unwrap_or_default(),
            ),
            None => (0, Log::default()),
        }
    }
}

/// The row that lists the primaries, as a check has read it.
pub struct PrimariesRow {
    pub row_version: i64,
    pub entries: Vec<PrimaryEntry>,
}

impl PrimariesRow {
    pub fn id() -> RowId {
        row_id(&[2])
    }

    pub fn among(rows: &Rows) -> Self {
        let row = rows.get(&Self::id()[..]);
        Self {
            row_version: row.map_or(0, |row| row.row_version),
            entries: row
                .and_then(|row| postcard::from_bytes(&row.record).ok())
                .unwrap_or_default(),
        }
    }
}

/// By row id.
pub type Rows = BTreeMap<Vec<u8>, StoredRow>;
