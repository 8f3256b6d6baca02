//! What a back end stores, and the few statements that it must know.

use std::error::Error;

use sha2::{Digest, Sha256};

use crate::stored::name::Name;

pub type Failure = Box<dyn Error + Send + Sync>;

/// The SHA-256 of a name. Any name fits, and no collation can make two names equal.
pub type RowId = [u8; 32];

pub fn row_id(name: &Name) -> RowId {
    Sha256::digest(name.as_bytes()).into()
}

/// It is written if the row is missing, or has the token `previous`. No token is 0.
pub struct NewRow<'a> {
    pub id: RowId,
    pub token: i64,
    pub previous: i64,
    pub record: &'a [u8],
    pub db: i64,
    pub name: &'a [u8],
    pub definition: String,
    pub reserved: String,
}

pub struct StoredRow {
    pub id: Vec<u8>,
    pub token: i64,
    pub previous: i64,
    pub record: Vec<u8>,
}

/// What the reply to a write tells.
#[derive(Default)]
pub struct Written {
    pub tokens: Vec<i64>,
    /// Whether the other rows are known not to have been written.
    pub is_complete: bool,
}

pub trait Backend {
    /// Checks that the table can be written; `false` if it is missing.
    async fn probe(&mut self) -> Result<bool, Failure>;

    async fn create_table(&mut self) -> Result<(), Failure>;

    /// The setting that keeps the database from syncing its commits, if there is one.
    async fn unsynced_by(&mut self) -> Result<Option<String>, Failure>;

    /// One statement, for rows in the order of their ids, so that two writers cannot deadlock.
    async fn write(&mut self, rows: &[NewRow], writer: &str) -> Result<Written, Failure>;

    async fn read(&mut self, ids: &[RowId]) -> Result<Vec<StoredRow>, Failure>;
}
