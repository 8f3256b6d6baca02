//! What the engine asks of its surroundings. A server and the simulation each implement [`Driver`],
//! whose methods report or do one thing and decide nothing.

use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Duration;

use super::call::{Answer, CallId};
use super::doubt::Mark;
use super::replicas::{Replication, Resyncs};
use super::table::KeyValue;
use crate::id::error::Result;
use crate::stored::name::Name;
use crate::stored::state::Position;
use crate::stored::stop_note::Pages;

pub trait Driver {
    fn now(&self) -> Now;
    fn warn(&mut self, message: &str);
    fn notice(&mut self, message: &str);
    /// Asks for [`super::Engine::end_turn`] before the server's loop sleeps.
    fn ask_for_turn(&mut self);

    /// Blocks the present client until [`Self::release`]; `false` if the server will not.
    fn hold(&mut self, call: CallId) -> bool;
    fn release(&mut self, call: CallId, reply: Result<Answer>);
    /// Whether the present command's reply can leave before the next turn ends.
    fn may_reply_at_once(&self) -> bool;

    fn key(&mut self, name: &Name) -> Key;
    /// Tells nobody else of it; `false` if the server refused.
    #[must_use]
    fn change_key(&mut self, name: &Name, change: KeyChange) -> bool;
    /// Raises a served key `from` a number as INCRBY would, for the replicas too. With `None` it replaces a
    /// generator, and keeps its TTL. `false` if the server refused.
    #[must_use]
    fn raise_string(&mut self, name: &Name, from: Option<i64>, to: i64) -> bool;
    /// Sends a keyspace notification.
    fn announce(&mut self, name: &Name, event: Event);

    /// While writes are paused, nothing may be replicated.
    fn is_paused(&self) -> bool;
    /// `false` if the server refused.
    #[must_use]
    fn replicate(&mut self, command: Replicated) -> bool;
    fn replication(&self) -> Replication;
    fn resyncs(&self) -> Resyncs;

    fn progress(&self) -> Progress;
    /// Queues `record` to replace the name's in the file.
    fn write(&mut self, ticket: Ticket, name: &Name, record: Vec<u8>);
    /// Somebody waits for the queued writes.
    fn hurry_writes(&mut self);
    /// Waits until the queued writes are synced. [`Self::progress`] shows how far they have come.
    fn sync(&mut self, patience: Patience);
    /// Syncs the queued writes, and then the notes of a stop; `false` if the disk failed or hung.
    #[must_use]
    fn write_last(&mut self, notes: Pages) -> bool;
    /// Keeps this beside the file for the next start, in the background.
    fn set_mark(&mut self, mark: Option<Mark>);
    /// The same, and waits for it.
    fn set_mark_now(&mut self, mark: Mark) -> std::result::Result<(), String>;

    /// Queues a claim for the database. It gets exactly one answer.
    fn claim(&mut self, claim: Claim);
    /// Starts on the queued claims, which then share a statement.
    fn hurry_claims(&mut self);
    /// Asks for every row, in place of any earlier walk. No walk has the number 0.
    fn read_table(&mut self, walk: u64);
    /// Lets a table that has vanished be made again.
    fn give_up_lost_table(&mut self);
    /// At most `limit` items, and whether more are left. It waits up to `patience` for the first.
    fn take_news(&mut self, limit: usize, patience: Duration) -> (Vec<News>, bool);
    /// Waits for the answer about one name, and leaves the others.
    fn wait_for_answer(&mut self, name: &Name, patience: Duration) -> Option<ClaimOutcome>;
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Now {
    pub wall_ms: i64,
    /// A clock that never steps, for timeouts.
    pub steady: Duration,
}

/// What a name's key holds.
pub enum Key {
    Missing,
    Generator(KeyValue),
    /// With its value, if that is an integer.
    String(Option<i64>),
    OtherType,
    /// It is missing, and its slot is another server's.
    Elsewhere,
}

pub enum KeyChange {
    /// Gives a key that holds a generator another value. WATCH and client caches do not notice.
    Rebind(KeyValue),
    Set {
        value: KeyValue,
        keeps_ttl: bool,
    },
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Create,
    Advance,
    Alter,
    Repair,
    Drop,
}

/// A command for the replicas.
pub enum Replicated<'a> {
    /// IDGEN.MERGE with this record, for the AOF too.
    Merge(&'a Name, &'a [u8]),
    /// The same after DEL, and then the key's TTL if it has one.
    MergeOverString(&'a Name, &'a [u8]),
    /// IDGEN.BARRIER with this argument.
    Barrier(&'a [u8]),
    /// The same for the AOF too, with the record of a name whose key cannot carry it.
    Keyless(&'a [u8]),
    Delete(&'a Name),
}

/// Numbers the writes to the file, from 1. They are synced in this order.
pub type Ticket = u64;

#[derive(Clone, Copy)]
pub enum Patience {
    AtMost(Duration),
    /// For as long as commits keep coming. No client is being served then.
    WhileItWorks,
}

/// A random number that a row of the shared ledger gets with each write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token(pub NonZeroU64);

/// A compare-and-set of one row, or only a reading of it.
#[derive(Clone, Debug)]
pub struct Claim {
    pub name: Name,
    pub proposal: Option<Proposal>,
}

/// It wins if the row has the `expected` token, or is missing as expected.
#[derive(Clone, Debug)]
pub struct Proposal {
    pub expected: Option<Token>,
    pub record: Vec<u8>,
    /// Whether a win that is taken for a loss would do harm, because the call would be run again.
    pub must_run_once: bool,
    /// Whether the other primaries have to hear of it.
    pub is_change: bool,
    /// Hands back what lies between this and the ceiling.
    pub unused_from: Option<Position>,
    /// For people who read the table.
    pub definition: String,
    pub reserved: String,
}

#[derive(Clone, Debug)]
pub enum ClaimOutcome {
    Won(Token),
    /// The proposal lost, or there was none. This is the row.
    Found(Row),
    NoRow,
    /// The proposal may have been committed, or may still be.
    Unknown,
}

#[derive(Clone, Debug)]
pub struct Row {
    pub token: Token,
    pub record: Vec<u8>,
    /// What its last write has handed back.
    pub unused_from: Option<Position>,
}

/// From the database, in the order in which it was learned.
#[derive(Clone, Debug)]
pub enum News {
    Answer(Name, ClaimOutcome),
    /// With the number of the walk that has read it, or 0.
    Row(Name, Row, u64),
    EndOfTable(u64),
    /// Other servers have changed more names than the database lists.
    MissedChanges,
}

/// How far the ledgers have come.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    pub file: FileProgress,
    pub database: DatabaseProgress,
}

#[derive(Clone, Debug, Default)]
pub struct FileProgress {
    pub synced: Ticket,
    /// Why the last attempt to write failed, until one succeeds.
    pub failure: Option<Arc<str>>,
    /// How often the file was lost, and so needs every record again.
    pub losses: u64,
}

#[derive(Clone, Debug, Default)]
pub struct DatabaseProgress {
    pub failure: Option<Arc<str>>,
    /// How long the present statement has gone unanswered.
    pub silent_for: Duration,
    /// How often it may have become another database, or have lost rows.
    pub losses: u64,
}
