//! The rows that idgen keeps in the table for its own use, apart from the identity row.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::primaries::PrimaryEntry;
use super::row::{RowId, StoredRow, row_id};

#[derive(Clone, Copy)]
pub enum LogRow {
    Heartbeat = 0,
    /// The names of the last ADVANCE, ALTER, REPAIR and DROP commands.
    Changes = 1,
}

/// Frozen: the order of these fields is the format.
#[derive(Default, Serialize, Deserialize)]
pub struct Log {
    pub count: u64,
    pub latest: Vec<RowId>,
}

impl LogRow {
    /// No name is as short as one byte.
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

    /// With the row's token, which is 0 if it is missing.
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

pub type Rows = BTreeMap<Vec<u8>, StoredRow>;
