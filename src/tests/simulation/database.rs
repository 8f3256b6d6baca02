//! A model of a database with one table, and a thread that runs the real worker of the SQL ledger against it.
//!
//! The model replaces only the SQL statements, the network and the clock.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use async_trait::async_trait;

use super::disk::SimHealth;
use crate::engine::ports::store::{
    Awaited, Condition, Found, LedgerWrite, OutcomeKind, Presence, ReadingNumber, Store,
    StoreEvent, Table, Urgency,
};
use crate::ledger::Signals;
use crate::ledger::database::row::{IDENTITY_ROW, NewRow, RowId, StoredRow, row_id};
use crate::ledger::database::{
    Backend, DatabaseServer, Failure, Handle, NewTable, System, Worker, WriteGuard, Written,
};
use crate::stored::identity::Identity;

thread_local! {
    static NOW: Cell<Instant> = Cell::new(Instant::now());
    static RANDOM: RefCell<fastrand::Rng> = const { RefCell::new(fastrand::Rng::with_seed(0)) };
    /// Counts the steps of all statements. When a poll of a worker adds none, that worker has nothing more to do.
    static PACKETS: Cell<u64> = const { Cell::new(0) };
    static HAS_WOKEN: Cell<bool> = const { Cell::new(false) };
}

pub fn seed_workers(seed: u64) {
    RANDOM.set(fastrand::Rng::with_seed(seed));
}

pub fn pass_workers_time(time: Duration) {
    NOW.set(NOW.get() + time);
}

pub type SimRows = BTreeMap<RowId, StoredRow>;

#[derive(Default)]
pub struct SimDatabase {
    /// `None` while the table is missing.
    pub table: Option<SimRows>,
    /// Writes that are on their way, or whose connection is gone. They may still be committed.
    in_flight: BTreeMap<i64, (Vec<NewRow>, WriteGuard)>,
    /// Identifies the database server. It changes at a failover, and differs between the two databases.
    pub fingerprint: u64,
    /// Rises whenever all connections break, as at a failover.
    generation: u64,
    pub is_down: bool,
    pub refuses_create: bool,
    /// Whether a write reports only how many rows it has changed, and not which rows, as in MySQL.
    pub is_terse: bool,
    /// A deliberate flaw: a write commits even if the identity row has changed.
    pub ignores_guards: bool,
    /// A deliberate flaw: some writes commit under another row version, so that they seem to have lost.
    pub denies_commits: bool,
    /// A deliberate flaw: the primaries cannot see each other's entries in the row of primaries.
    pub hides_primaries: bool,
}

impl SimDatabase {
    /// Commits one of the writes in flight, if there is any.
    pub fn commit_late(&mut self) {
        if let Some((_, (rows, guard))) = self.in_flight.pop_first() {
            self.write(&rows, guard);
        }
    }

    /// A standby with the rows in `table` takes over the database's address.
    pub fn fail_over_to(&mut self, table: Option<SimRows>) {
        self.table = table;
        self.in_flight.clear();
        self.fingerprint += 2;
        self.drop_connections();
    }

    pub fn drop_connections(&mut self) {
        self.generation += 1;
    }

    fn write(&mut self, rows: &[NewRow], guard: WriteGuard) -> Option<Vec<i64>> {
        let table = self.table.as_mut()?;
        let identity = table.get(&IDENTITY_ROW).map(|row| row.row_version);
        let expected = guard.identity_version();
        if expected.is_some() && expected != identity && !self.ignores_guards {
            return Some(Vec::new());
        }
        let mut row_versions = Vec::new();
        for row in rows {
            if table.get(&row.id).map_or(0, |it| it.row_version) == row.previous {
                let mut new = stored(row);
                if self.denies_commits && row.db >= 0 && row.row_version % 5 == 0 {
                    new.row_version ^= 2;
                } else {
                    row_versions.push(row.row_version);
                }
                table.insert(row.id, new);
            }
        }
        Some(row_versions)
    }
}

fn stored(row: &NewRow) -> StoredRow {
    StoredRow {
        id: row.id.into(),
        row_version: row.row_version,
        previous: row.previous,
        record: row.record.clone(),
        db: row.db,
        name: row.name.clone(),
        written_by: String::new(),
    }
}

/// One server's link to a database. The worker uses this type both as the address and as the connection.
#[derive(Clone)]
pub struct SimLink {
    pub url: usize,
    /// The database's `generation` when this connection was made. If the two differ, the connection is broken.
    pub generation: u64,
    pub database: Rc<RefCell<SimDatabase>>,
    pub health: Rc<Cell<SimHealth>>,
}

impl SimLink {
    /// Takes half of a round trip. The worker yields here, so any other step of the simulation can come in between.
    async fn travel(&self) -> Result<(), Failure> {
        let mut has_left = false;
        poll_fn(|_| match self.health.get() {
            _ if self.is_broken() => Poll::Ready(Err("the database has gone".into())),
            SimHealth::Hangs => Poll::Pending,
            SimHealth::Fails => Poll::Ready(Err("the connection is broken".into())),
            SimHealth::Works => {
                PACKETS.set(PACKETS.get() + 1);
                if std::mem::replace(&mut has_left, true) {
                    Poll::Ready(Ok(()))
                } else {
                    Poll::Pending
                }
            }
        })
        .await
    }

    fn is_broken(&self) -> bool {
        let database = self.database.borrow();
        database.is_down || database.generation != self.generation
    }

    async fn query<T>(&self, work: impl FnOnce(&mut SimRows) -> T) -> Result<T, Failure> {
        self.travel().await?;
        let result = self.database.borrow_mut().table.as_mut().map(work);
        self.travel().await?;
        result.ok_or_else(|| "no such table".into())
    }
}

#[async_trait(?Send)]
impl Backend for SimLink {
    async fn probe(&mut self) -> Result<bool, Failure> {
        self.travel().await?;
        Ok(self.database.borrow().table.is_some())
    }

    async fn create_table(&mut self, content: NewTable<'_>) -> Result<(), Failure> {
        self.travel().await?;
        if self.database.borrow().refuses_create {
            return Err("permission denied".into());
        }
        let rows = SimRows::from_iter(content.identity().map(|it| (it.id, stored(it))));
        self.database.borrow_mut().table.get_or_insert(rows);
        self.travel().await
    }

    async fn fingerprint(&mut self) -> Result<String, Failure> {
        Ok(self.database.borrow().fingerprint.to_string())
    }

    async fn full_name(&mut self) -> Result<String, Failure> {
        Ok("table".into())
    }

    async fn cause_of_lost_commits(&mut self) -> Result<Option<String>, Failure> {
        Ok(None)
    }

    async fn try_to_add_row(&mut self) -> Result<(), Failure> {
        self.query(|_| ()).await
    }

    async fn write(&mut self, rows: &[NewRow], guard: WriteGuard) -> Result<Written, Failure> {
        let own = rows[0].row_version;
        (self.database.borrow_mut().in_flight).insert(own, (rows.into(), guard));
        self.travel().await?;
        let (row_versions, is_terse) = {
            let mut database = self.database.borrow_mut();
            // If the write is no longer in flight, `commit_late` has committed it meanwhile. Its reply is then lost.
            database
                .in_flight
                .remove(&own)
                .ok_or("the connection is broken")?;
            (
                database.write(rows, guard).ok_or("no such table")?,
                database.is_terse,
            )
        };
        self.travel().await?;
        if is_terse && (1..rows.len()).contains(&row_versions.len()) {
            return Ok(Written {
                row_versions: Vec::new(),
                is_complete: false,
            });
        }
        Ok(Written {
            row_versions,
            is_complete: true,
        })
    }

    async fn take_priority(&mut self, id: RowId, row_version: i64) -> Result<(), Failure> {
        let take = |rows: &mut SimRows| {
            if let Some(row) = rows.get_mut(&id).filter(|row| !row.gives_priority()) {
                row.previous = std::mem::replace(&mut row.row_version, row_version);
            }
        };
        self.query(take).await
    }

    async fn read(&mut self, ids: &[RowId]) -> Result<Vec<StoredRow>, Failure> {
        let hidden = self.database.borrow().hides_primaries.then(|| row_id(&[2]));
        let ids = ids.iter().filter(|&&id| Some(id) != hidden);
        (self.query(|rows| ids.filter_map(|id| rows.get(id).cloned()).collect())).await
    }

    async fn read_after(&mut self, id: &[u8], limit: usize) -> Result<Vec<StoredRow>, Failure> {
        let after = |rows: &mut SimRows| {
            let later = rows.values().filter(|row| &row.id[..] > id);
            later.take(limit).cloned().collect()
        };
        self.query(after).await
    }

    async fn cancel(&self) -> Result<(), Failure> {
        Ok(())
    }
}

pub struct Simulated;

impl System for Simulated {
    type Address = SimLink;

    fn now() -> Instant {
        NOW.get()
    }

    fn random() -> u64 {
        RANDOM.with_borrow_mut(|random| random.u64(..))
    }

    async fn sleep(time: Duration) {
        let end = NOW.get() + time;
        poll_fn(|_| {
            if NOW.get() >= end {
                Poll::Ready(())
            } else {
                Poll::Pending
            }
        })
        .await
    }

    fn hosts(_: &SimLink) -> usize {
        1
    }

    fn accepts_lost_commits(_: &SimLink) -> bool {
        false
    }

    fn accepts_several_writers(_: &SimLink) -> bool {
        false
    }

    fn host_name(address: &SimLink, _: usize) -> String {
        Self::location(address)
    }

    fn location(address: &SimLink) -> String {
        address.url.to_string()
    }

    async fn look_at_host(_: &SimLink, _: usize) -> Result<DatabaseServer, Failure> {
        unreachable!("an address has only one host here")
    }

    async fn connect(address: &SimLink, _: usize) -> Result<Box<dyn Backend>, Failure> {
        let connection = SimLink {
            generation: address.database.borrow().generation,
            ..address.clone()
        };
        connection.travel().await?;
        Ok(Box::new(connection))
    }

    fn describe(_: &SimLink, failure: &Failure) -> String {
        failure.to_string()
    }
}

/// One server's database thread. The simulation polls the worker by hand, so there is no real thread.
pub struct Thread {
    pub handle: Handle<Simulated>,
    /// Whether the worker has woken the server since the last turn.
    pub has_woken: bool,
    /// Whether the engine has been told of missed changes or of an unknown outcome, since `World::record_replies` last
    /// cleared this flag. Either can cost a reserve, which leaves a gap.
    pub may_have_lost_reserve: bool,
    worker: Pin<Box<dyn Future<Output = ()>>>,
}

impl Thread {
    pub fn start() -> Self {
        let signals = Signals {
            wake: || HAS_WOKEN.set(true),
            warn: |_| {},
        };
        let handle = Handle::default();
        Self {
            worker: Box::pin(Worker::new(&handle, String::new(), signals).run()),
            handle,
            has_woken: false,
            may_have_lost_reserve: false,
        }
    }

    /// Runs the worker for up to `steps` half round trips, or until it has nothing more to do.
    pub fn run(&mut self, steps: usize) {
        for _ in 0..steps.min(10_000) {
            let before = PACKETS.get();
            HAS_WOKEN.set(false);
            let poll = (self.worker.as_mut()).poll(&mut Context::from_waker(Waker::noop()));
            assert!(poll.is_pending());
            self.has_woken |= HAS_WOKEN.get();
            if PACKETS.get() == before {
                return;
            }
        }
        assert!(steps < 10_000, "the worker never rests");
    }

    fn take_ready_event(&mut self, awaited: Awaited) -> Option<StoreEvent> {
        let event = self.handle.take_event(awaited, Duration::ZERO)?;
        self.may_have_lost_reserve |= match &event {
            StoreEvent::Outcome(outcome) => matches!(outcome.kind, OutcomeKind::Unknown),
            other => matches!(other, StoreEvent::MissedChanges),
        };
        Some(event)
    }
}

impl Store for Thread {
    fn queue_write(&mut self, ledger_write: LedgerWrite) {
        self.handle.queue_write(ledger_write);
    }

    fn submit(&mut self, urgency: Urgency) {
        self.handle.submit(urgency);
    }

    fn take_event(&mut self, awaited: Awaited, timeout: Duration) -> Option<StoreEvent> {
        let pauses = (0..10).map(|step| Duration::from_millis(1 << step));
        for pause in pauses.take_while(|&pause| pause < timeout) {
            self.run(usize::MAX);
            if let Some(store_event) = self.take_ready_event(awaited) {
                return Some(store_event);
            }
            pass_workers_time(pause);
        }
        self.take_ready_event(awaited)
    }

    fn condition(&self) -> Condition {
        self.handle.condition()
    }
}

impl Table for Thread {
    fn read_all(&mut self, reading: ReadingNumber) {
        self.handle.read_all(reading);
    }

    fn look_again(&mut self) {
        self.handle.look_again();
    }

    fn set_identity(&mut self, found: Found, identity: Identity) {
        self.handle.set_identity(found, identity);
    }

    fn set_presence(&mut self, presence: Presence) {
        self.handle.set_presence(presence);
    }

    fn allow_retiring(&mut self) {
        self.handle.allow_retiring();
    }

    fn end_move(&mut self) {
        self.handle.end_move();
    }
}
