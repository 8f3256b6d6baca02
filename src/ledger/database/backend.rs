//! The few statements that idgen needs from an SQL database. Each kind of database implements [`Backend`].

use async_trait::async_trait;

use super::failure::Failure;
use super::row::{NewRow, RowId, StoredRow};

/// What the database's reply says about a write.
pub struct Written {
    /// The new versions of the rows that are known to have been written.
    pub row_versions: Vec<i64>,
    /// Whether all other rows are known not to have been written. If not, the caller reads them back to find out.
    pub is_complete: bool,
}

impl Written {
    pub const NOTHING: Self = Self {
        row_versions: Vec::new(),
        is_complete: true,
    };
}

/// A condition of a whole write, in addition to the compare-and-set of each row.
#[derive(Clone, Copy)]
pub enum WriteGuard {
    /// Nothing is written unless the identity row has this version, and keeps it until the commit. So no write can
    /// commit in a table after another server has retired it.
    IdentityVersion(i64),
    /// For a write of the identity row itself.
    Unguarded,
}

impl WriteGuard {
    pub fn identity_version(self) -> Option<i64> {
        match self {
            Self::IdentityVersion(version) => Some(version),
            Self::Unguarded => None,
        }
    }
}

/// What a table holds when it has just been created.
#[derive(Clone, Copy)]
pub enum NewTable<'a> {
    WithIdentity(&'a NewRow),
    /// For the new table of a move, which gets its identity later.
    Empty,
}

impl<'a> NewTable<'a> {
    pub fn identity(self) -> Option<&'a NewRow> {
        match self {
            Self::WithIdentity(row) => Some(row),
            Self::Empty => None,
        }
    }
}

/// One connection to the table. No method may leave a transaction open or a row locked when it returns.
#[async_trait(?Send)]
pub trait Backend {
    /// Checks that this user may write the table on this host. Returns `false` if the table is missing.
    async fn probe(&mut self) -> Result<bool, Failure>;

    /// Creates the table together with its content. It is no failure if another server has just created the table.
    async fn create_table(&mut self, content: NewTable<'_>) -> Result<(), Failure>;

    /// A text that differs between this table and a dump of it that has been restored elsewhere.
    async fn fingerprint(&mut self) -> Result<String, Failure>;

    /// The table's name with its database and schema.
    async fn full_name(&mut self) -> Result<String, Failure>;

    /// The setting by which a crash or a power cut of the database could lose commits, such as `fsync = off`, if any.
    async fn cause_of_lost_commits(&mut self) -> Result<Option<String>, Failure>;

    /// Adds a row and rolls that back. Changing a row would prove less, because that can still work on a full disk.
    async fn try_to_add_row(&mut self) -> Result<(), Failure>;

    /// Writes each row whose compare-and-set wins, in one statement that is durable when it returns. `rows` are sorted
    /// by id. Locked rows are left out, so that they do not delay the others.
    async fn write(&mut self, rows: &[NewRow], guard: WriteGuard) -> Result<Written, Failure>;

    /// If the row's version is odd, moves it to the column `previous` and sets `row_version`. Changes nothing else.
    async fn take_priority(&mut self, id: RowId, row_version: i64) -> Result<(), Failure>;

    async fn read(&mut self, ids: &[RowId]) -> Result<Vec<StoredRow>, Failure>;

    /// The rows that come after `id`, sorted by id.
    async fn read_after(&mut self, id: &[u8], limit: usize) -> Result<Vec<StoredRow>, Failure>;

    /// Ends the running statement. The database would otherwise go on with it after the connection has closed.
    async fn cancel(&self) -> Result<(), Failure>;
}
