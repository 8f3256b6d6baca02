//! What a back end stores, and the few statements that it must know.

use std::error::Error;
use std::num::NonZeroU64;

use sha2::{Digest, Sha256};

use crate::engine::driver::{Proposal, Row, Token};
use crate::stored::name::Name;
use crate::stored::state::Position;

pub type Failure = Box<dyn Error + Send + Sync>;

/// The SHA-256 of a name. Any name fits, and no collation can make two names equal.
pub type RowId = [u8; 32];

/// Comes between the writer and a position in `written_by`, which any later write replaces.
const HANDED_BACK: &str = ", unused after ";

pub fn row_id(name: &[u8]) -> RowId {
    Sha256::digest(name).into()
}

/// It is odd. An even one marks a [turn](super::groups).
pub fn new_token() -> Result<i64, Failure> {
    Ok((getrandom::u64().map_err(|error| error.to_string())? | 1) as i64)
}

pub fn as_token(number: i64) -> Option<Token> {
    NonZeroU64::new(number as u64).map(Token)
}

/// It is written if the row has the token `previous`, or if that is 0 and the row is missing.
pub struct NewRow<'a> {
    pub id: RowId,
    pub token: i64,
    pub previous: i64,
    pub record: &'a [u8],
    pub db: i64,
    pub name: &'a [u8],
    pub definition: String,
    pub reserved: String,
    pub written_by: String,
}

impl<'a> NewRow<'a> {
    pub fn of(name: &'a Name, proposal: &'a Proposal, writer: &str) -> Result<Self, Failure> {
        // As ASCII, which every database encoding can store.
        let printable = |text: &str| text.as_bytes().escape_ascii().to_string();
        let handed_back =
            |from: Position| format!("{writer}{HANDED_BACK}{}:{}", from.period, from.count);
        Ok(Self {
            id: row_id(name.as_bytes()),
            token: new_token()?,
            previous: proposal.expected.map_or(0, |token| token.0.get() as i64),
            record: &proposal.record,
            db: name.parts().0.into(),
            name: name.parts().1,
            definition: printable(&proposal.definition),
            reserved: printable(&proposal.reserved),
            written_by: proposal.unused_from.map_or(writer.into(), handed_back),
        })
    }
}

/// In the order of [`StoredRow`].
pub const STORED_COLUMNS: &str = "id, token, previous, record, db, name, written_by";

#[derive(Clone)]
pub struct StoredRow {
    pub id: Vec<u8>,
    pub token: i64,
    pub previous: i64,
    pub record: Vec<u8>,
    pub db: i64,
    pub name: Vec<u8>,
    pub written_by: String,
}

impl StoredRow {
    /// `None` for a row of the module's own, or one whose name has been edited.
    pub fn name(&self) -> Option<Name> {
        let name = Name::new(self.db.try_into().ok()?, &self.name);
        (self.id == row_id(name.as_bytes())).then_some(name)
    }

    pub fn into_row(self) -> Row {
        let position = || {
            let (period, count) = self.written_by.split_once(HANDED_BACK)?.1.split_once(':')?;
            Some(Position {
                period: period.parse().ok()?,
                count: count.parse().ok()?,
            })
        };
        let (unused_from, token) = (position(), as_token(self.token));
        Row {
            token: token.unwrap_or(Token(NonZeroU64::MIN)),
            // No server writes the token 0, so such a row counts as damaged.
            record: token.map_or(Vec::new(), |_| self.record),
            unused_from,
        }
    }
}

/// What the reply to a write tells.
pub struct Written {
    pub tokens: Vec<i64>,
    /// Whether the other rows are known not to have been written.
    pub is_complete: bool,
}

impl Written {
    pub const NOTHING: Self = Self {
        tokens: Vec::new(),
        is_complete: true,
    };
}

pub trait Backend {
    /// Checks that this user may write the table here; `false` if it is missing.
    async fn probe(&mut self) -> Result<bool, Failure>;

    async fn create_table(&mut self) -> Result<(), Failure>;

    /// The table's name with its database and schema.
    async fn full_name(&mut self) -> Result<String, Failure>;

    /// The settings with which a crash or a failover of the database can lose commits.
    async fn risky_settings(&mut self) -> Result<Vec<String>, Failure>;

    /// One statement, for rows in the order of their ids. It leaves out those that are locked.
    async fn write(&mut self, rows: &[NewRow]) -> Result<Written, Failure>;

    /// Gives a row another token if its present one is odd, and changes nothing else.
    async fn take_turn(&mut self, id: RowId, token: i64) -> Result<(), Failure>;

    async fn read(&mut self, ids: &[RowId]) -> Result<Vec<StoredRow>, Failure>;

    /// In the order of their ids.
    async fn read_after(&mut self, id: &[u8], limit: usize) -> Result<Vec<StoredRow>, Failure>;

    /// Ends the statement that is under way, which the database would go on with after its client has gone.
    async fn cancel(&self) -> Result<(), Failure>;
}
