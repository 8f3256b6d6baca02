//! The few statements that idgen needs from an SQL database. Each kind of database implements [`Backend`].

use async_trait::async_trait;

use super::failure::Failure;
use super::row::{NewRow, RowId, StoredRow};

/// What the reply to a write tells.
pub struct Written {
    pub row_versions: Vec<i64>,
    /// Whether the other rows are known not to have been written.
    pub is_complete: bool,
}

impl Written {
    pub const NOTHING: Self = Self {
        row_versions: Vec::new(),
        is_complete: true,
    };
}

#[async_trait(?Send)]
pub trait Backend {
    /// Checks that this user may write the table here; `false` if it is missing.
    async fn probe(&mut self) -> Result<bool, Failure>;

    /// Makes the table together with any identity row, unless another server has just done so.
    async fn create_table(&mut self, identity: Option<&NewRow>) -> Result<(), Failure>;

    /// What tells this table from a dump of it that has been restored elsewhere.
    async fn fingerprint(&mut self) -> Result<String, Failure>;

    /// The table's name with its database and schema.
    async fn full_name(&mut self) -> Result<String, Failure>;

    /// What a crash or a power cut of the database would lose commits by, if there is any such thing.
    async fn cause_of_lost_commits(&mut self) -> Result<Option<String>, Failure>;

    /// Adds a row and rolls that back. On a full disk a row can still be changed.
    async fn try_to_add_row(&mut self) -> Result<(), Failure>;

    /// One statement, for rows in the order of their ids. It leaves out those that are locked. With a `guard`,
    /// it writes nothing unless the identity row has that token, and keeps the row so until it commits.
    async fn write(&mut self, rows: &[NewRow], guard: Option<i64>) -> Result<Written, Failure>;

    /// Gives a row another token if its present one is odd, and changes nothing else.
    async fn take_priority(&mut self, id: RowId, row_version: i64) -> Result<(), Failure>;

    async fn read(&mut self, ids: &[RowId]) -> Result<Vec<StoredRow>, Failure>;

    /// In the order of their ids.
    async fn read_after(&mut self, id: &[u8], limit: usize) -> Result<Vec<StoredRow>, Failure>;

    /// Ends the statement that is under way, which the database would go on with after its client has gone.
    async fn cancel(&self) -> Result<(), Failure>;
}
