//! What a back end stores, and the few statements that it must know.

use std::error::Error;
use std::num::NonZeroU64;
use std::task::Poll;
use std::time::{Duration, Instant};
use std::{fmt, future};

use async_trait::async_trait;
use sha2::{Digest, Sha256};

use crate::engine::ports::store::{Proposal, ReadingNumber, Row, RowVersion, StoreEvent};
use crate::stored::legacy;
use crate::stored::name::Name;
use crate::stored::record::Record;

pub type Failure = Box<dyn Error + Send + Sync>;

/// The SHA-256 of a name. Any name fits, and no collation can make two names equal.
pub type RowId = [u8; 32];

/// It sorts last, so that a restore in the order of the ids ends with it.
pub const IDENTITY_ROW: RowId = [0xff; 32];
/// The rows that one step of a reading takes. A claim waits behind one such step at most.
pub const PAGE: usize = if cfg!(test) { 8 } else { 2000 };
/// In the column `db` of a dropped name's row, which has no name.
const DROPPED_DB: i64 = -2;
/// In that column of the module's own rows.
pub const OWN_DB: i64 = -1;
/// A step that takes this long is abandoned, with its connection.
pub const TIMEOUT: Duration = Duration::from_secs(5);

/// For the module's own rows.
pub fn row_id(name: &[u8]) -> RowId {
    Sha256::digest(name).into()
}

/// A hash that can be stored, since it is the same in every release.
pub fn short_hash(text: &str) -> u64 {
    u64::from_le_bytes(
        *row_id(text.as_bytes())
            .first_chunk()
            .expect("a digest has 32 bytes"),
    )
}

pub async fn check_keeps_commits<S: System>(
    backend: &mut dyn Backend,
    address: &S::Address,
) -> Result<(), Failure> {
    if S::accepts_lost_commits(address) {
        return Ok(());
    }
    match backend.cause_of_lost_commits().await? {
        None => Ok(()),
        Some(cause) => Err(format!(
            "it has {cause}, so a crash can lose commits, and IDs would then repeat. Change that, or take the \
             risk with accept_lost_commits=true in ledger-url"
        )
        .into()),
    }
}

/// What one host of the URL says of itself.
pub struct DatabaseServer {
    /// It is the same for two hosts only if they lead to one running server.
    pub instance: String,
    pub is_writable: bool,
}

/// What the database's thread needs of the world. The simulation has one of its own.
pub trait System: 'static {
    type Address: Clone;

    fn now() -> Instant;
    fn random() -> u64;
    async fn sleep(time: Duration);
    fn hosts(address: &Self::Address) -> usize;
    fn host_name(address: &Self::Address, host: usize) -> String;
    /// The hosts, the database and the table, without the user or any option.
    fn location(address: &Self::Address) -> String;
    fn accepts_lost_commits(address: &Self::Address) -> bool;
    fn accepts_several_writers(address: &Self::Address) -> bool;
    async fn look_at_host(address: &Self::Address, host: usize) -> Result<DatabaseServer, Failure>;
    async fn connect(address: &Self::Address, host: usize) -> Result<Box<dyn Backend>, Failure>;
    /// The cause of a failure, with the way out.
    fn describe(address: &Self::Address, failure: &Failure) -> String;

    /// `None` if `work` has not ended within `time`.
    fn within<T>(time: Duration, work: impl Future<Output = T>) -> impl Future<Output = Option<T>> {
        Self::until(Self::sleep(time), work)
    }

    /// `None` if `end` comes first. The work goes on the heap, so that a driver's large future does not become a part of
    /// every future around it. Those would overflow the thread's stack in a build that is not optimized.
    fn until<T>(
        end: impl Future<Output = ()>,
        work: impl Future<Output = T>,
    ) -> impl Future<Output = Option<T>> {
        let mut work = Box::pin(work);
        let mut end = Box::pin(end);
        future::poll_fn(move |context| match work.as_mut().poll(context) {
            Poll::Ready(result) => Poll::Ready(Some(result)),
            Poll::Pending => end.as_mut().poll(context).map(|()| None),
        })
    }

    async fn step<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        Self::within(TIMEOUT, work).await.ok_or(Silence)?
    }

    /// A write's token is odd. An even one only gives its server a turn, as `groups` explains.
    fn write_version() -> i64 {
        (Self::random() | 1) as i64
    }

    fn priority_version() -> i64 {
        Self::write_version() << 1
    }
}

#[derive(Debug)]
pub struct Silence;

impl Error for Silence {}

impl fmt::Display for Silence {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "it has not answered for {} seconds", TIMEOUT.as_secs())
    }
}

/// It is written if the row has the token `previous`, or if that is 0 and the row is missing.
#[derive(Clone)]
pub struct NewRow {
    pub id: RowId,
    pub row_version: i64,
    pub previous: i64,
    pub record: Vec<u8>,
    /// The rest is for people who read the table.
    pub db: i64,
    pub name: Vec<u8>,
    pub definition: String,
    pub reserved: String,
    pub written_by: String,
}

impl NewRow {
    pub fn of(name: &Name, proposal: &Proposal, row_version: i64, writer: &str) -> Self {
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
            written_by: writer.into(),
        }
    }
}

/// In the order of [`StoredRow`].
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
    /// `None` for a row of the module's own, or one whose name has been edited.
    pub fn name(&self) -> Option<Name> {
        if self.db == DROPPED_DB {
            return Some(Name::hashed_tombstone_of(self.id[..].try_into().ok()?));
        }
        let name = Name::new(self.db.try_into().ok()?, &self.name);
        (self.id == name.digest()).then_some(name)
    }

    /// Whether it is a name's row that cannot be read.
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
            // No server writes the token 0, so such a row counts as damaged.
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

    pub fn into_event(self, reading: Option<ReadingNumber>) -> Option<StoreEvent> {
        Some(StoreEvent::Row(self.name()?, self.into_row(), reading))
    }
}

pub fn as_row_version(number: i64) -> Option<RowVersion> {
    NonZeroU64::new(number as u64).map(RowVersion)
}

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
