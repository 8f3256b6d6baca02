//! A row of the table, as it is written and as it is read.

use std::num::NonZeroU64;

use sha2::{Digest, Sha256};

use crate::engine::ports::store::{Proposal, ReadingNumber, Row, RowVersion, StoreEvent};
use crate::stored::legacy;
use crate::stored::name::Name;
use crate::stored::record::Record;

/// The SHA-256 of a name. Any name fits, and no collation can make two names equal.
pub type RowId = [u8; 32];

/// The id of the row that holds the table's identity. It sorts last, so a restore in the order of the ids writes it
/// last, and a half-restored table has no identity.
pub const IDENTITY_ROW: RowId = [0xff; 32];
/// How many rows one step of a table scan reads. A ledger write waits behind one such step at most.
pub const PAGE: usize = if cfg!(test) { 8 } else { 2000 };
/// The column `db` of a hashed tombstone's row, whose column `name` is empty.
const DROPPED_DB: i64 = -2;
/// The column `db` of idgen's own rows.
pub const OWN_DB: i64 = -1;

/// For idgen's own rows. A generator's row id comes from [`Name::digest`].
pub fn row_id(name: &[u8]) -> RowId {
    Sha256::digest(name).into()
}

/// A hash that can be stored, since it is the same in every version of idgen.
pub fn short_hash(text: &str) -> u64 {
    u64::from_le_bytes(
        *row_id(text.as_bytes())
            .first_chunk()
            .expect("a digest has 32 bytes"),
    )
}

/// A row to write. The write wins if the stored row has the version `previous`, or if `previous` is 0 and the row is
/// missing. The table's column for the row version is `token`.
#[derive(Clone)]
pub struct NewRow {
    pub id: RowId,
    pub row_version: i64,
    pub previous: i64,
    pub record: Vec<u8>,
    /// This field and the next give the generator's name to a table scan. The fields after them are for people who read
    /// the table.
    pub db: i64,
    pub name: Vec<u8>,
    pub definition: String,
    pub reserved: String,
    pub written_by: String,
}

impl NewRow {
    pub fn of(name: &Name, proposal: &Proposal, row_version: i64, written_by: &str) -> Self {
        let record = Record::decode(&proposal.record).unwrap_or_default();
        let state = record.sole().ok();
        let definition = state.map(|it| it.definition.to_string());
        let reserved = state.and_then(|it| it.id_below(it.high_water, 0));
        let remembered = record
            .remembered
            .map(|it| it.number.to_string().into_bytes());
        let reserved = reserved.or(remembered);
        let (db, key) = match name.parts() {
            (db, key) if record.is_in_use() => (db.into(), key),
            _ => (DROPPED_DB, &[][..]),
        };
        Self {
            id: name.digest(),
            row_version,
            previous: proposal
                .expected
                .map_or(0, |row_version| row_version.0.get() as i64),
            record: proposal.record.clone(),
            db,
            name: key.into(),
            // As ASCII, which every database encoding can store.
            definition: definition
                .unwrap_or_default()
                .as_bytes()
                .escape_ascii()
                .to_string(),
            reserved: reserved.unwrap_or_default().escape_ascii().to_string(),
            written_by: written_by.into(),
        }
    }
}

/// In the order of the fields of [`StoredRow`].
pub const STORED_COLUMNS: &str = "id, token, previous, record, db, name, written_by";

#[derive(Clone)]
pub struct StoredRow {
    pub id: Vec<u8>,
    pub row_version: i64,
    pub previous: i64,
    pub record: Vec<u8>,
    pub db: i64,
    pub name: Vec<u8>,
    pub written_by: String,
}

impl StoredRow {
    /// `None` for one of idgen's own rows, and for a row whose name somebody has edited.
    pub fn name(&self) -> Option<Name> {
        if self.db == DROPPED_DB {
            return Some(Name::hashed_tombstone_of(self.id[..].try_into().ok()?));
        }
        let name = Name::new(self.db.try_into().ok()?, &self.name);
        (self.id == name.digest()).then_some(name)
    }

    /// Whether this is a generator's row that cannot be read.
    pub fn is_damaged(&self) -> bool {
        let is_readable =
            self.name().is_some() && self.row_version != 0 && Record::decode(&self.record).is_ok();
        self.db != OWN_DB && !is_readable
    }

    pub fn gives_priority(&self) -> bool {
        self.row_version != 0 && self.row_version & 1 == 0
    }

    pub fn into_row(self) -> Row {
        let Some(row_version) = as_row_version(self.row_version) else {
            // No server writes the version 0, so such a row counts as damaged.
            return Row {
                row_version: RowVersion(NonZeroU64::MIN),
                record: Vec::new(),
            };
        };
        let record = legacy::with_release(&self.record, &self.written_by).unwrap_or(self.record);
        Row {
            row_version,
            record,
        }
    }

    /// For a row that the engine has not asked for.
    pub fn into_event(self) -> Option<StoreEvent> {
        Some(StoreEvent::Row(self.name()?, self.into_row(), None))
    }

    /// For a row of a table scan that the engine has asked for.
    pub fn into_scan_event(self, scan: ReadingNumber) -> Option<StoreEvent> {
        Some(StoreEvent::Row(self.name()?, self.into_row(), Some(scan)))
    }
}

pub fn as_row_version(number: i64) -> Option<RowVersion> {
    NonZeroU64::new(number as u64).map(RowVersion)
}
