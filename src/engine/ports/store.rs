//! The two stores, as the engine sees them: the file is the local ledger, and the table is the SQL ledger. Both take
//! ledger writes through the same trait, [`Store`].

use std::sync::Arc;
use std::time::Duration;

pub use crate::engine::model::row_version::RowVersion;

use crate::stored::hashed_tombstone::TombstonePage;
use crate::stored::identity::{Identity, LedgerId, LedgerVersions};
use crate::stored::name::Name;
use crate::stored::persistent_state::PersistentState;
use crate::stored::site::Site;

pub trait Store {
    /// Queues a ledger write. Each write gets exactly one [`WriteOutcome`].
    fn queue_write(&mut self, ledger_write: LedgerWrite);
    /// Starts the queued writes.
    fn submit(&mut self, urgency: Urgency);
    /// Takes the oldest event that `awaited` includes, and waits up to `timeout` for one. Other events stay in the
    /// queue.
    fn take_event(&mut self, awaited: Awaited, timeout: Duration) -> Option<StoreEvent>;
    fn condition(&self) -> Condition;
}

/// This server's own ledger file. Nobody else writes to the file, so a ledger write always wins once it is synced. A
/// server that uses the SQL ledger mirrors each record here. Writes reach the disk in the order in which they
/// are queued.
pub trait File: Store {
    fn save(&mut self, name: &Name, record: Vec<u8>) -> Ticket;
    /// `losses_fixed` is the number of losses of the file after which the engine has queued every record again. If the
    /// file has been lost more often than that, it still lacks records. It then stores [`PersistentState::after_loss`]
    /// instead, so that a restart does not trust it.
    fn save_persistent_state(&mut self, persistent: PersistentState, losses_fixed: u64) -> Ticket;
    /// Waits up to `timeout` for all that is queued, and says whether it is synced.
    fn sync(&mut self, timeout: Duration) -> bool;
    /// Reads up to `limit` hashed tombstones, starting at `from`. Returns `None` if they have not been read within
    /// `timeout`. The read goes on, and a later call with the same arguments gets the result.
    fn hashed_tombstones(
        &mut self,
        from: &Name,
        limit: usize,
        timeout: Duration,
    ) -> Option<TombstonePage>;
    fn progress(&self) -> FileProgress;
}

/// The SQL ledger: a table that servers share. A ledger write is a compare-and-set of one row.
pub trait Table: Store {
    /// Asks for every row, and abandons any earlier reading.
    fn read_all(&mut self, reading: ReadingNumber);
    /// Asks what is at the URL. The answer is a [`StoreEvent::Found`].
    fn look_again(&mut self);
    /// Gives the table this identity if the table is still as `found`, and creates the table if it is missing. A
    /// [`StoreEvent::Found`] follows either way.
    fn set_identity(&mut self, found: Found, identity: Identity);
    fn set_presence(&mut self, presence: Presence);
    /// The file has synced its note of the planned move, so the old table may be retired.
    fn allow_retiring(&mut self);
    /// Switches to the new URL of the planned move, whether or not the old table has been read. After this, the only
    /// events about the old table are the outcomes of writes.
    fn end_move(&mut self);
}

/// One of the two stores.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StoreKind {
    File,
    Table,
}

impl StoreKind {
    /// The store that is the ledger of a server with this `ledger-url`.
    pub fn for_url<Url>(url: Option<Url>) -> Self {
        url.map_or(Self::File, |_| Self::Table)
    }
}

/// How soon a store has to commit its queued writes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    /// Somebody is waiting for one of the writes.
    Awaited,
    /// The file may let more writes gather for a while, so that they share one sync.
    Background,
}

/// What the other primaries of a table are told of this server.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Presence {
    /// This server is a primary that may not use any table, so it tells the others nothing.
    #[default]
    Silent,
    Replica,
    /// `written_back` is the latest break after which this primary has given the table every record that it lacked.
    Primary {
        table: LedgerId,
        written_back: BreakNumber,
    },
}

/// What the database's thread needs to know in order to take a primary from its table to another ledger.
#[derive(Clone, Debug)]
pub struct Move {
    pub table: LedgerId,
    /// The identity row gets this version when this server retires the table.
    pub row_version: i64,
    pub site: Option<Site>,
    /// This server's ledger file.
    pub file: LedgerId,
    /// Whether that file has records that the old table may still lack.
    pub is_filling: bool,
    /// The ledgers that the table has replaced. A retired table among them can be used again.
    pub taken_over: LedgerVersions,
}

/// Rises with each ledger write. The file remembers its latest number across a restart.
pub type WriteNumber = u64;
/// Rises with each reading of the whole table, from 1.
pub type ReadingNumber = u64;
/// Rises with each break, from 1. A *break* is any event after which the table may have lost commits, as in a database
/// failover or restore: a new connection, a new identity, or a row that has gone back to an older version.
pub type BreakNumber = u64;
/// Rises with each write of any kind to the file, from 1. A write is durable once [`FileProgress::synced`] has reached
/// its ticket.
pub type Ticket = u64;

#[derive(Clone, Debug)]
pub struct LedgerWrite {
    pub number: WriteNumber,
    pub name: Name,
    /// The only table in which the write may commit. `None` for a write to the file.
    pub table: Option<LedgerId>,
    /// Without a proposal, the write only reads the generator's row.
    pub proposal: Option<Proposal>,
}

/// A new record for a generator. In a table, the proposal wins if the row still has the `expected` version. `None`
/// expects that there is no row.
#[derive(Clone, Debug)]
pub struct Proposal {
    pub expected: Option<RowVersion>,
    pub record: Vec<u8>,
    /// Whether this is a change such as ADVANCE, ALTER or DROP, of which the other primaries have to hear.
    pub is_change: bool,
    /// Whether the proposal must not be written after a break, until the other primaries have written back.
    pub needs_every_commit: bool,
}

#[derive(Clone, Debug)]
pub struct WriteOutcome {
    pub number: WriteNumber,
    pub name: Name,
    pub kind: OutcomeKind,
}

#[derive(Clone, Debug)]
pub enum OutcomeKind {
    /// With the row's new version. The file has no row versions.
    Won(Option<RowVersion>),
    /// The proposal has lost, or there was none. Holds the current row, if there is one.
    Lost(Option<Row>),
    /// Nothing has been written or learned.
    NotRun,
    /// The proposal may have been committed, or may still be.
    Unknown,
}

#[derive(Clone, Debug)]
pub struct Row {
    pub row_version: RowVersion,
    pub record: Vec<u8>,
}

/// What the database has under the configured URL and table name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Found {
    Missing,
    /// The table has no identity row, and no rows from before 2.0. A restore may be under way.
    Emptied,
    /// The table has only rows from before 2.0.
    Legacy,
    Table(Identity),
}

/// What a store reports, in the order in which the store has learned it. The file reports only outcomes.
#[derive(Clone, Debug)]
pub enum StoreEvent {
    Outcome(WriteOutcome),
    /// The site is there if a table with an identity was found.
    Found(Found, Option<Site>),
    /// The number is there if the row is part of a reading that [`Table::read_all`] has asked for.
    Row(Name, Row, Option<ReadingNumber>),
    EndOfReading(ReadingNumber),
    /// There has been a break, so the table may have lost commits.
    MayLackRecords(BreakNumber),
    /// Other servers have changed more generators than the table's list of recent changes holds, so this server cannot
    /// tell which of its reserves are out of date.
    MissedChanges,
    Move(MoveProgress),
}

impl StoreEvent {
    /// Whether the event still matters after the URL has changed. Outcomes do, because each write must get one.
    pub fn outlasts_url_change(&self) -> bool {
        matches!(self, Self::Outcome(_))
    }

    pub fn ends_move(&self) -> bool {
        matches!(
            self,
            Self::Move(MoveProgress::Copied | MoveProgress::NothingToCopy)
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MoveProgress {
    /// The old table takes no more of this server's writes, and is about to be retired and read.
    Retiring,
    /// The move needs the old table, which cannot be reached. The database's thread keeps trying.
    Stranded,
    /// This server has retired the old table, and has received all its rows.
    Copied,
    /// The new URL leads to the same table, or another server has moved the records already.
    NothingToCopy,
}

/// Which store events the engine can take now. An outcome can change its generator's key, and a command must not change
/// keys that it has not named. So a command that waits leaves other generators' outcomes for the end of the turn.
#[derive(Clone, Copy)]
pub enum Awaited {
    Anything,
    NoOutcome,
    Outcome(WriteNumber),
}

impl Awaited {
    pub fn includes(self, store_event: &StoreEvent) -> bool {
        match (self, store_event) {
            (Self::Anything, _) => true,
            (Self::NoOutcome, store_event) => !matches!(store_event, StoreEvent::Outcome(_)),
            (Self::Outcome(number), StoreEvent::Outcome(outcome)) => outcome.number == number,
            (Self::Outcome(_), _) => false,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Condition {
    /// Why the last attempt failed, until one succeeds.
    pub failure: Option<Arc<str>>,
    /// How long the store has had work and made no progress.
    pub silent_for: Duration,
    /// How many other primaries have yet to write their records back after a break. No IDs are reserved until then.
    pub awaited_primaries: usize,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct FileProgress {
    pub queued: Ticket,
    pub synced: Ticket,
    /// The latest ledger write that has been synced.
    pub last_write: WriteNumber,
    /// How often the file has been lost while in use. After each loss, the new file needs every record again.
    pub losses: u64,
    pub has_hashed_tombstones: bool,
}
