//! The two places where a ledger can be, as the engine sees them. Both take claims in the same way.

use std::sync::Arc;
use std::time::Duration;

pub use crate::engine::model::row_version::RowVersion;

use crate::stored::hashed_tombstone::TombstonePage;
use crate::stored::identity::{Identity, LedgerId, LedgerVersions};
use crate::stored::name::Name;
use crate::stored::persistent_state::PersistentState;
use crate::stored::site::Site;

pub trait Store {
    /// Queues a claim, which gets exactly one outcome.
    fn queue_write(&mut self, ledger_write: LedgerWrite);
    /// Starts on what is queued. The file lets writes gather for a while, unless one `is_awaited`.
    fn submit(&mut self, is_awaited: bool);
    /// The oldest item that is `awaited`, for which it waits up to `timeout`. The others stay.
    fn take_event(&mut self, awaited: Awaited, timeout: Duration) -> Option<StoreEvent>;
    fn condition(&self) -> Condition;
}

/// This server's own file, where a claim always wins once it is synced. With a URL it keeps a copy of each
/// record. Writes reach the disk in the order in which they are queued.
pub trait File: Store {
    fn save(&mut self, name: &Name, record: Vec<u8>) -> Ticket;
    /// `losses_fixed` is how often the engine has queued every record again for a file that was lost. If the file
    /// has been lost more often than that, it is not whole, and stores [`PersistentState::after_loss`] instead.
    fn save_persistent_state(&mut self, persistent: PersistentState, losses_fixed: u64) -> Ticket;
    /// Waits up to `timeout` for all that is queued, and says whether it is synced.
    fn sync(&mut self, timeout: Duration) -> bool;
    /// Up to `limit` hashed tombstones from this one on. With no patience it only asks, and a later call has the answer.
    fn hashed_tombstones(
        &mut self,
        from: &Name,
        limit: usize,
        timeout: Duration,
    ) -> Option<TombstonePage>;
    fn progress(&self) -> FileProgress;
}

/// A table that servers share, where a claim is a compare-and-set of one row.
pub trait Table: Store {
    /// Asks for every row, in place of any earlier reading.
    fn read_all(&mut self, reading: ReadingNumber);
    /// Asks for a [`StoreEvent::Found`].
    fn look_again(&mut self);
    /// Gives the table this identity if it is still as `found`, and makes it if it is missing. A
    /// [`StoreEvent::Found`] follows either way.
    fn set_identity(&mut self, found: Found, identity: Identity);
    fn set_presence(&mut self, presence: Presence);
    /// The file has synced its note of the planned move, so the old table may be retired.
    fn allow_retiring(&mut self);
    /// Goes to the URL of the planned move, whether or not the old table has been read. No more news comes of that table.
    fn end_move(&mut self);
}

/// What the other primaries of a table are told of this server.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Presence {
    /// It is a primary with no right to any table, so it tells them nothing.
    #[default]
    Silent,
    Replica,
    /// It has given the table all that the table lacked after the break `written_back`.
    Primary {
        table: LedgerId,
        written_back: BreakNumber,
    },
}

/// What the database's thread needs to know in order to take a primary from its table to another ledger.
#[derive(Clone, Debug)]
pub struct Move {
    pub table: LedgerId,
    /// The identity row gets this token when the table is retired.
    pub row_version: i64,
    pub site: Option<Site>,
    /// This server's file, and whether that has records which the table may still lack.
    pub file: LedgerId,
    pub is_filling: bool,
    /// The ledgers that the table has replaced. A retired table among them can be used again.
    pub taken_over: LedgerVersions,
}

/// Rises with each claim. The file remembers its latest over a restart.
pub type WriteNumber = u64;
/// Rises with each reading of the whole table, from 1.
pub type ReadingNumber = u64;
/// Rises with each break, from 1. A break is anything after which a table may have lost commits: a new connection, a
/// new identity, or a row that has gone back.
pub type BreakNumber = u64;
/// Rises with each write to the file, from 1.
pub type Ticket = u64;

#[derive(Clone, Debug)]
pub struct LedgerWrite {
    pub number: WriteNumber,
    pub name: Name,
    /// The table that it is meant for, and may commit in. `None` for the file.
    pub table: Option<LedgerId>,
    /// Without one, the claim only reads the name's row.
    pub proposal: Option<Proposal>,
}

/// In a table it wins if the row has the `expected` token, or is missing as expected.
#[derive(Clone, Debug)]
pub struct Proposal {
    pub expected: Option<RowVersion>,
    pub record: Vec<u8>,
    /// Whether the other primaries have to hear of it.
    pub is_change: bool,
    /// Whether it reserves IDs.
    pub reserves: bool,
}

#[derive(Clone, Debug)]
pub struct WriteOutcome {
    pub number: WriteNumber,
    pub name: Name,
    pub kind: OutcomeKind,
}

#[derive(Clone, Debug)]
pub enum OutcomeKind {
    /// With the row's new token. The file has none.
    Won(Option<RowVersion>),
    /// The proposal has lost, or there was none. This is the row, if there is one.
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

/// What lies at the URL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Found {
    Missing,
    /// It has no identity, and no rows of an earlier release. A restore may be under way.
    Emptied,
    /// It has only rows from before 2.0.
    Legacy,
    Table(Identity),
}

/// From a store, in the order in which it was learned. The file has only outcomes.
#[derive(Clone, Debug)]
pub enum StoreEvent {
    Outcome(WriteOutcome),
    /// With its site, if it is a table with an identity.
    Found(Found, Option<Site>),
    /// With the reading that has brought it, if the engine has asked for one.
    Row(Name, Row, Option<ReadingNumber>),
    EndOfReading(ReadingNumber),
    MayLackRecords(BreakNumber),
    /// Other servers have changed more names than the table lists.
    MissedChanges,
    Move(MoveProgress),
}

impl StoreEvent {
    pub fn holds_at_any_address(&self) -> bool {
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
    /// The old table takes no more claims of this server's, and is about to be retired and read.
    Retiring,
    /// The move needs the old table, which cannot be reached. It is tried again and again.
    Stranded,
    /// This server has retired the old table, and all its rows have come.
    Copied,
    /// The new URL leads to the same table, or another server has moved the records already.
    NothingToCopy,
}

/// Which news the engine can take. A command that waits must not change the keys of other names, so it leaves their
/// outcomes for the turn.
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
    /// How long it has had work and made no progress.
    pub silent_for: Duration,
    /// The other primaries that have yet to write back after a break. No IDs are reserved meanwhile.
    pub awaited_primaries: usize,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct FileProgress {
    pub queued: Ticket,
    pub synced: Ticket,
    /// The latest that has been synced.
    pub last_write: WriteNumber,
    /// How often the file was lost while in use, and so needs every record again.
    pub losses: u64,
    pub has_hashed_tombstones: bool,
}
