//! The worker's main loop: connects, does the queued work step by step, and connects again after any failure.
//!
//! This folder owns the main connection and the order of the steps. It may call the rest of `database`, but reaches the
//! outside world only through `System` and `Backend`.

mod checks;
mod moves;

use std::sync::{Arc, MutexGuard};
use std::time::Duration;

use super::backend::Backend;
use super::failure::Failure;
use super::groups::Groups;
use super::handle::{AddressChange, Handle, Requests, TableScan, WorkerShared};
use super::preparing::prepare_moves;
use super::primaries::Primaries;
use super::row::PAGE;
use super::system::{System, check_keeps_commits};
use super::tasks::alongside;
use super::watch::{RowPage, Watch};
use super::writers::Writers;
use crate::engine::ports::store::{Found, OutcomeKind, StoreEvent, WriteOutcome};
use crate::ledger::health::{Mail, Signals};
use crate::stored::identity::{Identity, LedgerId, Stage};

const RETRY_PAUSE: Duration = Duration::from_millis(250);
/// How long a host gets to accept a connection while another host has yet to be tried. If the first host is dead, a
/// waiting call can then still get its reply from the second.
const QUICK_CONNECT_TIMEOUT: Duration = Duration::from_millis(300);
/// The longest wait in [`Worker::wait_for_writes`]. The worker waits only after a group that has taken twice this long.
const GATHER_PAUSE: Duration = Duration::from_millis(5);

pub struct Worker<S: System> {
    shared: Arc<WorkerShared<S::Address>>,
    signals: Signals,
    /// The index of the URL's host that the next connection goes to.
    host: usize,
    /// How many connections have failed since one last worked.
    failures: usize,
    groups: Groups,
    watch: Watch<S>,
    primaries: Primaries,
    /// What the engine has last been told about the table.
    reported: Option<Found>,
    /// The table in which a test write has succeeded on this connection.
    opened_table: Option<LedgerId>,
    /// Whether a group of writes has failed, and no test row could be added since. The disk may be full.
    may_be_full: bool,
}

/// The address that the worker uses, and which of its hosts take writes.
struct Target<'a, S: System> {
    address: &'a S::Address,
    writers: &'a Writers,
}

impl<S: System> Worker<S> {
    /// `written_by` names this server in the table's column of that name.
    pub fn new(handle: &Handle<S>, written_by: String, signals: Signals) -> Self {
        Self {
            shared: handle.0.clone(),
            signals,
            host: 0,
            failures: 0,
            groups: Groups::default(),
            watch: Watch::new(written_by),
            primaries: Primaries::new(S::random()),
            reported: None,
            opened_table: None,
            may_be_full: false,
        }
    }

    pub async fn run(mut self) {
        let (shared, written_by, signals) = (
            self.shared.clone(),
            self.watch.written_by.clone(),
            self.signals,
        );
        alongside(
            self.follow_address(),
            prepare_moves::<S>(&shared, &written_by, signals),
        )
        .await
    }

    async fn follow_address(&mut self) {
        loop {
            let change = self.mail().requests.change.take();
            self.give_up_writes();
            let Some(AddressChange::ConnectTo(address)) = &change else {
                self.end_step([]);
                self.shared.has_work.notified().await;
                continue;
            };
            let writers = &Writers::default();
            let target = Target { address, writers };
            alongside(self.work_at(&target), writers.keep_looking::<S>(address)).await;
        }
    }

    /// Returns when the address has changed.
    async fn work_at(&mut self, target: &Target<'_, S>) {
        let address = target.address;
        (self.host, self.failures) = (0, 0);
        while self.mail().requests.change.is_none() {
            self.give_up_writes();
            self.mail().health.busy_since.get_or_insert_with(S::now);
            let result = match self.due_move() {
                Some(plan) => self.carry_out(&plan).await,
                None => self.connect_and_work(target).await,
            };
            match result {
                Ok(()) | Err(Failure::OtherTable) => {}
                Err(failure) => self.go_to_next_host(address, &failure).await,
            }
        }
    }

    /// Reports the failure only once every host has been tried, since it is normal that all but one are read-only.
    async fn go_to_next_host(&mut self, address: &S::Address, failure: &Failure) {
        let has_untried_host = self.has_untried_host(address);
        self.failures += 1;
        self.host = (self.host + 1) % S::hosts(address);
        if !has_untried_host {
            self.primaries.stop_waiting();
            self.fail(&S::describe(address, failure));
            self.tell_if_stranded();
            S::within(RETRY_PAUSE, self.wait_for_new_address()).await;
        }
    }

    fn mail(&self) -> MutexGuard<'_, Mail<Requests<S::Address>>> {
        self.shared.mailbox.lock()
    }

    fn has_untried_host(&self, address: &S::Address) -> bool {
        self.failures + 1 < S::hosts(address)
    }

    async fn wait_for_new_address(&self) {
        while self.mail().requests.change.is_none() {
            self.shared.has_work.notified().await;
        }
    }

    /// Returns when the address has changed, or a move is due.
    async fn connect_and_work(&mut self, target: &Target<'_, S>) -> Result<(), Failure> {
        let connecting = S::step(S::connect(target.address, self.host));
        let mut backend = if self.has_untried_host(target.address) {
            S::within(QUICK_CONNECT_TIMEOUT, connecting)
                .await
                .ok_or(Failure::Timeout(QUICK_CONNECT_TIMEOUT))??
        } else {
            connecting.await?
        };
        target.writers.wait_for_first_look::<S>().await;
        self.opened_table = None;
        let result = self.work_on_connection(&mut *backend, target).await;
        if let Err(failure @ Failure::Timeout(_)) = &result {
            self.fail(&failure.to_string());
            // The database may still be running the statement, and holding its locks. If the cancel fails too, the
            // database is out of reach, and the worker cannot leave further statements waiting there either.
            let (Ok(_) | Err(_)) = S::step(backend.cancel()).await;
        }
        result
    }

    async fn work_on_connection(
        &mut self,
        backend: &mut dyn Backend,
        target: &Target<'_, S>,
    ) -> Result<(), Failure> {
        target.writers.check::<S>(target.address)?;
        let no_new_identity = None;
        S::step(self.report(backend, target.address, no_new_identity)).await?;
        let mut checked_at = S::now();
        loop {
            target.writers.check::<S>(target.address)?;
            if self.due_move().is_some() {
                return Ok(());
            }
            let (identity, must_report, reading) = {
                let mut mail = self.shared.mailbox.lock();
                // A table scan pauses until the engine has taken the last page, so that rows do not pile up in memory.
                let has_room = mail.events.len() < PAGE && self.watch.table().is_some();
                let requests = &mut mail.requests;
                if requests.change.is_some() {
                    return Ok(());
                }
                self.groups.add(requests.ledger_writes.drain(..), S::now());
                let must_report = std::mem::take(&mut requests.look_again)
                    || requests.identity.is_some()
                    || self.reported.as_ref() != Some(self.watch.found());
                (
                    requests.identity.take(),
                    must_report,
                    requests.reading.clone().filter(|_| has_room),
                )
            };
            let check_at = checked_at + self.check_pause();
            let is_check_due = S::now() >= check_at;
            let has_work =
                must_report || self.groups.is_ready() || reading.is_some() || is_check_due;
            if !has_work {
                let due = self
                    .groups
                    .next_try()
                    .map_or(check_at, |it| it.min(check_at));
                S::within(due - S::now(), self.shared.has_work.notified()).await;
                continue;
            }
            if must_report {
                self.begin_step();
                S::step(self.report(backend, target.address, identity)).await?;
            }
            // No IDs may be reserved until the other primaries have written back. The engine may have queued
            // reservations before it heard of the break.
            if self.primaries.awaited() > 0 && self.groups.is_ready() {
                let outcomes = self.groups.give_up_those_needing_every_commit();
                self.mail().health.done += outcomes.len() as u64;
                self.end_step(outcomes.into_iter().map(StoreEvent::Outcome));
            }
            if self.groups.is_ready() {
                self.begin_step();
                S::step(self.run_writes(backend)).await?;
            }
            if let Some(reading) = reading {
                self.begin_step();
                S::step(self.read_page(backend, reading)).await?;
            }
            if is_check_due {
                self.begin_step();
                S::step(self.check(backend, target.address)).await?;
                checked_at = S::now();
            }
        }
    }

    /// Tells the engine what is at the address. If the engine has asked for a new `identity`, writes that first, but
    /// only if the table is still as the engine last saw it. Another server may have created the table meanwhile.
    async fn report(
        &mut self,
        backend: &mut dyn Backend,
        address: &S::Address,
        identity: Option<(Found, Identity)>,
    ) -> Result<(), Failure> {
        check_keeps_commits::<S>(backend, address).await?;
        self.watch.look(backend).await?;
        if let Some((found, identity)) = identity.filter(|it| it.0 == *self.watch.found())
            && self
                .watch
                .set_identity(backend, &identity, S::write_version())
                .await?
            && found == Found::Missing
        {
            (self.signals.warn)(&format!(
                "created the table {} as a new SQL ledger. That is expected when a deployment first uses this \
                 database. If your servers have already been using a ledger table, check idgen.ledger-url and \
                 idgen.ledger-table, because two tables can give the same IDs",
                backend.full_name().await?
            ));
        }
        if matches!(self.watch.found(), Found::Table(it) if it.stage == Stage::Retired) {
            self.primaries.forget_others();
        }
        self.watch.find_site(backend, address).await?;
        let mut events = Vec::new();
        if self.watch.table() != self.opened_table {
            self.open_table(backend).await?;
            events.extend(self.opened_table.is_some().then(|| self.note_break()));
        }
        self.reported = Some(self.watch.found().clone());
        events.push(StoreEvent::Found(
            self.watch.found().clone(),
            self.watch.site(),
        ));
        self.check_has_room(backend, address).await;
        self.failures = 0;
        let mut mail = self.mail();
        mail.requests.host = self.host;
        if let Some(plan) = &mut mail.requests.plan {
            plan.host = self.host;
        }
        mail.health.failure = None;
        mail.health.is_connecting = mail.requests.change.is_some() || mail.requests.plan.is_some();
        drop(mail);
        self.end_step(events);
        Ok(())
    }

    async fn open_table(&mut self, backend: &mut dyn Backend) -> Result<(), Failure> {
        if self.watch.table().is_some() {
            let full_name = backend.full_name().await?;
            self.mail().requests.full_name = full_name;
            self.watch.test_write(backend).await?;
            self.watch.has_gone_back = false;
        }
        self.opened_table = self.watch.table();
        Ok(())
    }

    /// After a break, such as a new connection, the table may have been restored from a backup. Begins the wait for the
    /// other primaries, and returns the event that makes the engine write back its own records.
    fn note_break(&mut self) -> StoreEvent {
        StoreEvent::MayLackRecords(self.primaries.note_break(S::random(), S::now()))
    }

    async fn run_writes(&mut self, backend: &mut dyn Backend) -> Result<(), Failure> {
        let started = S::now();
        let outcomes = self.groups.run(backend, &mut self.watch).await;
        self.may_be_full |= outcomes.is_err();
        let outcomes = outcomes?;
        let round_trip = S::now() - started;
        {
            let health = &mut self.mail().health;
            health.done += outcomes.len() as u64;
            health.has_locked_row = self.groups.has_locked_row(S::now());
            let is_win = |it: &WriteOutcome| matches!(it.kind, OutcomeKind::Won(_));
            if outcomes.iter().any(is_win) {
                health.note_commit(round_trip);
            }
        }
        let expected = outcomes.len() + self.mail().requests.ledger_writes.len();
        self.end_step(outcomes.into_iter().map(StoreEvent::Outcome));
        if round_trip > 2 * GATHER_PAUSE {
            S::within(GATHER_PAUSE, self.wait_for_writes(expected)).await;
        }
        Ok(())
    }

    /// Waits until so many `ledger_writes` are queued. Clients that have just got a reply soon call again. If the next
    /// group left with only the first of those calls, the clients would split into two alternating groups, and each
    /// call would wait for two round trips.
    async fn wait_for_writes(&self, ledger_writes: usize) {
        while self.mail().requests.ledger_writes.len() < ledger_writes {
            self.shared.has_work.notified().await;
        }
    }

    async fn read_page(
        &mut self,
        backend: &mut dyn Backend,
        reading: TableScan,
    ) -> Result<(), Failure> {
        let RowPage { rows, next } = self.watch.read_page(backend, &reading.after).await?;
        let number = reading.number;
        let end = next.is_none().then_some(StoreEvent::EndOfReading(number));
        let mut mail = self.mail();
        if mail.requests.reading == Some(reading) {
            mail.requests.reading = next.map(|after| TableScan { number, after });
        }
        drop(mail);
        let rows = rows
            .into_iter()
            .filter_map(|row| row.into_scan_event(number));
        self.end_step(rows.chain(end));
        Ok(())
    }

    fn begin_step(&self) {
        self.mail().health.busy_since = Some(S::now());
    }

    /// Passes `events` to the engine and wakes the server. If the table has gone back, the engine hears of that first.
    fn end_step(&mut self, events: impl IntoIterator<Item = StoreEvent>) {
        let gone_back = std::mem::take(&mut self.watch.has_gone_back).then(|| {
            (self.signals.warn)(
                "the SQL ledger's table has gone back to an earlier state, as after a restore from a backup. The \
                 running primaries write back what is missing, so keep them running. See \
                 docs/moving-the-ledger.md",
            );
            // A restore gives the table a new fingerprint, which the engine has to be told.
            self.reported = None;
            self.note_break()
        });
        let mut mail = self.mail();
        mail.health.busy_since = None;
        mail.health.other_primaries = self.primaries.running().count();
        mail.health.awaited_primaries = self.primaries.awaited();
        let is_address_current = mail.requests.change.is_none();
        let events = gone_back.into_iter().chain(events);
        mail.events
            .extend(events.filter(|it| is_address_current || it.outlasts_url_change()));
        drop(mail);
        self.shared.mailbox.has_progress.notify_all();
        (self.signals.wake)();
    }

    /// Gives every queued or running write its outcome, so that no call waits for a database that cannot answer.
    fn give_up_writes(&mut self) {
        let mut mail = self.shared.mailbox.lock();
        mail.health.done = mail.health.queued;
        mail.health.has_locked_row = false;
        self.groups
            .add(mail.requests.ledger_writes.drain(..), S::now());
        mail.events
            .extend(self.groups.give_up().into_iter().map(StoreEvent::Outcome));
        drop(mail);
        self.shared.mailbox.has_progress.notify_all();
        (self.signals.wake)();
    }

    fn fail(&mut self, cause: &str) {
        self.mail().health.failure = Some(
            format!("the SQL ledger's database fails: {cause}. See docs/sql-ledger.md").into(),
        );
        self.give_up_writes();
        self.end_step([]);
    }
}

impl<S: System> Drop for Worker<S> {
    /// If a panic ends the worker, INFO must not go on showing a healthy ledger.
    fn drop(&mut self) {
        self.fail("idgen's thread for the database has stopped. Restart this Redis server");
    }
}
